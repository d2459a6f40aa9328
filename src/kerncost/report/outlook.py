"""The old names of the views in `views`."""

from kerncost.report.views import machines, plans, workloads

status = machines.status_lines
restoration = machines.restoration_lines
beyond_reach = machines.unmeasured_lines
not_switchable = machines.unswitchable_lines
dry_run = plans.dry_run_lines
forecast_line = plans.forecast_line
probe_list = workloads.probe_list
benchmark_list = workloads.benchmark_list
