"""What real programs printed, with various options. The expected values are read off the files."""

import json
import re

import pytest
from samples import AB, PG, PROGRAMS, STRESS, fio, output
from support import cli, codes, make_plan

import kerncost
from kerncost import InputError
from kerncost.formats.readers.files import read_data
from kerncost.formats.readers.registry import READERS
from kerncost.formats.readers.result_file import ReadOptions

MIB = 2**20


def read(text):
    return read_data(text.encode(), "t", ReadOptions())


def name_of(series):
    return f"{series.workload} {series.config}".strip()


def primary_values(text):
    return {name_of(series): list(series.values) for series in read(text).series if series.metric.primary}


def assert_primary_values(text, expected):
    assert primary_values(text) == {name: pytest.approx(values, rel=1e-6) for name, values in expected.items()}


DD = "dd if=/dev/zero of=/dev/null count=20000 status=none"
# For each file: the unit and direction of its primary metrics, and all their values.
EXPECTED = {
    "iperf3-bidir.json": ("bit/s", "higher", {"iperf3 tcp [TX-C]": [8.002273e9], "iperf3 tcp [RX-C]": [8.273219e9]}),
    "iperf3-bidir-old.json": (
        "bit/s",
        "higher",
        {"iperf3 tcp [TX-C]": [8.002273e9], "iperf3 tcp [RX-C]": [8.273219e9]},
    ),
    "iperf3-bidir-streams.txt": ("bit/s", "higher", {"iperf3 tcp [TX-C]": [201e6], "iperf3 tcp [RX-C]": [201e6]}),
    "iperf3-server-output.txt": ("bit/s", "higher", {"iperf3 tcp": [20.6e9, 17.1e9]}),
    "iperf3-server-reverse.json": ("bit/s", "higher", {"iperf3 tcp": [400123898]}),
    "iperf3-server-reverse.txt": ("bit/s", "higher", {"iperf3 tcp": [101e6]}),
    "iperf3-server-udp-bidir.json": (
        "bit/s",
        "higher",
        {"iperf3 udp [TX-C]": [1.001041e8], "iperf3 udp [RX-C]": [1.001041e8]},
    ),
    "iperf3-stream.jsonl": ("bit/s", "higher", {"iperf3 tcp": [19571686597]}),
    "fio-status-interval.json": ("IOPS", "higher", {"scan read": [2610221.2, 2613232.5]}),
    "fio-stonewall.json": ("IOPS", "higher", {"scan read bs=4k": [2252135.7], "scan read bs=64k": [2211946.1]}),
    "fio-mixed.txt": ("IOPS", "higher", {"mix read": [704e3 + 863e3], "mix write": [703e3 + 866e3]}),
    "fio-status.txt": ("IOPS", "higher", {"scan read": [5593e3]}),
    "fio-stonewall.txt": ("IOPS", "higher", {"scan read bs=4096B": [3733e3], "scan read bs=64.0KiB": [4775e3]}),
    "hyperfine.txt": ("s", "lower", {"sleep 0.01": [0.012], "sleep 0.02": [0.0221]}),
    "netperf-omni.txt": (None, "higher", {"TCP_RR": [30419.58], "TCP_STREAM": [11371.95]}),
    "netperf-cpu.txt": (None, "higher", {"TCP_STREAM": [14413.34], "UDP_RR": [37853.19], "UDP_STREAM": [1253.4]}),
    "perf-stat.csv": ("ms", "lower", {"": [314.28]}),
    "perf-stat.json": ("ms", "lower", {"": [1.121323]}),
    "perf-stat-cpus.csv": ("ms", "lower", {"": [102.39 + 102.41]}),
    "perf-stat-cores.txt": ("s", "lower", {"system wide": [0.102416825]}),
    "perf-stat-interval.txt": ("ms", "lower", {"": [1.76 + 0.06]}),
    "perf-stat-interval-summary.csv": ("ms", "lower", {"": [1.46]}),
    "perf-stat-repeat.csv": ("ns", "lower", {"": [37295584]}),
    "perf-stat-repeat.txt": ("s", "lower", {DD: [0.040418]}),
    "perf-stat-table.txt": ("s", "lower", {DD: [0.03971, 0.02999, 0.03496]}),
    "schbench-2016.txt": ("µs", "lower", {"schbench": [75]}),
    "schbench-2021.txt": ("µs", "lower", {"schbench": [103]}),
    "schbench-new.txt": ("µs", "lower", {"schbench": [140]}),
    "schbench-pipe.txt": ("ops/s", "higher", {"schbench pipe": [134310.63]}),
    "sysbench-checkpoints.txt": ("events/s", "higher", {"sysbench cpu threads=1 prime=10000": [3022.44]}),
    "sysbench-fileio.txt": (
        "IOPS",
        "higher",
        {"sysbench fileio threads=1 size=4MiB block=16KiB random r/w": [25457.83 + 16971.89]},
    ),
    "sysbench-memory.txt": ("MiB/s", "higher", {"sysbench memory threads=1 block=1KiB write global": [3059.41]}),
    "sysbench-mutex.txt": ("s", "lower", {"sysbench mutex threads=2": [0.0195]}),
    "sysbench-oltp.txt": ("tps", "higher", {"sysbench oltp read/write threads=1": [493.59]}),
    "sysbench-threads.txt": ("events/s", "higher", {"sysbench threads=2": [222 / 1.0028]}),
    "google.json": (
        None,
        "lower",
        {
            "BM_Pid": [787.621, 660.7021],
            "BM_Nap/100/real_time": [0.2562329, 0.2393191],
            "BM_Nap/200/real_time": [0.4670076, 0.2594384],
        },
    ),
    "dbench.txt": ("MB/s", "higher", {"dbench 2 clients": [507.513]}),
    "wrk.txt": ("requests/s", "higher", {"wrk / -t 1 -c 2": [762.47]}),
    "will-it-scale.txt": ("ops/s", "higher", {"getppid": [1605409]}),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_values_units_and_directions(name):
    unit, better, expected = EXPECTED[name]
    assert_primary_values(output(name), expected)
    reading = read(output(name))
    metrics = [series.metric for series in reading.series if series.metric.primary]
    assert {(metric.unit if unit else None, metric.better) for metric in metrics} == {(unit, better)}
    assert reading.complete


@pytest.mark.parametrize("name", EXPECTED)
def test_runs_in_one_file_are_repeats(name):
    assert_primary_values(output(name) * 3, {key: values * 3 for key, values in EXPECTED[name][2].items()})


@pytest.mark.parametrize(
    ("name", "workload", "metric", "unit", "value"),
    [
        ("netperf.txt", "TCP_STREAM", "rate", "Mbit/s", 7297.04),
        ("netperf.txt", "TCP_CRR", "rate", "transactions/s", 9760.99),
        ("netperf.txt", "TCP_MAERTS", "rate", "MiB/s", 1362.27),
        ("netperf.txt", "UDP_STREAM", "sent", "Mbit/s", 1145.57),
        ("netperf-omni.txt", "TCP_RR", "p99", "µs", 61),
        ("perf-bench.txt", "sched/pipe threads", "time", "µs", 11.5705),
        ("perf-bench.txt", "sched/messaging 40 processes", "time", "s", 0.038),
        ("perf-bench.txt", "syscall/basic", "rate", "ops/s", 1495215),
        ("perf-bench.txt", "futex/hash 2 threads 1024 [private]", "rate", "ops/s", 970240),
        ("perf-bench.txt", "futex/wake 2 threads [private]", "time", "ms", 0.0469),
        ("perf-bench.txt", "epoll/ctl 1 threads 64 file-descriptors", "del", "ops", 133504),
        ("perf-stat-cores.txt", "system wide", "cs", "", 119 + 128),
        ("fio-mixed.txt", "mix read", "bandwidth", "B/s", (2748 + 3369) * MIB),
        ("fio-status.txt", "scan read", "latency", "ns", 20.75),
        ("wrk.txt", "wrk / -t 1 -c 2", "p99", "ms", 15.16),
        ("wrk.txt", "wrk / -t 1 -c 2", "bandwidth", "KiB/s", 274.76),
        ("lmbench.txt", "Pipe bandwidth", "rate", "MB/s", 2516.6),
        ("lmbench.txt", "Select on 10 fd's", "time", "µs", 1.0338),
        ("schbench-new.txt", "schbench", "request p99", "µs", 14480),
        ("schbench-new.txt", "schbench", "rate", "requests/s", 107),
        ("unixbench.txt", "System Call Overhead 1 parallel copy", "rate", "lps", 415728.8),
        ("will-it-scale-off.csv", "threads tasks=3", "rate", "ops/s", 1800000),
        ("google-aggregates.json", "BM_Pid", "real", "ns", 796.756274),
        ("ab.txt", "ab /small -c 2", "latency", "ms", 0.8),
        ("ab.txt", "ab /small -c 2", "p99", "ms", 3),
        ("compilebench.txt", "delete tree", "time", "s", 1.25),
        ("openssl.txt", "rsa 2048 bits", "verify", "ops/s", 25000),
        ("postmark.txt", "postmark", "read", "B/s", 2 * MIB),
        ("postmark.txt", "postmark", "written", "B/s", MIB / 2),
        ("redis.txt", "SET", "p99", "ms", 1.5),
        ("stress-ng.yaml", "switch", "rate by CPU time", "ops/s", 2500),
        ("udpbench.txt", "udpbench 1000", "sent", "bit/s", 4.2e8),
    ],
)
def test_single_figures(name, workload, metric, unit, value):
    (series,) = (
        series for series in read(output(name)).series if (name_of(series), series.metric.name) == (workload, metric)
    )
    assert (series.metric.unit, list(series.values)) == (unit, [pytest.approx(value)])


def test_statistics_of_google_benchmark_are_no_workloads():
    naps = {"BM_Nap/100/real_time": [0.253912, 0.261701], "BM_Nap/200/real_time": [0.333441, 0.386788]}
    assert_primary_values(output("google.csv"), {"BM_Pid": [968.219, 925.61], **naps})
    header = re.search("name,.*error_message", output("google.csv"))[0]
    assert_primary_values(f'{header}\n"BM_mean",5,2,2,us,,,,,\n"BM_mean",5,3000,2,ns,,,,,\n', {"BM_mean": [2, 3]})
    rows = '"a",5,1,1,ns,,,,,,off\n"a",5,2,2,ns,,,,,,on\n'
    assert_primary_values(f"{header},kernel\n{rows}", {"a kernel=off": [1], "a kernel=on": [2]})


def test_asv_names_each_combination_of_parameters():
    values = primary_values(output("asv.json"))
    assert values["c.time_sum(100, <class 'list'>)"] == pytest.approx(
        [2.824079e-6, 2.738739e-6, 2.778972e-6, 2.894863e-6]
    )
    assert (len(values), values["c.track_count"]) == (6, [7])


def test_a_scan_of_hyperfine_is_matched_by_its_parameters():
    findings = kerncost.compare(*(PROGRAMS / f"hyperfine-scan-{side}.json" for side in ("off", "on"))).findings
    means = {
        comparison.workload: comparison.mean
        for comparison in findings.comparisons
        if comparison.primary and comparison.status == "measured"
    }
    assert means == {
        "nap ms=20": pytest.approx((0.02242, 0.02256), rel=1e-3),
        "nap ms=40": pytest.approx((0.04229, 0.04230), rel=1e-3),
    }


def test_the_table_of_will_it_scale():
    table = output("will-it-scale-off.csv")
    assert len(primary_values(table)) == 8
    assert primary_values(table.replace(",", ";").replace(".", ",").replace("_idle", " Idle")) == primary_values(table)
    failed = read(table.replace("1980000", "-1"))
    assert not failed.complete
    assert "processes tasks=2" not in {series.workload for series in failed.series}


@pytest.mark.parametrize(
    ("count", "clock", "elapsed"),
    [
        ("1,234,567", "1,324.30", "0.338"),
        ("1.234.567", "1.324,30", "0,338"),
        ("1\u202f234\u202f567", "1\u202f324,30", "0,338"),
        ("1 234 567", "1 324,30", "0,338"),
        ("1'234'567", "1'324.30", "0.338"),
        ("12,34,567", "1,324.30", "0.338"),
    ],
)
def test_perf_stat_in_any_locale(count, clock, elapsed):
    text = (
        output("perf-stat.txt").replace(" 78 ", f" {count} ").replace("324.30", clock).replace("0.337941113", elapsed)
    )
    values = {series.metric.name: series.values[0] for series in read(text).series}
    assert (values["page-faults"], values["task-clock"], values["elapsed"]) == (1234567, 1324.3, 0.338)
    assert "cycles" not in values


def test_other_layouts():
    assert_primary_values("314,28,msec,task-clock,314281834,100,00,0,976,CPUs utilized\n", {"": [314.28]})
    assert_primary_values("<not supported>,,cycles,0,100.00,,\n7,,cpu/event=1,umask=2/u,5,50.00,,\n", {"": [7]})
    fio_2 = "j: (groupid=0, jobs=1): err= 0: pid=7: Mon\n  read : io=1024.0MB, bw=2048KB/s, iops=512, runt= 5msec\n"
    assert [series.values[0] for series in read(fio_2 + "Run status group 0\n").series] == [512, 2 * MIB]


HACKBENCH = "Running in process mode with 4 groups\nEach sender will pass {} messages of 100 bytes\nTime: 0.5\n"
REDIS = "====== GET ======\n  {} parallel clients\n8.5 requests per second\n"
FS_MARK = "FSUse% Count Size Files/sec App\n 1 10 {} 100.0 5\n"
HOGS = "stress-ng: info:  [1] dispatching hogs: {} cpu\n" + STRESS.format("info", "done")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (output("iperf3.txt") + output("iperf3-reverse.txt"), ["iperf3 tcp reverse=0", "iperf3 tcp reverse=1"]),
        (HACKBENCH.format(1) + HACKBENCH.format(2), ["hackbench process 4 loops=1", "hackbench process 4 loops=2"]),
        (REDIS.format(1) + REDIS.format(2), ["GET clients=1", "GET clients=2"]),
        (FS_MARK.format(0) + FS_MARK.format(512), ["fs_mark size=0", "fs_mark size=512"]),
        (HOGS.format(1) + HOGS.format(2), ["cpu instances=1", "cpu instances=2"]),
        (AB.format("", 5) + AB.format("Keep-Alive requests: 9\n", 7), ["ab / -c 4", "ab / -c 4 keep-alive=yes"]),
        (output("fio-stonewall.json").replace("64k", "4k"), ["scan read group=0", "scan read group=1"]),
        (output("wrk.txt") + output("wrk.txt").replace("2 conn", "9 conn"), ["wrk / -t 1 -c 2", "wrk / -t 1 -c 9"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_runs_with_unlike_options_are_not_pooled(text, names):
    assert list(primary_values(text)) == names


def test_a_longer_run_of_fio_after_a_shorter_one_is_no_snapshot():
    def report(written_ms, runtime):
        part = {"io_bytes": runtime, "bw": 1, "iops": runtime, "runtime": runtime}
        job = {"jobname": "j", "error": 0, "read": part}
        return json.dumps({"fio version": "3", "timestamp_ms": written_ms, "jobs": [job]}) + "\n"

    assert primary_values(report(10_000, 1000) + report(12_500, 2000)) == {"j read": [1000, 2000]}
    assert primary_values(report(10_000, 1000) + report(11_000, 2000)) == {"j read": [2000]}


def test_zero_for_unknown_is_no_value():
    for name in ("iperf3-server-reverse.json", "iperf3-server-udp-bidir.json"):
        rates = [series for series in read(output(name)).series if series.metric.unit == "bit/s"]
        assert min(series.values[0] for series in rates) > 1e8
    text = fio((0, 10)).replace('"bw"', '"clat_ns": {"mean": 0}, "bw"')
    assert [series.metric.name for series in read(text).series] == ["iops", "bandwidth"]


def test_a_rate_of_errors_is_not_a_speed():
    extras = STRESS.format("info", "cpu 5.00 errors per sec") + "stress-ng: info:  [1] cpu 7.00 calls per sec\n"
    better = {series.metric.name: series.metric.better for series in read(extras).series}
    assert (better["errors per sec"], better["calls per sec"]) == (None, "higher")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (output("fio-error.txt"), "the job bad ended with error 28"),
        (output("dbench-too-short.txt"), "nothing was measured"),
        (output("iperf3-interrupted.txt"), "the receiver reported nothing"),
        (output("perf-stat-killed.txt"), "Segmentation fault"),
        ("<not supported>,,cycles,0,100.00,,\n", "could count none"),
        (output("sysbench-oltp.txt").replace("Threads started!", "FATAL: no table"), "FATAL: no table"),
        (output("will-it-scale.txt")[:-3], "cut short"),
        (output("iperf3-bidir-streams.txt").partition("receiver")[0] + "receiver\n", "has no result"),
        (output("schbench-new.txt").partition("average rps")[0], "has no result"),
        (output("perf-stat.txt").partition("seconds time")[0], "has no result"),
        (output("fio-mixed.txt").rpartition("mix: (groupid")[0], "only 1 of 2 jobs"),
        (output("iperf3-stream.jsonl").partition('{"event":"end"')[0], "has no result"),
    ],
    ids=lambda value: value if len(value) < 35 else "",
)
def test_a_run_that_failed_or_is_cut_short_gives_no_number(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "name", ["wrk-404.txt", "fio-interrupted.txt", "hyperfine-fail.txt", "google.csv", "asv.json", "perf-bench.txt"]
)
def test_a_failure_among_results_exits_with_3(name):
    assert "failed_in_source" in codes(kerncost.compare(PROGRAMS / name).findings)
    cli("compare", PROGRAMS / name, status=3)


@pytest.mark.parametrize(
    "text",
    [output(name) for name in ("sysbench-threads.txt", "wrk.txt", "dbench.txt", "netperf-cpu.txt", "schbench-new.txt")]
    + [
        output(name)
        for name in ("perf-stat-repeat.txt", "hyperfine.txt", "iperf3.txt", "unixbench.txt", "memaslap.txt")
    ]
    + [PG.format("")],
    ids=lambda text: text.split()[0],
)
def test_a_second_run_that_is_cut_anywhere_gives_no_wrong_value(text):
    whole = primary_values(text)
    for end in range(0, len(text), 5):
        for name, values in primary_values(text + text[:end]).items():
            assert values == pytest.approx(whole[name][:1] * len(values), rel=1e-4)


def test_what_is_not_used_is_said():
    assert [caveat.code for caveat in read(output("perf-stat-bench.txt")).caveats] == ["ignored"]
    assert [caveat.code for caveat in read(output("perf-stat.csv")).caveats] == ["missing_values"]
    zsh = "{}  2.25s user 0.50s system 0% cpu 3.50 total\n"
    assert [caveat.code for caveat in read(zsh.format("make") + zsh.format("ninja")).caveats] == ["doubtful"]
    assert not read(zsh.format("make") * 2).caveats


@pytest.mark.parametrize(
    "text",
    [
        "config,Throughput\noff,10\non,20\n",
        "config Throughput (MB/s)\noff 10\non 20\n",
        "# sysbench 1.0.20, wrk and netperf TCP STREAM TEST\nkernel;value\noff;10\non;20\n",
        "value,unit,config,note,comment\n10,msec,off,100,100.00\n20,msec,on,100,100.00\n",
    ],
)
def test_tables_stay_tables(text):
    assert primary_values(text) == {"off": [10], "on": [20]}


@pytest.mark.parametrize(
    "text",
    [
        "STREAM version 5.10\nThis system uses 8 bytes per array element.\nArray size = 10000000, Offset = 0\n"
        "Each kernel will be executed 10 times.\nFunction Best Rate MB/s Avg time\nCopy: 21707.8 0.007\n",
        "7-Zip 16.02\nRAM size: 2400 MB, # CPU hardware threads: 2\nRAM usage: 441 MB, # Benchmark threads: 2\n"
        "Avr: 190 3000 5700 | 195 2900 5600\nTot: 192 2950 5650\n",
        "Dear all,\nthe new kernel feels slower.\n",
        '{"tests": [{"name": "a", "seconds": 1.5}]}',
        "[[1, 2], [3, 4]]",
        '<?xml version="1.0"?>\n<testsuite><testcase time="1.5"/></testsuite>',
    ],
    ids=lambda text: text[:8],
)
def test_an_unknown_format_is_called_that(text):
    with pytest.raises(InputError, match=r"no known format.*--format") as caught:
        read(text)
    assert not re.search("cell|column|hyperfine", str(caught.value))


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
def test_a_table_with_a_bad_cell_keeps_its_message(delimiter):
    with pytest.raises(InputError, match=r"line 4: '1\.2\.3' is not a number"):
        read("config,value\noff,1.5\noff,1.6\non,1.2.3\non,1.7\n".replace(",", delimiter))


def test_every_format_is_in_the_help():
    words = set(re.split(r"[,.:]? ", " ".join(cli("compare", "--help").stdout.split()).replace("- ", "-")))
    assert set(READERS) - words <= {"table"}


def test_a_benchmark_may_name_the_parser():
    metrics = {"rate": {"unit": "requests/s", "better": "higher"}, "p99": {"unit": "µs", "better": "lower"}}
    definition = {"command": "true", "parser": "wrk", "metrics": metrics}
    (benchmark,) = make_plan({"use": "mine"}, benchmarks={"mine": definition}).workloads
    assert benchmark.parse_output(output("wrk.txt"))[0] == pytest.approx({"rate": 762.47, "p99": 15160})
    with pytest.raises(ValueError, match="Non-2xx"):
        benchmark.parse_output(output("wrk-404.txt"))
