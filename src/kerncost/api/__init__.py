"""The functions and classes that `import kerncost` offers, as docs/python.md describes them."""

from kerncost.api.comparing import compare, import_files
from kerncost.api.history import bisect, changes, load_campaign, patch_plan, resume_campaign, sweep
from kerncost.api.history_results import Bisected, Changes
from kerncost.api.machines import attribution_plan, enroll, restore
from kerncost.api.rehearsing import rehearse
from kerncost.api.reports import Report, write_report
from kerncost.api.results import Analysed, Result, Sample
from kerncost.api.runs import list_runs, load_log, load_plan, load_run, resume_run, run_plan
from kerncost.api.stores import export_store, import_store
from kerncost.experiment.checks.rehearsal import Rehearsal
from kerncost.store.transfer import Copied

__all__ = [
    "Analysed",
    "Bisected",
    "Changes",
    "Copied",
    "Rehearsal",
    "Report",
    "Result",
    "Sample",
    "attribution_plan",
    "bisect",
    "changes",
    "compare",
    "enroll",
    "export_store",
    "import_files",
    "import_store",
    "list_runs",
    "load_campaign",
    "load_log",
    "load_plan",
    "load_run",
    "patch_plan",
    "rehearse",
    "restore",
    "resume_campaign",
    "resume_run",
    "run_plan",
    "sweep",
    "write_report",
]
