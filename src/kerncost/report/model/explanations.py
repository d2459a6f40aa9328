"""The sentences and the tables of an explanation. Text and the run's page are both made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kerncost.explain.findings import Explanation, FunctionChange, has_moved
from kerncost.formats.quantities import count_of
from kerncost.model.findings import Comparison, Verdict
from kerncost.model.profiles import SYSTEM_CALL_PREFIX
from kerncost.report.model.cells import Cell, ChangeCell, DifferenceCell, DisplayCell, NumberCell, QuantityCell
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.wording import change_with_interval, is_worse, join_with_and, quantity, verdict_word

# Without --details, so that the answer fits a screen.
_MOST_FUNCTIONS = 10
_MOST_TOUCHED = 5


def explanation_title(explanation: Explanation, *, with_target: bool) -> str:
    """Returns what is explained, such as "getppid: pti=on against pti=off"."""
    place = f" on {explanation.target}" if with_target else ""
    return f"{explanation.workload}{place}: {explanation.config} against {explanation.baseline}"


def _function_label(function: FunctionChange) -> str:
    return function.name if function.name.startswith("[") else f"{function.name}()"


def _measured_sentence(explanation: Explanation) -> str:
    measured = explanation.measured
    return f"The run found it {verdict_word(measured)}: {measured.metric} {change_with_interval(measured)}."


def _is_not_cpu_time(explanation: Explanation) -> bool:
    """True if the change shows under the profiler too, and the CPU time cannot have moved by half as much."""
    cpu, profiled = explanation.cpu, explanation.profiled
    if not (has_moved(profiled) and profiled.interval_percent and cpu.interval_percent and profiled.better):
        return False
    cpu_change = cpu.interval_percent[1] if is_worse(profiled) else -cpu.interval_percent[0]
    return cpu_change < min(map(abs, profiled.interval_percent)) / 2


def _cpu_sentences(explanation: Explanation) -> Iterator[str]:
    cpu = explanation.cpu
    assert cpu.mean
    before, after = (quantity(seconds, "s") for seconds in cpu.mean)
    change = change_with_interval(cpu)
    yield f"Under the profiler, CPU time per {explanation.unit} went from {before} to {after}: {change}."
    if explanation.scaled_by:
        yield f"It runs for a fixed time, so that is for the baseline's work, by its {explanation.scaled_by}."
    if _is_not_cpu_time(explanation):
        yield (
            "So most of the change is not in the CPU time of its own processes: it is in their waiting, "
            "or in kernel threads and interrupts."
        )


def _has_fallen(explanation: Explanation) -> bool:
    return has_moved(explanation.cpu) and (explanation.cpu.change or 0) < 0


def _function_sentences(explanation: Explanation) -> Iterator[str]:
    if not (functions := explanation.functions):
        if explanation.measured.verdict is Verdict.DIFFERENT and not _is_not_cpu_time(explanation):
            yield "No single function's change stands out from the noise. A larger --budget may show one."
        else:
            yield "No function is shown to have changed."
        return
    largest = functions[-1] if _has_fallen(explanation) or functions[0].change < 0 else functions[0]
    sentence = f"The largest {'rise' if largest.change > 0 else 'fall'} is in {_function_label(largest)}"
    yield f"{sentence}, whose source has changed." if largest.touched else f"{sentence}."
    if explanation.accounted_percent is not None and explanation.event:
        subject = "It accounts" if len(functions) == 1 else f"The {len(functions)} functions that changed account"
        bounds = explanation.accounted_interval_percent
        interval = f" ({bounds[0]:z.0f} to {bounds[1]:z.0f})" if bounds else ""
        yield f"{subject} for {explanation.accounted_percent:z.0f}%{interval} of the change in CPU time."


def _source_sentences(explanation: Explanation) -> Iterator[str]:
    """Says which functions the source changes, if none of them is among those whose time did."""
    touched = explanation.touched
    if touched is None or any(function.touched for function in explanation.functions):
        return
    if not touched:
        yield "The source differs only outside of functions."
        return
    names = [f"{name}()" for name in touched[:_MOST_TOUCHED]]
    if len(touched) > _MOST_TOUCHED:
        names.append(f"{len(touched) - _MOST_TOUCHED:,} more")
    ending = ", which may be inlined into these, or call them" if explanation.functions and explanation.event else ""
    yield f"The source differs in {join_with_and(names)}{ending}."


def explanation_summary(explanation: Explanation) -> str:
    """Returns the explanation in a few sentences."""
    parts = (_cpu_sentences(explanation), _function_sentences(explanation), _source_sentences(explanation))
    return " ".join([_measured_sentence(explanation), *(sentence for part in parts for sentence in part)])


def _name_cell(function: FunctionChange) -> Cell:
    if not function.touched:
        return function.name
    return DisplayCell(f"{function.name} *", {"": function.name, "touched": 1})


def _function_table(explanation: Explanation, functions: Sequence[FunctionChange]) -> ReportTable:
    header = ["function", "in", "before", "after", "change", "share"]
    rows: list[list[Cell]] = [
        [
            _name_cell(function),
            function.object or function.space,
            QuantityCell(function.before, "s"),
            QuantityCell(function.after, "s"),
            DifferenceCell(function.change, function.interval, "s"),
            NumberCell(function.share_percent, "{:z.0f}%"),
        ]
        for function in functions
    ]
    notes = ["* The diff touches it."] if any(function.touched for function in functions) else []
    if left_out := len(explanation.functions) - len(functions):
        notes.append(f"--details lists {count_of(left_out, 'more function')}.")
    return ReportTable(f"CPU time per {explanation.unit}, in each function itself", header, rows, (2, 3, 4, 5), notes)


def _count_label(count: Comparison) -> str:
    if count.metric.startswith(SYSTEM_CALL_PREFIX):
        return f"calls of {count.metric.removeprefix(SYSTEM_CALL_PREFIX)}"
    return count.metric.replace("_", " ").replace("cpu", "CPU")


def _count_table(explanation: Explanation, counts: Sequence[Comparison]) -> ReportTable:
    rows: list[list[Cell]] = [
        [_count_label(count), *(QuantityCell(mean, "") for mean in count.mean or ()), ChangeCell(count)]
        for count in counts
    ]
    return ReportTable(f"Counts per {explanation.unit}", ["", "before", "after", "change"], rows, (1, 2, 3))


def explanation_tables(explanation: Explanation, *, details: bool) -> TableGroup:
    """Returns the functions that changed, and the counts that did. With `details`, it has all functions and counts."""
    functions, counts = list(explanation.functions), list(explanation.counts)
    if not details:
        largest = sorted(functions, key=lambda function: -abs(function.change))[:_MOST_FUNCTIONS]
        functions = [function for function in functions if function in largest]
        counts = [count for count in counts if count.verdict is Verdict.DIFFERENT]
    if _has_fallen(explanation):
        # What explains a gain comes first.
        functions.reverse()
    tables = [_function_table(explanation, functions), _count_table(explanation, counts)]
    tables = [table for table in tables if table.rows]
    if tables:
        tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, *explanation_notes(explanation, counts)])
    return TableGroup(tables)


def explanation_notes(explanation: Explanation, shown_counts: Sequence[Comparison] = ()) -> list[str]:
    """Returns how the profile was taken, and which counts were looked at without showing a change."""
    method = f"perf's {explanation.event}" if explanation.event else "the processes' own times"
    note = f"From {method}, in {count_of(explanation.rounds, 'round')}; the 95% intervals of a table hold together."
    if explanation.event == "cpu-clock" and any(function.space == "kernel" for function in explanation.functions):
        note += " That event counts time with interrupts off for the function that turns them on again."
    if others := [_count_label(count) for count in explanation.counts if count not in shown_counts]:
        note += f" No change of over {explanation.measured.margin_percent:g}% is shown in {join_with_and(others)}."
    return [note]


def explanation_warnings(explanations: Sequence[Explanation]) -> list[str]:
    """Returns the warnings of some explanations, without repeats."""
    return list(dict.fromkeys(warning.message for explanation in explanations for warning in explanation.warnings))
