"""Attack vectors. The texts are from arch/x86/kernel/cpu/bugs.c of Linux 7.3."""

import re
from dataclasses import replace

import pytest
from kernel_texts import FakeHost, boot_line, problem_in_boot, verify_boot
from support import analyse, invented

from kerncost.model.runs import Config
from kerncost.settings import vectors
from kerncost.settings.system import SystemSettings
from kerncost.settings.validation import normalise_setting


def version(release):
    # fs/proc/version.c
    return {"/proc/version": f"Linux version {release} (builder@host) (gcc 14.2.0) #1 SMP"}


def log(enabled):
    # cpu_print_attack_vectors, as a record of /dev/kmsg.
    return {"/dev/kmsg": f"6,97,51234,-;mitigations: Enabled attack vectors: {enabled}\n6,98,51240,-;Spectre V1 : x"}


def spectre_v2(bhi):
    return {"spectre_v2": f"Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: SW sequence; {bhi}"}


INTEL = {
    **version("6.18.2"),
    **spectre_v2("BHI: SW loop, KVM: SW loop"),
    "flags": "pti ssbd ibpb",
    "meltdown": "Mitigation: PTI",
    "mds": "Mitigation: Clear CPU buffers; SMT vulnerable",
    "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl",
    "vmscape": "Mitigation: IBPB before exit to userspace",
}
INTEL_OFF = INTEL | {
    "flags": "ssbd ibpb",
    "spectre_v2": "Vulnerable; IBPB: disabled; STIBP: disabled; PBRSB-eIBRS: Vulnerable; BHI: Vulnerable",
    "mds": "Vulnerable; SMT vulnerable",
    **dict.fromkeys(["meltdown", "spec_store_bypass", "vmscape"], "Vulnerable"),
}
NO_USER_KERNEL = {"mitigations": "auto,no_user_kernel"}
WITHOUT_USER_KERNEL = INTEL | {"flags": "ssbd ibpb"} | spectre_v2("BHI: Vulnerable, KVM: SW loop")
NO_GUESTS = {"mitigations": "auto,no_guest_host,no_guest_guest"}


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("auto,no_user_kernel", "auto,no_user_kernel"),
        (",no_guest_guest,no_guest_host,no_guest_guest", "auto,no_guest_host,no_guest_guest"),
        ("Auto,NoSMT,no_user_user", "auto,nosmt,no_user_user"),
        ("auto,nosmt", "auto,nosmt"),
    ],
)
def test_a_value_has_one_spelling(text, spelling):
    assert normalise_setting("mitigations", text) == normalise_setting("host.mitigations", text) == spelling


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("auto,no_user_kernal", "Did you mean 'no_user_kernel'?"),
        ("auto,no_user_kernel,no_guest_host,no-guest-guest", "Did you mean 'no_guest_guest'?"),
        ("auto,user_kernel", "Did you mean 'no_user_kernel'?"),
        ("no_user_kernel", "Did you mean 'auto,no_user_kernel'?"),
        ("auto,no_user_kernel,nosmt", "straight after auto"),
        ("on,no_user_kernel", "vectors follow auto"),
        ("auto,no_user_kernel,", "'' is not an attack vector"),
    ],
)
def test_what_the_kernel_would_not_understand_is_refused(text, message):
    for name, value in (("mitigations", text), ("cmdline", f"mitigations={text}")):
        with pytest.raises(ValueError, match=re.escape(message)):
            normalise_setting(name, value)


def test_nosmt_is_not_cancelled_in_silence():
    with pytest.raises(ValueError, match="no_cross_thread cancels nosmt"):
        normalise_setting("mitigations", "auto,nosmt,no_cross_thread")


def test_the_table_has_every_mitigation_that_vectors_change():
    definitions = SystemSettings("Linux", "x86_64", {}, {}).definitions
    assert {name for name, definition in definitions.items() if definition.exposes} == {*vectors.MODES, "itlb_multihit"}
    for name, modes in vectors.MODES.items():
        assert all(mode.value in definitions[name].values for mode in modes), name
        assert vectors.mode_of(name, set()) is vectors.OFF
        assert vectors.mode_of(name, set(vectors.VECTORS)) is modes[0]


@pytest.mark.parametrize("settings", [NO_USER_KERNEL, {"cmdline": "mitigations=,no_user_kernel"}])
def test_vectors_are_read_back_through_the_mitigations(settings):
    state, problem = verify_boot(INTEL, WITHOUT_USER_KERNEL, settings)
    assert (problem, state["mitigations"], "unverified" in state) == (None, "auto,no_user_kernel", False)
    assert "pti reads 'on'" in problem_in_boot(INTEL, INTEL, settings)
    assert "bhi reads 'on'" in problem_in_boot(INTEL, INTEL | {"flags": "ssbd ibpb"}, settings)
    assert "mds reads 'off'" in problem_in_boot(INTEL, WITHOUT_USER_KERNEL | {"mds": INTEL_OFF["mds"]}, settings)
    assert "reads 'off'" in problem_in_boot(INTEL_OFF, INTEL_OFF, settings, "mitigations=off")


def test_the_log_must_name_the_vectors_that_are_kept():
    now = WITHOUT_USER_KERNEL | log("user_user, guest_host, guest_guest, SMT mitigations: auto")
    assert problem_in_boot(INTEL, now, NO_USER_KERNEL) is None
    assert "has these attack vectors on" in problem_in_boot(
        INTEL, now, {"mitigations": "auto,no_user_kernel,no_cross_thread"}
    )
    without_kvm = INTEL | {"flags": "ssbd ibpb", "vmscape": "Vulnerable"} | log("user_user, SMT mitigations: auto")
    without_kvm["spectre_v2"] = "Vulnerable; IBPB: conditional; PBRSB-eIBRS: Vulnerable; BHI: Vulnerable"
    assert problem_in_boot(INTEL, without_kvm, NO_USER_KERNEL) is None


@pytest.mark.parametrize("settings", [NO_USER_KERNEL, {"cmdline": "mitigations=auto,no_user_kernel"}])
def test_the_default_line_loses_what_would_beat_the_vectors(settings):
    system = SystemSettings.from_host(FakeHost(INTEL, "ro mitigations=off pti=on mds=full"), {})
    assert boot_line(system, settings) == ["ro", "mds=full", "mitigations=auto,no_user_kernel"]


def test_bhi_stays_on_for_user_kernel_on_a_kernel_that_would_turn_it_off():
    system = SystemSettings.from_host(FakeHost(INTEL), {})
    assert "spectre_bhi=on" in boot_line(system, NO_GUESTS)
    assert "spectre_bhi=on" not in boot_line(system, NO_GUESTS | {"bhi": "off"})
    assert "spectre_bhi=on" not in boot_line(system, {"mitigations": "auto,no_user_kernel,no_guest_host"})
    now = INTEL | {"vmscape": "Vulnerable"}
    assert problem_in_boot(INTEL, now, NO_GUESTS) is None
    faulty = spectre_v2("BHI: Vulnerable")
    # Without KVM, such a kernel has it off in the default boot too.
    for usual in (INTEL, INTEL | faulty):
        assert "bhi reads 'off'" in problem_in_boot(usual, now | faulty, NO_GUESTS)


def test_a_mode_that_the_cpu_does_in_another_way_is_accepted():
    usual = INTEL | spectre_v2("BHI: BHI_DIS_S")
    assert problem_in_boot(usual, usual | {"flags": "ssbd ibpb"}, NO_USER_KERNEL) is None


@pytest.mark.parametrize(("name", "value"), [*NO_USER_KERNEL.items(), ("cmdline", "mitigations=auto,no_user_user")])
def test_a_kernel_without_vectors_is_refused_with_the_version(name, value):
    old = INTEL | version("6.9.12-amd64")
    assert "Linux 6.17 or later on x86, and this is 6.9.12-amd64" in SystemSettings.from_host(
        FakeHost(old), {}
    ).why_invalid(name, value)
    assert "6.17" in SystemSettings.from_host(FakeHost(INTEL, architecture="aarch64"), {}).why_invalid(name, value)
    assert SystemSettings.from_host(FakeHost(old), {}).why_invalid(name, value, {"kernel": "new.deb"}) is None
    assert "6.17" in problem_in_boot(INTEL, old, {name: value})
    backport = old | log("user_kernel, user_user, guest_host, guest_guest, SMT mitigations: auto")
    for texts in (backport, INTEL | version("6.17.0"), INTEL | version("7.0.1")):
        assert SystemSettings.from_host(FakeHost(texts), {}).why_invalid(name, value) is None


def warnings_of(settings, baseline_state, state):
    run, trials = invented([1, 2, 3], [2, 3, 5])
    run = replace(run, configs=(Config("a"), Config("b", settings)))
    trials = [replace(trial, state=state if trial.config == "b" else baseline_state) for trial in trials]
    return {warning.code for warning in analyse(run, trials).warnings} & {"side_effect", "same_state", "unverified"}


@pytest.mark.parametrize("settings", [NO_USER_KERNEL, {"cmdline": "mitigations=auto,no_user_kernel"}])
def test_what_vectors_change_is_no_side_effect_and_no_change_is_said(settings):
    usual, state = verify_boot(INTEL, INTEL, {})[0], verify_boot(INTEL, WITHOUT_USER_KERNEL, settings)[0]
    assert warnings_of(settings, usual, state) == set()
    assert warnings_of(settings, usual, usual | NO_USER_KERNEL) == {"same_state"}


def test_smt_is_no_side_effect_of_nosmt():
    assert warnings_of({"mitigations": "auto,nosmt"}, {"smt": "on"}, {"smt": "off"}) == set()
    assert warnings_of({"mitigations": "auto"}, {"smt": "on"}, {"smt": "off"}) == {"side_effect"}
