"""The changes along a history, in words and as lines for a terminal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kerncost.analysis.history.tracks import Change, FailedRevision, Track, TrackPoint
from kerncost.formats.quantities import count_of, format_duration
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Comparison, Interval, Verdict
from kerncost.model.following import COST_UNIT
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.model.triage import Triage
from kerncost.model.workloads import DEFAULT_MARGIN_PERCENT
from kerncost.report.layout import Row, StyledText, bold, columns, paragraph, shortened
from kerncost.report.render.terminal import colour_of
from kerncost.report.wording import (
    change_with_interval,
    quantity,
    verdict_in_words,
    verdict_word,
)

_BARS = "▁▂▃▄▅▆▇█"
# A trend line spans at least this share of its lowest value, so that a flat series is not blown up to full height.
_LEAST_TREND_RANGE = 0.04
# Beyond these, `--details` or the JSON has the rest.
_MOST_ROWS = 8
_LONGEST_REVISION = 24
_MARKS = {"release": "release {} starts", "quirk": "quirk {} starts", "quirk_end": "quirk {} ends"}
_DIFFERENCE = Comparison(
    target="",
    workload="",
    metric="",
    primary=True,
    unit="",
    better=None,
    baseline="",
    config="",
    status="measured",
    verdict=Verdict.DIFFERENT,
)


def campaign_name(campaign: Campaign) -> str:
    """Returns a name such as "Sweep 1a2b3c4d"."""
    return f"{campaign.noun.capitalize()} {campaign.id[:8]}"


def campaign_heading(campaign: Campaign) -> str:
    """Returns the first line about a sweep or a bisection: what it is, how long it took and how it ended."""
    if campaign.gaps:
        ending = "incomplete"
    elif campaign.is_done:
        ending = "finished"
    else:
        ending = "budget spent" if campaign.stop_reason else "not finished"
    length = format_duration(campaign.seconds)
    return f"{campaign_name(campaign)} ({campaign.name}, {campaign.machine}): {length}, {ending}"


def _percent_in_words(percent: float, interval: Interval | None = None) -> str:
    """Returns a percentage as that of a change is written, such as "+2.1% ±0.3"."""
    return change_with_interval(replace(_DIFFERENCE, change_percent=percent, interval_percent=interval))


def value_in_words(value: float, unit: str, like: float | None = None) -> str:
    """Returns a value of a series as `quantity` does; or a cost, such as "+5.0%"."""
    return _percent_in_words(value) if unit == COST_UNIT else quantity(value, unit, like)


def point_in_words(point: TrackPoint, unit: str, like: float | None = None) -> str:
    """Returns the value of a point with its interval, such as "12.50 ms ±0.21 ms", or for a cost "+5.0% ±0.3"."""
    if unit == COST_UNIT:
        return _percent_in_words(point.value, point.interval)
    value = quantity(point.value, unit, like, 4)
    if not (interval := point.interval):
        return value
    return f"{value} ±{quantity(interval[1] - point.value, unit, point.value if like is None else like, 2)}"


def as_comparison(change: Change) -> Comparison:
    """Returns a change as a comparison that found a difference, so that `wording` can put it into words."""
    return replace(
        _DIFFERENCE,
        workload=change.workload,
        unit=change.unit,
        better=change.better,
        change=change.change,
        interval=change.interval,
        change_percent=change.change_percent,
        interval_percent=change.interval_percent,
    )


def comparison_size(comparison: Comparison) -> str:
    """Returns a change such as "+2.1% ±0.3". That of a cost is in points: from 5% to 7% is "+2.0 ±0.3 points"."""
    if comparison.unit != COST_UNIT or comparison.change is None:
        return change_with_interval(comparison)
    return _percent_in_words(comparison.change, comparison.interval).replace("%", "") + " points"


def size_in_words(change: Change, *, with_verdict: bool = False) -> str:
    """Returns the size of a change, such as "+2.1% ±0.3", or `with_verdict` "+2.1% ±0.3 slower"."""
    comparison = as_comparison(change)
    size = comparison_size(comparison)
    return f"{size} {verdict_word(comparison)}" if with_verdict else size


def _from_to(before: float, after: float, unit: str) -> str:
    return f"{value_in_words(before, unit)} to {value_in_words(after, unit, before)}"


def levels_in_words(change: Change) -> str:
    """Returns the values before and after a change, such as "1.00 ms to 1.20 ms"."""
    return _from_to(change.before, change.after, change.unit)


def revision_range(change: Change) -> str:
    """Returns the revisions between which a change lies, such as "v6.1..v6.2"."""
    first = change.previous_tag or short_revision(change.previous)
    last = change.tag or short_revision(change.revision)
    return f"{shortened(first, _LONGEST_REVISION)}..{shortened(last, _LONGEST_REVISION)}"


def confirmation_in_words(change: Change) -> str:
    """Returns whether a second measurement confirmed a change; or for a change in a file, at which point it is."""
    run = (change.run or "")[:8]
    return {
        "found": f"point {change.index}",
        "confirmed": f"confirmed in run {run}",
        "unconfirmed": f"NOT confirmed by run {run}" if run else "NOT measured again",
        "rejected": f"gone when run {run} measured it again",
    }[change.status]


def mark_in_words(mark: Mark) -> str:
    """Returns what happens at a marked revision, such as "release 7.4 starts"."""
    return _MARKS[mark.kind].format(mark.name)


def ends_in_words(ends: Change) -> str:
    """Returns how the last point of a series compares with its first."""
    revisions, levels = revision_range(ends), levels_in_words(ends)
    if ends.kind != "drift":
        return f"From the first point to the last, {revisions}: {size_in_words(ends)}, {levels}"
    size = size_in_words(ends, with_verdict=bool(ends.better))
    proof = f"; {confirmation_in_words(ends)}" if ends.run else ""
    return f"A drift that no single step explains, {revisions}: {size}, {levels}{proof}"


def comparison_in_words(comparison: Comparison) -> str:
    """Returns a comparison of two revisions in one phrase: the change, the two means and the verdict."""
    before, after = comparison.mean or (0, 0)
    levels = _from_to(before, after, comparison.unit)
    verdict = verdict_word(comparison) if comparison.unit == COST_UNIT else verdict_in_words(comparison)
    return f"{comparison_size(comparison)}, {levels}; {verdict}"


def confidence_in_words(confidence: float) -> str:
    """Returns a confidence in percent, rounded down. It stops at "over 99%", since no model deserves more."""
    return "over 99%" if confidence > 0.99 else f"{math.floor(100 * confidence)}%"


def _values_per_step(count: int, most_steps: int) -> int:
    return math.ceil(count / max(most_steps, 1))


def trend_heights(values: Sequence[float], most: int, top: int, usual: Sequence[float] = ()) -> list[int]:
    """Returns a trend line as at most `most` heights from 0 to `top`, each for an equal share of the values.

    If there are `usual` values, they alone set the scale, so that a spike does not flatten the rest.
    """
    usual = usual or values
    share = _values_per_step(len(values), most)
    shares = [values[start : start + share] for start in range(0, len(values), share)]
    means = [sum(part) / len(part) for part in shares]
    low = min(usual)
    high = max(*usual, low + _LEAST_TREND_RANGE * abs(low))
    return [min(max(round((mean - low) / (high - low or 1) * top), 0), top) for mean in means]


def track_trend_heights(track: Track, most: int, top: int) -> list[int]:
    """Returns the trend line of a series, as `trend_heights` does."""
    # A cost is scaled with its baseline, or noise around zero would fill the whole height.
    base = 100 if track.cost_against else 0
    values = [base + point.value for point in track.points]
    return trend_heights(values, most, top, usual=[base + point.value for point in track.points if not point.spike])


def indented(rows: Sequence[Row], width: int, indent: int) -> list[str]:
    """Returns the rows as aligned lines, behind this many blanks."""
    return [" " * indent + line for line in columns(rows, width - indent)]


def _first_rows(rows: list[Row], details: bool) -> list[Row]:
    """Returns all rows with `details`, and else a few, with a last one that counts the rest."""
    if details or len(rows) <= _MOST_ROWS:
        return rows
    shown = rows[: _MOST_ROWS - 1]
    return [*shown, [f"and {len(rows) - len(shown):,} more; --details lists them"]]


def commit_rows(commits: Sequence[Commit], details: bool) -> list[Row]:
    """Returns a row for each commit; without `details`, for only the first few."""
    rows: list[Row] = [[short_revision(commit.id), f"{commit.subject} ({commit.author})"] for commit in commits]
    return _first_rows(rows, details)


def failure_lines(failures: Sequence[FailedRevision], width: int, details: bool) -> list[str]:
    """Returns the lines about the revisions that gave no value."""
    rows: list[Row] = []
    for failure in failures:
        run = f" (run {failure.run[:8]})" if failure.run else ""
        rows.append([short_revision(failure.revision), failure.reason + run])
    return ["  Skipped, for want of a value:", *indented(_first_rows(rows, details), width, 4)] if rows else []


def _sparkline(track: Track, width: int) -> list[str]:
    """Returns a series as a line of bars, and a line with a ^ under each change."""
    room = width - 2
    heights = track_trend_heights(track, room, len(_BARS) - 1)
    lines = ["  " + "".join(_BARS[height] for height in heights)]
    share = _values_per_step(len(track.points), room)
    if places := {change.index // share for change in track.changes_with_status("found", "confirmed")}:
        lines.append("  " + "".join("^" if place in places else " " for place in range(max(places) + 1)))
    return lines


def triage_in_words(triage: Triage) -> str:
    """Returns a decision without its link, such as "known: waits for a fix"."""
    return f"{triage.state}: {triage.note}" if triage.note else triage.state


def commit_in_words(commit: Commit) -> str:
    """Returns a commit as the kernel's messages name one: its short id and its subject."""
    return f'{short_revision(commit.id)} ("{commit.subject}")'


def _follow_up_lines(change: Change, width: int) -> Iterator[str]:
    """Yields the lines with a change's id, its triage, its culprit and that one's revert."""
    facts = []
    if change.culprit:
        facts.append(f"Culprit: {commit_in_words(change.culprit)}, by bisection {(change.bisection or '')[:8]}")
    if change.revert:
        facts.append(f"Reverted by {commit_in_words(change.revert)}")
    if triage := change.triage:
        facts.append(f"Change {change.id} is marked as {triage_in_words(triage)} {triage.link or ''}".rstrip())
    elif change.id:
        facts.append(f"Change {change.id} is not triaged")
    for fact in facts:
        yield from (f"    {line}" for line in paragraph(fact, width - 4, 2))


def change_lines(change: Change, width: int, details: bool) -> Iterator[str]:
    """Yields the lines about one change: its size, and the commits and marks in its range."""
    size = StyledText(size_in_words(change))
    if change.status in ("found", "confirmed") and change.better:
        size = StyledText(size_in_words(change, with_verdict=True), colour_of(as_comparison(change)))
    row: Row = [revision_range(change), size, f"{levels_in_words(change)}; {confirmation_in_words(change)}"]
    yield from indented([row], width, 2)
    if change.status != "rejected":
        marks: list[Row] = [[short_revision(mark.revision), mark_in_words(mark)] for mark in change.marks]
        yield from indented([*commit_rows(change.commits, details), *marks], width, 4)
        yield from _follow_up_lines(change, width)


def _point_rows(track: Track) -> Iterator[Row]:
    unit = track.metric.unit
    for index, point in enumerate(track.points):
        revision = short_revision(point.revision)
        yield [
            str(index),
            f"{point.tag} ({revision})" if point.tag else revision,
            point_in_words(point, unit) if track.config else quantity(point.value, unit, significant=4),
            f"n={point.n}, a spike" if point.spike else f"n={point.n}",
        ]


def _ends_may_differ(track: Track) -> bool:
    """True if the ends were not measured against each other, and their own repeats show more than 1% between them."""
    if not track.ends or track.ends.status != "unconfirmed":
        return False
    if not (bounds := track.ends.interval if track.cost_against else track.ends.interval_percent):
        return False
    low, high = bounds
    return low > DEFAULT_MARGIN_PERCENT or high < -DEFAULT_MARGIN_PERCENT


def _track_findings(track: Track) -> list[str]:
    """Returns what was found in a series, or how sure it is that there was nothing to find."""
    findings = []
    if changes := track.changes_with_status("found", "confirmed"):
        findings.append(count_of(len(changes), "change"))
    if track.drift:
        findings.append("a drift")
    if findings:
        unconfirmed = track.changes_with_status("unconfirmed")
        return [*findings, f"{len(unconfirmed)} not confirmed"] if unconfirmed else findings
    if not track.ends:
        return ["too few to tell a change"]
    is_in_doubt = track.changes_with_status("unconfirmed") or _ends_may_differ(track)
    return ["no confirmed change" if is_in_doubt else "no change"]


def _track_headline(track: Track) -> str:
    values, unit = [point.value for point in track.points], track.metric.unit
    points = count_of(len(values), "point")
    if len(values) > 1:
        points += f" between {value_in_words(min(values), unit)} and {value_in_words(max(values), unit)}"
    facts = [points, *_track_findings(track)]
    if spikes := sum(point.spike for point in track.points):
        facts.append(count_of(spikes, "spike"))
    where = f"{track.name}, {track.machine}" if track.machine else track.name
    return f"{track.subject} ({where}): {', '.join(facts)}"


def track_lines(track: Track, width: int, *, details: bool) -> list[str]:
    """Returns the lines about one series: a headline, its trend, its changes, and the revisions that failed."""
    has_trend = len(track.points) > 2
    lines = columns([[bold(_track_headline(track))]], width)
    if has_trend:
        lines += _sparkline(track, width)
    for change in track.changes:
        if details or change.status != "rejected":
            lines += change_lines(change, width, details)
    # Between only two points, a change already says how the ends compare.
    if track.ends and (track.drift or has_trend or not track.changes_with_status("found", "confirmed")):
        lines += (f"  {line}" for line in paragraph(ends_in_words(track.ends), width - 2, 2))
        lines += _follow_up_lines(track.ends, width)
    if track.cost_against and track.points:
        last = track.points[-1]
        lines.append(f"  The cost at {last.tag or short_revision(last.revision)}: {point_in_words(last, COST_UNIT)}")
    lines += failure_lines(track.failures, width, details)
    if details:
        lines += ["  Points:", *indented(list(_point_rows(track)), width, 4)]
    return lines
