"""The kernel under each config, and what differs between two of them."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kerncost.model.runs import Trial
from kerncost.records import json_keys

# In the state of one trial of each config: the packed KernelRecord.
KERNEL_RECORD = "evidence.kernel_record"
# The value of a sysctl that exists, but cannot be read.
UNREADABLE = "(unreadable)"
# The names of facts that a machine's state has too.
CURRENT_CLOCKSOURCE, THP_ENABLED = "current", "transparent_hugepage/enabled"


class Area(StrEnum):
    """A part of a kernel's configuration. Differences are listed in this order."""

    MITIGATIONS = "mitigations"
    CLOCKSOURCE = "clocksource"
    HUGE_PAGES = "huge_pages"
    CMDLINE = "cmdline"
    KCONFIG = "kconfig"
    SYSCTL = "sysctl"


@dataclass(frozen=True)
class KernelRecord:
    """How a running kernel is configured."""

    # By area, each value by its name.
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # For each area that was not read, or only in part: why.
    unread: Mapping[str, str] = field(default_factory=dict)

    def pack(self, first: "KernelRecord | None") -> str:
        """Returns the record as a short text. Given the `first` record of a target, it has only what differs."""
        changes = {}
        for area, values in self.values.items():
            known = first.values.get(area, {}) if first else {}
            changes[area] = {
                name: values.get(name) for name in {**known, **values} if values.get(name) != known.get(name)
            }
        text = json.dumps({"values": changes, "unread": self.unread}, separators=(",", ":"))
        return base64.b64encode(zlib.compress(text.encode())).decode()

    @classmethod
    def unpack(cls, text: str, first: "KernelRecord | None") -> "KernelRecord":
        """Returns the record that `pack` was called on, given the same `first`."""
        stored = json.loads(zlib.decompress(base64.b64decode(text)))
        values = {}
        for area, changes in stored["values"].items():
            merged = {**(first.values.get(area, {}) if first else {}), **changes}
            values[area] = {name: value for name, value in merged.items() if value is not None}
        return cls(values, stored["unread"])


def records_in(trials: Iterable[Trial], target: str) -> dict[str, KernelRecord]:
    """Returns a target's records by config, in stored order. It needs all trials, even those that do not count."""
    records: dict[str, KernelRecord] = {}
    for trial in trials:
        if trial.target == target and KERNEL_RECORD in trial.state:
            records[trial.config] = KernelRecord.unpack(trial.state[KERNEL_RECORD], next(iter(records.values()), None))
    return records


@json_keys("name release version image")
@dataclass(frozen=True, kw_only=True)
class KernelIdentity:
    """Which kernel ran. A part that is not known is empty."""

    # Such as "Linux 6.1.0-59-amd64". For a kernel that never ran, it is what the plan says.
    name: str
    # As `uname -r` and `uname -v` print them. A built kernel has no version, since each link gives it another.
    release: str = ""
    version: str = ""
    # The digest of an image that a config names, or the key of a build.
    image: str = ""


@dataclass(frozen=True, kw_only=True)
class ConfigKernel:
    """The kernel on which one config ran."""

    target: str
    config: str
    identity: KernelIdentity
    record: KernelRecord
    # Where `config` is a whole run that is compared with another: the run's own config.
    within: str | None = None


@json_keys("area name values cost")
@dataclass(frozen=True)
class KernelDifference:
    """One option, flag or setting in which two kernels differ."""

    area: Area
    name: str
    # The baseline's first. None where that kernel has no such thing; "" for a flag without a value.
    values: tuple[str | None, str | None]
    # What it is known to affect, if anything. That is no finding of the run.
    cost: str | None


@json_keys("area reason in_part")
@dataclass(frozen=True)
class NotCompared:
    """An area in which there may be differences that are not listed."""

    area: Area
    reason: str
    # True if the rest of the area was compared.
    in_part: bool


@json_keys("target baseline config within kernels differences not_compared")
@dataclass(frozen=True, kw_only=True)
class KernelChange:
    """All that differs between the baseline's kernel and a config's, with what is known to cost first."""

    target: str
    baseline: str
    config: str
    within: str | None
    kernels: tuple[KernelIdentity, KernelIdentity]
    differences: tuple[KernelDifference, ...]
    not_compared: tuple[NotCompared, ...]
