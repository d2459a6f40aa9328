"""How fast files are read and compared. Each function yields figures for docs/benchmarks.md."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import FOLDER, Figure

KERNCOST = Path(sys.executable).with_name("kerncost")
# Linux counts a parent's memory at the fork as the child's peak, so nothing large is made in this process.
WRITER = """
import sys, numpy
values = numpy.random.default_rng(int(sys.argv[3])).normal(100, 5, int(sys.argv[2]))
if sys.argv[1].endswith(".csv"):
    numpy.savetxt(sys.argv[1], values.reshape(-1, 2), "%.4f", ",", header="off,on", comments="")
else:
    numpy.savetxt(sys.argv[1], values, "%.6f")
"""


def sample(count: int, seed: int, suffix: str = ".txt") -> Path:
    """Returns a file of that many normally distributed values."""
    path = FOLDER / f"{count}-{seed}{suffix}"
    if not path.exists():
        subprocess.run([sys.executable, "-c", WRITER, path, str(count), str(seed)], check=True)
    return path


def in_turn(commands: list[list], rounds: int) -> list[tuple[float, float]]:
    """Runs the commands in turn, and returns each one's median seconds and its peak memory in MiB."""
    costs: list[list[tuple[float, float]]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, taken in zip(commands, costs, strict=True):
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                sys.exit(f"{command} failed")
            taken.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return [(statistics.median(cost[0] for cost in taken), max(cost[1] for cost in taken)) for taken in costs]


def ministat_speed() -> Iterator[Figure]:
    """Times `kerncost ministat` on large files against Debian's, and on small ones against an empty Python."""
    large, small = ([sample(count, seed) for seed in (1, 2)] for count in (5_000_000, 10))
    (ours, _), (theirs, _) = in_turn([[KERNCOST, "ministat", "-A", *large], ["ministat", "-A", *large]], 5)
    measured = f"{ours / theirs:.2f} ({ours:.2f} against {theirs:.2f} s)"
    yield Figure("ministat -A, 2 × 5 million values, over Debian's", measured, "below 1", ours < theirs)
    (ours, _), (python, _) = in_turn([[KERNCOST, "ministat", *small], [sys.executable, "-c", "pass"]], 20)
    yield Figure(
        "ministat, 2 × 10 values", f"{ours:.3f} s, {ours / python:.1f} × an empty Python", "0.3 s", ours <= 0.3
    )


def growth() -> Iterator[Figure]:
    """Measures how time and memory grow with four times the values, at sizes that outweigh the start-up."""
    cases = {
        "ministat -A": (["ministat", "-A"], 2_500_000, lambda count: [sample(count, 1), sample(count, 2)]),
        "compare, plain files": (["compare"], 1_250_000, lambda count: [sample(count, 1), sample(count, 2)]),
        "compare, CSV": (["compare"], 250_000, lambda count: [sample(count, 1, ".csv")]),
    }
    for name, (arguments, count, files) in cases.items():
        small, large = in_turn([[KERNCOST, *arguments, *files(size)] for size in (count, 4 * count)], 3)
        seconds, memory = large[0] / small[0], large[1] / small[1]
        measured = f"time × {seconds:.1f} (to {large[0]:.1f} s), memory × {memory:.1f} (to {large[1]:.0f} MiB)"
        yield Figure(f"{name}, {count:,} to {4 * count:,} values a file", measured, "4.8", max(seconds, memory) <= 4.8)


BENCHMARKS = [ministat_speed, growth]
