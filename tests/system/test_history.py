"""A real, tiny Linux kernel with a history, in emulated guests."""

import subprocess
import tomllib
from pathlib import Path

import pytest
import tomli_w
from sources import GitRepository
from support import GETPPID, cli, cli_json, codes, passed, primary, write

import kerncost
from kerncost.plan.builtin import read_template

SLOW, BROKEN = 17, 15
CALL = "SYSCALL_DEFINE0(getppid)\n{\n\tint pid;\n"


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linux")
    repository = GitRepository(folder / "linux")
    archive = max(Path("/usr/src").glob("linux-source-*.tar.xz"))
    subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", repository.path], check=True)
    repository.commit({}, "Linux")
    text = (repository.path / "kernel/sys.c").read_text()
    assert CALL in text
    for number in range(1, 30):
        # Each moves the code that follows it.
        text += f"\nint extra_{number}(int x);\nint extra_{number}(int x) {{ return x * {number}; }}\n"
        if number == SLOW:
            text = text.replace(CALL, f"{CALL}\n\tfor (pid = 0; pid < 10000; pid++)\n\t\tbarrier();\n")
        repository.commit({"kernel/sys.c": text + "#error not yet\n" * (number == BROKEN)})
    return repository


def plan_of(linux, **keys):
    plan = tomllib.loads(read_template("source"))
    plan["source"] |= {"repo": str(linux.path), "workspace": str(linux.path.with_name("workspace")), **keys}
    plan |= {"target": {"kind": "qemu", "accel": "tcg", "cpu": "Haswell"}, "workloads": [GETPPID]}
    return write("plan.toml", tomli_w.dumps(plan))


def test_a_sweep_brackets_the_slow_commit(linux):
    swept = cli_json("sweep", plan_of(linux), "--from", linux.revisions[0], "--step", 5, "--rounds", 3)
    (change,) = (change for change in cli_json("changes")["changes"] if change["change_percent"] > 50)
    assert linux.revisions[SLOW] in [commit["id"] for commit in change["commits"]]
    assert len(change["commits"]) <= 5
    (failure,) = swept["series"][0]["failures"]
    assert failure["revision"] == linux.revisions[BROKEN]
    assert "#error not yet" in cli("show", failure["run"], "--log", 1).stdout


def test_a_bisection_names_it(linux):
    found = cli_json("bisect", plan_of(linux), "--good", linux.revisions[0])
    assert found["culprit"] == linux.revisions[SLOW]
    assert found["confidence"] >= 0.95
    assert linux.git("status", "--porcelain") == ""


def test_explain_puts_the_slowed_kernel_function_first(linux):
    plan = plan_of(linux, between="sort")
    cli("try", plan, "--revision", f"{linux.revisions[SLOW - 1]}..{linux.revisions[SLOW]}", "--rounds", 6)
    (explanation,) = cli_json("explain")["explanations"]
    first = explanation["functions"][0]
    assert first["name"].endswith("_sys_getppid")
    assert (first["space"], first["touched"]) == ("kernel", True)
    assert first["share_percent"] > 80
    assert "sys_getppid" in explanation["touched"]


def test_layouts_differ_and_boot_and_a_harmless_patch_is_not_different(linux):
    file = linux.path / "kernel/reboot.c"
    file.write_text(file.read_text() + "\nint harmless(int x);\nint harmless(int x) { return x * 7; }\n")
    try:
        result = kerncost.run_plan(kerncost.patch_plan(plan_of(linux), rounds=8, seed=1))
    finally:
        linux.git("checkout", ".")
    # The 99.9% interval, since a test may not fail one time in twenty.
    assert primary(result.findings).p_adjusted > 0.001
    assert "identical_builds" not in codes(result.findings)
    trials = passed(result, "base") + passed(result, "uncommitted")
    assert len({trial.layout for trial in trials}) == 8
    assert len({trial.state["evidence.uname"] for trial in trials}) == len(trials) == 16
    moved, total = map(int, trials[1].state["evidence.moved_since_last_layout"].split(" of "))
    assert moved > total / 2


def test_a_patch_to_code_that_is_not_built_gives_identical_builds(linux):
    file = linux.path / "fs/ext4/inode.c"
    file.write_text(file.read_text() + "\nint not_built;\n")
    try:
        result = kerncost.run_plan(kerncost.patch_plan(plan_of(linux, between="sort"), rounds=2))
    finally:
        linux.git("checkout", ".")
    assert "identical_builds" in codes(result.findings)


@pytest.mark.parametrize(("between", "layouts"), [("gap", 2), ("align", 1)])
def test_the_other_layouts_boot(linux, between, layouts):
    result = kerncost.run_plan(kerncost.load_plan(plan_of(linux, between=between), rounds=2))
    assert result.findings.complete
    assert len({trial.state["evidence.kernel"] for trial in result.trials}) == layouts


def test_a_kconfig_option_is_a_setting(linux):
    plan = tomllib.loads(Path(plan_of(linux, between="sort")).read_text())
    plan["configs"] = {"base": {}, "log": {"kconfig.LOG_BUF_SHIFT": 15}, "unmet": {"kconfig.EXT4_FS": "y"}}
    document = cli_json("run", write("plan.toml", tomli_w.dumps(plan)), "--rounds", 2, status=3)
    found = {row["config"]: row for row in document["comparisons"] if row["primary"]}
    assert found["log"]["status"] == "measured"
    assert "CONFIG_EXT4_FS should be y but is n" in found["unmet"]["reason"]
    assert "one_layout" in {warning["code"] for warning in document["warnings"]}
