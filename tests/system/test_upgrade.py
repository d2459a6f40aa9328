"""What differs between a machine's own kernel and one that is installed for a test boot."""

import pytest
from support import GETPPID, ROOT, run

pytestmark = pytest.mark.parametrize("machine", [("trixie", "bios")], indirect=True)


def test_a_real_machine_lists_what_its_new_kernel_changes(lab):
    lab.enroll()
    packages = sorted(map(str, (ROOT / "build/kernels/trixie-backports").iterdir()))
    configs = {"old": {}, "new": {"kernel": packages}}
    result = run(GETPPID, configs=configs, target=lab.target(allow=["reboot", "install"]), rounds=1)
    (change,) = result.analysis.kernel_changes
    assert change.kernels[0].release == lab.sh("uname -r").strip() != change.kernels[1].release
    assert change.not_compared == ()
    differences = {difference.name: difference.values for difference in change.differences}
    assert differences["net.core.rmem_max"] == ("212992", "4194304")
    assert differences["CONFIG_PREEMPT_LAZY"] == ("n", "y")
    # The two boots had other images, initrds and tokens.
    assert [difference for difference in change.differences if difference.area == "cmdline"] == []
