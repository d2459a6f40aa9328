"""Any command as a workload."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kerncost.formats.text import printable
from kerncost.model.workloads import Metric, Workload

# Each timing, and the agent's field for it.
TIMINGS = {"real": "wall_ns", "user": "user_ns", "sys": "sys_ns"}

DEFAULT_TIMEOUT = 4 * 3600.0

CommandLine = str | list[str]


def arguments_of(command: CommandLine) -> list[str]:
    """Text goes to the shell; a list is run as it is."""
    return ["/bin/sh", "-c", command] if isinstance(command, str) else command


def metrics_with_timings(own: Sequence[tuple[Metric, bool | None]]) -> tuple[Metric, ...]:
    """Each comes with whether it is marked as primary. If none is, it is the first that is not marked as not."""
    names = [*(each.name for each, mark in own if mark), *(each.name for each, mark in own if mark is None), "real"]
    every = [*(metric for metric, _ in own), *(Metric(name, "s") for name in TIMINGS)]
    return tuple(replace(metric, primary=metric.name == names[0]) for metric in every)


@dataclass(frozen=True, kw_only=True)
class Command(Workload):
    command: CommandLine
    cwd: str
    timeout: float
    prepare: CommandLine | None = None
    warmup: int = 0
    prime: bool = False
    in_slices: bool = False
    is_expected_to_fail: bool = False
    patterns: Mapping[str, re.Pattern[str]]


def _number(metric: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"the pattern of {metric} matched {text[:40]!r}, which is not a number")
    return value


def matched_values(patterns: Mapping[str, re.Pattern[str]], pieces: Iterable[str]) -> dict[str, float]:
    """Each metric's last match, since summaries follow progress lines. ValueError if there is none.

    `pieces` are the parts of the output, from its end backwards.
    """
    values: dict[str, float] = {}
    for piece in pieces if patterns else ():
        text = printable(piece)
        for metric, pattern in patterns.items():
            if metric not in values and (matches := pattern.findall(text)):
                values[metric] = _number(metric, matches[-1])
        if len(values) == len(patterns):
            break
    for metric in patterns:
        if metric not in values:
            raise ValueError(f"the pattern of {metric} matches nothing in the output")
    return {metric: values[metric] for metric in patterns}
