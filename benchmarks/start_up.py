"""How soon the everyday commands answer, as multiples of the time that Python takes to import NumPy."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import released
from harness import FOLDER, Figure
from reading import in_turn, sample

import kerncost

IMPORT_NUMPY = [sys.executable, "-c", "import numpy"]
STORED_RUNS = 100
REPEATS = 15
_COPY_LAST_RUN = """
import dataclasses, sys, uuid
from kerncost.store.store import Store
with Store(sys.argv[1]) as store:
    run, trials = store.load(store.find("last"))
    for _ in range(int(sys.argv[2])):
        store.add_run(dataclasses.replace(run, id=str(uuid.uuid4())), trials)
"""


def filled_store() -> Path:
    """Returns a store of a hundred runs in the release's format. Each is a copy of ten rounds of the default probes."""
    path = FOLDER / "everyday.sqlite"
    subprocess.run([*released.command(), "run", "--rounds", "10", "--store", path], check=True, capture_output=True)
    subprocess.run([*released.command("python"), "-c", _COPY_LAST_RUN, path, str(STORED_RUNS - 1)], check=True)
    return path


def everyday_commands() -> Iterator[Figure]:
    """Times four commands in turn with the import of NumPy, and with the same commands of the last release."""
    original = filled_store()
    for what, arguments, goal in (
        (f"list, {STORED_RUNS} runs", ["list"], 3),
        ("show, 10 rounds of the default probes", ["show"], 4),
        ("compare, 2 × 4 values", ["compare", sample(4, 1), sample(4, 2)], 4),
        ("run -w getppid --rounds 10", ["run", "-w", "getppid", "--rounds", "10"], 7),
    ):
        # The release cannot open a store that has been upgraded.
        ours, theirs = (shutil.copy(original, FOLDER / name) for name in ("current.sqlite", "released.sqlite"))
        kerncost.list_runs(store=ours)
        commands = [
            IMPORT_NUMPY,
            [*released.CURRENT, *arguments, "--store", ours],
            [*released.command(), *arguments, "--store", theirs],
        ]
        (numpy, _), (current, _), (release, _) = in_turn(commands, REPEATS)
        measured = (
            f"{current / numpy:.1f} ({current:.2f} against {numpy:.2f} s); the last release {release / numpy:.1f}"
        )
        yield Figure(f"{what}, over importing NumPy", measured, f"at most {goal}", current / numpy <= goal)


BENCHMARKS = [everyday_commands]
