"""Narrowings of real kernels: the boot flags of Debian's in emulated guests, and the Kconfig options of a tiny one."""

import subprocess
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
import tomli_w
from sources import GitRepository
from support import GETPPID, cli, cli_json, guest, write, write_plan

import kerncost
from kerncost.plan.builtin import read_template
from kerncost.source.kconfig_file import kconfig_text
from kerncost.source.kconfig_steps import configurations_between, differing_options, open_kconfig
from kerncost.source.pinned import PinnedSource

CALL = "SYSCALL_DEFINE0(getppid)\n{\n\tint pid;\n"
# CHECK_PARENT costs, through the option that it selects. EARLY does not build without LATE, unknown to Kconfig.
# So CHECK_PARENT can be told from them only in another order.
PLANTED_OPTIONS = """
config EARLY
\tbool "Early"
config CHECK_PARENT
\tbool "Check the parent"
\tselect PARENT_LOOP
config PARENT_LOOP
\tbool
config LATE
\tbool "Late"
"""
PLANTED_CODE = """
#if defined(CONFIG_EARLY) && !defined(CONFIG_LATE)
#error EARLY needs LATE
#endif
#ifdef CONFIG_PARENT_LOOP
\tfor (pid = 0; pid < 10000; pid++)
\t\tbarrier();
#endif
"""


def changes_of(suspect):
    return [tuple(change.values()) for difference in suspect["differences"] for change in difference["changes"]]


def test_one_costly_boot_flag_among_12():
    flags = "nowatchdog nosoftlockup audit=0 numa=off nomce loglevel=3 consoleblank=0 pti=on"
    flags += " printk.time=0 hung_task_panic=0 log_buf_len=256k transparent_hugepage=never"
    configs = {"old": {"cmdline": "pti=off"}, "new": {"cmdline": flags}}
    found = cli_json("narrow", write_plan(GETPPID, configs=configs, target=guest()))
    print(cli("show", "--details").output)
    assert len(found["differences"]) == 12
    assert list(map(changes_of, found["culprits"])) == [[("cmdline", "pti=off", "pti=on")]]


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    repository = GitRepository(tmp_path_factory.mktemp("linux") / "linux")
    archive = max(Path("/usr/src").glob("linux-source-*.tar.xz"))
    subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", repository.path], check=True)
    code, options = repository.path / "kernel/sys.c", repository.path / "init/Kconfig"
    assert CALL in code.read_text()
    code.write_text(code.read_text().replace(CALL, CALL + PLANTED_CODE))
    options.write_text(options.read_text() + PLANTED_OPTIONS)
    repository.commit({}, "Linux")
    return repository


def plan_of(linux, old, new):
    plan = tomllib.loads(read_template("source"))
    workspace = linux.path.with_name("workspace")
    plan["source"] |= {"repo": str(linux.path), "workspace": str(workspace), "between": "reboot"}
    plan |= {"target": {"kind": "qemu", "accel": "tcg", "cpu": "Haswell"}, "workloads": [GETPPID]}
    return write("plan.toml", tomli_w.dumps(plan | {"configs": {"old": old, "new": new}}))


def test_one_costly_option_in_the_tiny_kernel(linux):
    # Few files depend on these.
    options = ("EARLY", "LATE", "CHECK_PARENT", "NULL_TTY", "CRC7")
    write("new.config", "".join(f"CONFIG_{name}=y\n" for name in options))
    new = {"kconfig_file": "new.config", "kconfig.LOG_BUF_SHIFT": 15, "kconfig.SYSFS_SYSCALL": "y"}
    found = cli_json("narrow", plan_of(linux, {}, new))
    print(cli("show", "--details").output)
    assert len(found["differences"]) == 7
    (culprit,) = found["culprits"]
    assert changes_of(culprit) == [("CONFIG_CHECK_PARENT", "n", "y"), ("CONFIG_PARENT_LOOP", "n", "y")]
    assert found["failures"]
    assert all("EARLY needs LATE" in failure["reason"] for failure in found["failures"])


def test_options_that_kconfig_couples_move_together_and_others_alone(linux):
    old = {"kconfig.HZ_100": "y", "kconfig.MAGIC_SYSRQ": "y", "kconfig.MAGIC_SYSRQ_SERIAL": "y"}
    new = {"kconfig.HZ_1000": "y", "kconfig.SLUB": "y", "kconfig.SLUB_DEBUG": "y", "kconfig.LIBCRC32C": "y"}
    plan = kerncost.load_plan(plan_of(linux, old, new))
    source = PinnedSource(plan)
    first, last = (source.variant(config.settings) for config in plan.configs)
    configurations = configurations_between(source, first, last, lambda *step: None)
    steps = [{name.removeprefix("CONFIG_") for name in differing_options(*pair)} for pair in pairwise(configurations)]

    def step_of(option):
        (index,) = (index for index, step in enumerate(steps) if option in step)
        return index

    # A choice, an option that another selects, and options that depend on others.
    assert steps[step_of("HZ")] == {"HZ", "HZ_100", "HZ_1000"}
    assert step_of("CRYPTO") < step_of("CRYPTO_CRC32C") < step_of("LIBCRC32C")
    assert step_of("STACKDEPOT") == step_of("SLUB_DEBUG") > step_of("SLUB")
    assert step_of("MAGIC_SYSRQ_SERIAL") < step_of("MAGIC_SYSRQ")

    # A build from a step's file gets just that configuration, whatever tinyconfig has chosen.
    middle = configurations[step_of("SLUB_DEBUG") + 1]
    variant = source.variant({"kconfig_file": write("middle.config", kconfig_text(middle))})
    with open_kconfig(source, variant, lambda *step: None) as kconfig:
        assert kconfig.configure() == middle
