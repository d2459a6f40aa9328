"""What differs between two kernels, from invented records, in every output."""

import json
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sites import check_site
from support import cli, cli_json, invented
from typesetting import typeset

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.findings import dataset_of
from kerncost.model.kernels import KERNEL_RECORD, UNREADABLE, Area, KernelRecord
from kerncost.model.runs import Config, Status
from kerncost.settings.kernel_options import cmdline_values
from kerncost.store.store import Store

OLD, NEW = "6.1.0-59-amd64", "6.12.117+deb13-amd64"
MACHINE = {"cpu": "Some CPU", "os": "Linux", "kernel": OLD, "kernel_build": "#1 SMP", "hostname": "vault7"}
STYLES = [[], ["--markdown"], ["--plain"]]


def record(unread=None, **values):
    unread = unread or {}
    return KernelRecord({area: values.get(area, {}) for area in Area if area not in unread}, unread)


def upgrade(old, new, machine=MACHINE):
    """A run of the config "a" on the machine's kernel, and "b" on a new one. Without records, as releases stored it."""
    run, trials = invented([10, 11, 12], [20, 21, 23], machine=machine)
    run = replace(run, configs=(Config("a"), Config("b", {"kernel": "/packages/linux-image-of-next-year_amd64.deb"})))
    trials = [replace(trial, build=f"{OLD if trial.config == 'a' else NEW} #1 SMP") for trial in trials]
    if old:
        trials[0] = replace(trials[0], state={KERNEL_RECORD: old.pack(None)})
        trials[1] = replace(trials[1], state={KERNEL_RECORD: new.pack(old)})
    return run, trials


def change_between(old, new):
    (change,) = Analysis(dataset_of(*upgrade(old, new))).kernel_changes
    return change


def stored(run, trials):
    run = replace(run, id=str(uuid.uuid4()))
    with Store() as store:
        store.add_run(run, trials)
    return run.id


def words(*arguments, **keys):
    return " ".join(cli(*arguments, **keys).stdout.replace("\\", "").split())


def site_text(*options):
    cli("report", "--out", "site", *options)
    check_site(Path("site"))
    return "".join(path.read_text() for path in Path("site").rglob("*") if path.suffix in (".html", ".csv"))


AREAS = st.dictionaries(
    st.sampled_from(list(Area)), st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "y", "µ"]))
)


@given(AREAS, AREAS)
def test_a_record_is_unpacked_as_it_was(first_values, values):
    first, later = KernelRecord(first_values), KernelRecord(values, {"kconfig": "why"})
    assert KernelRecord.unpack(first.pack(None), None) == first
    assert KernelRecord.unpack(later.pack(first), first) == later


def test_a_later_record_stores_only_what_differs():
    options = {f"CONFIG_{uuid.UUID(int=number**9).hex}": "y" for number in range(3000)}
    assert len(record(kconfig=options | {"CONFIG_HZ": "100"}).pack(record(kconfig=options))) < 200


def test_what_is_known_to_cost_comes_first():
    old = record(
        kconfig={"CONFIG_AAA": "y", "CONFIG_HZ": "250", "CONFIG_NR_CPUS": "8"},
        sysctl={"vm.swappiness": "60", "abi.vsyscall32": "1"},
        mitigations={"meltdown": "Vulnerable"},
        clocksource={"current": "tsc"},
        cmdline=cmdline_values("quiet"),
        huge_pages={"transparent_hugepage/enabled": "always"},
    )
    new = record(
        kconfig={"CONFIG_HZ": "1000", "CONFIG_KASAN": "y", "CONFIG_NR_CPUS": "64"},
        sysctl={"vm.swappiness": "10", "abi.vsyscall32": "0", "vm.dirty_new": "1"},
        mitigations={"meltdown": "Mitigation: PTI", "tsa": "Not affected"},
        clocksource={"current": "hpet"},
        cmdline=cmdline_values("pti=on"),
        huge_pages={"transparent_hugepage/enabled": "madvise"},
    )
    assert [(row.name, *row.values, bool(row.cost)) for row in change_between(old, new).differences] == [
        ("meltdown", "Vulnerable", "Mitigation: PTI", True),
        ("current", "tsc", "hpet", True),
        ("transparent_hugepage/enabled", "always", "madvise", True),
        ("pti", None, "on", True),
        ("CONFIG_KASAN", "n", "y", True),
        ("CONFIG_HZ", "250", "1000", True),
        ("vm.swappiness", "60", "10", True),
        ("quiet", "", None, False),
        ("CONFIG_NR_CPUS", "8", "64", False),
        ("abi.vsyscall32", "1", "0", False),
        ("tsa", None, "Not affected", False),
        ("CONFIG_AAA", "y", "n", False),
        ("vm.dirty_new", None, "1", False),
    ]


def test_a_new_name_a_counter_and_a_size_from_free_memory_are_no_differences():
    old = record(
        kconfig={"CONFIG_RETPOLINE": "y", "CONFIG_PAGE_TABLE_ISOLATION": "y"},
        sysctl={
            "fs.file-nr": "32 0 45000",
            "kernel.threads-max": "3500",
            "net.ipv4.tcp_wmem": "4096 16384 4047488",
            "net.ipv4.tcp_rmem": "4096 131072 6291456",
        },
    )
    new = record(
        kconfig={"CONFIG_MITIGATION_RETPOLINE": "y"},
        sysctl={
            "fs.file-nr": "64 0 44000",
            "kernel.threads-max": "3400",
            "net.ipv4.tcp_wmem": "4096 16384 4062464",
            "net.ipv4.tcp_rmem": "4096 131072 15927360",
            "vm.compact_memory": UNREADABLE,
        },
    )
    names = [row.name for row in change_between(old, new).differences]
    assert names == ["CONFIG_MITIGATION_PAGE_TABLE_ISOLATION", "net.ipv4.tcp_rmem"]


@pytest.mark.parametrize("style", STYLES)
def test_every_style_names_both_kernels_and_says_what_it_could_not_read(style):
    old = record(kconfig={"CONFIG_HZ": "250"}, clocksource={"current": "tsc"})
    stored(*upgrade(old, record({Area.KCONFIG: "there is no file"}, clocksource={"current": "hpet"})))
    text = words("show", *style)
    assert f"Some CPU; Linux {NEW} (b) against Linux {OLD} (a)" in text
    assert f'under config "b" (Linux {NEW}) than under baseline "a" (Linux {OLD})' in text
    assert "hpet" in text
    assert "No differences in mitigations, huge pages, command line and sysctls." in text
    assert "Not compared: Kconfig (for b, there is no file)." in text
    assert "CONFIG_HZ" not in text
    assert NEW in words("show", *style, "--table", "repeats")


def test_the_table_compiles_as_latex():
    stored(*upgrade(record(kconfig={"CONFIG_LSM": '"50%"'}), record(kconfig={"CONFIG_LSM": '"a_1&b"'})))
    assert "a1&b" in typeset(cli("show", "--table", "kernels", "--latex").stdout)


def test_a_long_list_is_whole_only_on_request_in_the_json_and_on_the_page():
    drivers = {f"CONFIG_DRIVER_{number}": "m" for number in range(40)}
    old = record(kconfig={"CONFIG_LSM": '"landlock,lockdown,yama,bpf"'})
    stored(*upgrade(old, record(kconfig=drivers | {"CONFIG_LSM": '"landlock,lockdown,yama,bpf,<b>"'})))
    text = words("show")
    assert "CONFIG_LSM … -> …,<b> [security hooks] 41 differences: 41 in Kconfig." in text
    assert "40 that are not known to cost are left out" in text
    assert "CONFIG_DRIVER" not in text
    for options in (["--table", "kernels"], ["--details"]):
        assert words("show", *options).count("CONFIG_DRIVER") == 40
    (change,) = cli_json("show")["kernel_changes"]
    assert [kernel["release"] for kernel in change["kernels"]] == [OLD, NEW]
    assert change["differences"][1] == {
        "area": "kconfig",
        "name": "CONFIG_DRIVER_0",
        "values": ["n", "m"],
        "cost": None,
    }
    page = site_text()
    assert f"What changed from Linux {OLD} (a) to Linux {NEW} (b)" in page
    assert "CONFIG_DRIVER_39" in page
    assert "bpf,&lt;b&gt;" in page
    assert KERNEL_RECORD not in page


def test_a_page_says_what_was_not_read_when_it_has_no_difference_to_show():
    stored(*upgrade(record(), record({Area.KCONFIG: "there is no file"})))
    assert "Not compared: Kconfig (for b, there is no file)." in site_text()


def test_a_run_without_records_names_its_kernels_and_claims_nothing_else():
    stored(*upgrade(None, None))
    text = words("show")
    assert f"Linux {NEW} (b) against Linux {OLD} (a)" in text
    assert "Kconfig and sysctls (for a and b, the run did not record that)" in text
    assert "No differences" not in text


def test_a_kernel_that_does_not_boot_is_named_by_its_file():
    run, trials = upgrade(None, None)
    failed = {"build": None, "status": Status.NORUN, "reason": "kernel panic", "values": {}}
    stored(run, [replace(trial, **failed) if trial.config == "b" else trial for trial in trials])
    text = words("show", status=3)
    assert f"linux-image-of-next-year_amd64.deb (b) against Linux {OLD} (a)" in text
    assert "(for b, no trial has run)" in text
    assert "No differences" not in text


def on_one_kernel(release, kernel_record=None, **facts):
    run, trials = invented([10, 11, 12], [20, 21, 23], machine=MACHINE | {"kernel": release} | facts)
    trials = [replace(trial, build=f"{release} #1 SMP") for trial in trials]
    if kernel_record:
        trials[0] = replace(trials[0], state={KERNEL_RECORD: kernel_record.pack(None)})
        trials[1] = replace(trials[1], state={KERNEL_RECORD: kernel_record.pack(kernel_record)})
    return stored(run, trials)


def test_configs_on_one_kernel_get_no_table():
    on_one_kernel(OLD, record())
    assert cli_json("show")["kernel_changes"] == []
    assert "What changed" not in words("show")
    assert "There is no table of kernels" in words("show", "--table", "kernels")


@pytest.mark.parametrize("style", STYLES)
def test_two_runs_are_compared_once_for_all_their_configs(style):
    before = on_one_kernel(OLD, record(kconfig={"CONFIG_HZ": "250"}))
    after = on_one_kernel(NEW, record(kconfig={"CONFIG_HZ": "1000"}))
    text = words("compare", f"may={before}", f"june={after}", *style)
    assert text.startswith(f"Kernels: Linux {NEW} (june) against Linux {OLD} (may)")
    assert text.count("CONFIG_HZ") == 1


def test_two_runs_without_records_are_compared_in_what_every_run_stores():
    before = on_one_kernel(OLD, cmdline="ro", transparent_hugepage="always")
    after = on_one_kernel(
        NEW,
        record(
            cmdline=cmdline_values("ro nosmt"),
            huge_pages={"transparent_hugepage/enabled": "never", "transparent_hugepage/defrag": "defer"},
        ),
    )
    (change,) = cli_json("compare", before, after)["kernel_changes"]
    assert [row["name"] for row in change["differences"]] == ["transparent_hugepage/enabled", "nosmt"]
    assert [gap["area"] for gap in change["not_compared"]] == [area for area in Area if area is not Area.CMDLINE]


def test_two_runs_of_two_kernels_are_compared_config_by_config():
    run, trials = upgrade(record(), record())
    newer = [replace(trial, build=trial.build.replace(NEW, "7.3.8")) for trial in trials]
    (change,) = cli_json("compare", stored(run, trials), stored(run, newer))["kernel_changes"]
    assert (change["within"], [kernel["release"] for kernel in change["kernels"]]) == ("b", [NEW, "7.3.8"])


def test_no_output_has_a_secret_of_the_command_line_and_redaction_holds():
    line = "rd.iscsi.password=hunter2 ip=10.1.2.5::10.1.2.1:255.255.255.0:vault7:eth0:off"
    old, new = record(cmdline=cmdline_values("rd.iscsi.password=hunter1")), record(cmdline=cmdline_values(line))
    run, trials = upgrade(old, new, MACHINE | {"cmdline": line})
    run_id = stored(run, [replace(trial, state={**trial.state, "evidence.cmdline": line}) for trial in trials])
    with Store() as store:
        store.add_log(run_id, "console", "1", f"[    0.000000] Command line: {line}\n")
    assert "hunter" not in json.dumps(new.values)
    for options in [*STYLES, ["--json"], ["--machine"], ["--machine", "--json"], ["--trials", "--json"]]:
        assert "hunter" not in words("show", *options)
    assert "Compared in part: command line (what may be secret is left out of rd.iscsi.password)" in words("show")
    page = site_text()
    assert "hunter" not in page
    assert "10.1.2.5" in page
    page = site_text("--redact")
    assert "boot flag ip" in page
    assert [name for name in ("hunter", "10.1.2.5", "vault7") if name in page] == []
