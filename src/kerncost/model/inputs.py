"""Inputs: what a build or a workload reads besides the plan. What was measured is reused only while they stay."""

import json
from collections.abc import Iterable, Mapping

from kerncost.model.runs import Run, Trial

# A digest for each input, by its label: a file's path, a program's name, $NAME for a variable, or a few words.
Inputs = dict[str, str]
# The inputs of BUILD_OWNER, of BOOT_OWNER, and of each `workload_owner`.
InputRecord = dict[str, Inputs]

BUILD_OWNER, BOOT_OWNER = "the build", "the boot"
# In a machine's state: a run's InputRecord at its start, as JSON.
RECORD = "inputs"
# In a trial's state: as JSON, the new digests of the workload's files that were written since its last trial.
FILES_WRITTEN = "evidence.files_written"
# In a trial's state: files of the build that changed while it ran; and that a run without a record was resumed.
CHANGED_IN_BUILD, UNCHECKED = "evidence.changed_in_build", "evidence.inputs_unchecked"
# Starts the digest of a file that belongs to the operating system.
SYSTEM = "system:"
_MOST_NAMED = 4


def workload_owner(name: str) -> str:
    return f"the workload {name}"


def changed_inputs(then: Inputs, now: Inputs, *, with_system: bool = True) -> list[str]:
    """The labels that differ. A file that only one side has is none: its lack fails a trial, or it is an output."""
    changed = []
    for label in sorted(then.keys() | now.keys()):
        old, new = then.get(label), now.get(label)
        if old and new and old.startswith(SYSTEM) and new.startswith(SYSTEM) and not with_system:
            continue
        if old != new and (label.startswith("$") or (old and new)):
            changed.append(label)
    return changed


def change_in_words(then: InputRecord, now: InputRecord, *, with_system: bool = True) -> str | None:
    """Says what has changed, such as "$CFLAGS has changed for the build"; None if nothing has."""
    sentences = []
    for owner in then:
        if owner in now and (labels := changed_inputs(then[owner], now[owner], with_system=with_system)):
            more = f" and {len(labels) - _MOST_NAMED} more" if len(labels) > _MOST_NAMED else ""
            verb = "has" if len(labels) == 1 else "have"
            sentences.append(f"{', '.join(labels[:_MOST_NAMED])}{more} {verb} changed for {owner}")
    return "; ".join(sentences) or None


class InputHistory:
    """What the trials of a run on one target tell about its inputs."""

    def __init__(self, run: Run, target: str, trials: Iterable[Trial]) -> None:
        text = run.machines[target].state.get(RECORD)
        self.is_recorded = text is not None
        self._first: InputRecord = json.loads(text or "{}")
        self._has_second_round = len(run.rounds) > 1
        # By owner and label: the round and the new digest of each write.
        self._writes: dict[tuple[str, str], list[tuple[int, str]]] = {}
        for trial in trials:
            if trial.target == target and FILES_WRITTEN in trial.state:
                written: Mapping[str, str] = json.loads(trial.state[FILES_WRITTEN])
                for label, digest in written.items():
                    self._writes.setdefault((workload_owner(trial.workload), label), []).append((trial.round, digest))

    def _is_output(self, owner: str, label: str) -> bool:
        """A file that is written in each of the first rounds is the workload's own."""
        rounds = {number for number, _ in self._writes.get((owner, label), [])}
        return 1 in rounds and (2 in rounds or not self._has_second_round)

    def latest(self) -> InputRecord:
        """The inputs as the last trial left them, without the files that the workloads write."""
        return {
            owner: {
                label: self._writes.get((owner, label), [(0, digest)])[-1][1]
                for label, digest in inputs.items()
                if not self._is_output(owner, label)
            }
            for owner, inputs in self._first.items()
        }

    def edits(self, workload: str) -> dict[str, int]:
        """The workload's inputs that changed after the first round, with the round in which each did."""
        owner, edits = workload_owner(workload), dict[str, int]()
        for label, digest in self._first.get(owner, {}).items():
            for number, new_digest in [] if self._is_output(owner, label) else self._writes.get((owner, label), []):
                if number > 1 and new_digest != digest:
                    edits.setdefault(label, number)
                digest = new_digest
        return edits
