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
    """Returns the CPU that every tool is pinned to. Else two programs tend to get a CPU each, and one may be slower."""
    return survey().machine.state["probe_cpu"]


def _sign(comparison) -> int:
    """Returns 1 if the interval lies above zero, -1 if below, else 0."""
    return (comparison.interval[0] > 0) - (comparison.interval[1] < 0)


# Each tool gets a cost in percent and the runs a side. It says 1 for slower, -1 for faster, or 0.


def probe(cost: float, runs: int) -> int:
    """Judges the cost with kerncost's getppid probe."""
    configs = {"a": {}, "b": {"planted.cost": f"{cost}%"} if cost else {}}
    return _sign(*primaries(run(configs, [{"use": "getppid"}], rounds=runs)))


def _calls(cost: float) -> dict[str, int]:
    return {"a": CALLS, "b": round(CALLS * (1 + cost / 100))}


def _configs_with_calls(cost: float, calls: int = CALLS) -> dict:
    return {
        name: {"env.CALLS": round(side_calls * calls / CALLS), "process.cpus": _cpu()}
        for name, side_calls in _calls(cost).items()
    }


def command(cost: float, runs: int, **keys: str) -> int:
    """Judges the cost with kerncost timing a command."""
    workload = {"command": f"exec {bare_loop()} $CALLS", **keys}
    return _sign(*primaries(run(_configs_with_calls(cost), [workload], rounds=runs)))


def hyperfine(cost: float, runs: int) -> int:
    """Judges the cost with ministat, on hyperfine's times."""
    commands = (f"{bare_loop()} {calls}" for calls in _calls(cost).values())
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
        (FOLDER / name).write_text("".join(f"{seconds}\n" for seconds in result["times"]))
    match = re.search(r"Difference at 95.0% confidence\s+(-?)", _output("ministat", "-A", FOLDER / "a", FOLDER / "b"))
    if not match:
        return 0
    return -1 if match[1] else 1


def benchstat(cost: float, runs: int) -> int:
    """Judges the cost with benchstat: interleaved, as its manual advises, and timed from inside, as in Go."""
    lines = {"a": "", "b": ""}
    for _ in range(runs):
        for name, calls in _calls(cost).items():
            nanoseconds = float(_output("taskset", "-c", _cpu(), bare_loop(), calls))
            lines[name] += f"BenchmarkCall {CALLS} {nanoseconds * calls / CALLS} ns/op\n"
    for name, text in lines.items():
        (FOLDER / name).write_text(text)
    table = _output(Path(sys.executable).with_name("benchstat"), FOLDER / "a", FOLDER / "b")
    match = re.search(r"(~|[+-])[\d.%]* +\(p=", table)
    return {"~": 0, "+": 1, "-": -1}[match[1]]


TOOLS = {
    "kerncost, probe": probe,
    "kerncost, command in slices": partial(command, turns="slices"),
    "kerncost, whole runs": command,
    "hyperfine with ministat": hyperfine,
    "benchstat": benchstat,
}
WHOLE_RUNS = list(TOOLS)[2:]


def peers_false_alarms() -> Iterator[Figure]:
    """Counts each tool's false alarms. The tools take turns, so that all meet the same noise."""
    alarms = dict.fromkeys(TOOLS, 0)
    for _ in range(TRIES):
        for name, tool in TOOLS.items():
            alarms[name] += bool(tool(0, 10))
    for name, alarm_count in alarms.items():
        what = f"false alarms, {name}"
        if name.startswith("kerncost"):
            yield Figure(what, f"{alarm_count} of {TRIES}", "at most 10", alarm_count <= 10)
        else:
            yield Figure(what, f"{alarm_count} of {TRIES}")


def _effort_to_find(cost: float) -> dict[str, tuple[float, int]]:
    """Returns by tool the seconds and the runs a side with which 8 of 10 tries find the cost. 0 runs if it gave up."""
    efforts = {}
    run_counts = chain([3], (5 << step for step in count()))
    while undecided := [name for name in TOOLS if name not in efforts]:
        runs = next(run_counts)
        tries_by_tool: dict[str, list[tuple[bool, float]]] = {name: [] for name in undecided}
        for _ in range(10):
            for name, tries in tries_by_tool.items():
                if (hits := sum(hit for hit, _ in tries)) < 8 and len(tries) - hits < 3:
                    start = time.perf_counter()
                    tries.append((TOOLS[name](cost, runs) == 1, time.perf_counter() - start))
        for name, tries in tries_by_tool.items():
            seconds = statistics.median(duration for _, duration in tries)
            if sum(hit for hit, _ in tries) == 8:
                efforts[name] = seconds, runs
            elif seconds > LONGEST_SECONDS:
                efforts[name] = seconds, 0
    return efforts


def peers_resolving() -> Iterator[Figure]:
    """Measures how long each tool takes to find a cost of 5%, and of 1%."""
    for cost in (5, 1):
        efforts = _effort_to_find(cost)
        for name in TOOLS:
            seconds, runs = efforts[name]
            yield Figure(f"{cost}%, {name}", f"{seconds:.2f} s, {runs} runs" if runs else f"over {seconds:.0f} s")
    for name in WHOLE_RUNS:
        ratio = efforts[name][0] / efforts["kerncost, probe"][0]
        yield Figure(f"1%, {name} over the probe", f"× {ratio:.1f}", "at least 30", ratio >= 30)


def probe_overhead() -> Iterator[Figure]:
    """Compares probes with a bare loop and with perf bench, on one CPU and in turn in every round."""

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
    comparisons = primaries(run({"a": pinned, "b": pinned}, workloads, rounds=50))
    call, pipe, loop, perf_call, perf_pipe = (
        sum(comparison.mean) / 2 * (1000 if comparison.unit != "ns" else 1) for comparison in comparisons
    )
    for what, ours, theirs in (
        ("getppid over a bare loop", call, loop),
        ("getppid over perf bench syscall basic", call, perf_call),
        ("pipe_processes over perf bench sched pipe", pipe, perf_pipe),
    ):
        measured = f"{ours / theirs:.3f} ({ours:.0f} against {theirs:.0f} ns)"
        yield Figure(what, measured, "0.95 to 1.05", math.isclose(ours, theirs, rel_tol=0.05))


def commands_in_slices() -> Iterator[Figure]:
    """Compares slices with whole runs in the same rounds: is the change the same, and the interval narrower?"""
    (FOLDER / "numbers").write_text("".join(f"{number * 7919 % 1000003}\n" for number in range(150_000)))
    lines = {
        "system calls": f"exec {bare_loop()} $CALLS",
        "sort": "head -n $CALLS numbers | sort -n > /dev/null",
        "processes": "i=0; while [ $i -lt $((CALLS / 1000)) ]; do /bin/true; i=$((i + 1)); done",
    }
    plain, planted = _configs_with_calls(5, 100_000).values()
    configs = {"plain": plain, "control": plain, "5% more work": planted}
    configs |= {name.removeprefix("process."): plain | {name: "on"} for name in survey().switchable}
    workloads = [
        {"name": f"{name} {way}", "command": line, **keys}
        for name, line in lines.items()
        for way, keys in (("slices", {"turns": "slices"}), ("whole", {}))
    ]
    changes = {
        (comparison.workload, comparison.config): comparison
        for comparison in primaries(run(configs, workloads, rounds=60))
    }
    for name in lines:
        for config in list(configs)[1:]:
            pair = [changes[f"{name} {way}", config].interval_percent for way in ("slices", "whole")]
            shown = " / ".join(f"{(low + high) / 2:+.1f} ±{(high - low) / 2:.1f}" for low, high in pair)
            overlap = max(low for low, _ in pair) <= min(high for _, high in pair)
            yield Figure(f"slices / whole runs, {name}, {config}", shown, "intervals overlap", overlap)


BENCHMARKS = [probe_overhead, commands_in_slices, peers_false_alarms, peers_resolving]
