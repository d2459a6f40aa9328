"""Real files from many sources. They are not part of the project, so these tests run only where they are."""

from statistics import mean, median, stdev

import pytest
from support import ROOT, cli, values_in

import kerncost

CORPUS = ROOT.parent / "shared/data/formats"
FOLDERS = ("ministat", "gobench", "hyperfine", "pts", "time", "syscall_timing", "lebench", "ulmbenchmarks")
FOLDERS += ("ab", "compilebench", "fio", "fs_mark", "iperf3", "openssl-speed", "pgbench", "postmark")
FOLDERS += ("redis-benchmark", "stress-ng", "tcpbench", "udpbench")

pytestmark = pytest.mark.skipif(not CORPUS.exists(), reason="the corpus of result files is not here")


@pytest.mark.parametrize(
    ("path", "name", "metric", "summary", "expected"),
    [
        ("ministat/chameleon", "", "value", lambda v: (len(v), mean(v), median(v), stdev(v)), (5, 540, 500, 299.08193)),
        ("ministat/iguana", "", "value", lambda v: (len(v), mean(v), median(v), stdev(v)), (7, 300, 200, 238.04761)),
        ("ministat/buildworld-real-ibrs-off", "", "value", mean, 3165.4167),
        ("ministat/buildworld-real-ibrs-on", "", "value", mean, 5415.4833),
        ("gobench/old.txt", "Encode/format=json-48", "time", lambda v: (len(v), median(v)), (10, 1718)),
        ("gobench/new.txt", "Encode/format=json-48", "time", lambda v: (len(v), median(v)), (10, 1422.5)),
        (
            "gobench/crc-old.txt",
            "CRC32/poly=IEEE/size=15/align=0-8",
            "time",
            lambda v: (len(v), median(v)),
            (10, 46.55),
        ),
        ("gobench/crc-new.txt", "CRC32/poly=IEEE/size=15/align=0-8", "time", lambda v: (len(v), median(v)), (10, 44.4)),
        ("gobench/crc-new.txt", "CRC32/poly=IEEE/size=15/align=0-8", "MB/s", len, 10),
        ("gobench/units.txt", "Size after", "text-bytes", list, [105]),
        ("gobench/zero.txt", "Imperceptible before", "a-bytes", list, [1234567890]),
        ("gobench/smallSample.txt", "X after", "time", list, [101]),
        ("hyperfine/bencher-one.json", "sleep 0.01", "real", lambda v: (len(v), mean(v)), (214, 0.0133172390)),
        ("hyperfine/bencher-two.json", "sleep 0.1", "real", lambda v: (len(v), mean(v)), (27, 0.1075344644)),
        ("hyperfine/bencher-two.json", "sleep 0.2", "real", lambda v: (len(v), mean(v)), (13, 0.2085139991)),
        ("hyperfine/1brc.json", "--bin 1brc", "real", lambda v: (len(v), mean(v)), (3, 11.6148141115)),
        ("hyperfine/1brc.json", "lucretiel", "real", lambda v: (len(v), mean(v)), (3, 11.5544051675)),
        ("pts/simdjson-gvn-on.xml", "PartialTweets", "result", list, [1.36] * 3),
        ("pts/simdjson-gvn-off.xml", "PartialTweets", "result", list, [1.26] * 3),
        ("pts/simdjson-gvn-off.xml", "", "simdjson: Test Install Time", list, [137]),
        ("pts/stream.xml", "Copy", "result", list, [21707.8, 21500.6, 21970, 21548.1, 21817.6]),
        ("pts/pgbench-read-only.xml", "Read Only ci", "result", list, [70329.161236]),
        ("pts/pgbench-read-only.xml", "Latency", "result", list, [0.711]),
        ("pts/fio-all-failed.xml", "", "result", list, []),
        *((f"time/{name}.txt", "", "real", list, [0]) for name in ("macos-l", "macos-lp", "gnu-p")),
        ("time/macos-l.txt", "", "maximum resident set size", list, [688128]),
        ("time/macos-lp.txt", "", "involuntary context switches", list, [3]),
        ("time/macos-lp.txt", "", "voluntary context switches", list, [0]),
        ("time/freebsd-buildworld-ibrs-off.txt", "", "real", list, [3172.08, 3159.38, 3164.79]),
        ("time/freebsd-buildworld-ibrs-on.txt", "", "real", list, [5440.64, 5403.62, 5402.19]),
        ("syscall_timing/pti0-pcid1.txt", "getppid", "time", lambda v: (median(v), mean(v), v[0]), (118, 123.9, 162)),
        ("syscall_timing/pti1-pcid1.txt", "getppid", "time", lambda v: (median(v), mean(v)), (262, 272.2)),
        ("syscall_timing/pti1-pcid0.txt", "getppid", "time", lambda v: (median(v), mean(v)), (340, 356.4)),
        ("syscall_timing/ibrs-off-typescript.txt", "getppid", "time", lambda v: (len(v), mean(v)), (10, 700.5)),
        ("syscall_timing/ibrs-on-typescript.txt", "getppid", "time", lambda v: (len(v), mean(v)), (10, 2628.5)),
        ("lebench/linux-4.12.0-standard.csv", "getpid", "kbest", list, [78e-9]),
        ("lebench/linux-4.12.0-standard.csv", "getpid", "average", list, [80e-9]),
        ("lebench/linux-4.12.0-standard.csv", "fork", "child kbest", list, [0.000127672]),
        ("lebench/linux-4.15.0-101-generic.csv", "getpid", "kbest", list, [533e-9]),
        ("lebench/linux-4.15.0-101-generic.csv", "getpid", "average", list, [544e-9]),
        ("lebench/freebsd-13.0.csv", "getpid", "kbest", list, [24e-9]),
        ("lebench/freebsd-13.0.csv", "getpid", "average", list, [196e-9]),
        ("ulmbenchmarks/nopti.txt", "getrusage", "time", list, [216.6]),
        ("ulmbenchmarks/pti.txt", "getrusage", "time", list, [542.1]),
        ("ulmbenchmarks/nopti.txt", "mmap_and_touch (untouched)", "time", list, [268322400]),
        ("ulmbenchmarks/pti.txt", "mmap_and_touch (untouched)", "time", list, [341625500]),
    ],
)
def test_values(path, name, metric, summary, expected):
    found = (
        values for key, values in values_in(CORPUS / path).items() if key[1] == metric and name in f"{key[0]} {key[2]}"
    )
    assert summary(next(found)) == pytest.approx(expected, rel=2e-8, abs=0)


@pytest.mark.parametrize(
    ("path", "workload", "expected"),
    [
        ("ab/rev655654-failures.txt", "", {"rate": 3857.42, "p99": 16549}),
        ("ab/rev1903618.txt", "", {"rate": 22767.94, "latency": 4.392, "p99": 12}),
        ("compilebench/btrfs-2.6.31.txt", "initial create", {"rate": 57.27}),
        ("compilebench/btrfs-2.6.31.txt", "delete tree", {"time": 7.34}),
        ("compilebench/btrfs-2.6.32.txt", "initial create", {"rate": 59.54}),
        ("compilebench/btrfs-2.6.32.txt", "delete tree", {"time": 6.33}),
        ("fio/pkb-multi-job.json", "sequential_write", {"bandwidth": 68118 * 1024, "iops": 133, "latency": 477734840}),
        ("fio/lkp-02.json", "read", {"bandwidth": 123491674582, "iops": 30149334.614981}),
        ("fio/lkp-01.json", "read", {"iops": 29330065.629016, "latency": 1321.865086}),
        ("fio/vc-readwrite.json", " read", {"iops": 569.699415}),
        ("fio/vc-readwrite.json", " write", {"iops": 256.606819}),
        ("fs_mark/lkp-1.txt", "", {"rate": 8324.8}),
        ("fs_mark/lkp-2.txt", "", {"rate": 337.6}),
        ("iperf3/tcp-3.9-omit.json", "", {"rate": 50742019.5627, "retransmits": 751}),
        ("iperf3/tcp-3.20-trimmed.json", "", {"rate": 23548652092.78}),
        ("iperf3/udp-concatenated-synthetic.json", "", {"rate": 950e6}),
        ("iperf3/text-gbits.txt", "", {"sent": 54.3e9, "rate": 54.1e9}),
        ("iperf3/text-bandwidth-header.txt", "", {"rate": 13.7e6}),
        ("iperf3/text-udp-timestamped.txt", "", {"rate": 18e6, "jitter": 1.103}),
        ("openssl-speed/aes-256-cbc.txt", " 16 bytes", {"rate": 1109022360}),
        ("openssl-speed/aes-256-cbc.txt", " 16384 bytes", {"rate": 1239090790}),
        ("openssl-speed/rsa2048.txt", "", {"sign": 1316.7, "verify": 42004.9}),
        ("openssl-speed/ed25519-multi.txt", "", {"sign": 261116.2, "verify": 78003.2}),
        ("openssl-speed/all.txt", "sha256 16 bytes", {"rate": 98952230}),
        ("openssl-speed/all.txt", "rsa 2048", {"sign": 3121.9}),
        ("pgbench/pkb.stdout.txt", "", {"rate": 13.062579, "latency": 1108.418}),
        ("pgbench/new-style-tpcb.txt", "", {"rate": 4413.657304, "latency": 23.780}),
        ("pgbench/new-style-custom.txt", "", {"rate": 34059.170698, "latency": 2.936}),
        ("postmark/reiserfs-raid5.txt", "", {"rate": 84, "time": 287, "read": 94.47 * 1024}),
        ("postmark/v1.5-defaults.txt", "", {"rate": 500, "written": 4.45 * 2**20}),
        ("redis-benchmark/full-report.txt", "SET", {"rate": 155521, "p99": 1.023}),
        ("redis-benchmark/full-report.txt", "GET", {"rate": 170940.17}),
        ("redis-benchmark/quiet-2020.txt", "SET", {"rate": 906412.88}),
        ("redis-benchmark/all-tests.csv", "MSET (10 keys)", {"rate": 3040.53}),
        ("redis-benchmark/set-get.csv", "SET", {"rate": 46446.82}),
        ("redis-benchmark/set-get.csv", "GET", {"rate": 46939.54}),
        ("stress-ng/pkb.txt", "context", {"rate": 4485.82, "rate by CPU time": 2249.65}),
        ("stress-ng/lkp-02.txt", "memrate", {"rate": 52.64, "write128 MB/sec": 1656.82}),
        ("stress-ng/lkp-05.txt", "longjmp", {"rate": 491240.30, "nanoseconds per longjmp call": 53.66}),
        ("stress-ng/lkp-07.txt", "udp-flood", {"rate": 141291.91}),
        ("stress-ng/vc-cpu-vm.yaml", "cpu", {"rate": 3049.623634}),
        ("stress-ng/vc-cpu-vm.yaml", "vm", {"rate": 106785.171174}),
        ("tcpbench/linux-port-client.txt", "", {"rate": 1e6 * mean([36396.818, 27135.050, 27720.155, 27514.886])}),
        ("udpbench/manpage-2024.txt", "", {"sent": 9.99874e8, "rate": 4.60317e8}),
    ],
)
def test_the_output_of_benchmark_programs(path, workload, expected):
    # Of several workloads that match, the last.
    found = {key[1]: values[0] for key, values in values_in(CORPUS / path).items() if workload in key[0]}
    assert {metric: found[metric] for metric in expected} == pytest.approx(expected, rel=2e-8, abs=0)


def test_how_much_each_output_holds():
    def workloads(path):
        return {key[0] for key in values_in(CORPUS / path)}

    counts = {
        "compilebench/btrfs-2.6.31.txt": 11,
        "redis-benchmark/quiet-2020.txt": 4,
        "redis-benchmark/all-tests.csv": 20,
    }
    assert {path: len(workloads(path)) for path in counts} == counts
    assert len({name.split()[0] for name in workloads("fio/pkb-multi-job.json")}) == 5
    assert workloads("fio/lkp-02.json") == {"task_0 read"}
    assert len(values_in(CORPUS / "stress-ng/lkp-02.txt")) == 2 + 10
    lost = values_in(CORPUS / "iperf3/text-udp-timestamped.txt")["iperf3 udp", "lost", "text-udp-timestamped"]
    assert (len(lost), lost[3]) == (6, pytest.approx(100 * 22694 / 29594))
    assert "Failed requests: 2454" in cli("compare", CORPUS / "ab/rev655654-failures.txt", status=3).stderr
    assert "no final tps line" in cli("compare", CORPUS / "pgbench/pkb.stderr.txt", status=2).stderr


def test_counts_and_changes():
    assert len(values_in(CORPUS / "pts/simdjson-gvn-on.xml")) == 7
    assert len(values_in(CORPUS / "lebench/linux-4.12.0-standard.csv")) == 84
    builds = kerncost.compare(*(CORPUS / f"time/freebsd-buildworld-ibrs-{side}.txt" for side in ("off", "on")))
    assert [round(comparison.change_percent, 2) for comparison in builds.findings.comparisons] == [71.08, 13.11, 61.10]
    encoders = kerncost.compare(CORPUS / "gobench/old.txt", CORPUS / "gobench/new.txt").findings.comparisons
    assert (round(encoders[0].typical_percent, 2), encoders[1].verdict) == (-17.20, "inconclusive")


def test_freebsds_own_output():
    output = cli("ministat", *(CORPUS / f"ministat/buildworld-real-ibrs-{side}" for side in ("off", "on"))).stdout
    assert output.splitlines()[2:] == (CORPUS / "ministat/buildworld-real.expected").read_text().splitlines()[2:]


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_file_can_be_shown_imported_and_exported(folder):
    for path in (CORPUS / folder).iterdir():
        if path.suffix not in (".stdout", ".expected") and path.name != "pkb.stderr.txt":
            direct, stored = kerncost.compare(path), kerncost.import_files(path)
            assert sorted(stored.samples, key=repr) == sorted(direct.samples, key=repr)
            cli("compare", path, "--table", "all", "--details", status=0 if direct.findings.complete else 3)
            assert cli("export", "--format", "csv").stdout.count("\n") == len(direct.samples) + 1
