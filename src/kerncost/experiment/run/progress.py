"""How far a run is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from kerncost.experiment.run.stop_rule import PrecisionEstimate


@dataclass(frozen=True)
class Progress:
    # Empty until the run is stored.
    run: str = ""
    round: int = 0
    workload: str = ""
    elapsed: float = 0
    # At most; None until there is something to go by.
    seconds_left: float | None = None
    # Given once, after the first rounds.
    forecast: PrecisionEstimate | None = None
    # What is being done to the machine, if no workload is running.
    step: str = ""
    # What a sweep or a bisection turns to next.
    news: str = ""

    @property
    def is_for_a_log(self) -> bool:
        """What is done to a real machine belongs in a log; guests boot all the time."""
        return bool(self.step) and not self.step.endswith(("guest", "guests")) and not self.step.startswith("linking")


OnProgress = Callable[[Progress], None]


class Reporter:
    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress, self._alone = on_progress, Lock()
        self.current: Callable[[], Progress] = Progress

    def __call__(self, **news: Any) -> None:
        with self._alone:
            self._on_progress(replace(self.current(), **news))

    def step(self, text: str) -> None:
        self(step=text)
