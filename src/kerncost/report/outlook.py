"""The old place of three views."""

from kerncost.report.views.machines import beyond_reach, not_switchable, restoration, status
from kerncost.report.views.plans import dry_run, forecast_line
from kerncost.report.views.workloads import benchmark_list, probe_list

__all__ = [
    "benchmark_list",
    "beyond_reach",
    "dry_run",
    "forecast_line",
    "not_switchable",
    "probe_list",
    "restoration",
    "status",
]
