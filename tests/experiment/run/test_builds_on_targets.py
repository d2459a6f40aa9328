"""Builds that run in guests, and on a machine behind sshd."""

import os
from pathlib import Path

import pytest
from sources import WORKLOAD, GitRepository, history, source_plan, work
from support import GETPPID, by_config, cli, cli_json, codes, debian_kernel, guest, passed, primary, write

import kerncost
from kerncost.targets.kernels import find_kernel


@pytest.fixture
def repo():
    return history(GitRepository(), 6, {4: work(1100)})


def against_the_first(plan, repo, rounds=2):
    return kerncost.run_plan(kerncost.patch_plan(plan, revision=repo.revisions[0], rounds=rounds))


@pytest.mark.parametrize("place", ["controller", "target"])
def test_programs_run_on_a_remote_machine_wherever_they_are_built(repo, machine, scratch, place):
    target = machine | {"scratch": str(scratch)}
    result = against_the_first(source_plan(repo, source={"on": place}, target=target), repo)
    assert primary(result.findings).change == pytest.approx(-100, abs=10)
    assert bool(list(Path("cache").glob("kerncost/build-*/work.o"))) == (place == "target")
    assert not list(scratch.glob("kerncost-*"))


@pytest.mark.slow
def test_programs_run_in_guests_that_are_kept(repo):
    workload = WORKLOAD | {"command": ["./program"]}
    result = against_the_first(source_plan(repo, workload, source={"between": "keep"}, target=guest()), repo, 3)
    assert primary(result.findings).change == pytest.approx(-100, abs=10)
    assert len({trial.boot for trial in result.trials}) == 2


@pytest.mark.slow
def test_a_kernel_that_does_not_boot_is_recorded_and_the_others_are_verified():
    image, repo = find_kernel(debian_kernel("cloud")).image, GitRepository()
    scripts = [
        f"cp {image} bzImage",
        f"cp {image} bzImage # again",
        f"head -c 3000000 {image} > bzImage",
        "echo > bzImage",
    ]
    configs = {str(number): {"revision": repo.commit({"build": line})} for number, line in enumerate(scripts)}
    source = {"build": "sh build", "kernel": "bzImage"} | dict.fromkeys(("relink", "outputs", "symbols"))
    target = {key: value for key, value in guest(boot_timeout=60).items() if key != "kernel"}
    result = kerncost.run_plan(
        kerncost.load_plan(source_plan(repo, GETPPID, source=source, target=target, configs=configs), rounds=1)
    )
    assert [comparison.status for comparison in by_config(result).values()] == ["measured", "failed", "failed"]
    assert passed(result, "1")[0].state["evidence.kernel"] == find_kernel(str(image)).digest
    assert codes(result.findings) & {"one_layout", "side_effect", "same_state"} == {"one_layout"}


@pytest.mark.slow
def test_a_sweep_of_kernels_recognises_the_probes_that_it_has_stored(repo):
    source = {"build": f"cp {find_kernel(debian_kernel('cloud')).image} bzImage", "kernel": "bzImage"}
    source |= dict.fromkeys(("relink", "outputs", "symbols"))
    plan = source_plan(repo, GETPPID, source=source, target={"kind": "qemu", "accel": "tcg"})
    for runs in (1, 0):
        kerncost.sweep(plan, start="HEAD", paired=False, rounds=1)
        assert len(kerncost.list_runs("last")) == runs


@pytest.mark.slow
def test_the_matching_release_is_installed_on_an_enrolled_machine(repo, machine, scratch):
    if os.geteuid():
        pytest.skip("enrolling takes root")
    write("installed", "")
    install = {
        "command": 'echo "$RELEASE" >> installed',
        "check": f'[ "$(tail -n 1 {scratch}/installed)" = "$RELEASE" ]',
    }
    releases = [{"name": "1.0", "at": repo.revisions[0]}, {"name": "2.0 $(x)", "at": repo.revisions[4]}]
    plan = source_plan(repo, source={"install": install, "releases": releases}, target=machine | {"allow": ["install"]})
    options = ["--from", repo.revisions[2], "--step", 1, "--rounds", 2]
    assert "not enrolled" in cli("sweep", plan, *options, status=2).stderr
    cli("enroll", plan)
    document = cli_json("resume")
    assert Path("installed").read_text() == "1.0\n2.0 $(x)\n"
    (change,) = document["unconfirmed"]
    assert (change["revision"], change["marks"][0]["name"]) == (repo.revisions[4], "2.0 $(x)")
    assert "cannot reinstall" in cli("try", plan, "--revision", repo.revisions[0], status=2).stderr
    found = cli_json("bisect", plan, "--good", repo.revisions[3], "--bad", repo.revisions[4])
    assert found["culprit"] == repo.revisions[4]
    assert "mark_at_culprit" in [warning["code"] for warning in found["warnings"]]
