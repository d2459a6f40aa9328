"""Seeded C programs whose time is spread over several functions, of which one can be slowed by a known amount."""

import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

# What a step of a function does: a chain of multiplications, a division, a walk through memory, or branches.
_STEPS = (
    "x = x * 6364136223846793005u + {salt};",
    "x = x / (i | 3) + x * {salt};",
    "x = table[(x + i * {salt}) & 0xffff] + i;",
    "x ^= x << 13; x ^= x >> 7; if (x & 4) x += table[{salt}]; else table[i & 255] = x;",
)
_MAIN = """
int main(int argc, char **argv) {
    long extra = atol(getenv("EXTRA"));
    for (int i = 0; i < 0x10000; i++) table[i] = i * 2654435761u;
    for (int round = 0; round < 50; round++) { %s }
    if (argc > 1) {
        for (int i = 0; i < %d; i++) printf("%%f\\n", seconds[i]);
    }
}
"""
_PREFACE = """#include <stdio.h>
#include <stdlib.h>
#include <time.h>
unsigned long table[0x10000], sink = 1;
double seconds[64];
static double now(void) {
    struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec + t.tv_nsec / 1e9;
}
#define CALL(n, call) { double start = argc > 1 ? now() : 0; call; if (argc > 1) seconds[n] += now() - start; }
"""


@dataclass(frozen=True)
class SlowedProgram:
    """A compiled program. With $EXTRA set to `extra`, and not to 0, it spends the added time in `function`."""

    path: Path
    function: str
    extra: int


def slowed_program(folder, seed, percent, *, steps=30_000, flags=("-O1",)):
    """Builds a program of 5 to 12 functions, and finds by timing them what slows one by `percent` of the whole."""
    rng = random.Random(seed)
    count = rng.randint(5, 12)
    slowed = rng.randrange(count)
    lengths = [round(steps * rng.uniform(0.2, 2)) for _ in range(count)]
    source, calls = _PREFACE, ""
    for number, length in enumerate(lengths):
        step = rng.choice(_STEPS).format(salt=2 * number + 3)
        source += f"__attribute__((noinline)) void part_{number}(unsigned long n) {{\n"
        source += f"    unsigned long x = sink; for (unsigned long i = 0; i < n; i++) {{ {step} }} sink = x | 1;\n}}\n"
        calls += f"CALL({number}, part_{number}({length}{' + extra' if number == slowed else ''})) "
    path = Path(folder, f"program-{seed}").absolute()
    text = source + _MAIN % (calls, count)
    subprocess.run(["cc", *flags, "-x", "c", "-", "-o", path], input=text, text=True, check=True)
    timings = [subprocess.check_output([path, "time"], env={"EXTRA": "0"}).split() for _ in range(5)]
    seconds = [sorted(map(float, column))[2] for column in zip(*timings, strict=True)]
    return SlowedProgram(
        path, f"part_{slowed}", round(lengths[slowed] * percent / 100 * sum(seconds) / seconds[slowed])
    )
