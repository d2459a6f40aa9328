"""kerncost beside `git bisect run` and Apache Otava. Each function yields figures for docs/benchmarks.md."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
from harness import FOLDER, Figure, bare_loop

import kerncost
from kerncost.stats.changepoints import segment

COMMITS, CALLS, TRIES, SEED = 64, 20_000, 12, 2024
OTAVA, OTAVA_FOLDER = "apache-otava==0.8.0", Path(__file__).parent.parent / "build" / "otava"
# With the defaults of `otava analyze`.
OTAVA_SCRIPT = """
import json, sys, time
from otava.analysis import compute_change_points
series, start = json.load(sys.stdin), time.perf_counter()
changes = [[int(point.index) for point in compute_change_points(values)[0]] for values in series]
json.dump([changes, time.perf_counter() - start], sys.stdout)
"""
# Prints the median of some runs. With a threshold, it fails above that.
STEP = """
median=$(for run in $(seq $2); do $1 $(cat calls); done | sort -n | awk -v calls=$(cat calls) -v n=$2 \\
    'NR == int((n + 1) / 2) { print $1 * calls }')
echo $median; [ $# = 2 ] || awk "BEGIN { exit $median > $3 }"
"""


def _git_bisect(repository, runs: int) -> str:
    """Returns the culprit that `git bisect run` finds with the usual script: a threshold halfway between the ends."""
    ends = (repository.revisions[-1], repository.revisions[0])
    step = ["sh", "-c", STEP, "-", str(bare_loop()), str(runs)]
    levels = []
    for revision in ends:
        repository.git("checkout", "-q", revision)
        levels.append(float(subprocess.run(step, cwd=repository.path, check=True, capture_output=True).stdout))
    repository.git("bisect", "start", *ends)
    repository.git("bisect", "run", *step, str(statistics.mean(levels)))
    culprit = repository.git("rev-parse", "refs/bisect/bad").strip()
    repository.git("bisect", "reset", "main")
    return culprit


def _kerncost_bisect(repository, **keys: str) -> str | None:
    from sources import source_plan

    recipe = {"build": "true", "relink": None, "symbols": None, "outputs": ["calls"]}
    workload = {"name": "calls", "command": f"read calls < calls; exec {bare_loop()} $calls", **keys}
    plan = source_plan(repository, workload, source=recipe, seed=random.getrandbits(31))
    return kerncost.bisect(plan, good=repository.revisions[0], store="store.sqlite").culprit


def peers_bisection() -> Iterator[Figure]:
    """Compares bisections on real timings, in repositories where one commit adds 5% to the work."""
    from sources import GitRepository

    tools = {
        "kerncost bisect": _kerncost_bisect,
        "kerncost bisect, in slices": lambda repository: _kerncost_bisect(repository, turns="slices"),
        "git bisect run, 5 runs a step": lambda repository: _git_bisect(repository, 5),
        "git bisect run, 51 runs a step": lambda repository: _git_bisect(repository, 51),
    }
    # As in `peers`, and for all the tools alike.
    os.sched_setaffinity(0, sorted(usual := os.sched_getaffinity(0))[-1:])
    rng = random.Random(SEED)
    answers = {name: Counter() for name in tools}
    seconds = Counter()
    for number in range(TRIES):
        (folder := FOLDER / f"bisection{number}").mkdir()
        with chdir(folder):
            repository = GitRepository()
            guilty = rng.randrange(1, COMMITS)
            for index in range(COMMITS):
                calls = CALLS + CALLS // 20 if index >= guilty else CALLS
                repository.commit({"calls": f"{calls}\n", "note": f"{index}\n"})
            for name, tool in tools.items():
                start = time.perf_counter()
                culprit = tool(repository)
                seconds[name] += time.perf_counter() - start
                if not culprit:
                    answers[name]["none"] += 1
                elif culprit == repository.revisions[guilty]:
                    answers[name]["right"] += 1
                else:
                    answers[name]["wrong"] += 1
    os.sched_setaffinity(0, usual)
    for name, counts in answers.items():
        measured = f"{counts['right']} right, {counts['wrong']} wrong, {counts['none']} without a culprit"
        yield Figure(name, f"{measured}; {seconds[name] / TRIES:.1f} s each")


def _otava(series: list[np.ndarray]) -> tuple[list[list[int]], float]:
    """Returns Otava's changes in each series, and its seconds. It pins other libraries, so it has a separate venv."""
    if not (OTAVA_FOLDER / "bin" / "otava").exists():
        subprocess.run([sys.executable, "-m", "venv", OTAVA_FOLDER], check=True)
        subprocess.run([OTAVA_FOLDER / "bin" / "pip", "install", "--quiet", OTAVA], check=True)
    text = json.dumps([values.tolist() for values in series])
    command = [OTAVA_FOLDER / "bin" / "python", "-W", "ignore", "-c", OTAVA_SCRIPT]
    return json.loads(subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout)


def _ours(series: list[np.ndarray]) -> tuple[list[list[int]], float]:
    """Returns kerncost's changes in each series, and its seconds."""
    start = time.perf_counter()
    return [[step.index for step in segment(values).steps] for values in series], time.perf_counter() - start


def _share_found(reported: list[list[int]], positions: np.ndarray) -> float:
    """Returns the share of series in which a reported change lies within 3 points of the true one."""
    pairs = zip(reported, positions, strict=True)
    return np.mean([any(abs(change - position) <= 3 for change in changes) for changes, position in pairs])


def peers_change_points() -> Iterator[Figure]:
    """Compares false alarms, detection and speed with Otava's, on the same 300 series of 150 points a row."""
    from simulation import flat

    rng = np.random.default_rng(SEED)
    count = 300
    for kind in ("normal", "spiky", "autocorrelated"):
        series = [flat(rng, kind, 150) for _ in range(count)]
        ours, theirs = (np.mean([bool(changes) for changes in tool(series)[0]]) for tool in (_ours, _otava))
        yield Figure(f"flat series with an alarm, {kind}", f"{ours:.1%}, Otava {theirs:.1%}")
    for size, first, last in ((1, 20, 130), (2, 20, 130), (4, 20, 130), (4, 147, 148)):
        positions = rng.integers(first, last, count)
        series = [flat(rng, "normal", 150) + np.where(np.arange(150) >= position, size, 0) for position in positions]
        ours, theirs = (_share_found(tool(series)[0], positions) for tool in (_ours, _otava))
        where = "in the last 3 points" if first > 140 else "anywhere"
        yield Figure(f"steps of {size} deviations, {where}, found within 3 points", f"{ours:.0%}, Otava {theirs:.0%}")
    series = [flat(rng, "normal", 5000) + rng.normal(0, 5, 50).repeat(100)]
    ours, theirs = _ours(series)[1], _otava(series)[1]
    yield Figure("5,000 points, time over Otava's", f"{ours / theirs:.2f} ({ours:.2f} against {theirs:.2f} s)")


BENCHMARKS = [peers_change_points, peers_bisection]
