"""Shows how far a run is: a bar on a terminal, an occasional line anywhere else."""

import sys
from typing import Self

from rich import progress as rich_progress
from rich.console import Console

from kerncost.cli import console
from kerncost.experiment.run.progress import Progress
from kerncost.formats.quantities import format_duration
from kerncost.formats.text import printable
from kerncost.report.outlook import forecast_line

FIRST_PAUSE_SECONDS = 5.0


def terminal() -> Console:
    return Console(stderr=True, color_system="auto" if console.may_colour() else None)


def is_live(drawn_on: Console) -> bool:
    """Rich alone would also draw into a pipe, under FORCE_COLOR."""
    return sys.stderr.isatty() and drawn_on.is_interactive


class ProgressDisplay:
    def __init__(self, *, quiet: bool) -> None:
        self.run_id: str | None = None
        self._quiet, self._next_line = quiet, 0.0
        self._bar = rich_progress.Progress(
            rich_progress.BarColumn(bar_width=20),
            rich_progress.TextColumn("{task.description}", markup=False),
            console=terminal(),
            # Drawing takes CPU time from the trials.
            refresh_per_second=1,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._live = not quiet and is_live(self._bar.console)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def __call__(self, progress: Progress) -> None:
        self.run_id = progress.run or None
        if progress.news and not self._quiet:
            self._next_line = FIRST_PAUSE_SECONDS
            self._say(progress.news)
        if progress.step.startswith("warning: ") or (progress.step and not progress.run and not self._quiet):
            self._say(progress.step)
        if not progress.round or progress.step.startswith("warning: "):
            return
        left, doing = progress.seconds_left, progress.step or progress.workload
        text = f"round {progress.round}" + (
            "" if left is None else f", up to {format_duration(max(round(left), 1))} left"
        )
        if self._live:
            total = None if left is None else progress.elapsed + left
            description = f"{text}: {printable(doing)[:32]}"
            self._bar.update(self._task, description=description, completed=progress.elapsed, total=total)
        elif not self._quiet and (progress.elapsed >= self._next_line or progress.is_for_a_log):
            self._next_line = progress.elapsed + max(FIRST_PAUSE_SECONDS, progress.elapsed / 5)
            self._say(f"run {progress.run[:8]}: {text}" + f": {doing}" * bool(doing))
        if progress.forecast and not self._quiet:
            self._say(forecast_line(progress.forecast))

    def _say(self, line: str) -> None:
        if self._live:
            self._bar.console.print(printable(line), markup=False, highlight=False)
        else:
            console.tell(printable(line))
