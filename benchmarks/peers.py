"""kerncost beside hyperfine, ministat, benchstat and perf. Each function yields figures for docs/benchmarks.md."""

import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, count
from pathlib import Path

from harness import FOLDER, Figure, bare_loop, primaries, run

from kerncost.experiment.checks.survey import survey

# About 10 ms.
CALLS, TRIES = 20_000, 100
LONGEST_SECONDS = 15


def _output(*command: object) -> str:
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True).stdout


@cache
def _cpu() -> str:
    """Every tool is pinned. Else two programs that alternate tend to get a CPU each, and one CPU may be slower."""
    return survey().machine.state["probe_cpu"]


def _sign(comparison) -> int:
    return (comparison.interval[0] > 0) - (comparison.interval[1] < 0)


# Each tool gets a cost in percent and the runs a side. It says 1 for slower, -1 for faster, or 0.


def probe(cost: float, runs: int) -> int:
    configs = {"a": {}, "b": {"planted.cost": f"{cost}%"} if cost else {}}
    return _sign(*primaries(run(configs, [{"use": "getppid"}], rounds=runs)))


def _calls(cost: float) -> dict[str, int]:
    return {"a": CALLS, "b": round(CALLS * (1 + cost / 100))}


def _counting(cost: float, calls: int = CALLS) -> dict:
    return {
        name: {"env.CALLS": round(own * calls / CALLS), "process.cpus": _cpu()} for name, own in _calls(cost).items()
    }


def command(cost: float, runs: int, **keys: str) -> int:
    workload = {"command": f"exec {bare_loop()} $CALLS", **keys}
    return _sign(*primaries(run(_counting(cost), [workload], rounds=runs)))


def hyperfine(cost: float, runs: int) -> int:
    commands = (f"{bare_loop()} {each}" for each in _calls(cost).values())
    _output(
        "taskset",
        "-c",
        _cpu(),
        "hyperfine",
        "-N",
        "--warmup",
        1,
        "--runs",
        runs,
        "--export-json",
        FOLDER / "times.json",
        *commands,
    )
    for name, result in zip("ab", json.loads((FOLDER / "times.json").read_text())["results"], strict=True):
        (FOLDER / name).write_text("".join(f"{each}\n" for each in result["times"]))
    found = re.search(r"Difference at 95.0% confidence\s+(-?)", _output("ministat", "-A", FOLDER / "a", FOLDER / "b"))
    return 0 if not found else -1 if found[1] else 1


def benchstat(cost: float, runs: int) -> int:
    """Interleaved, as its manual advises, and timed from inside, as Go's benchmarks are."""
    lines = {"a": "", "b": ""}
    for _ in range(runs):
        for name, calls in _calls(cost).items():
            nanoseconds = float(_output("taskset", "-c", _cpu(), bare_loop(), calls))
            lines[name] += f"BenchmarkCall {CALLS} {nanoseconds * calls / CALLS} ns/op\n"
    for name, text in lines.items():
        (FOLDER / name).write_text(text)
    table = _output(Path(sys.executable).with_name("benchstat"), FOLDER / "a", FOLDER / "b")
    found = re.search(r"(~|[+-])[\d.%]* +\(p=", table)
    return {"~": 0, "+": 1, "-": -1}[found[1]]


TOOLS = {
    "kerncost, probe": probe,
    "kerncost, command in slices": partial(command, turns="slices"),
    "kerncost, whole runs": command,
    "hyperfine with ministat": hyperfine,
    "benchstat": benchstat,
}
WHOLE_RUNS = list(TOOLS)[2:]


def peers_false_alarms() -> Iterator[Figure]:
    """The tools take turns, so that all meet the same noise."""
    alarms = dict.fromkeys(TOOLS, 0)
    for _ in range(TRIES):
        for name, tool in TOOLS.items():
            alarms[name] += bool(tool(0, 10))
    for name, own in alarms.items():
        is_ours = name.startswith("kerncost")
        yield Figure(f"false alarms, {name}", f"{own} of {TRIES}", "at most 10" * is_ours, own <= 10 or not is_ours)


def _resolving(cost: float) -> dict[str, tuple[float, int]]:
    """By tool, the seconds and the runs a side with which 8 of 10 tries find the cost. 0 runs if it gave up."""
    found, ladder = {}, chain([3], (5 << step for step in count()))
    while left := [name for name in TOOLS if name not in found]:
        runs = next(ladder)
        tries: dict[str, list[tuple[bool, float]]] = {name: [] for name in left}
        for _ in range(10):
            for name, own in tries.items():
                if (hits := sum(hit for hit, _ in own)) < 8 and len(own) - hits < 3:
                    start = time.perf_counter()
                    own.append((TOOLS[name](cost, runs) == 1, time.perf_counter() - start))
        for name, own in tries.items():
            seconds, is_resolved = statistics.median(each for _, each in own), sum(hit for hit, _ in own) == 8
            if is_resolved or seconds > LONGEST_SECONDS:
                found[name] = seconds, runs * is_resolved
    return found


def peers_resolving() -> Iterator[Figure]:
    for cost in (5, 1):
        found = _resolving(cost)
        for name in TOOLS:
            seconds, runs = found[name]
            yield Figure(f"{cost}%, {name}", f"{seconds:.2f} s, {runs} runs" if runs else f"over {seconds:.0f} s")
    for name in WHOLE_RUNS:
        ratio = found[name][0] / found["kerncost, probe"][0]
        yield Figure(f"1%, {name} over the probe", f"× {ratio:.1f}", "at least 30", ratio >= 30)


def probe_overhead() -> Iterator[Figure]:
    """On one CPU, in turn in every round."""

    def timing(line: str, pattern: str, unit: str) -> dict:
        return {"command": line, "metrics": {"time": {"pattern": pattern, "unit": unit, "better": "lower"}}}

    pinned = {"process.cpus": _cpu()}
    workloads = [
        {"use": "getppid"},
        {"use": "pipe_processes"},
        timing(f"{bare_loop()} 100000", r"^(\S+)$", "ns"),
        timing("perf bench syscall basic -l 100000", r"(\S+) usecs/op", "us"),
        timing("perf bench sched pipe -l 10000", r"(\S+) usecs/op", "us"),
    ]
    found = primaries(run({"a": pinned, "b": pinned}, workloads, rounds=50))
    call, pipe, loop, perf_call, perf_pipe = (sum(each.mean) / 2 * (1000 if each.unit != "ns" else 1) for each in found)
    for what, ours, theirs in (
        ("getppid over a bare loop", call, loop),
        ("getppid over perf bench syscall basic", call, perf_call),
        ("pipe_processes over perf bench sched pipe", pipe, perf_pipe),
    ):
        measured = f"{ours / theirs:.3f} ({ours:.0f} against {theirs:.0f} ns)"
        yield Figure(what, measured, "0.95 to 1.05", math.isclose(ours, theirs, rel_tol=0.05))


def commands_in_slices() -> Iterator[Figure]:
    """Slices and whole runs in the same rounds, on one CPU: is the change the same, and the interval narrower?"""
    (FOLDER / "numbers").write_text("".join(f"{each * 7919 % 1000003}\n" for each in range(150_000)))
    lines = {
        "system calls": f"exec {bare_loop()} $CALLS",
        "sort": "head -n $CALLS numbers | sort -n > /dev/null",
        "processes": "i=0; while [ $i -lt $((CALLS / 1000)) ]; do /bin/true; i=$((i + 1)); done",
    }
    plain, planted = _counting(5, 100_000).values()
    configs = {"plain": plain, "control": plain, "5% more work": planted}
    configs |= {name.removeprefix("process."): plain | {name: "on"} for name in survey().switchable}
    workloads = [
        {"name": f"{name} {way}", "command": line, **keys}
        for name, line in lines.items()
        for way, keys in (("slices", {"turns": "slices"}), ("whole", {}))
    ]
    changes = {(each.workload, each.config): each for each in primaries(run(configs, workloads, rounds=60))}
    for name in lines:
        for config in list(configs)[1:]:
            pair = [changes[f"{name} {way}", config].interval_percent for way in ("slices", "whole")]
            shown = " / ".join(f"{(low + high) / 2:+.1f} ±{(high - low) / 2:.1f}" for low, high in pair)
            overlap = max(low for low, _ in pair) <= min(high for _, high in pair)
            yield Figure(f"slices / whole runs, {name}, {config}", shown, "intervals overlap", overlap)


BENCHMARKS = [probe_overhead, commands_in_slices, peers_false_alarms, peers_resolving]
