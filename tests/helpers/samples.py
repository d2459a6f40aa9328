"""Small samples of every format that kerncost reads, and the values that they hold."""

import json
from pathlib import Path

GO = """\
goos: linux
pkg: example/a
Unit hits better=higher
BenchmarkSum/size=8-4
BenchmarkSum/size=8-4   \t1000\t 12.5 ns/op\t 640 MB/s\t 0x10p0 B/op  3 hits
BenchmarkSum/size=8-4   \t1000\t 13.5e-9 sec/op
PASS
"""
SYSCALLS = (
    "Clock resolution: 0.000000001\ntest\tloop\ttime\titerations\tperiteration\ngetuid\t0\t1.0\t3000000\t0.000000333\n"
)
ULM = """\
10.5 nsec/call 4 user 6.5 sys: first
with touch by default
2.5 usec/call 1 user 2 sys 3.0 hpf 0.0 spf: map
3.5 usec/call 1 user 2 sys: map
"""
LEBENCH = (
    "OS Benchmark experiment\nTest Name:,6.1,6.2,\n  big read   kbest:,0.001,0.002,\n  big read average:,0.003,0.004,\n"
)
OPENBSD = """\
# test subtest run checkout repeat value unit host
iperf3_-t10 sender 1556600000 1539475200 00 2.9e9 bits/sec ot12
iperf3_-t10 receiver 1556600000 1539475200 00 2.8e9 bits/sec ot12
iperf3_-t10 receiver 1556600000 1539388800 00 2.7e9 bits/sec ot12
iperf3_-t10 receiver 1556600000 1539388800 01 2.6e9 bits/sec ot12
"""


def phoronix(*entries, scale="Seconds"):
    """Returns a composite.xml with one result. Each entry is a config, its mean and its raw values."""
    data = "".join(
        f"<Entry><Identifier>{name}</Identifier><Value>{value}</Value><RawString>{raw}</RawString></Entry>\n"
        for name, value, raw in entries
    )
    head = f"<Identifier>pts/x-1</Identifier><Title>X &amp; Y</Title><Scale>{scale}</Scale><Proportion>LIB</Proportion>"
    return f'<?xml version="1.0"?>\n<PhoronixTestSuite><Result>{head}<Data>\n{data}</Data></Result></PhoronixTestSuite>'


def hyperfine(*results):
    """Returns hyperfine's JSON. Each result is a command, its times and its exit codes."""
    return json.dumps(
        {"results": [{"command": name, "times": times, "exit_codes": exits} for name, times, exits in results]}
    )


# For each reader: a text, and values in it by workload, metric and config. The file is to be named "t".
SAMPLES = {
    "go": (GO, {("Sum/size=8-4", "time", "t"): [12.5, 13.5], ("Sum/size=8-4", "B/op", "t"): [16]}),
    "syscall_timing": (SYSCALLS, {("getuid", "time", "t"): [333], ("getuid", "unrounded", "t"): [1000 / 3]}),
    "ulmbenchmarks": (
        ULM * 2,
        {
            ("first", "time", "t"): [10.5] * 2,
            ("map (touched)", "minor_faults", "t"): [3] * 2,
            ("map (touched) #2", "time", "t"): [3500] * 2,
        },
    ),
    "lebench": (LEBENCH, {("big read", "average", "6.1"): [0.003], ("big read", "kbest", "6.2"): [0.002]}),
    "openbsd": (OPENBSD, {("iperf3_-t10", "receiver", "2018-10-13T00:00:00Z"): [2.7e9, 2.6e9]}),
    "phoronix": (
        phoronix(("off", 2, "1:3"), ("on", 4, "")),
        {("X & Y", "result", "off"): [1, 3], ("X & Y", "result", "on"): [4]},
    ),
    "hyperfine": (
        hyperfine(("a", [1, 2], [0, 0]), ("a", [3], None)),
        {("result", "real", "a"): [1, 2], ("result", "real", "a #2"): [3]},
    ),
    "time": (
        "made it\n  1,50 real 1m2.5s user 0.25 sys\n  7  swaps\n",
        {("result", "real", "t"): [1.5], ("result", "user", "t"): [62.5], ("result", "swaps", "t"): [7]},
    ),
}

PROGRAMS = Path(__file__).parents[1] / "data/programs"


def output(name):
    """Returns the text of a file in data/programs."""
    return (PROGRAMS / name).read_text("utf-8")


KERNBENCH = """\
Average Half load -j 3 Run (std deviation):
Elapsed Time 120.5 (0.4)
User Time 300.1 (1.2)

Average Optimal load -j 16 Run (std deviation):
Elapsed Time 80 (0.3)
User Time 310.2 (11.2)
"""
_EXPORTED_SERIES = {
    "target": "local",
    "workload": "getppid",
    "group": "",
    "metric": "time",
    "unit": "ns",
    "better": "lower",
    "primary": True,
    "margin_percent": 1,
    "config": "off",
    "gap": None,
    "values": [101.5, 99.5],
    "rounds": [1, 2],
}
_EXPORT = {
    "schema": 1,
    "baseline": "off",
    "default": None,
    "adaptive": False,
    "complete": True,
    "configs": [],
    "conditions": [],
    "series": [_EXPORTED_SERIES],
}
SAMPLES |= {
    "json": (json.dumps(_EXPORT), {("getppid", "time", "off"): [101.5, 99.5]}),
    "table": ("config,value\noff,1.5\non,2.5\n", {("result", "value", "on"): [2.5]}),
    "kernbench": (KERNBENCH, {("kernbench Optimal load -j 16", "real", "t"): [80]}),
    "bencher": (
        json.dumps({"open": {"latency": {"value": 88.0, "lower_value": 87.0}, "faults": {"value": 3}}}),
        {("open", "latency", "t"): [88], ("open", "faults", "t"): [3]},
    ),
}
# A file of each program, and the values of one workload and metric in it.
_FILES = {
    "sysbench": ("sysbench-cpu.txt", "sysbench cpu threads=1 prime=10000", "rate", [2913.26]),
    "perf-stat": ("perf-stat-append.csv", "result", "task-clock", [35.03, 34.67]),
    "perf-bench": ("perf-bench-mem.txt", "mem/memcpy x86-64-movsb 4MB", "rate", [17.508965]),
    "netperf": ("netperf.txt", "UDP_STREAM", "rate", [653.91]),
    "wrk": ("wrk.txt", "wrk / -t 1 -c 2", "rate", [762.47]),
    "lmbench": ("lmbench.txt", "lat_ctx -s 0k 4", "time", [5.02]),
    "memaslap": ("memaslap.txt", "memaslap -T 1 -c 16 set_prop=0.10", "rate", [65952]),
    "dbench": ("dbench.txt", "dbench 2 clients", "rate", [507.513]),
    "schbench": ("schbench-new.txt", "schbench", "wakeup p99", [140]),
    "will-it-scale": ("will-it-scale.txt", "getppid", "rate", [1605409]),
    "unixbench": ("unixbench.txt", "Pipe Throughput 2 parallel copies", "rate", [1155962.4]),
    "google-benchmark": ("google.txt", "BM_Pid", "real", [682, 727]),
    "pyperf": ("pyperf.json", "getpid", "time", [5.21318e-07, 5.174455e-07]),
    "asv": ("asv.json", "c.peakmem_list", "memory", [24666112]),
    "fio": ("fio-status.txt", "scan read", "iops", [5593e3]),
    "iperf3": ("iperf3-server-reverse.txt", "iperf3 tcp", "sent", [101e6]),
    "ab": ("ab.txt", "ab /small -c 2", "rate", [2500]),
    "pgbench": ("pgbench.txt", "pgbench select only -s 5 -M simple -c 2 -j 1", "rate", [8000.5]),
    "redis": ("redis.txt", "SET", "rate", [40000]),
    "stress-ng": ("stress-ng.yaml", "switch", "rate", [3000]),
    "openssl": ("openssl.txt", "sha256 64 bytes", "rate", [120000500]),
    "hackbench": ("hackbench.txt", "hackbench process 10", "time", [0.425]),
    "postmark": ("postmark.txt", "postmark", "rate", [450]),
    "fs_mark": ("fs_mark.txt", "fs_mark", "rate", [2400]),
    "compilebench": ("compilebench.txt", "initial create", "rate", [80.5]),
    "tcpbench": ("tcpbench.txt", "tcpbench -n 1", "rate", [920e6]),
    "udpbench": ("udpbench.txt", "udpbench 1000", "rate", [3.8e8]),
}
SAMPLES |= {
    name: (output(file), {(workload, metric, "t"): values}) for name, (file, workload, metric, values) in _FILES.items()
}

AB = "This is ApacheBench\nDocument Path: /\nConcurrency Level: 4\n{}Requests per second:  {} [#/sec] (mean)\n"
PG = "scaling factor: 1\n{}tps = 12.5 (without initial connection time)\n"
IPERF = "[{}]   0.00-10.00  sec  1.00 GBytes  {} {}/sec    0   {}\n"
STRESS = "stress-ng: info:  [1] cpu  100  1.00  1.00  0.00  100.00  90.00\nstress-ng: {}:  [1] {}\n"


def fio(*jobs):
    """Returns fio's JSON after a warning. Each job is its error number and its IOPS."""
    blocks = [{"jobname": "j", "error": error, "read": {"io_bytes": 1, "bw": 2, "iops": iops}} for error, iops in jobs]
    return "fio: a warning\n" + json.dumps({"fio version": "fio-3", "jobs": blocks})
