"""What the benchmarks share."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import kerncost
from kerncost.plan.resolve import resolve

# For the simulations and servers that the tests have too.
sys.path.append(str(Path(__file__).parent.parent / "tests" / "helpers"))
SCRATCH = tempfile.TemporaryDirectory(prefix="kerncost-bench-")
FOLDER = Path(SCRATCH.name)


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    goal: str = ""
    met: bool = True


def run(configs: dict, workloads: list[dict], target: dict | None = None, **stop: object) -> kerncost.Result:
    document = {"target": target or {}, "configs": configs, "workloads": workloads, "stop": stop}
    plan = resolve(document, source="benchmark", folder=FOLDER)
    return kerncost.run_plan(plan, store=FOLDER / "store.sqlite")


def primaries(result: kerncost.Result) -> list:
    return [each for each in result.findings.comparisons if each.primary]


@cache
def bare_loop() -> Path:
    program = FOLDER / "bare"
    subprocess.run(["cc", "-O2", "-static", Path(__file__).with_name("bare_getppid.c"), "-o", program], check=True)
    return program
