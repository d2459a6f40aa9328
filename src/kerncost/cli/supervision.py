"""Sees a run through, and says how to go on if something cuts it short."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from kerncost import api
from kerncost.api.history import is_campaign
from kerncost.cli import console
from kerncost.cli.progress import ProgressDisplay
from kerncost.cli.results import View, present
from kerncost.errors import RebootingError, StoreError, TargetError
from kerncost.formats.text import printable
from kerncost.secrecy import without_password
from kerncost.targets.connection.interruption import stop_on_sigterm


def supervise(
    work: Callable[[ProgressDisplay], api.Result | api.Changes | api.Bisected],
    store: str | None,
    view: View,
    quiet: bool,
    footer: Sequence[str] = (),
) -> console.Exit:
    stop_on_sigterm()
    where = ["--store", without_password(store)] if store else []
    display = ProgressDisplay(quiet=quiet)
    try:
        with display:
            result = work(display)
    except RebootingError:
        show = ["kerncost", "show", (display.run_id or "last")[:8], *where]
        console.tell(f"This machine is rebooting. The run goes on by itself; to see it: {shlex.join(show)}")
        return console.Exit.INCOMPLETE
    except (KeyboardInterrupt, StoreError, TargetError) as error:
        if display.run_id is None:
            raise
        # A full disk may not even allow reading.
        with suppress(StoreError):
            load = api.load_campaign if is_campaign(display.run_id, store) else api.load_run
            present(load(display.run_id, store=store), view)
        resume = ["kerncost", "resume", display.run_id[:8], *where]
        cause = f"error: {printable(str(error))}" if str(error) else "Interrupted."
        console.tell(cause, f"Every finished trial is stored. To go on: {shlex.join(resume)}")
        return console.Exit.INCOMPLETE
    return present(result, view, footer)
