"""Seeded mutations of good input. Each is understood or refused with one of kerncost's own errors."""

import copy
import json
import random
import re
import select
import signal
import subprocess
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest
import samples
import tomli_w
from click.testing import CliRunner
from support import EFFORT, GETPPID, ROOT, cli, need, run, write

import kerncost
from kerncost.cli import main
from kerncost.formats.wire import Message, encode
from kerncost.lab.config import load_config
from kerncost.plan.builtin import read_template
from kerncost.source.cvs import commits_in_log
from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.local import agent_program

NUMBERS = [b"0", b"-1", b"1e308", b"1e999", b"1e-320", b"nan", b"inf", b"9" * 30, b"9" * 5000, b"0x", b"1,5", b".", b""]
SCRAPS = [*NUMBERS, *(bytes([byte]) for byte in b"\0\n\r\t \"',;:=%[]{}<>\\\xff"), b"null", b"[]", b"{}", "²٣".encode()]
VALUES = [
    0,
    -1,
    2**70,
    1e308,
    float("nan"),
    True,
    "",
    " ",
    "\0",
    "é\n",
    "0s",
    "0%",
    "1e999",
    "9" * 400,
    "(",
    "../x",
    "~x",
]
VALUES += [[], [[]], [""], ["a", "a"], [1], {}, {"": {}}, {"a": 1}, "{x}", "{", "$(x)", "a b", "ssh", "qemu", "on"]


def mutated(data, rng):
    """Returns the bytes with a few tokens dropped, doubled or replaced, and now and then cut short."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = [match.span() for match in re.finditer(rng.choice([rb"[\d.]+", rb"\w+", rb".*\n", rb"(?s)."]), data)]
        start, end = rng.choice(tokens or [(0, 0)])
        other = data[slice(*rng.choice(tokens or [(0, 0)]))]
        new = rng.choice([b"", data[start:end] * 2, other, rng.choice(SCRAPS), rng.choice(NUMBERS)])
        rest = data[end:] if rng.random() > 0.05 else b""
        data = data[:start] + new + rest
    return data


def rearranged(document, rng, values=VALUES):
    """Returns a copy of the document with one or two values deleted or replaced."""
    document = copy.deepcopy(document)

    def places(node):
        if not isinstance(node, dict | list):
            return
        keys = list(node) if isinstance(node, dict) else range(len(node))
        for key in keys:
            yield node, key
            yield from places(node[key])

    for _ in range(rng.choice([1, 1, 2])):
        if positions := list(places(document)):
            (node, key), (other, other_key) = rng.choice(positions), rng.choice(positions)
            if rng.random() < 0.15:
                del node[key]
            else:
                node[key] = copy.deepcopy(other[other_key] if rng.random() < 0.2 else rng.choice(values))
    return document


@contextmanager
def understood_or_refused(data):
    try:
        with suppress(kerncost.KerncostError):
            yield
    except Exception as error:
        error.add_note(f"The input: {data!r:.3000}")
        raise


def assert_cli_copes(data, *arguments):
    with understood_or_refused(data):
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code in (0, 2, 3)


RESULTS = {name: text for name, (text, _) in samples.SAMPLES.items()} | {
    "long": "config;workload;round;value (ms)\na;w;1;1,5\nb;w;1;2,5\na;w;2;1,6\nb;w;2;2,4\n",
    "wide": "off,on\n1.5,2\n1.25,2.5\n1,3\n",
    "plain": "# seconds\n1.5\n2\n3e0\n",
    "ab": samples.AB.format("Failed requests: 0\n", 5) * 2,
    "pgbench": samples.PG.format("latency average = 1.5 ms\n") * 2,
    "iperf3": samples.IPERF.format(" 5", 1, "Mbits", "receiver"),
    "stress-ng": samples.STRESS.format("info", "passed: 1: cpu (1)"),
    "fio": samples.fio((0, 10), (0, 30)),
    "fs_mark": "FSUse% Count Size Files/sec App\n 1 10 0 100.0 5\n 1 20 0 300.0 5\n",
    "tcpbench": "Conn: 1 Mbps: 5 Peak Mbps: 9\n" * 4,
    "redis": '"test","rps"\n"SET","7.5"\n"GET","8.5"\n',
    "openssl": "type 16 bytes 64 bytes\nmd5 1.00k 2.00k\n",
    "postmark": "2 seconds total\n1 seconds of transactions (5 per second)\n",
}


@pytest.mark.parametrize("name", RESULTS)
def test_results(name):
    rng = random.Random(name)
    for _ in range(15 * EFFORT):
        write("file", data := mutated(RESULTS[name].encode(), rng))
        assert_cli_copes(data, "compare", "file", *rng.choice([["--json"], ["--details"], ["--table", "anova"]]))


@pytest.mark.parametrize("name", ["hyperfine", "fio", "own"])
def test_results_in_json(name):
    rng = random.Random(name)
    if name == "own":
        document = kerncost.compare(write("file", RESULTS["long"])).to_json()
    else:
        document = json.loads(RESULTS[name].partition("warning")[2] or RESULTS[name])
    for _ in range(30 * EFFORT):
        write("file", data := json.dumps(rearranged(document, rng, [*VALUES, None])))
        assert_cli_copes(data, "compare", "file", "--json")


@pytest.mark.parametrize("command", ["changes", "ministat"])
def test_series(command):
    rng = random.Random(command)
    values = [(120 if n > 7 else 100) + n % 3 for n in range(16)]
    text = "".join(f"r{n},{value}\n" if command == "changes" else f"{value}\n" for n, value in enumerate(values))
    for _ in range(30 * EFFORT):
        write("file", data := mutated(text.encode(), rng))
        assert_cli_copes(data, command, "file")


def plans():
    for page in sorted((ROOT / "docs").glob("*.md")):
        yield from re.findall("```toml\n(.*?)```", page.read_text(), re.DOTALL)
    yield from map(read_template, ("mitigations", "qemu", "ssh", "network", "source", "openbsd-history", "linux-pti"))


def test_plans_and_configurations_of_workers():
    rng = random.Random(1)
    texts = list(plans())
    for _ in range(300 * EFFORT):
        text = rng.choice(texts)
        data = (
            mutated(text.encode(), rng) if rng.random() < 0.2 else tomli_w.dumps(rearranged(tomllib.loads(text), rng))
        )
        with understood_or_refused(data):
            (load_config if text.startswith("# worker") else kerncost.load_plan)(Path(write("plan.toml", data)))


def test_the_log_of_cvs():
    entry = "-" * 28 + "\nrevision 1.{0}\ndate: 2024-01-0{0} 12:00:00 +0000;  author: tests;  state: Exp;\nChange\n"
    rng = random.Random(1)
    log = "\nRCS file: /cvs/a.c,v\n" + entry.format(2) + entry.format(1) + "=" * 77 + "\n"
    assert len(commits_in_log(log.splitlines(keepends=True))) == 2
    for _ in range(100 * EFFORT):
        with understood_or_refused(data := mutated(log.encode(), rng)):
            commits_in_log(data.decode(errors="replace").splitlines(keepends=True))


@pytest.mark.agent
def test_requests_to_the_agent(scratch):
    """No request can name a file outside the test's folder, a program other than `true`, or another process."""
    Path("bin").mkdir()
    Path("bin/true").symlink_to(need("true"))
    start = [("arg", "true"), ("env", "A=b"), ("cpus", 0), ("ssbd", "on"), ("timeout_ms", 200)]
    requests = [
        encode("hello", [("env", "A"), ("silence", 9)]),
        encode("write", [("path", "file"), ("content", "a b\n"), ("mode", 420)]),
        encode("read", [("prefix", "fi"), ("path", "le"), ("path", "x")]),
        encode("list", [("path", "bin")]),
        encode("lock", [("path", "lock"), ("mode", 384)]),
        encode("start", start),
        "ask child=ID say=go cpu=0 timeout_ms=200",
        "slice child=ID turn_ms=1 seed=1 cpu=0 timeout_ms=200",
        "run child=ID timeout_ms=200",
        "end child=ID",
    ]
    rng = random.Random(1)
    variables = {"PATH": f"{scratch}/bin", "ASAN_OPTIONS": "detect_leaks=0"}
    for _ in range(40 * EFFORT):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([agent_program(), "serve"], env=variables, bufsize=0, **pipes) as agent:
            agent.stdin.write(f"{encode('start', start)}\n".encode())
            child = Message.parse([agent.stdout.readline() for _ in range(3)][-1]).text("child")
            line = mutated(rng.choice(requests).encode(), rng).replace(b"ID", child.encode())
            line = b"" if set(unquote_to_bytes(line)) & set(b"/.") else line
            with suppress(BrokenPipeError):
                agent.stdin.write(line + b"\n")
                # Its input stays open for a moment, or it would give up any request that waits.
                select.select([agent.stdout], [], [], 1)
            errors = agent.communicate(timeout=60)[1]
        assert agent.returncode in (0, 1, -signal.SIGALRM), (line, errors)
        assert not re.search(rb"Sanitizer|runtime error", errors), (line, errors)


@pytest.mark.agent
def test_a_garbled_reply_never_gives_a_number(monkeypatch):
    receive = Agent._receive_line
    rng = random.Random(1)
    # The number of replies until one is garbled.
    left = [0]

    def garbling(agent, seconds):
        line = spoilt = receive(agent, seconds)
        left[0] -= line.startswith(b"ok")
        while left[0] == 0 and spoilt == line and line.startswith(b"ok"):
            spoilt = mutated(line, rng).replace(b"\n", b"") or b"?"
        return spoilt

    monkeypatch.setattr(Agent, "_receive_line", garbling)
    left[0] = -1
    run(GETPPID, {"command": "true"}, rounds=1)
    replies = -left[0]
    for _ in range(5 * EFFORT):
        # The last few depend on how the probe is calibrated.
        left[0] = rng.randint(1, replies - 10)
        with pytest.raises(kerncost.TargetError, match="garbled"):
            run(GETPPID, {"command": "true"}, rounds=1)


def test_what_fuzzing_has_found():
    for name in ("tcpbench", "iperf3"):
        text = RESULTS["tcpbench"].replace("Conn: 1", f"Conn: {'9' * 5000}", 1)
        text = text if name == "tcpbench" else RESULTS[name].replace("0   receiver", f"0.1 ms 1/{'9' * 5000} receiver")
        assert kerncost.compare(write("file", text), format=name).analysis.dataset.series
    assert commits_in_log(["-" * 28 + "\n", "revision 1.2\n", "date: 2024-01-00 12:00:00;  author: x;\n"]) == []
    run({"command": "true"})
    write("store.sqlite", Path("store.sqlite").read_bytes().replace(b"CREATE TABLE runs", b"CREATE \xd8ABLE runs"))
    assert "damaged" in cli("list", status=2).stderr
