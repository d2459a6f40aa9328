import subprocess
from pathlib import Path

import pytest
from crew import jobs, submit, worker_config
from servers import execute
from sources import BROKEN, GitRepository, history, source_plan, work
from support import cli, eventually, write

NOTIFY = 'test ! -e mute && { echo "$KERNCOST_EVENT $KERNCOST_COMMIT" >> events; cat >> texts; }'


def events():
    return [each.strip() for each in Path("events").read_text().splitlines()] if Path("events").exists() else []


@pytest.fixture
def upstream(postgres):
    """The worker watches a clone of it."""
    repository = history(GitRepository(), 2, {})
    subprocess.run(["git", "clone", "-q", "repo", "clone"], check=True)
    source_plan(repository, source={"repo": "clone"})
    return repository


def watch(**keys):
    schedule = {"plan": "plan.toml", "targets": ["here"], "cron": "0 0 29 2 *", "notify": NOTIFY, "step": 4}
    return worker_config({"here": {}}, schedules={"watch": schedule | keys})


@pytest.fixture
def night(crew, upstream):
    crew.serving(watch(report="site"))

    def run(ending="done"):
        (job,) = submit("--schedule", "watch", "--target", "here")
        eventually(lambda: jobs()[job].state in ("done", "failed"), 120, 0.2)
        assert jobs()[job].state == ending
        return jobs()[job]

    return run


def push(repository, count):
    for _ in range(count):
        repository.commit({"note": f"{len(repository.revisions)}\n"})


def test_a_slow_commit_is_told_of_once_and_harmless_ones_never(upstream, night):
    night()
    push(upstream, 10)
    assert "3 revisions, 0 changes" in night().note
    assert events() == []
    push(upstream, 1)
    guilty = upstream.commit(work(1200), "Count further; $(touch hacked)")
    push(upstream, 2)
    night()
    assert events() == [f"change {guilty}"]
    text = Path("texts").read_text()
    assert f"at {guilty[:12]} (Count further; $(touch hacked))" in text.splitlines()[0]
    assert not Path("hacked").exists()
    assert any(guilty[:12] in each.read_text() for each in Path("site").rglob("*.html"))
    push(upstream, 4)
    night()
    assert events() == [f"change {guilty}"]


@pytest.mark.slow
def test_a_night_that_produces_nothing_or_fails_is_told_of(upstream, night):
    night()
    night()
    upstream.commit(BROKEN)
    night()
    upstream.path.rename("gone")
    night("failed")
    assert events() == ["nothing", "nothing", "failed"]
    text = Path("texts").read_text()
    assert all(each in text for each in ("no new commit", "gives no value", "queue retry 4"))


@pytest.mark.slow
def test_a_notification_that_fails_is_sent_the_next_night(upstream, night):
    night()
    write("mute", "")
    guilty = upstream.commit(work(1200))
    assert "`notify` failed" in night("failed").note
    Path("mute").unlink()
    night()
    assert events() == [f"change {guilty}"]


def test_two_workers_start_each_scheduled_night_once(crew, upstream, postgres):
    # The sixth field is for seconds.
    config = watch(cron="* * * * * */5", fetch=False)
    workers = [crew.start(config) for _ in range(2)]
    eventually(events, 120, 0.2)
    for worker in workers:
        worker.terminate()
    assert [worker.wait() for worker in workers] == [0, 0]
    ticks = [tick for (tick,) in execute(postgres, "SELECT args -> 'timestamp' FROM procrastinate_jobs")]
    assert len(set(ticks)) == len(ticks) > 1
    assert "no worker has had a schedule" in cli("submit", "--schedule", "wach", "--target", "here", status=2).stderr


@pytest.mark.slow
def test_a_drift_and_a_broken_tip_are_told_of(upstream, night):
    source_plan(upstream, source={"repo": "clone", "relink": "cc -o program *.o", "between": "reboot"})
    night()
    for number in range(1, 33):
        upstream.commit(work(1000 + 2 * number))
    night()
    assert (events(), "has drifted, +6." in Path("texts").read_text()) == (["change"], True)
    upstream.commit(work(1066))
    upstream.commit({"note": "more"})
    upstream.commit({"note": "and more"})
    upstream.commit(BROKEN)
    assert "has no value at the newest revision" in night().note
    assert events() == ["change", "incomplete"]
