"""Two-ended and forwarded traffic, between network namespaces that the test makes."""

import os
import subprocess

import pytest
from support import by_config, cli, codes, make_plan, missing, need, number_in, run, spawn, write_plan

import kerncost

LINKS = {"left": "10.77.1", "right": "10.77.2"}


@pytest.fixture
def targets(scratch_folder):
    """left - machine - right"""
    if os.geteuid():
        pytest.skip("network namespaces take root")
    space = {name: f"kerncost-{os.getpid()}-{name}" for name in ("machine", *LINKS)}

    def ip(line):
        return subprocess.run([need("ip"), *line.split()], check=False).returncode

    try:
        if any(ip(f"netns add {name}") or ip(f"-n {name} link set lo up") for name in space.values()):
            missing("network namespaces are not allowed here")
        for side, net in LINKS.items():
            for line in (
                f"-n {space['machine']} link add {side} up type veth peer name wire netns {space[side]}",
                f"-n {space['machine']} address add {net}.1/24 dev {side}",
                f"-n {space[side]} address add {net}.2/24 dev wire",
                f"-n {space[side]} link set wire up",
                f"-n {space[side]} route add default via {net}.1",
            ):
                assert ip(line) == 0
        assert ip(f"netns exec {space['machine']} sysctl -q net.ipv4.ip_forward=1") == 0
        addresses = {"machine": "10.77.1.1", "left": "10.77.1.2", "right": "10.77.2.2"}
        yield {
            name: {"enter": ["ip", "netns", "exec", space[name]], "address": address, "scratch": str(scratch_folder)}
            for name, address in addresses.items()
        }
    finally:
        for name in space.values():
            ip(f"netns delete {name}")


@pytest.mark.slow
def test_either_end_can_be_on_a_peer_and_traffic_can_be_forwarded(targets):
    need("iperf3"), need("redis-server")
    workloads = [
        {"name": "served", "use": "redis_get", "client": "left"},
        {"name": "sent", "use": "iperf3_tcp", "server": "right"},
        {"name": "forwarded", "use": "stream_udp", "client": "left", "server": "right"},
    ]
    result = run(*workloads, targets=targets, size="quick", rounds=1)
    assert [(trial.target, trial.reason) for trial in result.trials] == [("machine", None)] * 6
    log = kerncost.load_log("last", result.trials[2])
    assert '"local_host":\t"10.77.2.1"' in log
    assert '"remote_host":\t"10.77.2.2"' in log
    assert "peer.left" in result.run.machines["machine"].state


def test_a_routers_own_setting_is_switched_and_a_path_around_it_is_noticed(targets):
    targets["machine"]["allow"] = ["runtime"]
    forwarded = {"use": "stream_tcp", "client": "left", "server": "right"}
    configs = {"a": {}, "b": {"sysctl.net.ipv4.conf.all.rp_filter": 2}}
    cli("enroll", write_plan(forwarded, targets=targets))
    result = run(forwarded, configs=configs, targets=targets, size="quick", rounds=1)
    assert result.findings.complete
    assert "side_effect" not in codes(result.findings)
    targets["right"] = targets["left"]
    comparison = by_config(run(forwarded, targets=targets, size="quick", rounds=1))["b"]
    assert "the traffic did not pass through machine, which forwarded 0 packets" in comparison.reason


def test_a_namespaces_setting_is_never_undone_in_another(targets, scratch):
    machine, left = targets["machine"] | {"allow": ["runtime"], "silence": 600}, targets["left"]
    ttl = "/proc/sys/net/ipv4/ip_default_ttl"
    subprocess.run([*machine["enter"], "sh", "-c", f"echo 50 > {ttl}"], check=True)
    waiting = {"command": f"if grep -q 33 {ttl}; then echo $$ > {scratch}/pid; exec sleep 600; fi"}
    plan = write_plan(waiting, configs={"a": {}, "b": {"sysctl.net.ipv4.ip_default_ttl": 33}}, target=machine)
    cli("enroll", plan)
    with spawn("run", plan) as controller:
        number_in("pid")
        controller.kill()
    assert (
        "another network namespace"
        in cli("restore", write_plan(waiting, name="left.toml", target=left), status=3).stderr
    )
    cli("restore", plan)
    assert [subprocess.check_output([*target["enter"], "cat", ttl]) for target in (machine, left)] == [b"50\n", b"64\n"]


@pytest.mark.parametrize(
    ("workload", "targets", "message"),
    [
        ({"client": "a"}, {"m": {}, "a": {}}, "targets.m.address: this key is required"),
        ({"client": "a"}, {"m": {"address": "lab1"}, "a": {}}, "not a numeric address"),
        ({"client": "a"}, {"m": {"kind": "qemu"}, "a": {}}, "a guest has no network"),
        ({"client": "a", "server": "a"}, {"m": {}, "a": {}}, "m would have no part"),
        ({"client": "a"}, {"a": {}}, "the target under test has no role"),
        ({"use": "fio", "client": "a"}, {"m": {}, "a": {}}, "fio has only one end"),
    ],
)
def test_a_mistake_about_roles(workload, targets, message):
    with pytest.raises(kerncost.PlanError, match=message):
        make_plan({"use": "iperf3"} | workload, targets=targets)


@pytest.mark.slow
@pytest.mark.usefixtures("non_free_programs")
def test_netperf_memcached_and_wrk_reach_a_peer(targets):
    need("memcached"), need("wrk")
    workloads = [
        {"use": "netperf_udp_stream", "client": "left", "server": "right"},
        {"use": "memcached", "client": "left"},
        {"use": "wrk", "server": "right", "params": {"rate": 0}},
    ]
    result = run(*workloads, targets=targets, size="quick", rounds=1)
    assert [trial.reason for trial in result.trials] == [None] * 6
