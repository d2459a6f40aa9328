"""How often `explain` names the function that was slowed, how often it names one that was not, and its time."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import tomli_w
from harness import FOLDER, Figure
from slowed_programs import slowed_program

_PROGRAMS = 20
_ROUNDS = 20


def _timed(*arguments: object) -> tuple[float, dict]:
    """Runs a whole kerncost command, and returns its seconds and its JSON."""
    command = [sys.executable, "-m", "kerncost", *map(str, arguments), "--json", "-q", "--store", FOLDER / "why.sqlite"]
    started = time.monotonic()
    output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return time.monotonic() - started, json.loads(output)


def _run_and_explain(seed: int, *, is_slowed: bool) -> tuple[str, list[str], float]:
    """Returns the program's chosen function, those that `explain` names, and its time over that of the run."""
    program = slowed_program(FOLDER, seed, 5)
    configs = {"before": {"env.EXTRA": "0"}, "after": {"env.EXTRA": str(program.extra if is_slowed else 0)}}
    plan = FOLDER / "why.toml"
    plan.write_text(tomli_w.dumps({"seed": seed, "configs": configs, "workloads": [{"command": [str(program.path)]}]}))
    run_seconds, _ = _timed("run", plan, "--rounds", _ROUNDS)
    seconds, document = _timed("explain")
    (explanation,) = document["explanations"]
    return program.function, [function["name"] for function in explanation["functions"]], seconds / run_seconds


def explanations() -> Iterator[Figure]:
    """Runs and explains seeded programs: with one function slowed by 5% of the whole, and with identical configs."""
    slowed = [_run_and_explain(seed, is_slowed=True) for seed in range(_PROGRAMS)]
    first = sum(named[:1] == [function] for function, named, _ in slowed)
    yield Figure("explain: the slowed function is named first", f"{first} of {_PROGRAMS}", "at least 19", first >= 19)
    yield Figure("explain: another is named too", f"{sum(len(named) > 1 for _, named, _ in slowed)} of {_PROGRAMS}")
    identical = [_run_and_explain(seed, is_slowed=False) for seed in range(_PROGRAMS, 2 * _PROGRAMS)]
    alarms = sum(bool(named) for _, named, _ in identical)
    yield Figure("explain: identical configs get a function", f"{alarms} of {_PROGRAMS}", "at most 2", alarms <= 2)
    ratios = [ratio for _, _, ratio in slowed + identical]
    measured = f"median {statistics.median(ratios):.1f}, at most {max(ratios):.1f}"
    yield Figure("explain: its time over the run's", measured, "at most 3", max(ratios) <= 3)


BENCHMARKS = [explanations]
