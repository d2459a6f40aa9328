"""Nightly jobs, and the notices that they send."""

import subprocess
from pathlib import Path

import pytest
from guarded_program import CONFIGS, guarded
from servers import execute
from sources import BROKEN, GitRepository, history, source_plan, work
from support import cli, eventually, need, write
from workers import jobs, submit, worker_config

NOTIFY = 'test ! -e mute && { echo "$KERNCOST_EVENT $KERNCOST_COMMIT" >> events; cat >> texts; }'


def events():
    return [line.strip() for line in Path("events").read_text().splitlines()] if Path("events").exists() else []


@pytest.fixture
def upstream(postgres):
    """A git repository. The schedule's plan uses a clone of it."""
    repository = history(GitRepository(), 2, {})
    subprocess.run(["git", "clone", "-q", "repo", "clone"], check=True)
    source_plan(repository, source={"repo": "clone"})
    return repository


def nightly_config(**keys):
    schedule = {"plan": "plan.toml", "targets": ["here"], "cron": "0 0 29 2 *", "notify": NOTIFY, "step": 4}
    return worker_config({"here": {}}, schedules={"watch": schedule | keys})


@pytest.fixture
def night(workers, upstream):
    """A function that runs one nightly job, checks the state that it ends in, and returns it."""
    workers.start_and_wait(nightly_config(report="site"))

    def run(state="done"):
        (job,) = submit("--schedule", "watch", "--target", "here")
        eventually(lambda: jobs()[job].state in ("done", "failed"), 120, 0.2)
        assert jobs()[job].state == state
        return jobs()[job]

    return run


def push(repository, count):
    for _ in range(count):
        repository.commit({"note": f"{len(repository.revisions)}\n"})


@pytest.mark.slow
def test_a_notice_can_say_which_functions_the_commit_touches(workers, upstream):
    need("perf")
    workers.start_and_wait(nightly_config(explain=True))
    for _ in range(2):
        (job,) = submit("--schedule", "watch", "--target", "here")
        eventually(lambda job=job: jobs()[job].state in ("done", "failed"), 240, 0.2)
        assert jobs()[job].state == "done"
        upstream.commit(work(20_000_000))
        push(upstream, 1)
    text = " ".join(Path("texts").read_text().split())
    assert "Under the profiler, CPU time per run went from" in text
    assert "work()" in text


def test_a_slow_commit_is_announced_once_and_harmless_ones_never(upstream, night):
    night()
    push(upstream, 10)
    assert "3 revisions, 0 changes" in night().note
    assert events() == []
    push(upstream, 1)
    culprit = upstream.commit(work(1200), "Count further; $(touch hacked)")
    push(upstream, 2)
    night()
    assert events() == [f"change {culprit}"]
    text = Path("texts").read_text()
    assert f"at {culprit[:12]} (Count further; $(touch hacked))" in text.splitlines()[0]
    assert not Path("hacked").exists()
    assert any(culprit[:12] in page.read_text() for page in Path("site").rglob("*.html"))
    push(upstream, 4)
    night()
    assert events() == [f"change {culprit}"]


@pytest.mark.slow
def test_a_night_that_produces_nothing_or_fails_sends_a_notice(upstream, night):
    night()
    night()
    upstream.commit(BROKEN)
    night()
    upstream.path.rename("gone")
    night("failed")
    assert events() == ["nothing", "nothing", "failed"]
    text = Path("texts").read_text()
    assert all(words in text for words in ("no new commit", "gives no value", "queue retry 4"))


@pytest.mark.slow
def test_a_notification_that_fails_is_sent_the_next_night(upstream, night):
    night()
    write("mute", "")
    culprit = upstream.commit(work(1200))
    assert "`notify` failed" in night("failed").note
    Path("mute").unlink()
    night()
    assert events() == [f"change {culprit}"]


@pytest.mark.slow
def test_a_triaged_change_sends_no_further_notice(upstream, night):
    night()
    write("mute", "")
    culprit = upstream.commit(work(1200))
    night("failed")
    cli("triage", culprit, "--expected")
    Path("mute").unlink()
    push(upstream, 1)
    night()
    assert events() == []
    worse = upstream.commit(work(1500))
    night()
    assert events() == [f"change {worse}"]


def test_two_workers_start_each_scheduled_night_once(workers, upstream, postgres):
    # The sixth field is for seconds.
    config = nightly_config(cron="* * * * * */5", fetch=False)
    processes = [workers.start(config) for _ in range(2)]
    eventually(events, 120, 0.2)
    for worker in processes:
        worker.terminate()
    assert [worker.wait() for worker in processes] == [0, 0]
    ticks = [tick for (tick,) in execute(postgres, "SELECT args -> 'timestamp' FROM procrastinate_jobs")]
    assert len(set(ticks)) == len(ticks) > 1
    assert "no worker has had a schedule" in cli("submit", "--schedule", "wach", "--target", "here", status=2).stderr


@pytest.mark.slow
def test_a_drift_and_a_broken_tip_are_announced(upstream, night):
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


@pytest.mark.slow
def test_a_change_under_one_config_is_bisected_there_and_announced_once(upstream, night):
    source = {"repo": "clone", "between": "reboot", "follow": {"configs": "all"}}
    source_plan(upstream, configs=CONFIGS, source=source)
    upstream.commit(guarded(1000, 1100))
    night()
    push(upstream, 1)
    culprit = upstream.commit(guarded(1000, 1300))
    push(upstream, 1)
    assert "1 revision, 2 changes" in night().note
    text = Path("texts").read_text()
    assert all(words in text for words in ("work under on:", "work, cost of on against off:", "points worse"))
    push(upstream, 1)
    night()
    assert events() == [f"change {culprit}"]
