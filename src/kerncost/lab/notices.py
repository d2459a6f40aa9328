"""What a night has to tell, and the command that it is told to."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerncost.analysis.history.blame import Suspicion
from kerncost.analysis.history.sweeps import campaign_caveats
from kerncost.analysis.history.tracks import Change
from kerncost.api.history_results import Bisected
from kerncost.formats.text import printable
from kerncost.lab.attempts import Attempt
from kerncost.lab.config import Schedule
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Comparison
from kerncost.model.history import Commit, short_revision
from kerncost.report import history
from kerncost.report.layout import paragraph, shortened
from kerncost.report.styles import PLAIN_WIDTH
from kerncost.report.wording import change_with_interval, verdict_word
from kerncost.secrecy import environment_for_others
from kerncost.source.pinned import digest
from kerncost.workloads.commands import arguments_of

NOTIFY_SECONDS = 300


@dataclass(frozen=True)
class Finding:
    change: Change
    warnings: Sequence[str]
    # The culprit.
    commit: Commit | None = None
    # None if the change was one commit already.
    bisection: Bisected | None = None
    suspicion: Suspicion | None = None

    @property
    def comparison(self) -> Comparison:
        """Of the culprit against its parent, or else of the whole change."""
        return (self.suspicion and self.suspicion.comparison) or history.as_comparison(self.change)


@dataclass(frozen=True)
class Notice:
    event: str
    # The same if it is sent again.
    id: str
    subject: str
    body: Sequence[str]
    commit: str = ""


def accounts_for(blame: Bisected, change: Change) -> bool:
    """True unless so much of the change is left that another commit may have a part in it."""
    comparison = blame.culprits[0].comparison
    return bool(comparison and comparison.change and comparison.change / change.change > 0.8)


def _prefix(attempt: Attempt) -> str:
    return f"{attempt.arguments['schedule']} on {attempt.arguments['target']}"


def _lines(finding: Finding) -> Iterator[str]:
    change, bisection = finding.change, finding.bisection
    yield f"{change.workload}:"
    yield from history.change_lines(change, PLAIN_WIDTH, details=False)
    if bisection:
        yield f"  Bisection {bisection.campaign.id[:8]}:"
        yield from (f"    {each}" for each in history.blame_lines(bisection, PLAIN_WIDTH - 4, details=False) if each)


def of_changes(attempt: Attempt, sweep: Campaign, findings: Sequence[Finding]) -> Iterator[Notice]:
    """One for each culprit, with all the workloads that it has changed; and one for those without a culprit."""
    for key, commit in {each.commit and each.commit.id: each.commit for each in findings}.items():
        own = [each for each in findings if (each.commit and each.commit.id) == key]
        first, more = own[0], len(own) - 1
        what = f"{first.change.workload} {change_with_interval(first.comparison)} {verdict_word(first.comparison)}"
        where = (
            f"at {short_revision(commit.id)} ({shortened(commit.subject, 72)})"
            if commit
            else f"in {history.span_of(first.change)}"
        )
        warnings = [*(each.text for each in campaign_caveats(sweep)), *(text for each in own for text in each.warnings)]
        body = [line for each in own for line in (*_lines(each), "")]
        body += (line for text in dict.fromkeys(warnings) for line in paragraph(f"Warning: {text}", PLAIN_WIDTH, 2))
        yield Notice(
            "change",
            digest(sweep.history, key, first.change.revision),
            f"{_prefix(attempt)}: {what}{f', and {more} more,' * bool(more)} {where}",
            [*body, f"The history: kerncost show {sweep.id[:8]}"],
            key or "",
        )


def of_drift(attempt: Attempt, sweep: Campaign, drift: Change, key: str) -> Notice:
    comparison = history.as_comparison(drift)
    size = f"{change_with_interval(comparison)} {verdict_word(comparison)}"
    subject = f"{_prefix(attempt)}: {drift.workload} has drifted, {size} in {history.span_of(drift)}"
    body = [
        *paragraph(f"{history.ends_in_words(drift)}.", PLAIN_WIDTH),
        "",
        f"The history: kerncost show {sweep.id[:8]}",
    ]
    return Notice("change", digest(sweep.history, drift.workload, key), subject, body)


def of_gaps(attempt: Attempt, sweep: Campaign) -> Notice:
    subject = f"{_prefix(attempt)}: the newest revision was not measured"
    body = [*sweep.gaps, "", f"The history: kerncost show {sweep.id[:8]}"]
    return Notice("incomplete", digest(sweep.history, sweep.request["end"]), subject, body)


def of_nothing(attempt: Attempt, why: str) -> Notice:
    subject = f"{_prefix(attempt)}: the night produced nothing"
    return Notice("nothing", digest(attempt.job, attempt.arguments), subject, why.splitlines())


def of_failure(attempt: Attempt, why: str) -> Notice:
    body = [*why.splitlines(), "", f"To try again: kerncost queue retry {attempt.job}"]
    return Notice("failed", digest(attempt.job, attempt.number, why), f"{_prefix(attempt)}: the night failed", body)


def send(notice: Notice, schedule: Schedule, folder: Path) -> str | None:
    """Returns what went wrong. The text reaches the command as data only."""
    if not schedule.notify:
        return None
    subject = " ".join(printable(notice.subject).split())
    facts = {"EVENT": notice.event, "ID": notice.id, "SUBJECT": subject, "COMMIT": notice.commit}
    variables = environment_for_others() | {f"KERNCOST_{name}": value for name, value in facts.items()}
    # Not a pipe, which a mail program's daemon would hold open.
    with tempfile.TemporaryFile() as output:
        try:
            done = subprocess.Popen(
                arguments_of(schedule.notify),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=variables,
                process_group=0,
            )
            try:
                done.communicate(printable("\n".join([subject, "", *notice.body, ""])).encode(), NOTIFY_SECONDS)
            finally:
                if done.returncode is None:
                    os.killpg(done.pid, signal.SIGKILL)
                    done.wait()
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"`notify` failed: {error}"
        output.seek(0)
        said = printable(output.read()[-300:].decode(errors="replace")).strip()
    return f"`notify` failed with status {done.returncode}: {said}".removesuffix(": ") if done.returncode else None
