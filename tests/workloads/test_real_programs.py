"""Every benchmark that Debian packages, for real and at quick size."""

import os

import pytest
from support import by_config, cli, make_plan, missing, need, run, write, write_plan

import kerncost
from kerncost.errors import InputError
from kerncost.plan.sections.definitions import benchmark_cases, built_in_benchmarks

SERVERS = ["apache_500", "nginx_500", "pgbench_normal_rw", "redis_lpop"]
OTHERS = [
    "fio_randwrite",
    "postmark",
    "fs_mark",
    "hackbench_threads_4",
    "openssl",
    "povray",
    "stress_ng_sockets",
]
NETWORK = ["iperf3_tcp_parallel", "iperf3_udp_reverse", "tcpbench_100", "stream_tcp", "stream_udp"]
KERNEL = ["perf_sched_pipe", "perf_sched_messaging", "perf_syscall", "perf_mem_memset", "sysbench_mutex"]
NON_FREE = ["lmbench_ctx", "lmbench_bandwidth_memory", "netperf_udp_stream", "netperf_rr_udp"]
SLOW = [
    "linux_build",
    "perf_futex_hash",
    "perf_futex_wake_requeue",
    "perf_epoll_wait",
    "perf_epoll_ctl",
    "sysbench_cpu",
    "sysbench_memory_read",
    "sysbench_threads",
    "sysbench_fileio_rndrw",
    "sysbench_oltp_read_only",
    "dbench",
    "wrk",
    "memcached",
    *NON_FREE,
]
# test_kernel_benchmarks.py has these.
FROM_A_FOLDER = {"will_it_scale", "schbench"}
# These have no package, or are for another system.
SCRIPTED = {"compilebench", "udpbench", "freebsd_buildworld", "dragonfly_kernel", "openbsd_kernel"}


def without_root():
    return [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def run_quick(workload, folder, enter=(), **keys):
    try:
        return run(workload, target={"scratch": str(folder), "enter": list(enter)}, size="quick", rounds=1, **keys)
    except InputError as error:
        if " lacks " not in str(error):
            raise
        missing(str(error))


@pytest.mark.parametrize(
    "use", [*SERVERS, *OTHERS, *NETWORK, *KERNEL, *(pytest.param(use, marks=pytest.mark.slow) for use in SLOW)]
)
def test_a_benchmark_runs_without_root_and_leaves_nothing(use, scratch_folder, request):
    if use in NON_FREE:
        request.getfixturevalue("non_free_programs")
    result = run_quick({"use": use}, scratch_folder, without_root())
    assert [trial.reason for trial in result.trials] == [None, None]
    (workload,) = result.run.workloads
    for trial in result.trials:
        assert trial.values.keys() == {metric.name for metric in workload.metrics}
        assert all(trial.values[name] > 0 for name in trial.values.keys() - {"user", "sys"})
    assert use not in [*SERVERS, "wrk"] or {"rate", "p99", "cpu_per_request"} <= trial.values.keys()


@pytest.mark.parametrize("use", SERVERS)
def test_root_runs_a_server_as_nobody(use, scratch_folder):
    if os.geteuid():
        pytest.skip("this takes root")
    result = run_quick({"use": use, "params": {"rate": 0}}, scratch_folder)
    assert [(trial.reason, "p99" in trial.values) for trial in result.trials] == [(None, False)] * 2


def test_no_definition_is_left_out_of_these_tests():
    uses = benchmark_cases(built_in_benchmarks())
    tested = {uses[use][0] for use in SERVERS + OTHERS + NETWORK + KERNEL + SLOW}
    assert tested | SCRIPTED | FROM_A_FOLDER | {"make"} == built_in_benchmarks().keys()


@pytest.mark.parametrize("size", ["study", "quick"])
def test_every_case_resolves(size):
    uses = benchmark_cases(built_in_benchmarks())
    assert len(make_plan(*({"use": use} for use in uses), size=size).workloads) == len(uses)


def test_any_make_target_is_built_in_a_copy(scratch_folder):
    write("my project/Makefile", "built:\n\techo building in $$PWD; touch built\nclean:\n\trm -f built\n")
    write("my project/built", "")
    result = run_quick({"use": "make", "params": {"source": "my project"}}, scratch_folder)
    assert all(f"building in {scratch_folder}" in kerncost.load_log("last", trial) for trial in result.trials)
    assert sorted(os.listdir("my project")) == ["Makefile", "built"]


def test_failed_requests_never_become_a_number(scratch_folder):
    write("mine.conf", "deny all;")
    comparison = by_config(run_quick({"use": "nginx", "files": {"own.conf": "mine.conf"}}, scratch_folder))["b"]
    assert (comparison.status, comparison.mean) == ("failed", None)
    assert "Non-2xx responses: 5000" in comparison.reason


def test_a_server_that_does_not_start_says_why(scratch_folder):
    write("mine.conf", "no-such-directive 1")
    comparison = by_config(run_quick({"use": "redis", "files": {"own.conf": "mine.conf"}}, scratch_folder))["b"]
    assert "the server ended as it started" in comparison.reason
    assert "no-such-directive" in comparison.reason


@pytest.mark.slow
def test_users_bring_their_own_configuration_data_and_script_and_each_trial_starts_afresh(scratch_folder):
    files = {
        "own.conf": write("mine.conf", "work_mem = '7MB'"),
        # This fails if the table is left from the trial before.
        "load.sql": write("load.sql", "create table mine (n int);"),
        "own.sql": write("mine.sql", "insert into mine values (1 / (current_setting('work_mem') = '7MB')::int);"),
    }
    workload = {"use": "pgbench_single_rw", "params": {"script": "own", "rate": 0}, "files": files}
    result = run_quick(workload, scratch_folder)
    assert [trial.reason for trial in result.trials] == [None, None]
    assert "transaction type: own.sql" in kerncost.load_log("last", result.trials[0])
    write("mine.sql", "select 1 / 0;")
    assert (
        "Run was aborted"
        in cli("run", write_plan(workload, target={"scratch": str(scratch_folder)}, size="quick"), status=3).stdout
    )
