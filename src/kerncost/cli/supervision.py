"""Runs a measurement with a progress display, and says how to resume it if it is cut short."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from kerncost import api
from kerncost.api.stored_runs import load_unless_campaign
from kerncost.cli import console
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.cli.progress import ProgressDisplay
from kerncost.cli.results import print_result
from kerncost.errors import RebootingError, StoreError, TargetError
from kerncost.formats.text import printable
from kerncost.secrecy import without_password
from kerncost.targets.connection.interruption import stop_on_sigterm


def _command_line(command: str, run_id: str, store: str | None) -> str:
    """Returns a kerncost command about a run, for the user to copy."""
    words = ["kerncost", command, run_id[:8]]
    if store:
        words += ["--store", without_password(store)]
    return shlex.join(words)


def measure_and_print(
    measure: "Callable[..., api.Result | api.Changes | api.Bisected | api.Narrowed]",
    output: OutputOptions,
    store: str | None,
    quiet: bool,
    footer: Sequence[str] = (),
    *,
    print_finished: "Callable[[api.Result], ExitStatus] | None" = None,
) -> ExitStatus:
    """Calls `measure` with `store` and `on_progress`, and prints its result, or what was stored before it stopped.

    `print_finished` takes the place of the usual tables for a run that has come to its end.
    """
    stop_on_sigterm()
    display = ProgressDisplay(quiet=quiet)
    try:
        with display:
            result = measure(store=store, on_progress=display)
    except RebootingError:
        show_command = _command_line("show", display.run_id or "last", store)
        console.print_message(f"This machine is rebooting. The run goes on by itself; to see it: {show_command}")
        return ExitStatus.INCOMPLETE
    except (KeyboardInterrupt, StoreError, TargetError) as error:
        if display.run_id is None:
            raise
        # A full disk may not even allow reading.
        with suppress(StoreError):
            stored = load_unless_campaign(display.run_id, store) or api.load_campaign(display.run_id, store=store)
            print_result(stored, output)
        cause = f"error: {printable(str(error))}" if str(error) else "Interrupted."
        resume_command = _command_line("resume", display.run_id, store)
        console.print_message(cause, f"Every finished trial is stored. To go on: {resume_command}")
        return ExitStatus.INCOMPLETE
    if print_finished and isinstance(result, api.Result):
        return print_finished(result)
    return print_result(result, output, footer)
