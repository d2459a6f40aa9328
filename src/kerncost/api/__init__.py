"""The functions and classes that `import kerncost` offers, as docs/python.md describes them.

A name's module is imported when the name is first used, so that `list_runs` does not wait for all that `sweep` needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_NAMES_BY_MODULE = {
    "api.advising": ["Advice", "advise", "load_advice"],
    "api.comparing": ["compare"],
    "api.explaining": ["Explained", "explain_run"],
    "api.forecasting": ["Forecast", "forecast_costs"],
    "api.history": ["bisect", "changes", "load_campaign", "resume_campaign", "sweep"],
    "api.history_results": ["Bisected", "Changes"],
    "api.housekeeping": ["delete_runs", "label_run"],
    "api.triaging": ["triage"],
    "api.narrowing": ["Narrowed", "narrow"],
    "api.importing": ["import_files"],
    "api.listing": ["list_runs"],
    "api.machines": ["attribution_plan", "enroll", "restore"],
    "api.notebooks": ["Plot"],
    "api.patches": ["patch_plan"],
    "api.rehearsing": ["rehearse"],
    "api.reports": ["Report", "write_report"],
    "api.results": ["Analysed", "Result", "Sample"],
    "api.runs": ["load_plan", "repeat_plan", "resume_run", "run_plan"],
    "api.stored_runs": ["load_log", "load_run"],
    "api.stores": ["export_store", "import_store"],
    "experiment.checks.rehearsal": ["Rehearsal"],
    "store.transfer": ["Copied"],
}

if TYPE_CHECKING:
    from kerncost.api.advising import Advice, advise, load_advice
    from kerncost.api.comparing import compare
    from kerncost.api.explaining import Explained, explain_run
    from kerncost.api.forecasting import Forecast, forecast_costs
    from kerncost.api.history import bisect, changes, load_campaign, resume_campaign, sweep
    from kerncost.api.history_results import Bisected, Changes
    from kerncost.api.housekeeping import delete_runs, label_run
    from kerncost.api.importing import import_files
    from kerncost.api.listing import list_runs
    from kerncost.api.machines import attribution_plan, enroll, restore
    from kerncost.api.narrowing import Narrowed, narrow
    from kerncost.api.notebooks import Plot
    from kerncost.api.patches import patch_plan
    from kerncost.api.rehearsing import rehearse
    from kerncost.api.reports import Report, write_report
    from kerncost.api.results import Analysed, Result, Sample
    from kerncost.api.runs import load_plan, repeat_plan, resume_run, run_plan
    from kerncost.api.stored_runs import load_log, load_run
    from kerncost.api.stores import export_store, import_store
    from kerncost.api.triaging import triage
    from kerncost.experiment.checks.rehearsal import Rehearsal
    from kerncost.store.transfer import Copied
else:

    def __getattr__(name: str) -> object:
        """Imports the module that has a name, and returns the name's value."""
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"kerncost.{module}"), name)
        raise AttributeError(f"module 'kerncost.api' has no attribute {name!r}")


__all__ = [
    "Advice",
    "Analysed",
    "Bisected",
    "Changes",
    "Copied",
    "Explained",
    "Forecast",
    "Narrowed",
    "Plot",
    "Rehearsal",
    "Report",
    "Result",
    "Sample",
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
