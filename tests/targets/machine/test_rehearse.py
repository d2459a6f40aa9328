"""`kerncost rehearse`, and the replay of what it records."""

import json
from pathlib import Path

import pytest
from replay import NOT_REPLAYED, replay
from scripted_linux import TARGET, is_in_test_boot
from support import GETPPID, PTI, ROOT, cli, cli_json, guest, write, write_plan

RECORDINGS = sorted((ROOT / "tests/data/rehearsals").glob("*.json"))


def outcomes(document):
    return {check["step"]: check["outcome"] for check in document["checks"]}


def failed(document):
    return {check["step"]: check for check in document["checks"] if check["outcome"] == "failed"}


def assert_replays_alike(recorded, monkeypatch):
    expected = {step: outcome for step, outcome in outcomes(recorded).items() if step not in NOT_REPLAYED}
    assert {step: check.outcome for step, check in replay(recorded, monkeypatch).items()} == expected


def test_every_step_is_tried_with_the_protection_on_and_the_recording_replays(linux, monkeypatch):
    before = linux.files()
    linux.put({"/kernel/on-boot": linux.text("/kernel/on-boot") + "\ncat /proc/cmdline >> /kernel/all-boots"})
    reset = ["ssh", "linux", "shutdown -r now"]
    plan = write_plan(GETPPID, configs=PTI, target=TARGET | {"reset": reset})
    document = cli_json("rehearse", plan, "--reset", "--record", "recording.json")
    assert document["passed"]
    assert {step for step, outcome in outcomes(document).items() if outcome != "passed"} == {"guest", "console"}
    boots = linux.text("/kernel/all-boots").splitlines()
    assert [("kerncost.boot" in flags, "kpti=1" in flags) for flags in boots] == [(True, True), *[(False, True)] * 2]
    assert linux.files() == before
    with monkeypatch.context() as patch:
        assert_replays_alike(json.loads(Path("recording.json").read_text())["targets"][0], patch)


def test_each_failure_has_its_cause_and_a_remedy_and_the_recording_has_no_secrets(linux, monkeypatch):
    secrets = {
        "password": "grub.pbkdf2.sha512.10000.AB12",
        "disk": "0c7d6a52-3a0e-4f0b-9d55-1d2e3f405162",
        "address": "192.0.2.17",
        "user": "operator",
        "serial": "S3Z9NB0K",
    }
    menu = "password_pbkdf2 admin {password}\nsearch --fs-uuid {disk}\nset server={address}\n".format(**secrets)
    linux.put({"/boot/grub2/grub.cfg": menu + linux.text("/boot/grub2/grub.cfg"), "/kernel/who": "operator pts/1"})
    linux.put({"/dev/kmsg": linux.text("/dev/kmsg") + "\nusb 1-1: SerialNumber: {serial}".format(**secrets)})
    plan = write_plan({"command": "no-such-program"}, configs=PTI, target=TARGET | {"reset": "ipmi -P hunter2"})
    document = cli_json("rehearse", plan, "--record", "recording.json", status=2)
    failures = failed(document)
    assert "no-such-program is not found" in failures["programs"]["detail"]
    assert "others are logged in" in failures["boot loader"]["detail"]
    assert all(check["remedy"] for check in failures.values())
    assert (outcomes(document)["test boot"], linux.boots) == ("not_reached", 0)
    text = Path("recording.json").read_text()
    assert not [secret for secret in (*secrets.values(), "scripted", "hunter2") if secret in text]
    with monkeypatch.context() as patch:
        assert_replays_alike(json.loads(text)["targets"][0], patch)


def test_a_guard_that_does_not_start_with_the_boot_is_found_out(linux, monkeypatch):
    monkeypatch.setattr("kerncost.targets.machine.restoration._RESCUE_SECONDS", 8)
    # A scripted boot ends no process, so this one ends the guard as a real one would; and cron starts nothing.
    on_boot = linux.text("/kernel/on-boot").replace("/etc/cron.d/kerncost-*", "none")
    linux.put({"/kernel/on-boot": f"{on_boot}\n[ $(wc -l < boots) != 2 ] || echo 600 > /var/lib/kerncost/grace"})
    before = linux.files()
    document = cli_json("rehearse", write_plan(GETPPID, configs=PTI, target=TARGET | {"boot_timeout": 3}), status=3)
    assert "the guard has not restored linux" in failed(document)["way back"]["detail"]
    assert (is_in_test_boot(linux), linux.files()) == (False, before)


def test_a_rehearsal_needs_the_consent_of_the_run(linux):
    plan = write_plan(GETPPID, configs=PTI, target=TARGET | {"allow": []})
    assert 'allow = ["reboot"]' in cli("rehearse", plan, status=2).stdout
    cli("enroll", "--undo", write_plan(GETPPID, configs=PTI, target=TARGET))
    assert "is not enrolled" in cli("rehearse", "plan.toml", status=2).stdout
    assert linux.boots == 0


def test_a_plan_without_reboots_gets_none(linux):
    plan = write_plan(GETPPID, configs={"a": {}, "b": {"turbo": "off"}}, target=TARGET)
    found = outcomes(cli_json("rehearse", plan))
    assert (found["guard"], found["test boot"], linux.boots) == ("passed", "not_needed", 0)


def test_a_machine_that_cannot_be_reached_fails_the_first_step(machine):
    write("known_hosts", "")
    text = cli("rehearse", write_plan(GETPPID, target=machine), status=3).stdout
    assert "Host key verification failed" in text
    assert "1 step failed" in text


def test_for_a_guest_one_is_booted():
    document = cli_json("rehearse", write_plan(GETPPID, configs=PTI, target=guest()))
    assert (outcomes(document)["guest"], outcomes(document)["root"]) == ("passed", "not_needed")


def test_a_recording_never_replaces_a_file():
    write("notes", "mine")
    assert "cannot write notes" in cli("rehearse", write_plan(GETPPID), "--record", "notes", status=2).stderr
    assert Path("notes").read_text() == "mine"


@pytest.mark.parametrize("file", RECORDINGS, ids=lambda file: file.stem)
def test_recordings_of_real_machines_replay(file, monkeypatch):
    for recorded in json.loads(file.read_text())["targets"]:
        with monkeypatch.context() as patch:
            assert_replays_alike(recorded, patch)
