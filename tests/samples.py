"""The output of other programs, written for the tests."""

import json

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
    data = "".join(
        f"<Entry><Identifier>{name}</Identifier><Value>{value}</Value><RawString>{raw}</RawString></Entry>\n"
        for name, value, raw in entries
    )
    head = f"<Identifier>pts/x-1</Identifier><Title>X &amp; Y</Title><Scale>{scale}</Scale><Proportion>LIB</Proportion>"
    return f'<?xml version="1.0"?>\n<PhoronixTestSuite><Result>{head}<Data>\n{data}</Data></Result></PhoronixTestSuite>'


def hyperfine(*results):
    return json.dumps(
        {"results": [{"command": name, "times": times, "exit_codes": exits} for name, times, exits in results]}
    )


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


AB = "This is ApacheBench\nDocument Path: /\nConcurrency Level: 4\n{}Requests per second:  {} [#/sec] (mean)\n"
PG = "scaling factor: 1\n{}tps = 12.5 (without initial connection time)\n"
IPERF = "[{}]   0.00-10.00  sec  1.00 GBytes  {} {}/sec    0   {}\n"
STRESS = "stress-ng: info:  [1] cpu  100  1.00  1.00  0.00  100.00  90.00\nstress-ng: {}:  [1] {}\n"


def fio(*jobs):
    blocks = [{"jobname": "j", "error": error, "read": {"io_bytes": 1, "bw": 2, "iops": iops}} for error, iops in jobs]
    return "fio: a warning\n" + json.dumps({"fio version": "fio-3", "jobs": blocks})
