"""The `kerncost` command."""

import gc
import io
import sys
from typing import Any

import click

from kerncost.cli import completion, console, options
from kerncost.cli.commands import files, history, inspection, lab, machines, measuring, ministat, report
from kerncost.errors import KerncostError, TargetError
from kerncost.formats.text import printable
from kerncost.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KerncostError as error:
            console.tell(*(f"error: {line}" for line in printable(str(error)).splitlines()))
            ctx.exit(console.Exit.INCOMPLETE if isinstance(error, TargetError) else console.Exit.BAD_INPUT)
        except click.UsageError as error:
            # Click wraps its help, but not its errors.
            error.show(text := io.StringIO())
            console.tell(*printable(text.getvalue()).splitlines())
            ctx.exit(console.Exit.BAD_INPUT)
        except BrokenPipeError:
            raise
        except OSError as error:
            # Python would else try the output again as it exits.
            sys.stdout = None
            cause = printable(f"{error.filename or 'a read or write failed'}: {error.strerror or error}")
            try:
                console.tell(f"error: {cause}")
            except OSError:
                # The terminal is gone. A traceback would exit with 1, which means that a gate tripped.
                sys.stderr = None
            ctx.exit(console.Exit.INCOMPLETE)
        except KeyboardInterrupt:
            # Click would exit with 1, which means that a gate tripped.
            console.tell("Interrupted.")
            ctx.exit(console.Exit.INCOMPLETE)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "kerncost",
    cls=_Commands,
    commands=[
        measuring.run,
        measuring.attribute,
        measuring.try_,
        history.sweep,
        history.changes,
        history.bisect,
        measuring.resume,
        inspection.status,
        machines.enroll,
        machines.rehearse,
        machines.restore,
        inspection.workloads,
        inspection.init,
        inspection.list_,
        inspection.show,
        report.report,
        lab.submit,
        lab.worker,
        lab.queue,
        files.compare,
        files.import_,
        files.export,
        ministat.ministat,
        completion.completion,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done, 1 a gate tripped, 2 bad usage or input, 3 the run is incomplete.",
)
@click.version_option(__version__, prog_name="kerncost")
@options.store
def main(store: str | None) -> None:
    """What does a kernel setting cost on this machine? Start with `kerncost run`."""
    # Imports and large results make millions of objects and little garbage. Looking less often saves a tenth.
    gc.set_threshold(50_000)
