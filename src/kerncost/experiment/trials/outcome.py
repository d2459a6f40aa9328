"""The result of a trial while it runs, and the error that fails one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from kerncost.model.runs import Config, Status
from kerncost.targets.failures import ConfigFailure


class TrialError(Exception):
    """An error that ends one trial with the given status. The run goes on."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class TrialOutcome:
    """What is known of a trial so far. When the trial ends, it is stored as a `Trial`, which explains the fields."""

    config: Config
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: Status = Status.PASS
    reason: str | None = None
    values: dict[str, float] = field(default_factory=dict)
    repeats: dict[str, tuple[float, ...]] = field(default_factory=dict)
    calls: int | None = None
    state: dict[str, str] = field(default_factory=dict)
    build: str | None = None
    layout: str | None = None
    boot: str | None = None
    process: int | None = None
    log: str = ""
    # Not stored: all the calls of a probe, or the requests that a benchmark has reported. A profile is divided by it.
    work: float | None = None

    @property
    def passing(self) -> bool:
        """True if nothing has failed or skipped the trial yet."""
        return self.status is Status.PASS

    def fail(self, status: Status, reason: str) -> None:
        """Fails the trial and drops its values. Only the first failure is kept."""
        if self.passing:
            self.status = status
            self.reason = reason
            self.values = {}
            self.repeats = {}

    def fail_with(self, failure: ConfigFailure) -> Self:
        """Fails the trial because its config did not build, boot or stay up, and returns this outcome."""
        if self.passing:
            self.fail(failure.status, failure.reason)
            self.log += failure.log
        return self

    @contextmanager
    def catching_errors(self) -> Iterator[None]:
        """Catches a TrialError in the block, and fails the trial with it."""
        try:
            yield
        except TrialError as error:
            self.fail(error.status, str(error))
