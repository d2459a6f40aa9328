"""The BSDs, as scripted hosts that follow their manuals and sources."""

import pytest
from scripted import image_for
from support import GETPPID, PTI, by_config, cli, cli_json, codes, eventually, passed, run, spawn, write_plan

import kerncost

TARGET = {"kind": "ssh", "host": "bsd", "allow": ["runtime", "reboot"], "settle": 0}
LOAD_TUNABLES = """sed -n 's/^\\([a-z][^=]*\\)="\\(.*\\)"$/\\1 \\2/p' $file |
while read name value; do echo $value > env/$name; done
[ ! -e env/kernel ] || [ ! -e /boot/$(cat env/kernel)/kernel ] || sed -i 's/#0 old/#7 new/' uname"""


def enrolled(host):
    cli("enroll", write_plan(GETPPID, target=TARGET))
    return host


@pytest.fixture
def freebsd(host):
    host.be(
        "FreeBSD amd64 14.1-RELEASE #0 old",
        {
            "hw.model": "Intel Core i7",
            "vm.pmap.pti": "1",
            "vm.pmap.pcid_enabled": "0",
            "hw.ibrs_disable": "1",
            "hw.ibrs_active": "0",
            "hw.spec_store_bypass_disable": "0",
            "hw.spec_store_bypass_disable_active": "0",
            "hw.mds_disable": "3",
            "hw.mds_disable_state": "VERW",
            "kern.timecounter.hardware": "TSC-low",
            "kern.timecounter.choice": "HPET(950) TSC-low(1000)",
        },
    )
    # This CPU has IBRS and no SSBD; writes succeed all the same.
    on_write = """case $name=$value in
hw.ibrs_disable=*) echo $((1 - value)) > hw.ibrs_active;;
hw.mds_disable=0) echo inactive > hw.mds_disable_state;;
hw.mds_disable=*) echo VERW > hw.mds_disable_state;;
kern.timecounter.hardware=*) grep -q "$value(" kern.timecounter.choice || { echo Invalid argument; exit 1; };;
esac"""
    on_boot = f"file=/boot/nextboot.conf; if grep -qs YES $file; then {LOAD_TUNABLES}\nsed -i s/YES/NO/ $file; fi"
    host.put({"/kernel/on-write": on_write, "/kernel/on-boot": on_boot, "/etc/rc.local": "echo mine >/dev/null; exit"})
    nextboot = """[ $1 != -D ] || exec rm /boot/nextboot.conf
{ echo 'nextboot_enable="YES"'; while [ $# -gt 0 ]; do
[ $1 = -k ] && echo "kernel=\\"$2\\"" || echo "${2%%=*}=\\"${2#*=}\\""; shift 2; done; } > /boot/nextboot.conf"""
    host.program({"nextboot": nextboot})
    return enrolled(host)


def dragonfly(host, spectre, on_write):
    host.be("DragonFly x86_64 5.2-RELEASE #0 old", {"machdep.meltdown_mitigation": "1"} | spectre)
    host.put({"/boot/loader.conf": 'vfs.root.mountfrom="hammer2:ROOT"', "/kernel/on-write": on_write})
    host.put({"/kernel/on-boot": f"file=/boot/loader.conf; {LOAD_TUNABLES}"})
    return enrolled(host)


def test_freebsd_boots_once_into_each_config_and_ends_as_it_began(freebsd):
    before = freebsd.files()
    configs = PTI | {
        "no pcid": {"pti": "off", "pcid": "off"},
        "tuned": {"tunable.hw.no_sysctl": "a b"},
        "new": {"kernel": image_for("x86_64", "14.1-RELEASE #7 new\n")},
    }
    result = run(GETPPID, configs=configs, target=TARGET | {"allow": ["reboot", "install"]}, rounds=1)
    assert [passed(result, config)[0].state["evidence.pti"] for config in PTI] == ["0", "1"]
    assert by_config(result)["no pcid"].status == "not_applicable"
    assert passed(result, "tuned")[0].state["tunable.hw.no_sysctl"] == "a b"
    assert [passed(result, config)[0].build for config in ("on", "new")] == [
        "14.1-RELEASE #0 old",
        "14.1-RELEASE #7 new",
    ]
    assert len({trial.boot for trial in result.trials if trial.boot}) == 4
    assert {"untested_backend", "unverified"} <= codes(result.findings)
    assert (freebsd.boots, freebsd.files()) == (5, before)


def test_freebsd_is_believed_only_where_its_state_nodes_agree(freebsd):
    before = freebsd.files()
    configs = {
        "plain": {},
        "works": {"ibrs": "on", "mds": "off", "timecounter": "HPET"},
        "ssbd": {"ssbd": "on"},
        "clock": {"timecounter": "TSC"},
    }
    found = by_config(run(GETPPID, configs=configs, target=TARGET))
    assert found["works"].n == (2, 2)
    assert "ssbd should be on but reads '0'. It needs microcode" in found["ssbd"].reason
    assert "This machine offers: HPET(950) TSC-low(1000)" in found["clock"].reason
    assert (freebsd.boots, freebsd.files()) == (0, before)


@pytest.mark.slow
def test_attribute_finds_freebsds_mitigations_and_says_that_it_is_untested(freebsd):
    plan = write_plan(GETPPID, target=TARGET, rounds=1)
    assert cli_json("attribute", plan, "--dry-run")["plan"]["attribute"] == {"pti": ["pti"], "mds": ["mds"]}
    errors = cli("attribute", plan).stderr
    assert errors.index("FreeBSD on x86_64 has been tested only on scripted hosts") < errors.index("booting")
    states = {(trial.state["pti"], trial.state["mds"]) for trial in kerncost.load_run().trials}
    assert states == {(pti, mds) for pti in ("off", "on") for mds in ("off", "verw")}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"/kernel/fs": "msdosfs"}, "only where /boot is on UFS or ZFS"),
        ({"/boot/nextboot.conf": 'nextboot_enable="YES"'}, "someone has already set up the next boot"),
        ({"/kernel/free": "12"}, "/boot is full: it has 12KiB free"),
        ({"/kernel/who": "root pts/0\noperator pts/1"}, 'others are logged in: operator (despite = ["users"]'),
        ({"/kernel/ps": "init\nbhyve"}, "it runs guests or containers: bhyve"),
    ],
)
def test_what_would_strand_the_machine_or_its_users_stops_the_run_before_any_change(freebsd, files, message):
    freebsd.put(files)
    before = freebsd.files()
    assert message in cli("run", write_plan(GETPPID, configs=PTI, target=TARGET), status=2).stderr
    assert (freebsd.boots, freebsd.files()) == (0, before)


def test_a_loader_that_does_not_forget_the_entry_ends_the_run_in_the_default(freebsd):
    freebsd.put({"/kernel/on-boot": freebsd.text("/kernel/on-boot").replace("sed -i s/YES/NO/ $file", ":")})
    before = freebsd.files()
    assert "does not forget a one-shot" in cli("run", write_plan(GETPPID, configs=PTI, target=TARGET), status=3).stderr
    assert (freebsd.boots, freebsd.files()) == (2, before)


def test_a_machine_that_is_not_as_it_was_is_never_called_restored(freebsd):
    freebsd.put({"/kernel/defaults/vm.pmap.pti": "0"})
    plan = write_plan(GETPPID, configs=PTI, target=TARGET, rounds=1)
    assert "is NOT as it was: pti was on and is off" in cli("run", plan, status=3).stderr


def test_max_boots_ends_a_run_or_refuses_it(freebsd):
    target = TARGET | {"max_boots": 4}
    assert "takes 5 boots" in cli("run", write_plan(GETPPID, configs=PTI, target=target), status=2).stderr
    assert run(GETPPID, configs=PTI, target=target, budget="1h").run.stop_reason == "boots"
    assert freebsd.boots == 3


def test_dragonflys_numeric_form_is_checked_against_its_console(host):
    on_write = 'echo "$name=$value: IBRS=NOSUPPORT, IBPB=$((value / 4)) (enabled)" >> /kernel/dmesg'
    dragonfly(host, {"machdep.spectre_mitigation": "0"}, on_write)
    configs = {str(mode): {"spectre_mitigation": mode} for mode in (0, 4, 5)}
    found = by_config(run(GETPPID, configs=configs, target=TARGET))
    assert (found["4"].status, found["5"].status) == ("measured", "failed")
    assert "IBRS=NOSUPPORT" in found["5"].reason
    words = write_plan(GETPPID, configs=configs | {"w": {"spectre_mitigation": "IBPB"}}, target=TARGET)
    assert "It takes: off, 0, 1, 2, 4, 5, 6" in cli("run", words, status=2).stderr


def test_dragonflys_word_form_notices_a_word_that_was_dropped(host):
    on_write = 'value=$(for word in NONE IBRS IBPB; do echo "$value" | grep -ow $word; done); value=$(echo $value)'
    dragonfly(host, {"machdep.spectre_mitigation": "NONE", "machdep.spectre_support": "IBRS IBPB"}, on_write)
    configs = {mode: {"spectre_mitigation": mode} for mode in ("off", "ibpb,ibrs", "IBRS STIBP")}
    found = by_config(run(GETPPID, configs=configs, target=TARGET))
    assert found["ibpb,ibrs"].status == "measured"
    assert "reads 'IBRS'. This machine offers: IBRS IBPB" in found["IBRS STIBP"].reason
    assert host.text("/kernel/sysctl/machdep.spectre_mitigation") == "NONE"


def test_dragonflys_edit_takes_its_own_consent_and_the_guard_takes_it_back(host):
    before = dragonfly(host, {}, "").files()
    errors = cli("run", write_plan(GETPPID, configs=PTI, target=TARGET), status=2).stderr
    assert 'allow = ["runtime", "reboot", "edit_boot"]' in errors
    target = TARGET | {"allow": ["reboot", "edit_boot"], "silence": 3, "boot_timeout": 3}
    waiting = "if [ $(sysctl -n machdep.meltdown_mitigation) = 0 ] && mkdir /tmp/once; then sleep 600; fi"
    with spawn("run", write_plan({"command": waiting}, configs=PTI, target=target, rounds=1)) as controller:
        eventually((host.root / "tmp/once").exists)
        controller.kill()
    eventually(lambda: host.text("/kernel/sysctl/machdep.meltdown_mitigation") == "1")
    eventually(lambda: host.sh("ls /var/run") == "")
    assert host.files() == before
    assert cli_json("resume")["complete"]
    assert host.files() == before


def test_openbsd_switches_smt_and_its_clock_and_boots_another_kernel(host):
    host.be("OpenBSD amd64 7.6 GENERIC.MP#0", {"hw.smt": "0", "kern.timecounter.hardware": "tsc"})
    on_boot = "! grep -qs 'set image /kerncost' /etc/boot.conf || sed -i s/#0/#9/ uname"
    host.put({"/kernel/dmesg": "cpu1: smt 1, core 0, package 0", "/kernel/on-boot": on_boot})
    before = enrolled(host).files()
    configs = {
        "old": {"smt": "on", "timecounter": "acpihpet0"},
        "new": {"kernel": image_for("x86_64", "OpenBSD 7.6 GENERIC.MP#9\n")},
    }
    target = TARGET | {"allow": ["runtime", "reboot", "install", "edit_boot"]}
    result = run(GETPPID, configs=configs, target=target, rounds=1)
    found = {trial.config: (trial.build, trial.state.get("smt"), trial.reason) for trial in result.trials}
    assert found == {"old": ("7.6 GENERIC.MP#0", "on", None), "new": ("7.6 GENERIC.MP#9", "off", None)}
    assert host.files() == before
