"""The workload that times any command, and the metrics that patterns take from a command's output."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kerncost.formats.text import printable
from kerncost.model.workloads import Metric, Workload

# The times that every command yields, each with its field in the agent's reply.
TIMINGS = {"real": "wall_ns", "user": "user_ns", "sys": "sys_ns"}

DEFAULT_TIMEOUT = 4 * 3600.0

CommandLine = str | list[str]


def to_argv(command: CommandLine) -> list[str]:
    """Returns the arguments that run a command: text goes to the shell, and a list is run as it is."""
    return ["/bin/sh", "-c", command] if isinstance(command, str) else command


def as_shell_text(command: CommandLine) -> str:
    """Returns a command as a line for the shell."""
    return command if isinstance(command, str) else shlex.join(command)


def metrics_with_timings(declared: Sequence[tuple[Metric, bool | None]]) -> tuple[Metric, ...]:
    """Returns the declared metrics followed by real, user and sys, with exactly one of them primary.

    Each comes with its key `primary`, or None if that is not given. The primary metric is the one marked True, or else
    the first that is not marked False, or else the real time.
    """
    marked = [metric.name for metric, is_primary in declared if is_primary]
    unmarked = [metric.name for metric, is_primary in declared if is_primary is None]
    primary_name = [*marked, *unmarked, "real"][0]
    metrics = [metric for metric, _ in declared] + [Metric(name, "s") for name in TIMINGS]
    return tuple(replace(metric, primary=metric.name == primary_name) for metric in metrics)


@dataclass(frozen=True, kw_only=True)
class Command(Workload):
    """A workload that runs a command of the user's. docs/plans.md explains the fields."""

    command: CommandLine
    cwd: str
    timeout: float
    prepare: CommandLine | None = None
    warmup: int = 0
    # How often it runs untimed before its first trial in a boot.
    prime: int = 0
    discards_output: bool = False
    # By config, the command and the preparation that it runs instead. None leaves one as it is.
    under: Mapping[str, tuple[CommandLine | None, CommandLine | None]] = field(default_factory=dict)
    # True if the configs' commands take turns on one CPU, instead of running one after another.
    in_slices: bool = False
    is_expected_to_fail: bool = False
    # By metric: the pattern whose group is its value in the output.
    patterns: Mapping[str, re.Pattern[str]]

    @property
    def lines(self) -> list[CommandLine]:
        """All that it runs, under any config."""
        return [line for pair in ((self.command, self.prepare), *self.under.values()) for line in pair if line]

    def for_config(self, config: str) -> "Command":
        """Returns the workload as it runs under one config."""
        if config not in self.under:
            return self
        command, prepare = self.under[config]
        return replace(self, command=command or self.command, prepare=prepare or self.prepare)


def _parse_number(metric: str, text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise ValueError(f"the pattern of {metric} matched {text[:40]!r}, which is not a number")


def match_metrics(patterns: Mapping[str, re.Pattern[str]], pieces: Iterable[str]) -> dict[str, float]:
    """Returns the last match of each metric's pattern, since summaries follow progress lines.

    `pieces` are the parts of the output, from its end backwards. Raises ValueError if a pattern matches no number.
    """
    if not patterns:
        return {}
    values: dict[str, float] = {}
    for piece in pieces:
        text = printable(piece)
        for metric, pattern in patterns.items():
            if metric not in values and (matches := pattern.findall(text)):
                values[metric] = _parse_number(metric, matches[-1])
        if len(values) == len(patterns):
            return {metric: values[metric] for metric in patterns}
    unmatched = next(metric for metric in patterns if metric not in values)
    raise ValueError(f"the pattern of {unmatched} matches nothing in the output")
