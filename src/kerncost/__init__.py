"""Measures what a kernel setting, patch or commit costs, and how far to trust the number.

This is the public Python API, which docs/python.md describes. To run a plan and read its result:

    result = kerncost.run_plan(kerncost.load_plan("kerncost.toml"))
    for comparison in result.findings.comparisons:
        print(comparison.workload, comparison.config, comparison.change_percent)
"""

from typing import TYPE_CHECKING

from kerncost.errors import InputError, KerncostError, PlanError, RebootingError, StoreError, TargetError
from kerncost.version import __version__

if TYPE_CHECKING:
    from kerncost.api import *  # noqa: F403

# ruff: noqa: F405
__all__ = [
    "Advice",
    "Analysed",
    "Bisected",
    "Changes",
    "Copied",
    "Explained",
    "Forecast",
    "InputError",
    "KerncostError",
    "Narrowed",
    "PlanError",
    "Plot",
    "RebootingError",
    "Rehearsal",
    "Report",
    "Result",
    "Sample",
    "StoreError",
    "TargetError",
    "__version__",
    "advise",
    "attribution_plan",
    "bisect",
    "changes",
    "compare",
    "delete_runs",
    "enroll",
    "explain_run",
    "export_store",
    "forecast_costs",
    "import_files",
    "import_store",
    "label_run",
    "list_runs",
    "load_advice",
    "load_campaign",
    "load_log",
    "load_plan",
    "load_run",
    "narrow",
    "patch_plan",
    "rehearse",
    "repeat_plan",
    "restore",
    "resume_campaign",
    "resume_run",
    "run_plan",
    "sweep",
    "triage",
    "write_report",
]


def __getattr__(name: str) -> object:
    """Imports the API on first use. It loads NumPy and SQLAlchemy, which `kerncost --help` should not wait for."""
    if name in __all__:
        from kerncost import api

        return getattr(api, name)
    raise AttributeError(f"module 'kerncost' has no attribute {name!r}")


def __dir__() -> list[str]:
    """Lists the API, which is not imported yet, for `dir` and Tab completion."""
    return list(__all__)
