"""kerncost's own definitions against what their programs accept, in the shells and tools of the BSDs too."""

import json
import os
import subprocess
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from support import ROOT, make_plan, need, run, write

import kerncost
from kerncost.experiment.trials.benchmark.steps import StepRunner
from kerncost.plan.builtin import read_template
from kerncost.plan.sections.definitions import benchmark_cases, built_in_benchmarks

SHELLS = ["sh", "mksh"]


@pytest.fixture
def program(scratch, monkeypatch):
    """Puts a script on PATH."""
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    return lambda name, script: os.chmod(write(f"bin/{name}", f"#!/bin/sh\n{script}\n"), 0o755)


def step(workload, name, shell="sh", **variables):
    """Runs one step in the current folder, with the variables that a trial gives it."""
    if isinstance(workload, dict):
        (workload,) = make_plan(workload).workloads
    given = {"CPUS": "2", "KEPT": "/kept", "AGENT": "agent", "SECRET": "s", "ADDRESS": "127.0.0.1", "PORT": "4000"}
    given |= {key: "2" if value == "$CPUS" else value for key, value in workload.variables.items()} | variables
    command = [need(shell), "-ec", workload.script(name)]
    process = subprocess.run(command, env=os.environ | given, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("size", ["study", "quick"])
def test_every_released_benchmark_keeps_its_hash(size, monkeypatch):
    """The file is never made again. Take a benchmark out of it only if it now measures something else."""
    released = json.loads((ROOT / "tests/data/released_definitions.json").read_text())[size]
    # The source of `make` is the plan's folder.
    monkeypatch.chdir("/")
    plan = make_plan(*({"use": use} for use in released), size=size)
    assert {workload.name: workload.fingerprint for workload in plan.workloads} == released


def test_a_new_parameter_or_another_step_gives_another_hash():
    copy = built_in_benchmarks()["iperf3"].model_dump(exclude_defaults=True, by_alias=True)
    plans = [
        make_plan({"use": "iperf3"}),
        make_plan({"use": "iperf3", "params": {"buffer": "1MiB"}}),
        make_plan({"use": "iperf3"}, benchmarks={"iperf3": copy | {"command": copy["command"] + "sleep 1"}}),
    ]
    assert len({plan.workloads[0].fingerprint for plan in plans}) == 3


@pytest.mark.parametrize("shell", SHELLS)
def test_every_step_parses(shell):
    firsts = {name: use for use, (name, _) in benchmark_cases(built_in_benchmarks()).items()}
    for workload in make_plan(*({"use": use} for use in firsts.values())).workloads:
        subprocess.run([need(shell), "-n", "-c", "\n".join(map(workload.script, workload.steps))], check=True)


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("use", ["freebsd_buildworld", "dragonfly_kernel"])
def test_a_bsd_build_is_for_its_own_machine_type(use, shell, program, scratch):
    program("make", f'exec {need("bmake")} MACHINE=amd64 "$@"')
    # As Makefile.inc1 of DragonFlyBSD/DragonFlyBSD chooses it.
    write("src/Makefile", "TARGET?= ${MACHINE}\nbuildworld:\n\t@echo for ${TARGET}\n")
    workload = {"use": use, "params": {"source": "src", "target": "buildworld"}}
    assert step(workload, "command", shell).splitlines()[-1] == "for amd64"


@pytest.mark.agent
def test_a_makefile_keeps_its_own_variables(scratch_folder):
    names = ["TARGET", "SOURCE", "JOBS", "CPUS", "KEPT", "AGENT", "SECRET"]
    defaults = "".join(f"{name} ?= own\n" for name in names)
    write("project/Makefile", f"{defaults}all:\n\t@echo {' '.join(f'$({name})' for name in names)} $(CFLAGS)\n")
    configs = {"a": {"env.CFLAGS": "-O1"}, "b": {"env.CFLAGS": "-O1", "env.JOBS": 1}}
    workload = {"use": "make", "params": {"source": "project"}}
    result = run(workload, configs=configs, target={"scratch": str(scratch_folder)}, rounds=1)
    assert [kerncost.load_log("last", trial) for trial in result.trials] == ["own " * len(names) + "-O1\n"] * 2


@pytest.mark.parametrize("shell", SHELLS)
def test_openbsds_tcpbench_server_gets_no_operand(program, shell):
    program("uname", "echo OpenBSD")
    # The options and the count of operands are those of main() in usr.bin/tcpbench/tcpbench.c of openbsd/src.
    program(
        "tcpbench", 'while getopts 46b:B:hlk:n:p:Rr:sS:t:T:uUvV: _; do :; done; echo "$(($# + 1 - OPTIND)) operands"'
    )
    assert step({"use": "tcpbench_1"}, "server", shell) == "0 operands\n"


def test_the_openbsd_study_has_bluhms_parameters(program):
    """They are in perform.pl of bluhm/regress-all at af2970ae. 51200 bytes is fs_mark's default."""
    for name in ("iperf3", "tcpbench", "fs_mark"):
        program(name, 'echo " $* "')
    plan = kerncost.load_plan(write("plan.toml", read_template("openbsd-clock")))
    workloads = {workload.name: workload for workload in plan.workloads}
    for name, step_name, options in [
        ("iperf3_tcp", "command", ["-w 1048576", "-t 10"]),
        ("iperf3_tcp_reverse", "command", ["-w 1048576", "-R"]),
        ("iperf3_udp", "command", ["-u -b 10000000000", "-w 1048576"]),
        ("iperf3_udp_reverse", "command", ["-u -b 10000000000", "-w 1048576", "-R"]),
        ("tcpbench_1", "server", ["-S 1000000"]),
        ("tcpbench_100", "command", ["-S 1000000", "-n 100"]),
        ("fs_mark", "command", ["-D 8", "-N 16", "-n 256", "-t 8", "-s 51200"]),
    ]:
        arguments = step(workloads[name], step_name)
        assert [option for option in options if f" {option} " not in arguments] == [], name


@pytest.mark.parametrize("has_option", [True, False])
def test_nginx_gets_a_log_option_only_if_it_has_one(program, has_option):
    # As ngx_show_version_info() and ngx_get_options() in src/core/nginx.c of nginx/nginx print, from and before 1.19.5.
    usage = "  -p prefix     : set prefix path (default: /usr/share/nginx/)"
    if has_option:
        usage += "\n  -e filename   : set error log file (default: stderr)"
    refusal = "" if has_option else """-e) echo 'nginx: invalid option: "e"' >&2; exit 1 ;;"""
    program("nginx", f"""case $1 in -h) echo '{usage}' >&2 ;; {refusal} *) echo "$@" ;; esac""")
    assert step({"use": "nginx"}, "server").startswith("-e stderr -p" if has_option else "-p")


def test_a_postgresql_on_the_path_goes_before_the_distributions(program):
    if not list(Path("/usr/lib/postgresql").glob("*/bin/postgres")):
        need("postgres")
    for name in ("initdb", "postgres"):
        program(name, "echo my own build")
    assert step({"use": "pgbench"}, "server") == "my own build\n"


def test_openssl_from_3_2_gives_the_figures_that_older_ones_give():
    # The end of what OpenSSL 4.0.1 printed for `speed -elapsed -seconds 1 -multi 2 rsa2048`.
    output = """\
                   sign    verify    encrypt   decrypt   sign/s verify/s  encr./s  decr./s
rsa  2048 bits 0.000427s 0.000026s 0.000025s 0.000512s   2342.0  38073.0  39972.0   1953.0
                               keygen    encaps    decaps keygens/s  encaps/s  decaps/s
                    rsa2048 0.077341s 0.000025s 0.000370s      12.9   39217.5    2706.0
                               keygen     signs    verify keygens/s    sign/s  verify/s
                    rsa2048 0.075714s 0.000360s 0.000022s      13.2    2780.0   44871.3
"""
    (workload,) = make_plan({"use": "openssl", "params": {"bits": 2048}}).workloads
    assert workload.parse_output(output)[0] == {"sign": 2342, "verify": 38073}


@pytest.mark.parametrize("shell", SHELLS)
def test_libressl_is_given_no_duration(program, shell):
    # As speed_main() in usr.bin/openssl/speed.c of openbsd/src answers any word that it does not know.
    script = """for word; do case $word in speed | -elapsed | -multi | 2 | rsa4096) ;; *)
    printf 'Error: bad option or value\\n\\nAvailable options:\\n-multi n        run n benchmarks in parallel.\\n' >&2
    exit 1 ;; esac; done; echo timed"""
    program("openssl", script)
    (workload,) = make_plan({"use": "openssl"}).workloads
    assert [step(workload, name, shell) for name in workload.steps][-1] == "timed\n"


def test_openssl_is_given_its_duration(program):
    program("openssl", f'[ "$2" != -help ] || exec {need("openssl")} "$@"; echo "$@"')
    (workload,) = make_plan({"use": "openssl", "params": {"duration": 7}}).workloads
    assert " -seconds 7 " in [step(workload, name) for name in workload.steps][-1]


@pytest.mark.parametrize(("system", "engine"), [("Linux", "libaio"), ("FreeBSD", "posixaio"), ("OpenBSD", "psync")])
def test_fio_gets_an_engine_that_the_system_has(program, system, engine):
    """openbsd/src has no include/aio.h."""
    program("uname", f"echo {system}")
    program("fio", 'echo "$@"')
    assert f" --ioengine={engine} " in step({"use": "fio"}, "command", "mksh")


def test_openbsds_own_httpd_is_not_taken_for_apache(program, scratch):
    """www/apache-httpd/Makefile in openbsd/ports has --with-program-name=httpd2."""
    program("httpd", "echo the base system")
    program("httpd2", "echo Apache")
    (workload,) = make_plan({"use": "apache"}).workloads
    server = subprocess.check_output(["/bin/sh", "-c", workload.steps["server"]], env={"PATH": f"{scratch}/bin"})
    assert server == b"Apache\n"


@pytest.mark.parametrize(("system", "nobody"), [("Linux", 65534), ("OpenBSD", 32767)])
def test_a_server_runs_under_the_systems_own_id_of_nobody(system, nobody):
    """OpenBSD's is in etc/master.passwd of openbsd/src."""
    host = MagicMock(**{"executor.agent.os": system, "executor.agent.hello.number.return_value": 0})
    host.executor.start.return_value = (1, {})
    runner = StepRunner(host, make_plan({"use": "redis"}).workloads[0], "folder", {}, as_nobody=True)
    runner.create_folder("folder")
    runner.start("server")
    host.executor.agent.make_scratch.assert_called_once_with("folder", nobody)
    assert ("user", nobody) in host.executor.start.call_args.args[1]


def test_pgbenchs_percentile_under_the_bsds_awk(program):
    program("awk", f'exec {need("original-awk")} "$@"')
    for name in ("postgres", "pgbench"):
        program(name, "")
    # pgbench(1), "Per-Transaction Logging": client, transaction, microseconds, script, two of the time, lag.
    write("paced.1", "".join(f"0 {number} {number * 10} 0 1700000000 1 5\n" for number in range(200, 0, -1)))
    assert step({"use": "pgbench"}, "latency", "mksh") == "p99 at a fixed rate: 1.98 ms\n"
