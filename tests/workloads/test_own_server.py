"""A command with a `server`, and `kerncost run --server`."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from samples import output
from servers import is_listening
from support import (
    SIDES,
    analyse,
    cli,
    cli_json,
    codes,
    free_port,
    invented,
    make_plan,
    need,
    need_switch,
    primary,
    run,
    write,
)

import kerncost
from kerncost.errors import PlanError
from kerncost.model.workloads import SERVER_CPU, Metric

# Notes each start, listens late, and spins for each client as long as that asks.
SERVER = """import os, socket, time
open("starts", "a").write(f"{os.environ.get('SIDE')} {os.environ['HOME']} {os.environ.get('PORT')}\\n")
time.sleep(0.3)
if os.path.exists("socket"): os.unlink("socket")
with socket.socket(socket.AF_UNIX) as server:
    server.bind("socket"); server.listen()
    while client := server.accept()[0]:
        end = time.process_time() + float(client.recv(9))
        while time.process_time() < end: pass
        client.close()
"""
CLIENT = """import socket, sys
client = socket.socket(socket.AF_UNIX); client.connect("socket"); client.send(sys.argv[1].encode()); client.recv(1)
open("clients", "a").write("x")
print("speed: 12")
"""


def own(seconds=0.05, **keys):
    write("server.py", SERVER)
    write("client.py", CLIENT)
    return {"server": f"{sys.executable} server.py", "command": f"{sys.executable} client.py {seconds}"} | keys


def test_each_trial_starts_waits_for_warms_and_stops_the_server_in_the_users_folder(monkeypatch):
    monkeypatch.setenv("PORT", "mine")
    result = run(own(0.5), configs=SIDES, rounds=1)
    assert sorted(Path("starts").read_text().splitlines()) == [f"{side} {os.environ['HOME']} mine" for side in "ab"]
    assert Path("clients").read_text() == "xxxx"
    # The warm-up's CPU time is not in it.
    assert [0.5 <= trial.values["server_cpu"] < 1 for trial in result.trials] == [True, True]
    assert not any(Path(f"/proc/{trial.process}").exists() for trial in result.trials)


def test_one_line_measures_a_real_redis_and_shows_the_servers_cpu_time():
    port = free_port()
    server = f"{need('redis-server')} --port {port} --bind 127.0.0.1 --save ''"
    client = [need("redis-benchmark"), "-p", port, "-t", "get", "-n", 2000]
    document = cli_json("run", "--rounds", 2, "--server", server, "--", *client)
    metrics = {row["metric"]: row["primary"] for row in document["comparisons"] if row["mean"]}
    assert (metrics["rate"], metrics["server_cpu"], metrics["cpu_per_request"]) == (True, False, False)
    assert "cpu_per_request" in cli("show").stdout
    assert not is_listening(port)


@pytest.mark.parametrize(
    ("client", "sample", "unit", "rate", "requests"),
    [
        ("wrk -d 1 http://127.0.0.1:8080/", "wrk.txt", "requests/s", 762.47, 764),
        (["/usr/bin/ab", "-n", "1000", "http://127.0.0.1:8080/small"], "ab.txt", "requests/s", 2500, 1000),
        ("pgbench -S -T 5", "pgbench.txt", "tps", 8000.5, 40000),
    ],
)
def test_a_known_clients_rate_and_requests_are_read(client, sample, unit, rate, requests):
    (workload,) = make_plan({"server": "serve", "command": client}).workloads
    values, counted = workload.parse_output(output(sample))
    assert (workload.primary, values["rate"], counted) == (Metric("rate", unit, "higher", True), rate, requests)
    assert [metric.name for metric in workload.metrics].count("cpu_per_request") == 1


def test_wrks_errors_never_become_a_rate():
    (workload,) = make_plan({"server": "serve", "command": "wrk http://127.0.0.1:8080/"}).workloads
    with pytest.raises(ValueError, match="Non-2xx or 3xx responses"):
        workload.parse_output(output("wrk-404.txt"))


@pytest.mark.parametrize("client", ["wrk URL | tee log", "ab URL; ab URL", "taskset 1 pgbench", "wrk2 URL"])
def test_any_other_line_is_only_timed(client):
    assert make_plan({"server": "serve", "command": client}).workloads[0].primary.name == "real"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "rate", "requests"),
    [
        ("wrk -t 1 -c 2 -d 1", r"Requests/sec: +(\S+)", r"(\d+) requests in"),
        ("ab -n 2000", r"Requests per second: +(\S+)", r"Complete requests: +(\d+)"),
    ],
)
def test_a_real_client_of_nginx_is_read(client, rate, requests):
    need(client.split()[0])
    endpoint = f"127.0.0.1:{free_port()}"
    folders = " ".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    site = f"http {{ access_log off; {folders} server {{ listen {endpoint}; return 200 ok; }} }}"
    write("nginx.conf", f"daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}} {site}")
    server = f'{need("nginx")} -e stderr -p "$PWD" -c nginx.conf'
    workload = {"server": server, "command": f"{client} http://{endpoint}/", "warmup": 0}
    assert_read_from_the_log(run(workload, rounds=1), rate, requests)


@pytest.mark.slow
def test_a_real_pgbench_is_read(server):
    """The database is the tests' own, so the workload's server only has to stay."""
    write("load.sql", "select 1;")
    client = [need("pgbench"), "-n", "-f", "load.sql", "-t", "200", server.address()]
    result = run({"server": "sleep 100", "ready": "true", "command": client}, rounds=1)
    assert_read_from_the_log(result, r"tps = (\S+)", r"actually processed: (\d+)")


def assert_read_from_the_log(result, rate_pattern, requests_pattern):
    assert [trial.reason for trial in result.trials] == [None, None]
    for trial in result.trials:
        log = kerncost.load_log("last", trial)
        rate, requests = (float(re.search(pattern, log)[1]) for pattern in (rate_pattern, requests_pattern))
        assert trial.values["rate"] == rate
        assert trial.values["cpu_per_request"] == pytest.approx(1e6 * trial.values["server_cpu"] / requests)


def test_a_port_is_chosen_for_lines_that_name_it():
    workload = {
        "server": f"{need('redis-server')} --port $PORT --bind $ADDRESS --save ''",
        "command": "redis-benchmark -p $PORT -q -t get,set -n 200",
    }
    result = run(workload, rounds=1)
    assert (primary(result.findings).metric, result.findings.complete) == ("real", True)


def test_only_the_server_gets_the_per_process_settings():
    need_switch("process.ssbd")
    workload = own()
    workload["command"] += "; grep Store_Bypass /proc/self/status >> client.status"
    result = run(workload, configs={"a": {"process.ssbd": "on"}, "b": {"process.ssbd": "on"}}, rounds=1)
    assert {trial.state["process.ssbd"] for trial in result.trials} == {"on"}
    assert "mitigated" not in Path("client.status").read_text()


def test_a_rate_that_the_client_prints_can_be_the_metric():
    workload = own()
    arguments = ["--server", workload["server"], "--ready", "test -S socket", "--prepare", "rm -f socket"]
    document = cli_json("run", "--rounds", 1, *arguments, "--rate", r"speed: (\d+)", "--", workload["command"])
    row = next(row for row in document["comparisons"] if row["primary"] and row["mean"])
    assert (row["metric"], row["better"], row["mean"]) == ("rate", "higher", [12, 12])


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ("sleep 100 & exit 0", "It must stay in the foreground"),
        ("echo Address already in use; exit 1", "exit status 1: Address already in use"),
        ("sleep 100", "give a `ready` command"),
    ],
)
def test_a_server_that_does_not_come_up_gives_no_number(server, message):
    result = run({"server": server, "command": "true", "timeout": "2s"}, rounds=1)
    assert [(message in trial.reason, trial.values) for trial in result.trials] == [(True, {})] * 2


def test_a_client_that_does_not_reach_the_server_is_warned_of():
    assert "idle_server" in codes(run(own(command="sleep 0.2"), rounds=1).findings)
    assert "idle_server" not in codes(run(own(0.5), rounds=1).findings)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"server": " "}, "must be the shell command"),
        ({"server": "x", "turns": "slices"}, "does not go with `server`"),
        ({"ready": "true"}, "the workload has none"),
        ({"server": "x", "metrics": {"server_cpu": {"pattern": "(1)", "better": "lower"}}}, "Choose another"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(PlanError, match=message):
        make_plan({"command": "true", **keys})


def test_the_options_of_a_server_need_a_client():
    assert "--server is for a command after `--`" in cli("run", "--server", "x", status=2).stderr
    assert "--rate: the pattern needs one group" in cli("run", "--rate", "x", "--", "true", status=2).stderr


@pytest.mark.parametrize(("seconds", "is_warned"), [([2.01, 2.03, 2.02, 2.02], True), ([2.01, 2.4, 2.2, 2.3], False)])
def test_a_client_that_stops_after_a_fixed_time_is_warned_of(seconds, is_warned):
    stored, trials = invented(seconds, seconds)
    workload = replace(stored.workloads[0], metrics=(Metric("real", "s", primary=True), SERVER_CPU))
    trials = [replace(trial, values={"real": trial.values["time"], "server_cpu": 1}) for trial in trials]
    assert ("fixed_duration" in codes(analyse(replace(stored, workloads=(workload,)), trials))) == is_warned
