"""Helpers for the tests."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest
import tomli_w
from click.testing import CliRunner

import kerncost
from kerncost.analysis.findings import compare_to_baseline, dataset_of
from kerncost.cli import main
from kerncost.experiment.checks.survey import survey
from kerncost.model.runs import Config, Round, Run, StopReason, Trial
from kerncost.model.targets import Machine
from kerncost.model.workloads import Metric, Workload
from kerncost.plan.resolve import resolve

ROOT = Path(__file__).parents[2]
KERNCOST = [sys.executable, "-m", "kerncost"]
# `make test-faults` raises it.
EFFORT = int(os.environ.get("EFFORT", 1))
TWINS = {"a": {}, "b": {}}
# Commands tell the configs apart by $SIDE.
SIDES = {"a": {"env.SIDE": "a"}, "b": {"env.SIDE": "b"}}
_TOP_KEYS = (
    "target",
    "targets",
    "custom",
    "size",
    "benchmarks",
    "benchmark_folder",
    "evidence",
    "profile",
    "ignore_changes",
)
GETPPID = {"use": "getppid"}
PTI = {"off": {"pti": "off"}, "on": {"pti": "on"}}
SCORE = {"score": {"pattern": r"score: (\S+)", "unit": "ms", "better": "lower"}}


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def need(program):
    if not (found := shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")):
        missing(f"{program} is not installed")
    return found


def debian_kernel(flavour):
    need("qemu-system-x86_64")
    if not (package := ROOT / "build" / "kernels" / f"{flavour}.deb").exists():
        missing("`make test` has not fetched Debian's kernels")
    return str(package)


def guest(flavour="cloud", **keys):
    return {"kind": "qemu", "kernel": debian_kernel(flavour), "accel": "tcg", "cpu": "Haswell", **keys}


@cache
def _switchable():
    return survey().switchable


def need_switch(setting):
    if setting not in _switchable():
        pytest.skip(f"this CPU or kernel cannot switch {setting}")


def document(*workloads, configs=TWINS, **stop):
    tables = {key: stop.pop(key) for key in _TOP_KEYS if key in stop}
    return {"seed": 1, "configs": configs, "workloads": list(workloads), "stop": stop or {"rounds": 2}} | tables


def make_plan(*workloads, **keys):
    return resolve(document(*workloads, **keys), source="test.toml", folder=Path.cwd())


def write_plan(*workloads, name="plan.toml", **keys):
    Path(name).write_text(tomli_w.dumps(document(*workloads, **keys)))
    return name


def run(*workloads, **keys):
    return kerncost.run_plan(make_plan(*workloads, **keys))


def analyse(run, trials):
    return compare_to_baseline(dataset_of(run, trials))


def primary(findings, workload=None):
    (found,) = (row for row in findings.comparisons if row.primary and workload in (None, row.workload))
    return found


def by_config(result, workload=None):
    primaries = (row for row in result.findings.comparisons if row.primary and workload in (None, row.workload))
    return {row.config: row for row in primaries}


def passed(result, config):
    return [trial for trial in result.trials if trial.config == config and trial.status == "PASS"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def codes(findings):
    return {caveat.code for caveat in findings.warnings}


def cli(*arguments, status=0, **keys):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False, **keys)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments, **keys):
    return json.loads(cli(arguments[0], "--json", *arguments[1:], **keys).stdout)


def spawn(*arguments, **keys):
    pipe = subprocess.PIPE
    # A shell ignores SIGINT in its background jobs, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen([*KERNCOST, *arguments], stdout=pipe, stderr=pipe, text=True, **keys)


def eventually(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def number_in(path):
    """Waits for a command to write a number, such as its process id, to a file."""
    return int(eventually(lambda: Path(path).exists() and Path(path).read_text().strip()))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def invented(baseline, other, *, better="lower", unit="ns", machine=None, name="work", precision=None):
    """A finished run with these values, round by round."""
    run = Run(
        id="0123abcd-0000",
        name="invented",
        started=datetime(2026, 1, 1, tzinfo=UTC),
        seed=1,
        baseline="a",
        configs=(Config("a"), Config("b")),
        workloads=(Workload(name=name, metrics=(Metric("time", unit, better, True),), precision_percent=precision),),
        machines={"local": Machine("m", machine or {"cpu": "Some CPU"})},
        plan={},
        plan_text="",
        version="0",
        rounds=tuple(Round(number + 1, 1, 1.0) for number in range(len(baseline))),
        stop_reason=StopReason.ROUNDS,
    )
    trials = [
        Trial(target="local", workload=name, config=config, round=number, values={"time": float(value)})
        for number, pair in enumerate(zip(baseline, other, strict=True), 1)
        for config, value in zip("ab", pair, strict=True)
    ]
    return run, trials


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def long_table(groups, name="table.csv"):
    rows = (f"{config},{value}\n" for config, values in groups.items() for value in values)
    return write(name, "config,value\n" + "".join(rows))


def values_in(*sources, **options):
    """The values that `compare` finds, by workload, metric and config."""
    dataset = kerncost.compare(*sources, **options).analysis.dataset
    return {(series.workload, series.metric.name, series.config): list(series.values) for series in dataset.series}
