"""A Debian 13 machine with SELinux enforcing, under Secure Boot with the signed shim and GRUB."""

import pytest
from support import GETPPID, ROOT, cli, cli_json, passed, run, write_plan

pytestmark = pytest.mark.parametrize("machine", [("hardened", "secure")], indirect=True)
CONFIGS = {"off": {"spectre_v2": "off"}, "default": {}}


def test_the_guard_fires_with_and_without_a_boot_under_selinux(lab):
    assert lab.sh("cat /sys/fs/selinux/enforce") == "1"
    lab.enroll()
    document = cli_json("rehearse", write_plan(GETPPID, configs=CONFIGS, target=lab.target()))
    assert {"guard", "way back"} <= {check["step"] for check in document["checks"] if check["outcome"] == "passed"}


@pytest.mark.parametrize(("loader", "hazard"), [("grub", "Secure Boot is on"), ("kexec", "locked down (integrity)")])
def test_another_kernel_is_a_hazard(lab, loader, hazard):
    lab.enroll()
    configs = {"default": {}, "other": {"kernel": str(ROOT / "build/kernels/other.deb")}}
    plan = write_plan(GETPPID, configs=configs, target=lab.target(allow=["reboot", "install"], loader=loader))
    assert hazard in cli("run", plan, status=2).stderr


def test_a_mitigation_is_switched_under_secure_boot(lab):
    lab.enroll()
    result = run(GETPPID, configs=CONFIGS, target=lab.target(), rounds=1)
    assert [passed(result, config)[0].state["spectre_v2"] == "off" for config in CONFIGS] == [True, False]
