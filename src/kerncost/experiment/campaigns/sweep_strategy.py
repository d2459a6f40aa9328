"""Chooses the runs of a sweep: its steps first, then those that confirm and narrow its changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from kerncost.analysis.history.failed_builds import best_place_to_try
from kerncost.analysis.history.subjects import BySubject
from kerncost.analysis.history.sweeps import SweepAnalysis, analyse_sweeps
from kerncost.experiment.campaigns.runner import CampaignRunner
from kerncost.experiment.campaigns.series import read_series
from kerncost.model.campaigns import REFERENCE, Campaign, Measurement, Point, RunRequest
from kerncost.model.following import Followed, Subject
from kerncost.model.history import MOST_DETAILED_COMMITS, Commit, CommitLine, short_revision
from kerncost.model.runs import Status
from kerncost.store.store import Store
from kerncost.workloads.benchmarks import Benchmark

# So many commits are tried for one step: its own, and those 1, 3, 7 and 15 further on.
_MOST_TRIES_OF_A_STEP = 5


def _places_to_try(step: int, neighbour: int) -> Iterator[int]:
    """Yields the place of a step, and then those towards its neighbour that stand in if all before have failed."""
    direction = 1 if neighbour > step else -1
    worths = [1 / (1 + distance) for distance in range(max(abs(neighbour - step), 1))]
    failed: list[int] = []
    while len(failed) < _MOST_TRIES_OF_A_STEP:
        distance = best_place_to_try(worths, failed)
        if distance is None or (failed and distance < failed[-1]):
            return
        yield step + direction * distance
        failed.append(distance)


def _with_last(sweeps: Sequence[Campaign], last: Campaign | None) -> list[Campaign]:
    """Returns the sweeps with one of them moved to the end, since the last one's range gives a history's ends."""
    return sorted(sweeps, key=lambda sweep: last is not None and sweep.id == last.id)


def analyse_history(
    store: Store, history: str, workload: str | None = None, sweep: Campaign | None = None, metric: str | None = None
) -> list[SweepAnalysis]:
    """Returns the analysis of each series of a stored history. Its ends are those of `sweep`, or of the newest."""
    sweeps = _with_last(store.sweeps(history), sweep)
    return analyse_sweeps(sweeps, store.commit_line(history), read_series(store, sweeps, workload, metric))


def _revisions_key(run: RunRequest | Point) -> tuple[str | None, ...]:
    return run.purpose, run.before, run.revision


def _run_key(run: RunRequest | Point) -> tuple[str | None, ...]:
    return *_revisions_key(run), *sorted(run.expected)


class SweepStrategy:
    """Chooses the runs of a sweep, from all the stored points of its history that are still valid."""

    def __init__(self, runner: CampaignRunner) -> None:
        self._runner, self._store = runner, runner.store
        self._spec, self._history = runner.campaign.sweep_spec, runner.campaign.history
        self._workloads = {(workload.name, workload.fingerprint) for workload in runner.workloads}
        followed = Followed.in_plan(runner.campaign.plan)
        # What every step must have a value or a failure of. The costs and the other metrics come with these.
        self._subjects = [
            subject
            for workload, _ in sorted(self._workloads)
            for subject in followed.subjects(workload)
            if not subject.cost_against
        ]

    def _valid_points(self) -> tuple[list[Campaign], BySubject]:
        """Returns the sweeps that this one may join, and their measurements, without failures that may now pass."""
        campaign, spec = self._runner.campaign, self._spec
        sweeps = [sweep for sweep in self._store.sweeps(self._history) if sweep.spec.reference == spec.reference]
        by_id = {sweep.id: sweep for sweep in sweeps}

        def is_valid(measurement: Measurement) -> bool:
            sweep, workload = by_id[measurement.point.campaign], measurement.workload
            would_fail_again = sweep.id == campaign.id or (sweep.sweep_spec.quirks == spec.quirks and not spec.retry)
            return (
                (workload, measurement.definition) in self._workloads
                and sweep.generation(workload) == campaign.generation(workload)
                and (would_fail_again or not measurement.failure(measurement.point.revision))
            )

        sweeps = _with_last(sweeps, campaign)
        series = read_series(self._store, sweeps)
        return sweeps, {subject: list(filter(is_valid, members)) for subject, members in series.items()}

    def _step_requests(self, line: CommitLine, measurements: BySubject) -> Iterator[RunRequest]:
        """Yields the steps that are not measured yet. Where a step's commit has failed, one nearby takes its place."""
        # By revision and series, whether it gave a value.
        passes: dict[str, dict[Subject, bool]] = {}
        for subject in self._subjects:
            for measurement in measurements.get(subject, ()):
                revision = measurement.point.revision
                if measurement.point.purpose == "sweep" and not measurement.failure(REFERENCE):
                    passes.setdefault(revision, {})[subject] = not measurement.failure(revision)
        index_of = {commit.id: index for index, commit in enumerate(line.commits)}
        steps = [index_of[revision] for revision in self._spec.stops if revision in index_of]
        # The last step looks back for a commit to stand in.
        neighbours = [*steps[1:], *(steps[-2:-1] or steps)]
        for step, neighbour in zip(steps, neighbours, strict=False):
            for place in _places_to_try(step, neighbour):
                revision = line.commits[place].id
                if len(known := passes.get(revision, {})) < len(self._subjects):
                    yield RunRequest("sweep", revision, self._spec.rounds)
                if any(known.values()):
                    break

    def _follow_up_requests(self, analyses: Sequence[SweepAnalysis]) -> Iterator[RunRequest]:
        """Yields the runs that confirm and narrow the changes. One run serves all the series that changed there."""
        requests: list[RunRequest] = []
        for analysis in analyses:
            requests += analysis.follow_up_requests(self._spec.rounds, refine=self._spec.refine)
        # Last, since a step that is confirmed may explain them.
        requests += filter(None, (analysis.ends_request() for analysis in analyses))
        for request in requests:
            if self._runner.can_share_run(request.before or request.revision, request.revision):
                same = [other for other in requests if _revisions_key(other) == _revisions_key(request)]
                expected = {key: percent for other in same for key, percent in other.expected.items()}
                yield replace(request, rounds=max(other.rounds for other in same), expected=expected)

    def next_request(self) -> RunRequest | None:
        sweeps, measurements = self._valid_points()
        line = self._store.commit_line(self._history)
        requests = chain(
            self._step_requests(line, measurements),
            self._follow_up_requests(analyse_sweeps(sweeps, line, measurements)),
        )
        # A workload that fails on the reference leaves its step open, however often that is run.
        made = {
            _run_key(measurement.point)
            for measurement in self._runner.measurements()
            if not measurement.failure(REFERENCE)
        }
        return next((request for request in requests if _run_key(request) not in made), None)

    def notable_commits(self) -> Iterator[Commit]:
        for analysis in analyse_history(self._store, self._history):
            for change in analysis.track.changes_with_status("confirmed", "unconfirmed"):
                yield from change.commits[-MOST_DETAILED_COMMITS:]

    def gaps(self) -> list[str]:
        """Returns which series have no value at the newest revision, about which the sweep then tells nothing."""
        end, (_, measurements) = self._spec.end, self._valid_points()
        workloads = self._runner.plan.workloads
        optional = {workload.name for workload in workloads if isinstance(workload, Benchmark) and workload.optional}
        gaps = []
        for subject in self._subjects:
            members = measurements.get(subject, ())
            tries = [found for found in members if _revisions_key(found.point) == ("sweep", None, end)]
            if any(measurement.against_reference(end) for measurement in tries):
                continue
            cause = "it did not run"
            if tries:
                cause = tries[-1].failure(end) or f"on the reference, {tries[-1].failure(REFERENCE)}"
            if not (subject.workload in optional and cause.startswith(Status.SKIP)):
                name = self._spec.tags.get(end) or short_revision(end)
                gaps.append(f"{subject} has no value at the newest revision, {name}: {cause}")
        return gaps
