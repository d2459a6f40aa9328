"""How fast a site is built and updated. Each function yields figures for docs/benchmarks.md."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness import FOLDER, Figure
from reading import KERNCOST

REVISIONS = 1000


def invent(store: object, first: int, end: int, per_sweep: int = REVISIONS) -> None:
    """Fills a store with invented sweeps over the revisions from `first` up to `end`."""
    script = Path(__file__).with_name("invented.py")
    subprocess.run([sys.executable, script, *map(str, (store, first, end, per_sweep))], check=True)


def _memory(pid: int) -> float:
    """Returns the memory of a process and its children, in MiB. Pages that they share count once."""
    with suppress(OSError, IndexError):
        mebibytes = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout
        return mebibytes + sum(_memory(int(child)) for child in children.split())
    return 0


def _build_site(name: str) -> tuple[float, float]:
    """Builds the site of a store, and returns the seconds and the peak memory in MiB."""
    start = time.perf_counter()
    peak_memory = 0.0
    command = [KERNCOST, "report", "--store", FOLDER / f"{name}.sqlite", "--out", FOLDER / name]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            peak_memory = max(peak_memory, _memory(process.pid))
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak_memory


def _seconds_to_load(page: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return time.perf_counter() - start


def site() -> Iterator[Figure]:
    """Measures building, updating and loading the site of a long history."""
    for name, count in (("tenth", REVISIONS // 10), ("whole", REVISIONS)):
        invent(FOLDER / f"{name}.sqlite", 0, count)
    tenth = _build_site("tenth")
    seconds, memory = _build_site("whole")
    what = f"a site of {REVISIONS:,} revisions x 50 metrics x 5 repeats, each beside a reference"
    yield Figure(what, f"{seconds:.1f} s, {memory:.0f} MiB", "60 s, 1 GiB", seconds <= 60 and memory <= 1024)
    ratios = seconds / tenth[0], memory / tenth[1]
    yield Figure(
        "time and memory over those of a tenth", "x {:.1f}, x {:.1f}".format(*ratios), "at most 12", max(ratios) <= 12
    )
    invent(FOLDER / "whole.sqlite", REVISIONS, REVISIONS + 1)
    update, _ = _build_site("whole")
    yield Figure(
        "its update with one more revision", f"{update:.1f} s, {update / seconds:.2f} of the build", "5 s", update <= 5
    )
    loading = _seconds_to_load(FOLDER / "whole" / "index.html")
    yield Figure("loading its overview in Chromium", f"{loading:.2f} s", "1 s", loading <= 1)


BENCHMARKS = [site]
