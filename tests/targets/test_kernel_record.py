"""Reading how a kernel is configured: this machine's, scripted hosts', and Debian's in guests."""

import gzip
import os
import platform
from pathlib import Path

import pytest
import scripted_bsd
from scripted import image_for
from scripted_linux import TARGET
from sources import GitRepository, source_plan
from support import GETPPID, cli, cli_json, debian_kernel, guest, run, write, write_plan

import kerncost
from kerncost.experiment.checks import templates
from kerncost.model.kernels import KERNEL_RECORD, Area, records_in
from kerncost.targets.kernels import Kernel, find_kernel


def recorded(workload=GETPPID, **keys):
    """A run that records its kernel, although its configs share one."""
    return kerncost.run_plan(kerncost.load_plan(plan_with_table(workload, **keys)))


def plan_with_table(workload, **keys):
    text = Path(write_plan(workload, **keys)).read_text()
    return write("plan.toml", f'tables = ["changes", "kernels"]\n{text}')


def record_of(result):
    return records_in(result.trials, next(iter(result.run.machines)))["a"]


def test_a_run_on_one_kernel_records_nothing_unless_asked():
    assert not any(KERNEL_RECORD in trial.state for trial in run(GETPPID).trials)


def test_this_machine_is_recorded_once_for_each_config_and_without_what_identifies_it():
    result = recorded(rounds=3)
    assert sorted(trial.config for trial in result.trials if KERNEL_RECORD in trial.state) == ["a", "b"]
    sysctls = record_of(result).values[Area.SYSCTL]
    assert sysctls["vm.swappiness"] == Path("/proc/sys/vm/swappiness").read_text().strip()
    assert not sysctls.keys() & {"kernel.hostname", "kernel.random.boot_id", "net.ipv4.tcp_fastopen_key", "fs.file-nr"}
    assert not [name for name in sysctls if ".conf.lo." in name]
    assert result.findings.complete


def test_a_resumed_run_does_not_record_again():
    def interrupt(progress):
        if progress.round == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kerncost.run_plan(kerncost.load_plan(plan_with_table(GETPPID, rounds=3)), on_progress=interrupt)
    cli("resume")
    assert sum(KERNEL_RECORD in trial.state for trial in kerncost.load_run("last").trials) == 2


def test_a_server_gives_its_running_kconfig_before_that_in_boot_and_says_if_it_has_none(linux):
    def read():
        return record_of(recorded({"command": "true"}, target=TARGET, rounds=1))

    record = read()
    assert Area.KCONFIG not in record.values
    assert "there is no /proc/config.gz" in record.unread[Area.KCONFIG]
    assert record.values[Area.MITIGATIONS]["spectre_v2"] == "Mitigation: CSV2, BHB"
    assert record.values[Area.CMDLINE] == {"root": "/dev/sda3", "kpti": "1", "dyndbg": "file a.c +p"}
    linux.put({"/boot/config-6.1": "CONFIG_HZ=250\n# CONFIG_KASAN is not set"})
    assert read().values[Area.KCONFIG] == {"CONFIG_HZ": "250"}
    write(linux.root / "proc/config.gz", gzip.compress(b'CONFIG_HZ=100\nCONFIG_CMDLINE="ro rootpw=x quiet"\n'))
    assert read().values[Area.KCONFIG] == {"CONFIG_HZ": "100", "CONFIG_CMDLINE": '"ro rootpw=[secret] quiet"'}


@pytest.mark.slow
def test_a_bsd_gives_its_mitigations_and_its_timecounter(bsds):
    host = bsds.freebsd()
    record = record_of(recorded({"command": "true"}, target=scripted_bsd.TARGET, rounds=1))
    assert record.values[Area.CLOCKSOURCE] == {"current": host.sh("sysctl -n kern.timecounter.hardware").strip()}
    assert record.values[Area.MITIGATIONS]["pti"] == host.sh("sysctl -n vm.pmap.pti").strip()
    assert record.unread.keys() == {Area.HUGE_PAGES, Area.CMDLINE, Area.KCONFIG, Area.SYSCTL}


@pytest.mark.parametrize(
    ("image", "config", "is_its_own"),
    [
        ("boot/vmlinuz-6.1", "boot/config-6.1", True),
        ("boot/vmlinuz-6.1", "lib/modules/6.1/config", True),
        ("lib/modules/6.1/vmlinuz", "lib/modules/6.1/config", True),
        ("linux/arch/x86/boot/bzImage", "linux/.config", True),
        ("boot/vmlinuz-patched", "boot/config-6.1", False),
        ("boot/vmlinuz-patched", "lib/modules/6.1/config", False),
        ("bzImage", "config", False),
    ],
)
def test_an_image_gets_only_the_config_that_came_with_it(image, config, is_its_own):
    write(config, "CONFIG_HZ=250\n")
    write(image, "Linux version 6.1 #1")
    assert Kernel(Path(image), Path("lib/modules/6.1")).read_config() == ("CONFIG_HZ=250\n" if is_its_own else "")


def test_a_config_that_was_edited_after_the_build_is_not_the_images():
    image = write("linux/arch/x86/boot/bzImage", "Linux version 6.1 #1")
    write("linux/.config", "CONFIG_HZ=250\n")
    os.utime(image, (0, 0))
    assert Kernel(Path(image)).read_config() == ""


@pytest.mark.parametrize(
    ("running", "releases", "expected"),
    [
        ("5.4", ["6.12.1-amd64", "6.9.12-amd64", "6.1.0-59-amd64"], ["6.9.12-amd64", "6.12.1-amd64"]),
        ("6.1.0-9-amd64", ["6.1.0-9-amd64", "6.1.0-10-amd64", "6.1.0-59-amd64"], ["6.1.0-9-amd64", "6.1.0-59-amd64"]),
        ("6.13.0", ["6.13.0", "6.13.0-rc7"], ["6.13.0-rc7", "6.13.0"]),
    ],
)
def test_init_chooses_the_newest_kernel_and_the_one_that_it_replaces(running, releases, expected, monkeypatch, scratch):
    for release in releases:
        os.renames(image_for(platform.machine(), f"Linux version {release} #1"), f"boot/vmlinuz-{release}")
    monkeypatch.setattr(templates, "KERNEL_PATTERNS", [f"{scratch}/boot/vmlinuz-*"])
    monkeypatch.setattr("platform.release", lambda: running)
    assert f"the plan compares {expected[1]} with {expected[0]}" in cli("init", "upgrade").stderr
    plan = kerncost.load_plan("kerncost.toml")
    kernels = [plan.target.guest.kernel, plan.configs[1].settings["kernel"]]
    assert kernels == [f"{scratch}/boot/vmlinuz-{release}" for release in expected]


def test_init_says_what_to_do_without_two_kernels(monkeypatch):
    monkeypatch.setattr(templates, "KERNEL_PATTERNS", [])
    assert "the plan cannot run yet: no kernel was found" in cli("init", "upgrade").stderr
    assert "-kernel.deb: No such file" in cli("run", "kerncost.toml", status=2).stderr


@pytest.mark.slow
def test_debians_cloud_kernel_against_its_generic_one_and_against_itself():
    # A changed copy, without the package's config.
    write("bzImage", find_kernel(debian_kernel("cloud")).image.read_bytes() + b"\0")
    configs = {
        "cloud": {},
        "generic": {"kernel": debian_kernel("generic"), "pti": "off"},
        "copy": {"kernel": "bzImage"},
    }
    result = run(GETPPID, configs=configs, target=guest(), rounds=1)
    generic, copy = result.analysis.kernel_changes
    values = {difference.name: difference.values for difference in generic.differences}
    assert (values["CONFIG_9P_FS"], values["pti"]) == (("n", "m"), (None, "off"))
    assert generic.not_compared == ()
    assert [difference for difference in copy.differences if difference.area is not Area.CLOCKSOURCE] == []
    assert [gap.area for gap in copy.not_compared] == [Area.KCONFIG]
    assert sum(len(trial.state.get(KERNEL_RECORD, "")) for trial in result.trials) < 100_000


@pytest.mark.slow
def test_two_builds_of_one_release_are_told_apart_and_compared():
    image, repo = find_kernel(debian_kernel("cloud")).image, GitRepository()
    script = f"mkdir -p out/boot; cp {image} out/boot/vmlinuz-1; cp config out/boot/config-1"
    configs = {hz: {"revision": repo.commit({"build": script, "config": f"CONFIG_HZ={hz}\n"})} for hz in ("100", "250")}
    source = {"build": "sh build", "kernel": "out"} | dict.fromkeys(("relink", "outputs", "symbols"))
    plan = source_plan(repo, GETPPID, source=source, target={"kind": "qemu", "accel": "tcg"}, configs=configs)
    (change,) = cli_json("run", plan, "--rounds", 1)["kernel_changes"]
    assert [(row["name"], row["values"]) for row in change["differences"] if row["area"] != "clocksource"] == [
        ("CONFIG_HZ", ["100", "250"])
    ]
    old, new = (f"{kernel['name']} build {kernel['image'][:8]}" for kernel in change["kernels"])
    assert f"What changed from {old} (100) to {new} (250)" in cli("show").stdout
