"""Runs rounds on all of a plan's targets, until the stop rule ends the run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from kerncost.analysis.remaining import seconds_per_round
from kerncost.analysis.samples import Samples, trials_that_count
from kerncost.experiment.run.profiler import Profiler
from kerncost.experiment.run.progress import Progress, ProgressReporter
from kerncost.experiment.run.session import TargetSession
from kerncost.experiment.run.stop_rule import StopRule
from kerncost.experiment.run.target_runner import TargetRunner
from kerncost.experiment.run.target_threads import TargetThreads
from kerncost.model.runs import Round, Run, StopReason, Trial
from kerncost.plan.resolve import Plan
from kerncost.store.store import Store
from kerncost.targets.machine.boot_state import RoundAttempt


class RoundLoop:
    """The rounds of one run. Several targets go round by round together, and stop together."""

    def __init__(
        self,
        plan: Plan,
        run: Run,
        stored: Sequence[Trial],
        sessions: Mapping[str, TargetSession],
        threads: TargetThreads,
        store: Store,
        reporter: ProgressReporter,
        profiler: Profiler | None = None,
    ) -> None:
        """`stored` are the trials that a resumed run has had."""
        self._plan, self._run, self._stored = plan, run, stored
        self._sessions, self._threads, self._store, self._reporter = sessions, threads, store, reporter
        self._profiler = profiler
        self._rounds = list(run.rounds)
        self._samples = Samples(run, trials_that_count(run, stored))
        self._stop_rule = StopRule(plan, self._samples, self._rounds)
        # The seconds of the finished rounds.
        self._elapsed = run.seconds
        # A round begins as the last one ends, so that the time between them is spent from the budget too.
        self._round_began = time.monotonic()
        self._runners = {
            target: TargetRunner(session, self._samples, self._stop_rule, stored, store, reporter, profiler)
            for target, session in sessions.items()
        }
        reporter.current = self._progress

    def run_to_the_end(self) -> None:
        """Runs the remaining rounds, restores the machines, and marks the run as finished."""
        self._threads.on_all(lambda target: self._runners[target].begin())
        # A round that the controller's own reboot has cut in two goes on; any other is done again.
        begun = self._sessions[self._plan.target.name].backend.machine.boot_state.position
        if begun and begun.round > len(self._rounds):
            # As before that round began, so that it has the same trials.
            self._stop_rule.reason_to_stop(self._elapsed)
            self._round_began -= max(time.time() - begun.started, 0)
            self._build(begun.round)
            self._run_round(begun)
        while not (reason := self._reason_to_stop()):
            number = len(self._rounds) + 1
            attempt = max((trial.attempt for trial in self._stored if trial.round == number), default=0) + 1
            self._build(number)
            self._run_round(RoundAttempt(number, attempt, time.time() - self._seconds_in_round()))
        self._reporter.current = lambda: replace(self._progress(), round=len(self._rounds))
        self._threads.on_all(lambda target: self._runners[target].end())
        self._store.finish(self._run.id, reason)
        for session in self._sessions.values():
            if session.builds:
                session.builds.discard_layouts()

    def _seconds_in_round(self) -> float:
        return time.monotonic() - self._round_began

    def _build(self, round_number: int) -> None:
        """Builds for a round. That time is not spent from the budget, or a first build would leave none."""
        started = time.monotonic()
        self._threads.on_all(lambda target: self._runners[target].build(round_number))
        self._round_began += time.monotonic() - started

    def _reason_to_stop(self) -> StopReason | None:
        if reason := self._stop_rule.reason_to_stop(self._elapsed):
            return reason
        if self._profiler and self._profiler.is_out_of_time(len(self._rounds), self._elapsed):
            return StopReason.BUDGET
        next_round = len(self._rounds) + 1
        return None if all(runner.has_boots_left(next_round) for runner in self._runners.values()) else StopReason.BOOTS

    def _run_round(self, attempt: RoundAttempt) -> None:
        self._reporter.report_round(self._stop_rule.estimate_precision(self._elapsed))
        trials_by_target = self._threads.on_all(lambda target: self._runners[target].run_round(attempt))
        finished = Round(attempt.round, attempt.attempt, self._seconds_in_round())
        self._store.add_round(self._run.id, finished)
        self._rounds.append(finished)
        self._samples.add(chain(*trials_by_target))
        self._elapsed += finished.seconds
        self._round_began += finished.seconds

    def _progress(self) -> Progress:
        in_round = self._seconds_in_round()
        if self._rounds:
            left = self._stop_rule.rounds_left(self._elapsed) * seconds_per_round(self._rounds)
        else:
            left = 0 if self._plan.rounds else self._plan.budget_seconds
        seconds_left = max(left - in_round, 0) if left else None
        return Progress(self._run.id, len(self._rounds) + 1, "", self._elapsed + in_round, seconds_left)
