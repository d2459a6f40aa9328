"""The work of `kerncost workloads`."""

from kerncost.cli import console
from kerncost.plan.schema import BenchmarkTable
from kerncost.plan.sections.definitions import built_in, users_definitions
from kerncost.report import json_documents, outlook
from kerncost.workloads.probes import catalogue


def list_workloads(as_json: bool) -> None:
    """Prints the probes, and then the benchmarks with the user's own."""
    probes = list(catalogue().values())
    users_benchmarks = {name: BenchmarkTable.model_validate(table) for name, table in users_definitions(None).items()}
    benchmarks = built_in() | users_benchmarks
    if not as_json:
        width = console.width()
        console.show([*outlook.probe_list(probes, width), "", *outlook.benchmark_list(benchmarks, width)])
        return
    probe_rows = [
        {
            "name": probe.name,
            "group": probe.group,
            "call": probe.call,
            "sensitive_to": probe.sensitive_to,
            "metrics": probe.metrics,
            "params": probe.defaults,
            "turns": probe.turns(probe.defaults),
        }
        for probe in probes
    ]
    benchmark_rows = [{"name": name, **table.model_dump(by_alias=True)} for name, table in benchmarks.items()]
    console.show_json(json_documents.document(workloads=probe_rows, benchmarks=benchmark_rows))
