"""The work of `kerncost narrow`."""

from functools import partial
from pathlib import Path
from typing import Any

from kerncost import api
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.cli.supervision import measure_and_print


def narrow(plan_file: Path, output: OutputOptions, store: str | None, quiet: bool, **options: Any) -> ExitStatus:
    """Searches for the differences that carry a cost. The other options are those of `api.narrow`."""
    return measure_and_print(partial(api.narrow, plan_file, **options), output, store, quiet)
