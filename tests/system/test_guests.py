"""Experiments in emulated guests that take too long for `make test`."""

import tomllib

import tomli_w
from support import GETPPID, cli, cli_json, guest, write, write_plan

from kerncost.plan.builtin import read_template


def test_attribute_charges_getppid_to_pti():
    document = cli_json("attribute", write_plan(GETPPID, target=guest(), rounds=2))
    (bill,) = document["bills"]
    assert {"pti", "spectre_v2", "buffer_clearing"} <= bill["groups"].keys()
    costs = {(item["part"], item["group"]): item["cost"]["change"] for item in bill["items"]}
    for part in ("alone", "left_out"):
        assert max(bill["groups"], key=lambda group: costs[part, group]) == "pti"
    assert costs["alone", "pti"] > 3 * max(costs["alone", group] for group in bill["groups"] if group != "pti")
    assert "Switched together: spectre_v2 is spectre_v2, its" in cli("show").stdout


def test_the_study_of_single_calls_runs_in_the_emulated_guest():
    plan = tomllib.loads(read_template("pti-calls")) | {"target": guest()}
    output = cli("run", write("plan.toml", tomli_w.dumps(plan)), "--quick", "--rounds", 1).stdout
    assert "segv_write_touched, pti=on" in output
    assert "minor_faults" in output
