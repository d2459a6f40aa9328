"""Read-backs as other CPUs and kernels give them."""

import pytest

from kerncost.experiment.checks.noise import noise_sources
from kerncost.formats.wire import Message
from kerncost.model.targets import Machine
from kerncost.settings import process
from kerncost.settings.flaws import flaws_in


def state(fields):
    return process.state_from_report(Message.parse(f"state {fields}".encode()))


@pytest.mark.parametrize(
    ("code", "wanted", "message"),
    [
        (3, "off", None),
        (5, "on", None),
        (4, "on", None),
        (9, "on", None),
        (3, "on", "should be on but reads off"),
        (2, "on", "off for all processes"),
        (4, "off", "on for all processes"),
        (9, "off", "has forced it on"),
        (17, "on", "unknown (17)"),
    ],
)
def test_only_the_read_back_counts(code, wanted, message):
    problem = process.why_not_in_force({"process.ssbd": wanted}, state(f"ssbd={code}"))
    assert message in problem if message else problem is None


def test_a_setting_that_cannot_matter_makes_only_the_configs_that_vary_it_not_applicable():
    immune = state("ssbd=0 indirect_branch=3")
    baseline = {"process.ssbd": "off", "process.indirect_branch": "off"}
    assert "not affected" in process.why_not_applicable(baseline | {"process.ssbd": "on"}, baseline, immune)
    assert process.why_not_applicable(baseline | {"process.indirect_branch": "on"}, baseline, immune) is None
    assert process.why_not_in_force(baseline, immune) is None
    assert "no such control" in process.why_not_applicable({"process.ssbd": "on"}, {}, state("pid=1"))


def test_opt_in_mitigations_need_no_reboot():
    flaws = flaws_in(
        {
            "vulnerability.meltdown": "Mitigation: PTI",
            "vulnerability.spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
            "vulnerability.mds": "Vulnerable; SMT vulnerable",
            "vulnerability.brand_new": "Mitigation: Something",
        }
    )
    assert [flaw.name for flaw in flaws if flaw.mitigated_by_boot] == ["Meltdown", "brand_new"]


def test_sources_of_noise():
    noisy = {"governor": "powersave", "turbo": "on", "smt": "on", "clocksource": "hpet", "numa_nodes": "0-1"}
    quiet = {"governor": "performance", "turbo": "off", "smt": "off", "clocksource": "tsc", "numa_nodes": "0"}
    assert [noise.source for noise in noise_sources(Machine("m", noisy), 3.0)] == ["load", *noisy]
    assert list(noise_sources(Machine("m", quiet), 0.1)) == []
