"""Runs the benchmarks named as arguments, or all. Use an otherwise idle machine."""

import sys

import agreement
import builds
import explaining
import guests
import history
import history_peers
import method
import narrowing
import peers
import reading
import reports
import services
import shares
import start_up
import stopping
import stores
import studies

from kerncost.experiment.checks.survey import survey
from kerncost.report.wording import describe_machine

BENCHMARKS = {
    benchmark.__name__: benchmark
    for module in (
        start_up,
        method,
        stopping,
        shares,
        services,
        agreement,
        peers,
        reading,
        guests,
        builds,
        studies,
        history,
        history_peers,
        explaining,
        narrowing,
        reports,
        stores,
    )
    for benchmark in module.BENCHMARKS
}


def main(names: list[str]) -> int:
    """Prints the figures of the named benchmarks. Returns 1 if one misses its goal."""
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is named {min(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
    print(describe_machine(survey().machine.state), flush=True)
    missed = 0
    for name in names or BENCHMARKS:
        for figure in BENCHMARKS[name]():
            status = goal = ""
            if figure.goal:
                status = "met" if figure.met else "MISSED"
                goal = f" [{figure.goal}]"
            print(f"{status:6} {figure.what}: {figure.measured}{goal}", flush=True)
            missed += not figure.met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
