"""What benchmark programs print when things go wrong or come in numbers. The corpus has their usual output."""

import pytest
from samples import AB, IPERF, PG, STRESS, fio
from support import codes, values_in, write

import kerncost


@pytest.mark.parametrize(
    ("text", "workload", "metric", "expected"),
    [
        (AB.format("", 5) + AB.format("", 7), "ab / -c 4", "rate", [5, 7]),
        (fio((0, 10), (0, 30)), "j read", "iops", [40]),
        (fio((0, 10)) + "\n" + fio((0, 30)), "j read", "bandwidth", [2048, 2048]),
        (
            "".join(IPERF.format(n, r, "Mbits", "receiver") for n, r in (("5", 1), ("7", 2), ("SUM", 3))),
            "iperf3 tcp",
            "rate",
            [3e6],
        ),
        (IPERF.format(" 5", 1, "MBytes", "receiver"), "iperf3 tcp", "rate", [8 * 2**20]),
        (
            "Running in threaded mode with 4 groups using 40\nTime: 0.5\n" * 2,
            "hackbench threaded 4",
            "time",
            [0.5, 0.5],
        ),
        ("FSUse% Count Size Files/sec App\n 1 10 0 100.0 5\n 1 20 0 300.0 5\n", "fs_mark", "rate", [150]),
        ("".join(f"Conn: 1 Mbps: {n} Peak Mbps: 9\n" for n in (1, 5, 6, 7, 1)), "tcpbench -n 1", "rate", [6e6]),
        ("====== GET ======\n  9 requests completed in 1 seconds\n8.5 requests per second\n", "GET", "rate", [8.5]),
        ("GET: rps=-nan\rGET: 8.5 requests per second, p50=0.1 msec\n", "GET", "rate", [8.5]),
        ("Test;avg_latency_ms;RPS\nGET;0,5;8,5\n", "GET", "rate", [8.5]),
        ("GET:\N{NO-BREAK SPACE}8.5 requests per second  \n", "GET", "rate", [8.5]),
        ('"SET","7.5"\n"GET","8.5"\n', "GET", "rate", [8.5]),
        (
            "   sign verify encrypt decrypt sign/s verify/s encr./s decr./s\n"
            "rsa 512 bits 0.1s 0.1s 0.1s 0.1s 1.0 2.0 3.0 4.0",
            "rsa 512 bits",
            "decr",
            [4],
        ),
    ],
)
def test_runs_are_repeats_and_parts_of_a_run_are_not(text, workload, metric, expected):
    assert values_in(write("out", text))[workload, metric, "out"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        AB.format("Failed requests: 3\n", 5),
        AB.format("Non-2xx responses: 10\n", 5),
        AB.format("", 5) + "This is ApacheBench\napr_socket_recv: Connection reset by peer (104)\n",
        PG.format("number of failed transactions: 2 (1.0%)\n"),
        PG.format("pgbench: error: client 0 aborted in command 4\n"),
        fio((0, 10)) + fio((5, 10)),
        STRESS.format("info", "failed: 1: cpu (1)"),
        STRESS.format("fail", "cpu: wrong result"),
        "GET: 8.5 requests per second\nError from server: NOAUTH\n",
        "1 seconds of transactions (5 per second)\nError: Cannot open '3' for writing\n",
        IPERF.format(" 5", 1, "Mbits", "receiver") + "iperf3: error - the server has terminated\n",
    ],
)
def test_a_failure_in_the_output_is_never_passed_over(text):
    findings = kerncost.compare(write("out", text)).findings
    assert "failed_in_source" in codes(findings)
    assert not findings.complete


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AB.format("", "nan"), "line 4: 'nan' is not a number"),
        ("progress: 1.0 s, 7.0 tps, lat 1 ms\n", "no final tps line"),
        ("type 16 bytes 64 bytes\nmd5 1.00k\n", "1 figures for 2 block sizes"),
        ("FSUse% Count Size Files/sec App\n 1 10 0 10", "five columns"),
        ("recv: syscalls 3, packets 3", "no bit/s"),
        (fio((0, 10))[:-9], "not valid JSON"),
    ],
)
def test_output_that_is_cut_short_is_refused(text, message):
    with pytest.raises(kerncost.InputError, match=message):
        kerncost.compare(write("out", text))
