"""Texts of particular kernels and CPUs. Unless noted they are from arch/x86/kernel/cpu/bugs.c of 6.1.y and 7.3."""

import pytest
from kernel_texts import FakeHost, boot_line, problem_in_boot, verify_boot

from kerncost.settings import process
from kerncost.settings.flaws import flaws_in
from kerncost.settings.system import SystemSettings
from kerncost.settings.validation import normalise_setting

ATTEMPTED = "Vulnerable: Clear CPU buffers attempted, no microcode"


def test_tsa_without_microcode_is_paid_only_in_a_guest_of_a_backport():
    guest, metal = ({"flags": flags, "tsa": ATTEMPTED} for flags in ("fpu hypervisor", "fpu"))
    assert SystemSettings.from_host(FakeHost(guest), {}).active_groups() == {"tsa": ["tsa"]}
    assert problem_in_boot(guest, guest, {"tsa": "on"}) is None
    assert "tsa reads 'on'" in problem_in_boot(guest, guest, {"mitigations": "off"})
    for texts in (metal, guest | {"tsa": "Vulnerable: No microcode"}):
        assert "microcode for it is missing" in SystemSettings.from_host(FakeHost(texts), {}).why_irrelevant("tsa")
    assert "tsa should be on" in problem_in_boot(metal | {"tsa": "Vulnerable"}, metal, {"tsa": "on"}, "tsa=off")


def test_vmscape_goes_with_srso_where_they_share_a_barrier():
    texts = {
        "flags": "ibpb",
        "spec_rstack_overflow": "Mitigation: IBPB on VMEXIT only",
        "vmscape": "Mitigation: IBPB on VMEXIT",
    }
    assert SystemSettings.from_host(FakeHost(texts), {}).active_groups() == {"return_thunks": ["srso", "vmscape"]}
    assert "ibpb-vmexit" in problem_in_boot(texts, texts, {"vmscape": "off"})
    assert problem_in_boot(texts, texts, {"mitigations": "off", "srso": "ibpb-vmexit"}) is None


@pytest.mark.parametrize(
    ("reading", "value"),
    [
        ("Vulnerable, no microcode", "off"),
        # Linux 6.5.
        ("Mitigation: IBPB, no microcode", "ibpb"),
        ("Mitigation: safe RET, no microcode", "safe-ret"),
        ("Mitigation: IBPB on context switch", "microcode"),
    ],
)
def test_srso_in_other_words(reading, value):
    usual = {"flags": "", "spec_rstack_overflow": "Mitigation: safe RET, no microcode"}
    state, problem = verify_boot(usual, usual | {"spec_rstack_overflow": reading}, {"srso": value})
    assert (state["srso"], problem) == (value, None)


def test_stibp_for_every_process_has_its_own_state():
    usual = {"flags": "ibpb stibp", "spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: always-on"}
    state, problem = verify_boot(usual, usual, {"spectre_v2_user": "prctl"})
    assert (state["spectre_v2_user"], problem) == ("stibp-always-on", None)
    # As in a bill, when Retbleed's mitigation is off and no longer asks for it.
    now = usual | {"spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional"}
    state, problem = verify_boot(usual, now, {"spectre_v2_user": "default"})
    assert (state["spectre_v2_user"], problem) == ("prctl", None)


@pytest.mark.parametrize(
    ("file", "text", "work"),
    [
        ("tsx_async_abort", "Mitigation: TSX disabled", None),
        ("srbds", "Mitigation: TSX disabled", None),
        ("spec_rstack_overflow", "Mitigation: SMT disabled", None),
        ("itlb_multihit", "KVM: Mitigation: VMX disabled", None),
        ("l1tf", "Mitigation: PTE Inversion; VMX: vulnerable", None),
        ("indirect_target_selection", "Mitigation: Vulnerable, KVM: Not affected", None),
        ("spectre_v2", "Vulnerable; IBPB: conditional; STIBP: conditional", None),
        ("tsa", ATTEMPTED, None),
        ("mds", f"{ATTEMPTED}; SMT vulnerable", "every return from the kernel"),
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", "function returns in the kernel"),
        ("spec_rstack_overflow", "Mitigation: IBPB on VMEXIT only", "exits from guests"),
        ("retbleed", "Mitigation: IBRS", "every entry into the kernel"),
        ("retbleed", "Mitigation: untrained return thunk; SMT disabled", "function returns in the kernel"),
    ],
)
def test_what_is_paid_for(file, text, work):
    system = SystemSettings.from_host(FakeHost({"flags": "ibpb", file: text}), {})
    defaults = {f"default.{name}": state for name, state in system.states(system.default_facts).items()}
    (flaw,) = flaws_in({f"vulnerability.{file}": text, **defaults})
    assert (flaw.paid_by if flaw.mitigated_by_boot else None) == work


def test_ssbd_forced_on_arm64():
    # ssbd_prctl_get in arch/arm64/kernel/proton-pack.c, and task_seccomp in fs/proc/array.c.
    flaw = {"flags": "", "spec_store_bypass": "Mitigation: Speculative Store Bypass disabled via prctl"}
    usual, forced = (
        flaw | {"/proc/self/status": f"Speculation_Store_Bypass:\t{words}"}
        for words in ("thread vulnerable", "not vulnerable")
    )
    assert problem_in_boot(usual, forced, {"ssbd": "on"}, architecture="aarch64") is None
    assert "ssbd should be on" in problem_in_boot(usual, usual, {"ssbd": "on"}, architecture="aarch64")
    state = process.state_from_proc_status(forced["/proc/self/status"])
    assert "ssbd=force-on" in process.why_not_switchable("process.ssbd", state)
    assert "should be off" in process.why_not_in_force({"ssbd": "on", "process.ssbd": "off"}, state)


def test_the_ebpf_warning_hides_the_controls_between_processes():
    usual = {"flags": "ibpb", "spectre_v2": "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional"}
    hidden = usual | {"spectre_v2": "Vulnerable: eIBRS with unprivileged eBPF"}
    assert "does not report" in SystemSettings.from_host(FakeHost(hidden), {}).why_irrelevant("spectre_v2_user")
    assert "should be off" in problem_in_boot(usual, hidden, {"spectre_v2_user": "off"})


def test_forced_spectre_v2_is_told_from_the_default():
    usual = {"flags": "ibpb", "spectre_v2": "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional"}
    forced = usual | {"spectre_v2": "Mitigation: Retpolines; IBPB: always-on; STIBP: forced"}
    assert problem_in_boot(usual, forced, {"spectre_v2": "forced"}) is None
    assert "should be forced" in problem_in_boot(usual, usual, {"spectre_v2": "forced"})


def test_a_flag_that_acts_on_an_immune_cpu_is_not_taken_for_nothing():
    texts = {"flags": "", "gather_data_sampling": "Vulnerable: No microcode"}
    assert verify_boot(texts, texts, {"cmdline": "gather_data_sampling=force"})[0]["unverified"].endswith("=force")


def test_a_flag_in_the_default_line_does_not_make_up_for_missing_microcode():
    texts = {"flags": "fpu", "spec_store_bypass": "Vulnerable"}
    assert "does not offer SSBD" in SystemSettings.from_host(
        FakeHost(texts, "spec_store_bypass_disable=off"), {}
    ).why_irrelevant("ssbd")


def test_mitigations_off_takes_out_the_flags_that_would_beat_it():
    system = SystemSettings.from_host(
        FakeHost({"flags": "pti", "spectre_v2": "Mitigation: Retpolines"}, "pti=on spectre_v2=on ro"), {}
    )
    assert boot_line(system, {"mitigations": "off"}) == ["ro", "mitigations=off"]
    assert boot_line(system, {"mitigations": "off", "pti": "default"}) == ["pti=on", "ro", "mitigations=off"]


@pytest.mark.parametrize("flag", ["kpti=n", "kvm.nx_huge_pages=on"])
def test_the_kernel_takes_several_spellings_of_a_boolean(flag):
    # kstrtobool in lib/kstrtox.c.
    assert normalise_setting("cmdline", flag) == flag
