"""Words the notices of a nightly job, and passes them to the schedule's `notify` command."""

import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Literal

from kerncost.analysis.diagnostics.campaigns import campaign_caveats
from kerncost.analysis.history.tracks import Change
from kerncost.api.history_results import Bisected
from kerncost.explain.findings import Explanation
from kerncost.formats.text import printable
from kerncost.lab.announcements import drift_key
from kerncost.lab.attempts import Attempt
from kerncost.lab.config import Schedule
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Comparison
from kerncost.model.history import Commit, short_revision
from kerncost.processes import PIPE, start_program
from kerncost.report.layout import paragraph, shortened, with_blank_lines
from kerncost.report.render.plain import PLAIN_WIDTH, PlainRenderer
from kerncost.report.views import history
from kerncost.report.views.bisection import blame_lines
from kerncost.report.views.explanations import explanation_blocks
from kerncost.report.wording import verdict_word
from kerncost.source.pinned import digest
from kerncost.workloads.commands import to_argv

_NOTIFY_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class ExplainedChange:
    """A change in one workload, with what was found out about its cause."""

    change: Change
    warnings: Sequence[str]
    culprit: Commit | None = None
    # None if the change was a single commit already, or could not be bisected.
    bisection: Bisected | None = None
    # The bisection's comparison of the culprit with its parent.
    culprit_comparison: Comparison | None = None
    # The functions and the counts behind it, if the schedule asks for those.
    explanations: Sequence[Explanation] = ()


@dataclass(frozen=True)
class Notice:
    """A message for the `notify` command. All but the body also reach it as KERNCOST_ variables."""

    event: Literal["change", "incomplete", "nothing", "failed"]
    # It stays the same if the notice is sent again.
    id: str
    subject: str
    body: Sequence[str]
    # The culprit's id, if there is one.
    commit: str = ""


def _subject(attempt: Attempt, text: str) -> str:
    return f"{attempt.schedule} on {attempt.target}: {text}"


def _size_in_words(comparison: Comparison) -> str:
    return f"{history.comparison_size(comparison)} {verdict_word(comparison)}"


def _how_to_see_history(sweep: Campaign) -> str:
    return f"The history: kerncost show {sweep.id[:8]}"


def _change_lines(explained: ExplainedChange) -> Iterator[str]:
    """Yields the paragraph about one workload's change and its bisection."""
    yield f"{explained.change.subject}:"
    yield from history.change_lines(explained.change, PLAIN_WIDTH, details=False)
    if bisection := explained.bisection:
        yield f"  Bisection {bisection.campaign.id[:8]}:"
        yield from (f"    {line}" for line in blame_lines(bisection, PLAIN_WIDTH - 4, details=False) if line)
    yield ""
    for explanation in explained.explanations:
        yield from with_blank_lines(explanation_blocks(explanation, PlainRenderer()))
        yield ""


def _change_subject(changes: Sequence[ExplainedChange]) -> str:
    """Returns the size of the first change, how many more there are, and their common culprit or range."""
    first = changes[0]
    comparison = first.culprit_comparison or history.as_comparison(first.change)
    text = f"{first.change.subject} {_size_in_words(comparison)}"
    if len(changes) > 1:
        text += f", and {len(changes) - 1} more,"
    if first.culprit:
        return f"{text} at {short_revision(first.culprit.id)} ({shortened(first.culprit.subject, 72)})"
    return f"{text} in {history.revision_range(first.change)}"


def change_notices(attempt: Attempt, sweep: Campaign, changes: Sequence[ExplainedChange]) -> Iterator[Notice]:
    """Yields one notice for each culprit, with all the workloads that it changed, and one for changes without any."""
    changes_by_culprit: dict[str | None, list[ExplainedChange]] = {}
    for explained in changes:
        changes_by_culprit.setdefault(explained.culprit.id if explained.culprit else None, []).append(explained)
    for culprit_id, group in changes_by_culprit.items():
        body: list[str] = []
        warnings = [caveat.text for caveat in campaign_caveats(sweep)]
        for explained in group:
            body += _change_lines(explained)
            warnings += explained.warnings
        for warning in dict.fromkeys(warnings):
            body += paragraph(f"Warning: {warning}", PLAIN_WIDTH, 2)
        body.append(_how_to_see_history(sweep))
        notice_id = digest(sweep.history, culprit_id, group[0].change.revision)
        yield Notice("change", notice_id, _subject(attempt, _change_subject(group)), body, culprit_id or "")


def drift_notice(attempt: Attempt, sweep: Campaign, drift: Change) -> Notice:
    """Returns the notice that a workload has changed little by little, with no commit to blame."""
    size = _size_in_words(history.as_comparison(drift))
    subject = _subject(attempt, f"{drift.subject} has drifted, {size} in {history.revision_range(drift)}")
    body = [*paragraph(f"{history.ends_in_words(drift)}.", PLAIN_WIDTH), "", _how_to_see_history(sweep)]
    return Notice("change", digest(sweep.history, drift.subject.key, drift_key(drift)), subject, body)


def gaps_notice(attempt: Attempt, sweep: Campaign) -> Notice:
    """Returns the notice that some revisions gave values, but the newest did not."""
    subject = _subject(attempt, "the newest revision was not measured")
    body = [*sweep.gaps, "", _how_to_see_history(sweep)]
    return Notice("incomplete", digest(sweep.history, sweep.sweep_spec.end), subject, body)


def nothing_notice(attempt: Attempt, reason: str) -> Notice:
    """Returns the notice that there was no new commit, or that none gave a value."""
    subject = _subject(attempt, "the nightly job measured nothing")
    return Notice("nothing", digest(attempt.job_id, attempt.arguments), subject, reason.splitlines())


def failure_notice(attempt: Attempt, reason: str) -> Notice:
    """Returns the notice that the nightly job itself has failed."""
    subject = _subject(attempt, "the nightly job failed")
    body = [*reason.splitlines(), "", f"To try again: kerncost queue retry {attempt.job_id}"]
    return Notice("failed", digest(attempt.job_id, attempt.number, reason), subject, body)


def send_notice(notice: Notice, schedule: Schedule, folder: Path) -> str | None:
    """Runs the schedule's `notify` command, if it has one, in the folder. Returns what went wrong, or None.

    The text reaches the command only as its input and its variables, so no commit's subject can become shell code.
    """
    if not schedule.notify:
        return None
    subject = " ".join(printable(notice.subject).split())
    text = printable("\n".join([subject, "", *notice.body, ""]))
    variables = {
        "KERNCOST_EVENT": notice.event,
        "KERNCOST_ID": notice.id,
        "KERNCOST_SUBJECT": subject,
        "KERNCOST_COMMIT": notice.commit,
    }
    # Not a pipe, which a mail program's daemon would hold open.
    with tempfile.TemporaryFile() as output:
        try:
            command = to_argv(schedule.notify)
            process = start_program(
                command, cwd=folder, env=variables, stdin=PIPE, stdout=output, stderr=output, new_session=True
            )
            try:
                process.communicate(text.encode(), _NOTIFY_TIMEOUT_SECONDS)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        except (OSError, TimeoutExpired) as error:
            return f"`notify` failed: {error}"
        if process.returncode == 0:
            return None
        output.seek(0)
        last_output = printable(output.read()[-300:].decode(errors="replace")).strip()
    failure = f"`notify` failed with status {process.returncode}"
    return f"{failure}: {last_output}" if last_output else failure
