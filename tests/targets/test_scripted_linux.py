"""Kinds of Linux machine that are not at hand: Red Hat's GRUB, arm64, frequency scaling, KVM."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from scripted_linux import CPU, TARGET
from support import GETPPID, PTI, by_config, cli, cli_json, codes, make_plan, passed, run, write_plan

import kerncost
from kerncost.errors import InputError
from kerncost.model.targets import Guest, Target
from kerncost.settings.host import ShellResult
from kerncost.targets.backends import new_connection
from kerncost.targets.qemu.command import QemuCommand, choose_accelerator
from kerncost.targets.qemu.emulator import Emulator, find_emulator


@pytest.mark.slow
def test_arm64_under_red_hats_grub(linux):
    before = linux.files()
    configs = PTI | {"odd": {"cmdline": "memmap=1G$2G a;b {c}"}, "ssbd": {"pti": "off", "ssbd": "on"}}
    result = run(GETPPID, configs=configs, target=TARGET, rounds=1)
    assert [passed(result, config)[0].state["evidence.pti"] for config in PTI] == ["no", "yes"]
    flags = passed(result, "off")[0].state["evidence.cmdline"].split()
    assert flags[:2] == ["BOOT_IMAGE=/vmlinuz-6.1", "root=/dev/sda3"]
    assert "kpti=1" not in flags
    assert flags.index("panic=10") < flags.index("kpti=0") < flags.index("--")
    assert "memmap=1G$2G a;b {c}" in passed(result, "odd")[0].state["evidence.cmdline"]
    assert "initrd /initramfs-6.1.img $tuned_initrd" in linux.text("/kernel/last-entry")
    assert "'dyndbg=file a.c +p'" in linux.text("/kernel/last-entry")
    assert "this CPU is not affected" in by_config(result)["ssbd"].reason
    assert "untested_backend" in codes(result.findings)
    assert linux.files() == before


def test_status_and_attribute_know_arm64s_mitigations(linux):
    plan = write_plan(GETPPID, target=TARGET)
    status = cli("status", plan).stdout
    assert "this CPU is not affected by Meltdown" in status
    assert "any process can read the kernel's memory" not in status
    assert "without it, a process can steer the kernel's branches" in status
    assert cli_json("attribute", plan, "--dry-run")["plan"]["attribute"] == {"pti": ["pti"], "spectre_v2": ["bhi"]}
    wrong = write_plan(GETPPID, configs={"a": {}, "b": {"cmdline": "nopti"}}, target=TARGET)
    assert "On arm64, write kpti=0" in cli("run", wrong, status=2).stderr


def test_each_cpu_gets_its_own_governor_back(linux):
    before = linux.files()
    configs = {"a": {}, "b": {"governor": "performance", "turbo": "off"}}
    result = run(
        {"command": f"cat {CPU}/cpufreq/*/scaling_governor {CPU}/cpufreq/boost"}, configs=configs, target=TARGET
    )
    logs = {trial.config: kerncost.load_log("last", trial).split() for trial in result.trials}
    assert logs == {"a": ["schedutil", "ondemand", "1"], "b": ["performance", "performance", "0"]}
    assert not {"side_effect", "machine_changed"} & codes(result.findings)
    assert linux.files() == before


def test_the_governor_of_an_offline_cpu_is_left_alone(linux):
    # Its file opens, and then gives EBUSY (show in drivers/cpufreq/cpufreq.c). A folder fails at the same step.
    (linux.root / f"{CPU[1:]}/cpufreq/policy7/scaling_governor").mkdir(parents=True)
    result = run({"command": "true"}, configs={"a": {}, "b": {"governor": "performance"}}, target=TARGET, rounds=1)
    assert [trial.reason for trial in result.trials] == [None, None]


def test_of_a_pair_of_sysctls_the_one_that_was_in_use_is_put_back(linux):
    # As the kernel does.
    workload = {"command": "[ $(cat /proc/sys/vm/dirty_bytes) = 0 ] || echo 0 > /proc/sys/vm/dirty_ratio"}
    run(workload, configs={"a": {}, "b": {"sysctl.vm.dirty_bytes": 65536}}, target=TARGET, rounds=1)
    assert linux.text("/proc/sys/vm/dirty_ratio") == "20"


LUKS = {"/sys/block/dm-0/dm/uuid": "CRYPT-LUKS2-0123-root", "/sys/block/dm-0/dm/name": "root"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"/kernel/layers": "lvm"}, "on lvm, so a one-shot entry would stick"),
        ({"/kernel/fs": "btrfs"}, "on btrfs, so a one-shot entry would stick"),
        ({"/boot/grub2/grubenv": "next_entry=rescue"}, "someone has already chosen the next boot's entry: rescue"),
        ({"/boot/loader/entries/x-6.1.conf": ""}, "no entry for the running kernel"),
        (LUKS, "root will ask for its passphrase"),
        (LUKS | {"/etc/crypttab": "root UUID=0 none luks,tpm2-device=auto"}, "root is sealed to the TPM"),
    ],
)
def test_what_would_strand_a_linux_machine(linux, files, message):
    linux.put(files)
    before = linux.files()
    assert message in cli("run", write_plan(GETPPID, configs=PTI, target=TARGET), status=2).stderr
    assert (linux.boots, linux.files()) == (0, before)


def test_a_key_file_is_no_hazard_and_a_user_can_be_overruled(linux):
    linux.put(LUKS | {"/etc/crypttab": "root UUID=0 /etc/key luks", "/kernel/who": "operator pts/1"})
    assert run(GETPPID, configs=PTI, target=TARGET | {"despite": ["users"]}, rounds=1).findings.complete


@pytest.mark.parametrize(
    ("files", "obstacle"),
    [
        ({"/proc/cpuinfo": "flags : fpu vmx", "/dev/kvm": ""}, None),
        ({"/proc/cpuinfo": "flags : fpu svm_lock", "/dev/kvm": ""}, "neither vmx nor svm"),
        ({"/proc/cpuinfo": "flags : fpu svm"}, "/dev/kvm cannot be opened"),
    ],
)
def test_kvm_is_used_where_the_cpu_and_the_device_allow_it(host, files, obstacle):
    host.set_uname("Linux x86_64 6.1 #1 SMP")
    host.put(files)
    with closing(new_connection(Target(kind="ssh", host="linux"), as_root=False)) as link:
        link.open_read_only()
        chosen = choose_accelerator(link.agent, Guest(), "x86_64")
        command = QemuCommand(Guest(), "x86_64", chosen, "", Emulator("qemu"))
        words = " ".join(command.arguments("kernel", "initramfs", [], []))
        assert ("-accel tcg -M pc -cpu Haswell" if obstacle else "-accel kvm -M pc -cpu host") in words
        if obstacle:
            with pytest.raises(InputError, match=obstacle):
                choose_accelerator(link.agent, Guest(accel="kvm"), "x86_64")


@pytest.mark.parametrize(
    ("flags", "guest", "cpu"),
    [
        ("vmx", Guest(cpus=2, threads=2), "host,migratable=off"),
        ("svm", Guest(), "host,migratable=off"),
        ("svm", Guest(cpus=2, threads=2), "host,migratable=off,topoext=on"),
        ("svm", Guest(cpu="host,migratable=on,-pcid"), "host,migratable=on,-pcid"),
        ("svm", Guest(cpu="EPYC", cpus=2, threads=2), "EPYC"),
    ],
)
def test_a_kvm_guest_gets_all_of_the_hosts_cpu_from_red_hats_qemu(flags, guest, cpu):
    machine = SimpleNamespace(
        os="Linux",
        architecture="x86_64",
        read=lambda paths: {"/proc/cpuinfo": f"flags : fpu {flags}"},
        shell=lambda line: ShellResult(line == "command -v /usr/libexec/qemu-kvm", ""),
    )
    link = SimpleNamespace(agent=machine, label="rhel")
    words = QemuCommand(guest, "x86_64", "kvm", "", find_emulator(link, guest, "x86_64")).arguments("k", "i", [], [])
    assert (words[0], words[words.index("-cpu") + 1]) == ("/usr/libexec/qemu-kvm", f"{cpu},check=off")
    with pytest.raises(InputError, match="rhel has no qemu-system-aarch64"):
        find_emulator(link, guest, "aarch64")


def test_values_reach_the_system_and_its_undo_journal_as_data(linux):
    odd = "$(touch /etc/hacked) `touch /etc/hacked`;'\" *\\ %s"
    linux.put({"/proc/sys/kernel/note": f"old {odd}", "/etc/note": f"old {odd}"})
    before = linux.files()
    note = {"set": 'printf "%s\\n" "$VALUE" > /etc/note', "check": "cat /etc/note"}
    note["undo"] = note["set"].replace("VALUE", "OLD")
    configs = {"a": {}, "b": {"sysctl.kernel.note": odd, "custom.note": odd, "env.NOTE": odd}}
    show = {"command": 'cat /proc/sys/kernel/note /etc/note; printf "%s\\n" "$NOTE"'}
    result = run(show, configs=configs, custom={"note": note}, target=TARGET, rounds=1)
    assert kerncost.load_log("last", passed(result, "b")[0]).count(odd) == 3
    assert linux.text("/proc/sys/kernel/note").strip() == linux.text("/etc/note").strip() == f"old {odd}"
    assert linux.files() == before


@pytest.mark.parametrize(
    "settings",
    [
        {"tunable.a": '1"\nkernel="x'},
        {"tunable.a": "${b}"},
        {"tunable.a\nb": "1"},
        {"sysctl.a;b": "1"},
        {"sysctl.../../etc/x": "1"},
        {"sysfs./sys/../etc/x": "1"},
        {"cmdline": "a'\n}"},
    ],
)
def test_what_a_boot_loader_or_a_path_would_misread_is_refused(settings):
    with pytest.raises(kerncost.PlanError):
        make_plan(GETPPID, configs={"a": {}, "b": settings}, target=TARGET)
