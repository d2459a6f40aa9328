"""The warning that other programs keep the machine busy."""

import os
import signal
import subprocess
from dataclasses import replace

import pytest
from support import analyse, codes, invented, run

from kerncost.experiment.run import other_load
from kerncost.model.runs import OTHER_LOAD


@pytest.mark.parametrize(
    ("readings", "is_warned"),
    [
        (["1.9 of 2 CPUs cc1", "0.0 of 2 CPUs sshd", "1.0 of 2 CPUs cc1"], True),
        (["1.9 of 2 CPUs cc1", "0.0 of 2 CPUs sshd", "0.1 of 2 CPUs sshd"], False),
        (["1.0 of 64 CPUs cc1"] * 3, False),
    ],
)
def test_a_good_part_of_the_machine_must_be_busy_most_of_the_time(readings, is_warned):
    stored, trials = invented([10, 11, 12], [20, 21, 23])
    trials[::2] = [replace(trial, state={OTHER_LOAD: text}) for trial, text in zip(trials[::2], readings, strict=True)]
    assert ("busy_machine" in codes(analyse(stored, trials))) == is_warned


def test_a_program_that_is_not_the_runs_own_is_seen_beside_a_command(monkeypatch):
    monkeypatch.setattr(other_load, "_FIRST_SECONDS", 0.5)
    # Its shell ends, so it is no descendant of this process.
    script = "timeout 60 sh -c 'while :; do :; done' >/dev/null 2>&1 & echo $!"
    spinner = int(subprocess.check_output(script, shell=True))
    try:
        result = run({"command": "sleep 0.3"}, rounds=3)
    finally:
        os.kill(spinner, signal.SIGTERM)
    readings = [float(trial.state[OTHER_LOAD].split()[0]) for trial in result.trials if OTHER_LOAD in trial.state]
    assert readings
    assert min(readings) > 0
