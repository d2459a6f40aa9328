"""Judges how a process ended.

An `ending` is the agent's last message about a process: its exit status or signal, times, output and final state.
"""

import signal
from collections.abc import Mapping

from kerncost.experiment.trials.outcome import TrialError
from kerncost.formats.quantities import format_duration
from kerncost.formats.text import printable
from kerncost.formats.wire import Message
from kerncost.model.runs import Status
from kerncost.settings import process
from kerncost.settings.levels import Settings
from kerncost.targets.connection.agent import output_of
from kerncost.workloads.commands import TIMINGS


def describe_timeout(seconds: float) -> str:
    """Returns the reason for a trial whose process did not end in time."""
    return f"still running after {format_duration(seconds)}"


def describe_ending(ending: Message) -> str:
    """Returns the exit status or signal, with the last line of output, which usually has the cause."""
    if "signal" in ending:
        number = ending.number("signal")
        summary = f"killed by signal {number} ({signal.strsignal(number)})"
    else:
        summary = f"exit status {ending.text('exit') or 'unknown'}"
    last_line = printable(output_of(ending)[-1000:]).strip().rpartition("\n")[2]
    return f"{summary}: {last_line[:200]}" if last_line else summary


def timings_of(ending: Message) -> dict[str, float]:
    """Returns the process's real, user and system time in seconds, by metric."""
    return {metric: ending.number(key) / 1e9 for metric, key in TIMINGS.items()}


def require_success(ending: Message, timeout: float, reason_prefix: str, on_error: Status) -> None:
    """Raises TrialError unless the process started and exited with 0 in time. Any other exit gives `on_error`."""
    if ending.number("timed_out"):
        raise TrialError(Status.NOTERM, reason_prefix + describe_timeout(timeout))
    if (reply := ending.replies()[0]).verb == "error":
        raise TrialError(Status.NORUN, reason_prefix + reply.text("message"))
    if ending.text("exit") != "0":
        raise TrialError(on_error, reason_prefix + describe_ending(ending))


def require_settings_kept(subject: str, settings: Settings, first_state: Mapping[str, str], proc_status: str) -> None:
    """Raises TrialError if the text of a process's /proc/PID/status shows that it has undone one of its settings."""
    last_state = {**first_state, **process.state_from_proc_status(proc_status)}
    if problem := process.why_not_in_force(settings, last_state):
        raise TrialError(Status.FAIL, f"{subject} changed its own settings: {problem}")
