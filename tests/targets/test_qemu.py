"""Real Debian kernels, under emulation."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    GETPPID,
    PTI,
    SCORE,
    SIDES,
    by_config,
    cli,
    codes,
    eventually,
    guest,
    is_alive,
    need,
    passed,
    run,
    spawn,
    write,
    write_plan,
)

import kerncost
from kerncost.store.store import Store


def log_of(result, trial):
    return kerncost.load_log(result.run.id, trial)


def test_pti_is_verified_in_each_boot_and_bad_configs_do_not_stop_it():
    configs = PTI | {
        "no pcid": {"pti": "off", "pcid": "off"},
        "bad clock": {"pti": "off", "clocksource": "tcs"},
        "panic": {"cmdline": "rdinit=/nothing"},
    }
    result = run(GETPPID, configs=configs, target=guest(), rounds=6)
    comparisons = by_config(result)
    assert (comparisons["on"].verdict, comparisons["on"].n) == ("different", (6, 6))
    assert comparisons["on"].change > 0
    for config, flag in (("on", "yes"), ("off", "no")):
        for trial in passed(result, config):
            assert (trial.state["pti"], trial.state["evidence.pti"]) == (config, flag)
            assert f"pti={config}" in trial.state["evidence.cmdline"]
    assert len({trial.boot for config in PTI for trial in passed(result, config)}) == 12
    assert (comparisons["no pcid"].status, comparisons["no pcid"].change) == ("not_applicable", None)
    assert "PCID is not available" in comparisons["no pcid"].reason
    assert comparisons["bad clock"].status == comparisons["panic"].status == "failed"
    assert "clocksource should be tcs but reads" in comparisons["bad clock"].reason
    assert "kernel panic while booting: not syncing: VFS" in comparisons["panic"].reason
    assert "Call Trace" in log_of(result, next(trial for trial in result.trials if trial.config == "panic"))
    assert "emulation" in codes(result.findings)
    assert not result.findings.complete
    with Store() as store:
        consoles = store.run_logs(result.run.id)
    assert all(f"pti={name}" in consoles["console", trial.boot] for name in PTI for trial in passed(result, name))


@pytest.mark.slow
def test_a_panic_a_hang_and_a_timeout_are_told_apart_and_later_workloads_get_a_new_guest():
    # Unthrottled, a real-time loop leaves no CPU to anything else.
    endings = {
        "fine": "true",
        "panic": "echo c > /proc/sysrq-trigger",
        "hang": "chrt -f 99 sh -c 'while :; do :; done'",
        "timeout": "sleep 1000",
    }
    configs = {name: {"env.END": line, "sysctl.kernel.sched_rt_runtime_us": -1} for name, line in endings.items()}
    configs["fine"]["transparent_hugepage"] = "always"
    first = {"name": "first", "command": 'echo "<2>last words" > /dev/kmsg; eval "$END"', "timeout": 4}
    target = guest(silence=10, programs=["chrt", "sleep"])
    result = run(first, GETPPID, configs=configs, target=target, rounds=1)
    trials = {trial.config: trial for trial in result.trials if trial.workload == "first"}
    assert [trials[name].status for name in endings] == ["PASS", "NOEXIT", "NOTERM", "NOTERM"]
    assert trials["panic"].reason.startswith("kernel panic during the trial: not syncing: sysrq")
    assert trials["hang"].reason.startswith("hang during the trial: no answer in 10")
    assert trials["timeout"].reason.startswith("still running after 4 s")
    assert all("last words" in trials[name].reason for name in ("hang", "timeout"))
    assert all("last words" in log_of(result, trials[name]) for name in ("panic", "hang", "timeout"))
    assert [trial.status for trial in result.trials if trial.workload == "getppid"] == ["PASS"] * 4


@pytest.mark.slow
def test_shared_folders_are_read_only_and_nothing_else_of_the_host_is_there(scratch):
    write("a,b/score", "score: 7\n")
    write("secret", "")
    checks = f"! touch new && ! test -e {scratch}/secret && ! test -e {Path.home()}/.profile && awk 1 score"
    workloads = [{"command": checks, "cwd": "a,b", "metrics": SCORE}, {"use": "sqrt"}]
    configs = {"a": {"env.SIDE": "a"}, "b": {"env.SIDE": "b"}}
    result = run(*workloads, configs=configs, target=guest("generic", share=["/usr", "a,b"]), rounds=1)
    assert [trial.reason for trial in result.trials] == [None] * 4
    assert [trial.values["score"] for trial in result.trials[:2]] == [7, 7]
    assert os.listdir("a,b") == ["score"]
    # Configs that differ only per process share a guest.
    assert len({trial.boot for trial in result.trials}) == 1


@pytest.mark.slow
def test_a_qemu_without_9p_gets_copies(scratch, monkeypatch):
    # As Red Hat's, which neither lists the device nor takes it.
    real = need("qemu-system-x86_64")
    script = f"""#!/bin/sh
case "$*" in
*9p*) echo "'virtio-9p-pci' is not a valid device model name" >&2; exit 1;;
"-device help") {real} "$@" | grep -v 9p;;
*) exec {real} "$@";;
esac"""
    os.chmod(write("bin/qemu-system-x86_64", script), 0o755)
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    write("data/score", "score: 5\n")
    workload = {"command": "cat score", "cwd": "data", "metrics": SCORE}
    result = run(workload, configs=SIDES, target=guest("generic", share=["data"]), rounds=1)
    assert [trial.values["score"] for trial in result.trials] == [5, 5]
    too_large = write_plan(GETPPID, target=guest("generic", share=["/usr"]))
    assert "this QEMU is built without 9p" in cli("run", too_large, status=2).stderr


def test_run_time_settings_side_effects_and_raw_flags(scratch):
    write("data/score", "score: 3\n")
    configs = {
        "plain": {},
        "switched": {"smt": "off", "clocksource": "acpi_pm", "custom.mark": "a 'b'"},
        "raw": {"cmdline": "nospectre_v2 init_on_free=1"},
    }
    mark = {"set": 'echo "$VALUE" > /tmp/mark', "check": "cat /tmp/mark 2>/dev/null || true", "undo": "rm /tmp/mark"}
    workload = {"command": "nproc; cat score", "cwd": "data", "metrics": SCORE}
    target = guest(cpus=2, threads=2, share=["data"])
    result = run(workload, configs=configs, target=target, custom={"mark": mark}, rounds=1)
    trials = {trial.config: trial for trial in result.trials}
    assert [log_of(result, trials[name]) for name in ("plain", "switched")] == ["2\nscore: 3\n", "1\nscore: 3\n"]
    assert trials["switched"].state.items() >= configs["switched"].items()
    assert trials["raw"].state["spectre_v2"] == "off"
    warnings = result.findings.warnings
    messages = {warning.code: warning.message for warning in warnings if warning.about.get("config") == "raw"}
    assert "given init_on_free=1" in messages["unverified"]
    assert not [warning for warning in warnings if "spectre_v2 is" in warning.message or "smt is" in warning.message]


@pytest.mark.slow
def test_a_disk_image_is_the_root_and_stays_as_it_is(scratch):
    libraries = subprocess.run(["ldd", "/bin/sh"], capture_output=True, text=True).stdout.split()
    for path in ["/bin/sh", *(word for word in libraries if word.startswith("/"))]:
        os.chmod(write(f"tree{path}", Path(path).read_bytes()), 0o755)
    write("tree/tmp/score", "score: 11\n")
    subprocess.run([need("mke2fs"), "-q", "-t", "ext4", "-d", "tree", "disk.img", "16M"], check=True)
    before = Path("disk.img").read_bytes()
    workload = {"command": 'read line < score; echo "$line"; echo changed > /new', "metrics": SCORE}
    result = run(workload, target=guest(image="disk.img"), rounds=1)
    assert [(trial.reason, trial.values.get("score")) for trial in result.trials] == [(None, 11)] * 2
    assert Path("disk.img").read_bytes() == before


@pytest.mark.slow
def test_a_benchmark_gets_its_programs_into_the_guest():
    need("hackbench")
    workload = {"use": "hackbench", "params": {"group_count": 1, "loops": 1}}
    result = run(workload, {"use": "stream_tcp"}, target=guest(), size="quick", evidence=True, rounds=1)
    assert [trial.reason for trial in result.trials] == [None] * 8
    rates = result.to_json()["evidence"][0]["per_second"]
    assert rates["system_calls"] > rates["context_switches"]


def test_a_killed_controller_leaves_no_guest():
    def emulators():
        pids = [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if is_ours(path)]
        return [pid for pid in pids if is_alive(pid)]

    def is_ours(path):
        try:
            return path.read_bytes().startswith(b"qemu-system") and f"mark={os.getpid()}".encode() in path.read_bytes()
        except OSError:
            return False

    plan = write_plan(GETPPID, configs=PTI, target=guest(cmdline=f"mark={os.getpid()}"))
    with spawn("run", plan, env=os.environ | {"TMPDIR": os.getcwd()}) as controller:
        eventually(emulators)
        controller.send_signal(signal.SIGKILL)
    eventually(lambda: not emulators())


@pytest.mark.parametrize(
    ("keys", "settings", "message"),
    [
        ({}, {"cmdline": "kpti=1"}, "kpti=1 is for arm64. On x86, write pti=on"),
        ({}, {"ibrs": "on"}, "Linux on x86_64 has no such setting"),
        ({"kernel": "plan.toml"}, {}, "is no Linux kernel"),
        ({"kernel": "missing.deb"}, {}, "cannot read the kernel"),
        ({"share": ["/usr"]}, {}, "has no 9p"),
        ({"programs": ["no-such-program"]}, {}, "which this machine does not have"),
        ({"modules": ["no_such"]}, {}, "has no module named no_such"),
        ({"image": "missing.img"}, {}, "cannot be read"),
    ],
)
def test_what_cannot_work_is_refused_before_any_boot(keys, settings, message):
    plan = write_plan(GETPPID, configs={"a": {}, "b": settings}, target=guest(**keys))
    errors = cli("run", plan, status=2).stderr
    assert message in errors
    assert "booting" not in errors
    assert kerncost.list_runs() == []
