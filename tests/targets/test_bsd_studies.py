"""The four BSD studies, from `kerncost init` to the restored machine, on scripted hosts."""

from datetime import UTC, datetime
from pathlib import Path

import bsd_sources
import pytest
import sources
from scripted_bsd import TARGET
from support import cli, cli_json, codes, need, run

import kerncost

pytestmark = pytest.mark.slow
OPENBSD_WORKLOADS = {
    *("iperf3_tcp", "iperf3_tcp_reverse", "iperf3_udp", "iperf3_udp_reverse", "tcpbench_1", "tcpbench_100"),
    *("stream_udp", "openbsd_kernel", "fs_mark"),
}


def start_study(name, host, *replacements):
    """Writes the study's plan with a user's own values in it, and enrols the machine."""
    cli("init", name)
    (path,) = Path().glob("*.toml")
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    (host.root / "var/db/kerncost/enrolled").unlink()
    cli("enroll", path)
    return path


def openbsd_pair(bsds, release):
    for program in ("iperf3", "tcpbench", "fs_mark", "ss"):
        need(program)
    bsds.openbsd(release, name="lab2")
    return bsds.openbsd(release, name="lab1")


def measured(result):
    """Returns the trials that passed, after checking that none has failed."""
    assert [(trial.workload, trial.reason) for trial in result.trials if trial.status.failed] == []
    assert "untested_backend" in codes(result.findings)
    return [trial for trial in result.trials if trial.status == "PASS"]


def run_quickly(plan):
    assert cli_json("run", plan, "--quick", "--rounds", 1)["complete"]
    return measured(kerncost.load_run())


def test_freebsd_pti(bsds):
    host = bsds.freebsd(name="lab1")
    before = host.files()
    trials = run_quickly(start_study("freebsd-pti", host))
    assert {(trial.state["pti"], trial.state["pcid"], trial.workload) for trial in trials} == {
        (pti, pcid, workload)
        for pti in ("off", "on")
        for pcid in ("off", "on")
        for workload in ("getppid", "freebsd_buildworld")
    }
    assert (host.boots, host.files()) == (5, before)


def test_dragonfly_ibrs(bsds):
    host = bsds.dragonfly(name="lab1")
    before = host.files()
    trials = run_quickly(start_study("dragonfly-ibrs", host))
    assert {trial.config: trial.state["evidence.spectre_mitigation"] for trial in trials} == {
        "ibrs=0,ibpb=0": "NONE",
        "ibrs=0,ibpb=1": "IBPB",
        "ibrs=1,ibpb=0": "IBRS",
        "ibrs=1,ibpb=1": "IBRS IBPB",
    }
    assert (host.boots, host.files()) == (0, before)


@pytest.mark.parametrize(
    ("system", "workload"),
    [
        ("freebsd", {"use": "freebsd_buildworld"}),
        ("dragonfly", {"use": "dragonfly_kernel", "params": {"target": "buildkernel"}}),
    ],
)
def test_a_build_at_full_size_goes_through_the_top_makefile(bsds, system, workload):
    getattr(bsds, system)()
    assert len(measured(run(workload, target=TARGET, rounds=1))) == 2


def test_openbsd_clock(bsds):
    host = openbsd_pair(bsds, "7.6")
    before = host.files()
    trials = run_quickly(start_study("openbsd-clock", host, ("10.0.0.2", "127.0.0.1")))
    assert {(trial.state["timecounter"], trial.workload) for trial in trials} == {
        (clock, workload) for clock in ("tsc", "acpihpet0", "i8254") for workload in OPENBSD_WORKLOADS
    }
    assert (host.boots, host.files()) == (0, before)


def test_openbsd_history(bsds, monkeypatch, scratch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch / "cache"))
    monkeypatch.setattr(sources, "START", datetime(2018, 10, 12, tzinfo=UTC))
    repository = sources.CvsRepository()
    # RCS doubles an at sign.
    repository.commit({f"sys/{path}": text.replace("@", "@@") for path, text in bsd_sources.openbsd("6.4").items()})
    host = openbsd_pair(bsds, "6.4")
    before = host.files()
    plan = start_study("openbsd-history", host, ("10.0.0.2", "127.0.0.1"), ('"/cvs"', f'"{repository.path}"'))
    span = ["--from", repository.revisions[0], "--to", repository.revisions[0], "--step", "week"]
    # Debian has no udpbench, which is optional.
    cli("sweep", plan, *span, "--quick", "--rounds", 2, "--unpaired")
    (point,) = kerncost.list_runs("last")
    trials = measured(kerncost.load_run(point.id))
    assert {trial.workload for trial in trials} == OPENBSD_WORKLOADS
    # Each round has a link of its own, which is named after the preset's folder.
    links = {trial.state["evidence.uname"] for trial in trials}
    assert [link.partition("#")[0] for link in links] == ["6.4 .kerncost"] * 2
    assert (host.boots, host.files()) == (3, before)
