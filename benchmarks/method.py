"""Is the method honest on real hardware? Each function yields figures for docs/benchmarks.md."""

import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import FOLDER, Figure, primaries, run

from kerncost.experiment.checks.survey import survey
from kerncost.plan.builtin import DEFAULT_PROBES
from kerncost.workloads.probes import catalogue

TWINS: dict = {"a": {}, "b": {}}
GETPPID = [{"use": "getppid"}]
TRIES = 100


def false_alarms() -> Iterator[Figure]:
    """Identical configs, with the stop rule on."""
    cases = {
        "getppid": (GETPPID, "2s"),
        "the six default probes": ([{"use": name} for name in DEFAULT_PROBES], "5s"),
        "a command": ([{"command": "head -c 3000000 /dev/zero | cksum"}], "1s"),
    }
    for name, (workloads, budget) in cases.items():
        runs = [primaries(run(TWINS, workloads, budget=budget)) for _ in range(TRIES)]
        alarms = sum(any(each.interval[0] > 0 or each.interval[1] < 0 for each in found) for found in runs)
        yield Figure(f"false alarms, {name}", f"{alarms} of {TRIES} runs", "at most 10", alarms <= 10)


def needless_warnings() -> Iterator[Figure]:
    """Clean runs of commands that compute, wait and write files, under configs that differ per process."""
    (FOLDER / "clean.sh").write_text("head -c 3000000 /dev/zero | cksum > sum; date +%N | dd of=stamp; sleep 0.03\n")
    configs = {"a": {"env.SIDE": "a"}, "b": {"env.SIDE": "b"}}
    workloads = [{"command": "sh clean.sh"}, {"command": "head -c 3000000 /dev/zero | cksum"}]
    runs = [{caveat.code for caveat in run(configs, workloads, rounds=20).findings.warnings} for _ in range(TRIES)]
    for code in ("carry_over", "setting_not_reached", "input_changed"):
        count = sum(code in codes for codes in runs)
        yield Figure(f"the warning {code} without a cause", f"{count} of {TRIES} runs", "at most 5", count <= 5)


def precision() -> Iterator[Figure]:
    """The time that getppid takes to reach ±1%; and against itself, where the run also waits for rare stalls."""
    for name, cost, goal in (("with a planted 5%", {"planted.cost": "5%"}, 2), ("against itself", {}, 10)):
        configs, workloads = {"a": {}, "b": cost}, [{"use": "getppid", "margin": "2%"}]
        seconds = sorted(run(configs, workloads, precision="1%", budget="20s").run.seconds for _ in range(TRIES // 2))
        measured = f"median {statistics.median(seconds):.2f} s, longest {seconds[-1]:.2f} s"
        yield Figure(f"getppid to ±1%, {name}", measured, f"{goal} s", statistics.median(seconds) <= goal)


def planted_costs() -> Iterator[Figure]:
    """A real 2% cost must not pass as equivalent, however it is paid."""
    for name, every in (("evenly", 1), ("in one slice of 50", 50)):
        configs = {"a": {}, "b": {"planted": {"cost": "2%", "every": every}}}
        found = [primaries(run(configs, GETPPID, budget="2s"))[0] for _ in range(TRIES)]
        verdicts = Counter(each.verdict for each in found)
        mean = statistics.mean(each.change_percent for each in found)
        measured = (
            f"{verdicts['equivalent']} of {TRIES} equivalent, {verdicts['different']} different; mean {mean:+.2f}%"
        )
        yield Figure(f"2% planted {name}", measured, "at most 5 equivalent", verdicts["equivalent"] <= 5)


def slices_and_blocks() -> Iterator[Figure]:
    """Both ways of taking turns, in the same rounds: on each mitigation, and on a planted cost."""
    configs = {"plain": {}, "planted 10%": {"planted.cost": "10%"}}
    configs |= {setting.removeprefix("process."): {setting: "on"} for setting in survey().switchable}
    names = [name for name, kind in catalogue().items() if kind.turns(kind.defaults) == "slices"]
    workloads = [{"use": name, "name": f"{name} {way}", "turns": way} for name in names for way in ("slices", "blocks")]
    found = {(each.workload, each.config): each for each in primaries(run(configs, workloads, rounds=20))}
    for name in names:
        pairs = {
            config: (found[f"{name} slices", config], found[f"{name} blocks", config]) for config in list(configs)[1:]
        }
        shown = "; ".join(f"{config} {_brief(pair[0])} / {_brief(pair[1])}" for config, pair in pairs.items())
        overlap = all(
            max(each.interval_percent[0] for each in pair) <= min(each.interval_percent[1] for each in pair)
            for pair in pairs.values()
        )
        yield Figure(f"slices / blocks, {name}", shown, "intervals overlap", overlap)


def _brief(comparison) -> str:
    low, high = comparison.interval_percent
    return f"{comparison.change_percent:+.1f} ±{(high - low) / 2:.1f}"


def start_up() -> Iterator[Figure]:
    commands = [[Path(sys.executable).with_name("kerncost"), "--help"], [sys.executable, "-c", "pass"]]
    times: list[list[float]] = [[], []]
    for _ in range(30):
        for command, taken in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            taken.append(time.perf_counter() - start)
    ours, python = map(statistics.median, times)
    yield Figure("kerncost --help", f"{ours:.3f} s, {ours / python:.1f} × an empty Python", "0.2 s", ours <= 0.2)


BENCHMARKS = [start_up, precision, planted_costs, slices_and_blocks, false_alarms, needless_warnings]
