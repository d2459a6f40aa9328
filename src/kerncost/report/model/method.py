"""The method and the machines of a result, as one paragraph that a paper can quote."""

from collections.abc import Iterator

from kerncost.analysis.analysis import Analysis
from kerncost.formats.quantities import count_of
from kerncost.model.runs import Run
from kerncost.model.stopping import Stopping
from kerncost.model.targets import Machine
from kerncost.report.wording import describe_machine, join_with_and
from kerncost.version import __version__

_STOPPING = {
    Stopping.FIXED: "The number of rounds was fixed beforehand.",
    Stopping.TOGETHER: "Rounds went on up to a precision or a time limit, and the intervals allow for that.",
    Stopping.GATE: "Rounds went on until a limit was decided, with intervals that hold whenever one stops.",
}
_STOPPING[Stopping.SEPARATE] = _STOPPING[Stopping.TOGETHER]
# By a fact of the machine's state, how to say it.
_FACTS = {
    "cpu_count": "logical CPUs: {}",
    "memory": "memory: {}",
    "microcode": "microcode: {}",
    "smt": "SMT: {}",
    "governor": "frequency governor: {}",
    "clocksource": "clocksource: {}",
}
_BETWEEN = {
    "keep": "Builds and boots were kept from round to round.",
    "reorder": "Each round had a new link, with the objects in random order.",
    "gap": "Each round had a new link, with random gaps between the objects.",
}


def _machine_in_words(machine: Machine) -> str:
    facts = [words.format(machine.state[fact]) for fact, words in _FACTS.items() if machine.state.get(fact)]
    return f"{describe_machine(machine.state)} ({'; '.join(facts)})" if facts else describe_machine(machine.state)


def _measuring_sentences(analysis: Analysis, run: Run) -> Iterator[str]:
    machines = join_with_and([_machine_in_words(machine) for machine in run.machines.values()])
    yield f"The measurements were made on {run.started:%Y-%m-%d} with kerncost {run.version}, on {machines}."
    if any(machine.is_emulated for machine in run.machines.values()):
        yield "The CPU was emulated."
    workloads = count_of(len(run.workloads), "workload") + (" at the quick size" if run.is_quick else "")
    configs = count_of(len(analysis.dataset.configs), "configuration")
    yield (
        f"{workloads} ran under {configs} in {count_of(len(run.rounds), 'round')}, each with the configurations in "
        f"random order (seed {run.seed}), and each trial in a new process."
    )
    if any(config.settings for config in run.configs):
        yield "Settings were read back from the system for every trial."
    if run.builds and run.builds.between in _BETWEEN:
        yield _BETWEEN[run.builds.between]
    yield _STOPPING[analysis.dataset.stopping]


def _analysis_sentences(analysis: Analysis) -> Iterator[str]:
    findings = analysis.findings
    compared = [comparison for comparison in findings.comparisons if comparison.primary and comparison.interval]
    level = f"{findings.confidence:.0%}"
    if not compared:
        yield f"Results are arithmetic means, with Student's {level} confidence intervals."
        return
    pairings = {
        "paired round by round" if comparison.method == "paired-fieller" else "taken as independent (Welch)"
        for comparison in compared
    }
    yield (
        f"A change is the ratio of the arithmetic means against {analysis.dataset.baseline}, with Fieller's "
        f"confidence interval; the values were {' or '.join(sorted(pairings))}, and no outlier was removed."
    )
    if analysis.bills:
        yield f"The intervals of the bill hold together at {level}, by Bonferroni's correction."
    elif findings.family_size > 1:
        yield f"The {findings.family_size} intervals hold together at {level}, by Bonferroni's correction."
    else:
        yield f"The confidence level is {level}."
    margins = {comparison.margin_percent for comparison in compared}
    margin = f"±{margins.pop():g}%" if len(margins) == 1 else "its workload's margin"
    yield f"A change is equivalent if its interval lies within {margin}, and else different if that excludes zero."


def method_paragraph(analysis: Analysis, run: Run | None) -> str:
    """Returns how the values were measured and on what, as far as that is known, and how they were analysed."""
    if run and not run.imported:
        sentences = list(_measuring_sentences(analysis, run))
    else:
        sentences = [f"The values were analysed with kerncost {__version__}."]
    sentences += _analysis_sentences(analysis)
    if not analysis.findings.complete:
        sentences.append("The results are incomplete: trials failed, or the run did not finish.")
    return " ".join(sentences)
