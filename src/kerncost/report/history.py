"""Changes along a history, and the answer of a bisection, in words."""

import math
from collections.abc import Iterator, Sequence

from kerncost.analysis.history.blame import Blame, Suspicion
from kerncost.analysis.history.tracks import Change, Failure, Track
from kerncost.formats.quantities import count_of, format_duration
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Comparison, Verdict
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT
from kerncost.report.layout import Cell, Row, bold, columns, paragraph, shortened
from kerncost.report.wording import change_with_interval, is_worse, quantity, verdict_in_words, verdict_word

_BARS = "▁▂▃▄▅▆▇█"
# Beyond these, `--details` or the JSON has the rest.
_FEW = 8
_MARKS = {"release": "release {} starts", "quirk": "quirk {} starts", "quirk_end": "quirk {} ends"}
NO_CULPRIT = {
    "no_difference": "No culprit: the ends do not differ surely enough to bisect.",
    "ends_fail": "No culprit: an end gives no value.",
    "ambiguous": "No single culprit: nothing that can be measured tells the suspects apart.",
    "unconfirmed": "No culprit: the likeliest commit was not shown to differ from its parent.",
    "budget": "No culprit yet.",
}


def heading(campaign: Campaign) -> str:
    ending = "finished" if campaign.is_done else "budget spent" if campaign.outcome else "not finished"
    if campaign.gaps:
        ending = "incomplete"
    kind = "Sweep" if campaign.kind == "sweep" else "Bisection"
    length = format_duration(campaign.seconds)
    return f"{kind} {campaign.id[:8]} ({campaign.name}, {campaign.machine}): {length}, {ending}"


def _indented(rows: Sequence[Row], width: int, indent: int) -> list[str]:
    return [" " * indent + line for line in columns(rows, width - indent)]


def _commit_rows(commits: Sequence[Commit], details: bool) -> list[Row]:
    shown = commits if details or len(commits) <= _FEW else commits[: _FEW - 1]
    rows: list[Row] = [[short_revision(each.id), f"{each.subject} ({each.author})"] for each in shown]
    return rows + [[f"and {len(commits) - len(shown):,} more; --details lists them"]] * (len(shown) < len(commits))


def _failure_lines(failures: Sequence[Failure], width: int, details: bool) -> list[str]:
    shown = failures if details else failures[:_FEW]
    rows: list[Row] = [
        [short_revision(each.revision), f"{each.reason}{f' (run {each.run[:8]})' if each.run else ''}"]
        for each in shown
    ]
    rows += [[f"and {len(failures) - len(shown):,} more"]] * (len(shown) < len(failures))
    return ["  Stepped around:", *_indented(rows, width, 4)] if rows else []


def outline(values: Sequence[float], usual: Sequence[float], most: int, top: int) -> list[int]:
    """At most so many heights from 0 to `top`, each for an equal share of the values. The usual ones set the scale."""
    each = math.ceil(len(values) / max(most, 1))
    means = [sum(own := values[start : start + each]) / len(own) for start in range(0, len(values), each)]
    # A flat series is not blown up to the full height.
    low, high = min(usual), max(*usual, min(usual) + 0.04 * abs(min(usual)))
    return [min(max(round((mean - low) / (high - low or 1) * top), 0), top) for mean in means]


def track_outline(track: Track, most: int, top: int) -> list[int]:
    values = [point.value for point in track.points]
    return outline(values, [point.value for point in track.points if not point.spike] or values, most, top)


def _sparkline(track: Track, width: int) -> list[str]:
    """A ^ stands under each change."""
    heights, each = track_outline(track, width - 2, len(_BARS) - 1), math.ceil(len(track.points) / max(width - 2, 1))
    places = {change.index // each for change in track.having("found", "confirmed")}
    marks = "".join("^" if place in places else " " for place in range(len(heights))).rstrip()
    return ["  " + "".join(_BARS[height] for height in heights), *(["  " + marks] if marks else [])]


def as_comparison(change: Change) -> Comparison:
    kept = ("workload", "unit", "better", "change", "interval", "change_percent", "interval_percent")
    return Comparison(
        **{name: getattr(change, name) for name in kept},
        **dict.fromkeys(("target", "metric", "baseline", "config"), ""),  # type: ignore[arg-type]
        primary=True,
        status="measured",
        verdict=Verdict.DIFFERENT,
    )


def _size(change: Change) -> Cell:
    text = change_with_interval(comparison := as_comparison(change))
    if change.status not in ("found", "confirmed") or not change.better:
        return Cell(text)
    return Cell(f"{text} {verdict_word(comparison)}", "red" if is_worse(comparison) else "green")


def levels_of(change: Change) -> str:
    return " to ".join(quantity(each, change.unit, change.before) for each in (change.before, change.after))


def span_of(change: Change) -> str:
    first, last = change.previous_tag or short_revision(change.previous), change.tag or short_revision(change.revision)
    return f"{shortened(first, 24)}..{shortened(last, 24)}"


def standing_of(change: Change) -> str:
    return {
        "found": f"point {change.index}",
        "confirmed": f"confirmed in run {(change.run or '')[:8]}",
        "unconfirmed": f"NOT confirmed by run {change.run[:8]}" if change.run else "NOT measured again",
        "rejected": f"gone when run {(change.run or '')[:8]} measured it again",
    }[change.status]


def mark_in_words(mark: Mark) -> str:
    return _MARKS[mark.kind].format(mark.name)


def change_lines(change: Change, width: int, details: bool) -> Iterator[str]:
    yield from _indented([[span_of(change), _size(change), f"{levels_of(change)}; {standing_of(change)}"]], width, 2)
    if change.status != "rejected":
        marks: list[Row] = [[short_revision(each.revision), mark_in_words(each)] for each in change.marks]
        yield from _indented([*_commit_rows(change.commits, details), *marks], width, 4)


def ends_in_words(ends: Change) -> str:
    """How the last point of a series compares with its first."""
    size = f"{change_with_interval(as_comparison(ends))}"
    if ends.kind != "drift":
        return f"The ends, {span_of(ends)}: {size}, {levels_of(ends)}"
    word = f" {verdict_word(as_comparison(ends))}" if ends.better else ""
    proof = f"; {standing_of(ends)}" if ends.run else ""
    return f"A drift that no single step explains, {span_of(ends)}: {size}{word}, {levels_of(ends)}{proof}"


def _point_rows(track: Track) -> list[Row]:
    unit = track.metric.unit
    return [
        [
            str(index),
            f"{each.tag} ({short_revision(each.revision)})" if each.tag else short_revision(each.revision),
            quantity(each.value, unit, significant=4),
            f"n={each.n}{', a spike' * each.spike}",
        ]
        for index, each in enumerate(track.points)
    ]


def _ends_differ(track: Track) -> bool:
    """True if the ends were not measured against each other, and their own repeats show more than 1% between them."""
    bounds = track.ends and track.ends.status == "unconfirmed" and track.ends.interval_percent
    return bool(bounds and (bounds[0] > DEFAULT_MARGIN_PERCENT or bounds[1] < -DEFAULT_MARGIN_PERCENT))


def track_lines(track: Track, width: int, *, details: bool) -> list[str]:
    announced, values = track.having("found", "confirmed"), [point.value for point in track.points]
    where = track.name + f", {track.machine}" * bool(track.machine)
    none = "no confirmed change" if track.having("unconfirmed") or _ends_differ(track) else "no change"
    if not track.ends:
        none = "too few to tell a change"
    findings = [count_of(len(announced), "change")] if announced else []
    if track.drift:
        findings.append("a drift")
    facts = [count_of(len(values), "point"), *(findings or [none])]
    if len(values) > 1:
        facts[0] += " from " + " to ".join(quantity(each, track.metric.unit) for each in (min(values), max(values)))
    facts += [count_of(spikes, "spike")] if (spikes := sum(point.spike for point in track.points)) else []
    lines = columns([[bold(f"{track.workload} ({where}): {', '.join(facts)}")]], width)
    lines += _sparkline(track, width) if len(values) > 2 else []
    for change in track.changes:
        lines += change_lines(change, width, details) if details or change.status != "rejected" else ()
    if track.ends and (track.drift or len(values) > 2 or not announced):
        lines += (f"  {line}" for line in paragraph(ends_in_words(track.ends), width - 2, 2))
    lines += _failure_lines(track.failures, width, details)
    return lines + (["  Points:", *_indented(_point_rows(track), width, 4)] if details else [])


def compared(comparison: Comparison) -> str:
    before, after = comparison.mean or (0, 0)
    levels = " to ".join(quantity(each, comparison.unit, before) for each in (before, after))
    return f"{change_with_interval(comparison)}, {levels}; {verdict_in_words(comparison)}"


def chance(confidence: float) -> str:
    """No model deserves more."""
    return "over 99%" if confidence > 0.99 else f"{math.floor(100 * confidence)}%"


def _suspicion_lines(title: str, suspicion: Suspicion, width: int, details: bool) -> list[str]:
    lines = columns([[bold(f"{title}, with a confidence of {chance(suspicion.confidence)}:")]], width)
    rows = _commit_rows(suspicion.commits, details)
    if suspicion.comparison:
        rows.append([f"against {short_revision(suspicion.comparison.baseline)}: {compared(suspicion.comparison)}"])
    return lines + _indented(rows, width, 2)


def blame_lines(blame: Blame, width: int, *, details: bool) -> list[str]:
    spent = f"{count_of(blame.commits, 'commit')}, {count_of(blame.builds, 'build')}, {count_of(blame.trials, 'trial')}"
    lines = paragraph(f"{short_revision(blame.good)}..{short_revision(blame.bad)}: {spent}", width)
    if blame.ends:
        lines += paragraph(f"{blame.ends.workload} between the ends: {compared(blame.ends)}", width, 2)
    lines += ["", *([] if blame.culprits else paragraph(NO_CULPRIT[blame.status], width))]
    for title, each in zip(("Culprit", "Second culprit"), blame.culprits, strict=False):
        lines += _suspicion_lines(title, each, width, details)
    for each in blame.suspects[: None if details else 3]:
        if details or each.confidence >= (0.2 if blame.culprits else 0.05):
            lines += _suspicion_lines("Suspect" if len(each.commits) == 1 else "One of these", each, width, details)
    return lines + _failure_lines(blame.failures, width, details)
