"""The record that a run keeps on a machine that it changes: the file `owner` in the state folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """Which run has changed a machine, and how the machine was before. Any later release must be able to read it."""

    run_id: str
    # The controller's host name, and when the run began.
    controller: str
    since: str
    # What the machine's default boot showed, and the states of its settings there.
    default_facts: Mapping[str, str]
    settings: Mapping[str, str]
    # The running kernel's version; empty in a record of the first release.
    kernel: str = ""
    # The journal's entries up to this one undo the boot hooks.
    last_hook_entry: int = 0
    # What the boot loader has found out about the default boot; None if the run takes no reboot.
    default_boot: dict[str, str] | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            run_id=stored["run"],
            controller=stored["controller"],
            since=stored["since"],
            default_facts=stored["usual"],
            settings=stored["settings"],
            kernel=stored.get("kernel", ""),
            last_hook_entry=stored["hooks"],
            default_boot=stored.get("boot"),
        )

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"run": self.run_id, "controller": self.controller, "since": self.since}
        stored |= {"usual": self.default_facts, "settings": self.settings, "kernel": self.kernel}
        stored["hooks"] = self.last_hook_entry
        if self.default_boot is not None:
            stored["boot"] = self.default_boot
        return stored
