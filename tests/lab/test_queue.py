"""What the queue's tables record, without any worker."""

from types import SimpleNamespace

import pytest
from support import cli, cli_json, write_plan
from workers import submit

from kerncost.lab.announcements import AnnouncementLog
from kerncost.model.following import Subject
from kerncost.store.store import Store

pytestmark = pytest.mark.usefixtures("postgres")


def test_a_waiting_job_is_cancelled_and_retried():
    (job_id,) = submit(write_plan({"command": "true"}))
    assert "only one that failed" in cli("queue", "retry", job_id, status=2).stderr
    assert cli_json("queue", "cancel", job_id, "--json")["jobs"][0]["state"] == "cancelled"
    assert "has ended already" in cli("queue", "cancel", job_id, status=2).stderr
    assert cli_json("queue", "retry", job_id, "--json")["jobs"][0]["state"] == "waiting"
    assert "there is no job" in cli("queue", "cancel", 2**63, status=2).stderr
    assert "All machines are in service" in cli("queue", "retry", "--machine", "lab1", status=2).stderr


def test_a_drift_is_new_again_once_it_has_doubled():
    first, grown, doubled = (
        SimpleNamespace(subject=Subject("work"), previous="a", change=percent, change_percent=percent)
        for percent in (4, 7, 8)
    )
    with Store() as store:
        announced = AnnouncementLog(store, "history")
        announced.add_drift(first)
        assert announced.new_drifts([first, grown, doubled]) == [doubled]
        assert AnnouncementLog(store, "another history").new_drifts([first]) == [first]
