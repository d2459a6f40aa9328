"""The catalogue, against what kernels print."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_texts import FakeHost, problem_in_boot

from kerncost.settings import cmdline
from kerncost.settings.definitions import all_definitions, definitions_by_name
from kerncost.settings.system import SystemSettings
from kerncost.settings.validation import normalise_setting

NO_MICROCODE = "Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable"
SKYLAKE = {
    "flags": "pti pcid ssbd ibpb stibp",
    "meltdown": "Mitigation: PTI",
    "l1tf": "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable",
    "mds": "Mitigation: Clear CPU buffers; SMT vulnerable",
    "tsx_async_abort": "Mitigation: TSX disabled",
    "mmio_stale_data": NO_MICROCODE,
    "retbleed": "Mitigation: IBRS",
    "gather_data_sampling": "Mitigation: Microcode (locked)",
    "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    "spectre_v2": "Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; BHI: Not affected",
}
SKYLAKE_OFF = SKYLAKE | {
    "flags": "pcid ssbd ibpb stibp",
    "l1tf": "Mitigation: PTE Inversion; VMX: vulnerable",
    "mds": "Vulnerable; SMT vulnerable",
    "spectre_v2": "Vulnerable; IBPB: disabled; STIBP: disabled; BHI: Not affected",
    **dict.fromkeys(["meltdown", "mmio_stale_data", "retbleed", "spec_store_bypass"], "Vulnerable"),
}
ZEN = {
    "flags": "ssbd ibpb",
    **dict.fromkeys(["meltdown", "mds"], "Not affected"),
    "retbleed": "Mitigation: untrained return thunk; SMT enabled with STIBP protection",
    "spec_rstack_overflow": "Vulnerable: Safe RET, no microcode",
}


@pytest.mark.parametrize(
    ("name", "reading", "state"),
    [
        ("mds", NO_MICROCODE, "on"),
        ("mds", "Vulnerable; SMT Host state unknown", "off"),
        ("l1tf", "Mitigation: PTE Inversion; VMX: vulnerable", "off"),
        ("spectre_v2", "Vulnerable: eIBRS with unprivileged eBPF", "eibrs"),
        ("spectre_v2", "Mitigation: Enhanced / Automatic IBRS + Retpolines; RSB filling", "eibrs,retpoline"),
        ("spectre_v2", "Mitigation: Full generic retpoline, IBPB: conditional", "retpoline"),
        ("spectre_v2", "Vulnerable, IBPB: disabled, STIBP: disabled", "off"),
        ("spectre_v2_user", "Mitigation: Retpolines; IBPB: always-on; STIBP: forced", "on"),
        ("bhi", "Mitigation: Enhanced IBRS; BHI: Vulnerable, KVM: SW loop", "vmexit"),
        ("ssbd", "Mitigation: Speculative Store Bypass disabled via prctl and seccomp", "seccomp"),
        ("ssbd", "Mitigation: Speculative Store Bypass disabled", "on"),
        ("srso", "Vulnerable: Safe RET, no microcode", "safe-ret"),
        ("srso", "Vulnerable: Microcode, no safe RET", "microcode"),
        ("its", "Mitigation: Vulnerable, KVM: Not affected", "vmexit"),
        ("spectre_v2_user", "Mitigation: Retpolines; IBPB: always-on; STIBP: always-on", "on"),
        ("tsa", "Mitigation: Clear CPU buffers: user/kernel boundary", "user"),
    ],
)
def test_the_first_word_of_a_status_does_not_decide(name, reading, state):
    assert SystemSettings("Linux", "x86_64", {}, {}).definitions[name].state(reading) == state


def test_mitigations_off_is_read_back_through_all_the_others():
    assert problem_in_boot(SKYLAKE, SKYLAKE_OFF, {"mitigations": "off"}) is None
    assert "mds reads 'on'" in problem_in_boot(SKYLAKE, SKYLAKE_OFF | {"mds": NO_MICROCODE}, {"mitigations": "off"})
    assert "should be auto" in problem_in_boot(SKYLAKE, SKYLAKE_OFF, {"mitigations": "auto"})
    assert "should be auto" in problem_in_boot(SKYLAKE_OFF, SKYLAKE_OFF, {"mitigations": "auto"})
    assert problem_in_boot(SKYLAKE_OFF, SKYLAKE, {"mitigations": "auto"}) is None


@pytest.mark.parametrize("settings", [{"mitigations": "off", "pti": "on"}, {"cmdline": "mitigations=off pti=on"}])
def test_a_flag_that_one_kernel_obeys_and_another_ignores(settings):
    assert problem_in_boot(SKYLAKE, SKYLAKE_OFF | {"flags": SKYLAKE["flags"]}, settings) is None
    assert "pti should be on but reads 'no'. Before Linux 6.17" in problem_in_boot(SKYLAKE, SKYLAKE_OFF, settings)


def test_a_coupling_is_explained_and_a_lost_flag_is_noticed():
    assert "switch them together" in problem_in_boot(SKYLAKE, SKYLAKE, {"mds": "off"})
    assert "spectre_v2 should be ibrs" in problem_in_boot(SKYLAKE, SKYLAKE_OFF, {"spectre_v2": "default"})
    assert (
        "lacks foo=1"
        in SystemSettings.from_host(FakeHost(SKYLAKE), {}).verify(FakeHost(SKYLAKE), {"cmdline": "foo=1"})[1]
    )


@pytest.mark.parametrize(
    ("texts", "name", "reason"),
    [
        (ZEN, "mds", "not affected"),
        (ZEN, "pcid", "PCID is not available"),
        (ZEN, "tsa", "does not have it"),
        (ZEN, "pti", None),
        (SKYLAKE, "taa", "TSX is disabled"),
        (SKYLAKE, "gds", "locked"),
        (SKYLAKE, "bhi", "not affected"),
    ],
)
def test_what_cannot_matter(texts, name, reason):
    problem = SystemSettings.from_host(FakeHost(texts), {}).why_not_applicable({name: "on"}, {name: "off"})
    assert reason in problem if reason else problem is None


def test_pcid_that_the_default_boot_hides_can_still_matter():
    system = SystemSettings.from_host(FakeHost(ZEN, "ro nopcid"), {})
    request = system.boot_request({"pcid": "on"})
    assert system.why_irrelevant("pcid") is None
    assert cmdline.compose("ro nopcid", request.dropped, request.flags) == ["ro"]


def test_groups_follow_the_couplings_of_the_cpu():
    assert SystemSettings.from_host(FakeHost(SKYLAKE), {}).active_groups() == {
        "pti": ["pti"],
        "spectre_v2": ["spectre_v2", "spectre_v2_user", "retbleed"],
        "l1tf": ["l1tf"],
        "buffer_clearing": ["mds", "mmio"],
    }
    assert SystemSettings.from_host(FakeHost(ZEN), {}).active_groups() == {"return_thunks": ["retbleed", "srso"]}
    assert SystemSettings.from_host(FakeHost(SKYLAKE_OFF), {}).active_groups() == {}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("cmdline", "mitigations=auto, nosmt", "Did you mean 'mitigations=auto,nosmt'?"),
        ("cmdline", "mds=on", "Did you mean 'mds=full'?"),
        ("cmdline", "pti=of", "Did you mean 'pti=off'?"),
        ("cmdline", "nopcid=1", "Did you mean 'nopcid'?"),
        ("cmdline", "srbds=on", "leave the flag out"),
        ("cmdline", "pti = off", "the kernel ignores|a blank ends a flag"),
        ("cmdline", "a -- nopti", "goes to init"),
        ("cmdline", "a='; reboot'", "no quotes"),
        ("cmdline", "pti\N{EN DASH}off", "ASCII"),
        ("mds", "full", "Choose from: off, on"),
        ("meltdown", "off", "Did you mean 'pti'?"),
        ("spec_rstack_overflow", "off", "Did you mean 'srso'?"),
        ("smt", "forceoff", "only a reboot could undo"),
        ("sysctl.kernel.modules_disabled", 1, "only a reboot could undo"),
        ("sysctl.kernel.unprivileged_bpf_disabled", 1, "only a reboot could undo"),
        ("sysfs./sys/devices/system/cpu/smt/control", "forceoff", "only a reboot could undo"),
        ("sysfs./sys/devices/system/cpu/*/control", "forceoff", "only a reboot could undo"),
        ("sysctl.kernel/modules_disabled", 1, "not a valid name"),
        ("sysfs./sys/../etc/passwd", "x", "not a valid name"),
        ("tunable.a.b", 'x"', "cannot hold quotes"),
        ("clocksource", "a b", "one word"),
        ("host.env.A", "1", "leave out the prefix"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_right_spelling(name, value, message):
    with pytest.raises(ValueError, match=message.replace("?", r"\?")):
        normalise_setting(name, value)


@pytest.mark.parametrize("text", ["spectre_v2=my_new_mode", "mitigations=auto,no_guest_host", "tsx-async-abort=off"])
def test_what_a_kernel_may_know_is_let_through(text):
    assert normalise_setting("cmdline", text) == text


def test_the_catalogue_is_consistent():
    for definition in all_definitions():
        assert all(name in definitions_by_name() or name.startswith("process.") for name in definition.covers), (
            definition.name
        )
        assert not definition.exposes or "off" in definition.values, definition.name
        for flag in definition.flags:
            assert cmdline.checked_cmdline(flag) == flag
        for name, value in definition.values.items():
            assert definition.switches_others or re.compile(value.shows).pattern, (definition.name, name)


@given(st.text())
def test_a_command_line_that_is_accepted_is_only_words(text):
    try:
        accepted = cmdline.checked_cmdline(text)
    except ValueError:
        return
    assert re.fullmatch(r"([!#-&(-\[\]-~]+( |$))*", accepted)
