"""Inputs: the files, programs and variables that a build, a boot or a workload reads besides the plan.

A measurement is reused only while its inputs are unchanged.
"""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kerncost.model.runs import Run, Trial

# A digest for each input, by its label: a file's path, a program's name, $NAME for a variable, or a few words.
Inputs = dict[str, str]
# All inputs of a run, by the owner that reads them: BUILD_OWNER, BOOT_OWNER, and each `workload_owner`.
InputRecord = dict[str, Inputs]

BUILD_OWNER = "the build"
BOOT_OWNER = "the boot"
# A key in a machine's state: the InputRecord at the start of the run, as JSON.
INPUT_RECORD = "inputs"
# A key in a trial's state: the new digests of the workload's files that were written since its last trial, as JSON.
FILES_WRITTEN = "evidence.files_written"
# A key in a trial's state: the input files that changed while the build ran.
CHANGED_IN_BUILD = "evidence.changed_in_build"
# A key in a trial's state: its run had no InputRecord, and so was resumed without a check.
INPUTS_UNCHECKED = "evidence.inputs_unchecked"
# The start of the digest of a file that belongs to the operating system.
SYSTEM_FILE_PREFIX = "system:"
# How many changed inputs a message names.
_MAX_NAMED = 4


def workload_owner(name: str) -> str:
    """Returns the key of a workload's inputs in an InputRecord."""
    return f"the workload {name}"


def _has_changed(label: str, old: str | None, new: str | None, *, with_system: bool) -> bool:
    """True if an input's two digests differ in a way that counts. None stands for an input that is absent."""
    if not old or not new:
        # A file that only one side has does not count: its absence fails a trial, or it is an output.
        return label.startswith("$") and old != new
    if old.startswith(SYSTEM_FILE_PREFIX) and new.startswith(SYSTEM_FILE_PREFIX) and not with_system:
        return False
    return old != new


def changed_inputs(then: Inputs, now: Inputs, *, with_system: bool = True) -> list[str]:
    """Returns the labels of the inputs that have changed. `with_system` includes the operating system's files."""
    labels = sorted(then.keys() | now.keys())
    return [label for label in labels if _has_changed(label, then.get(label), now.get(label), with_system=with_system)]


def describe_input_changes(then: InputRecord, now: InputRecord, *, with_system: bool = True) -> str | None:
    """Returns what has changed, such as "$CFLAGS has changed for the build"; None if nothing has."""
    sentences = []
    for owner in then:
        if owner in now and (labels := changed_inputs(then[owner], now[owner], with_system=with_system)):
            more = f" and {len(labels) - _MAX_NAMED} more" if len(labels) > _MAX_NAMED else ""
            verb = "has" if len(labels) == 1 else "have"
            sentences.append(f"{', '.join(labels[:_MAX_NAMED])}{more} {verb} changed for {owner}")
    return "; ".join(sentences) or None


class _FileWrite(NamedTuple):
    """A write to an input file: the round in which it was noticed, and the file's digest after it."""

    round: int
    digest: str


class InputHistory:
    """How the inputs of a run on one target changed from round to round, as its trials have recorded it."""

    def __init__(self, run: Run, target: str, trials: Iterable[Trial]) -> None:
        stored_record = run.machines[target].state.get(INPUT_RECORD)
        # False for a run that a version without input records began.
        self.is_recorded = stored_record is not None
        self._initial: InputRecord = json.loads(stored_record or "{}")
        self._has_second_round = len(run.rounds) > 1
        # By owner and label, in the order of time.
        self._writes: dict[tuple[str, str], list[_FileWrite]] = {}
        for trial in trials:
            if trial.target == target and FILES_WRITTEN in trial.state:
                owner = workload_owner(trial.workload)
                written: Mapping[str, str] = json.loads(trial.state[FILES_WRITTEN])
                for label, digest in written.items():
                    self._writes.setdefault((owner, label), []).append(_FileWrite(trial.round, digest))

    def _is_output(self, owner: str, label: str) -> bool:
        """True if the workload itself writes the file, which shows in a write in each of the first two rounds."""
        rounds = {write.round for write in self._writes.get((owner, label), [])}
        return 1 in rounds and (2 in rounds or not self._has_second_round)

    def latest(self) -> InputRecord:
        """Returns the inputs as the last trial left them, without the files that the workloads write."""
        record: InputRecord = {owner: {} for owner in self._initial}
        for owner, inputs in self._initial.items():
            for label, initial_digest in inputs.items():
                if not self._is_output(owner, label):
                    writes = self._writes.get((owner, label))
                    record[owner][label] = writes[-1].digest if writes else initial_digest
        return record

    def edits(self, workload: str) -> dict[str, int]:
        """Returns the workload's inputs that changed after the first round, with the round in which each first did."""
        owner = workload_owner(workload)
        edits: dict[str, int] = {}
        for label, digest in self._initial.get(owner, {}).items():
            if self._is_output(owner, label):
                continue
            for write in self._writes.get((owner, label), []):
                if write.round > 1 and write.digest != digest:
                    edits.setdefault(label, write.round)
                digest = write.digest
        return edits
