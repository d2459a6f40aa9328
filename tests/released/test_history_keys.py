"""The keys by which stored points join a history. If one changed, every user's history would start anew."""

import hashlib
import json

import pytest
import tomli_w
from golden import assert_kept
from sources import RECIPE, GitRepository, history, source_plan
from support import SCORE, cli_json, document, guest, write

import kerncost


def history_key(repository, where, guest_keys):
    """The released formula, written out."""
    source = {"repo": str(repository.path), "module": None, "preset": None, "kconfig": {}, "kernel": None}
    source |= {key: RECIPE[key] for key in ("build", "relink", "outputs")}
    source |= {"on": "controller", "between": "reorder", "repeats": 1}
    parts = [source, [], [], {"env.MODE": "fast"}, where, guest_keys]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def swept(repository, **tables):
    plan = source_plan(repository, configs={"base": {"env.MODE": "fast"}}, **tables)
    campaign = kerncost.sweep(plan, start=repository.revisions[0], rounds=2).campaign
    (machine,) = kerncost.load_run(kerncost.list_runs(campaign.id)[0].id).run.machines.values()
    return plan, campaign, machine


def test_the_key_of_a_history_and_the_keys_of_its_requests():
    repository = history(GitRepository(), 2, {})
    plan, campaign, machine = swept(repository)
    assert campaign.history == history_key(repository, machine.id, None)
    assert campaign.request["recipe"] == history_key(repository, "", None)
    bisection = kerncost.bisect(plan, good=repository.revisions[0], max_trials=10).campaign
    assert bisection.history == campaign.history
    found = {}
    for stored in (kerncost.load_campaign(own.id).campaign for own in (campaign, bisection)):
        found |= {f"{stored.kind}.request.{key}": type(value).__name__ for key, value in stored.request.items()}
        found[f"{stored.kind}.outcome.stop_reason"] = type(stored.outcome["stop_reason"]).__name__
    assert_kept("campaign_requests", found)


@pytest.mark.slow
def test_the_key_of_a_history_in_a_guest():
    repository, target = history(GitRepository(), 1, {}), guest(cpu="qemu64")
    _, campaign, machine = swept(repository, target=target)
    keys = {"kernel": target["kernel"], "accel": "tcg", "cpu": "qemu64", "cpus": 1, "threads": 1, "memory": 512 << 20}
    keys |= {"cmdline": "", "share": [], "programs": [], "modules": [], "image": None, "agent": None}
    assert campaign.history == history_key(repository, machine.id, keys)


def test_the_definitions_of_workloads():
    listed = cli_json("workloads")
    names = [entry["name"] for kind in ("workloads", "benchmarks") for entry in listed[kind]]
    tables = [{"name": name, "use": name} for name in names]
    tables.append({"name": "own", "command": "./bench", "cwd": "/srv", "prepare": "sync", "metrics": SCORE})
    workloads = kerncost.load_plan(write("plan.toml", tomli_w.dumps(document(*tables) | {"folder": "/srv"}))).workloads
    assert_kept("workload_definitions", {workload.name: workload.fingerprint for workload in workloads})
