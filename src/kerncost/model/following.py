"""What a history follows: a metric of a workload, under a config or as that config's cost against the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from kerncost.records import json_keys

# The unit of a cost. The change of a cost is in points of that.
COST_UNIT = "% of the baseline"
# No name has this character.
_KEY_SEPARATOR = "\t"


@json_keys("workload secondary_metric config cost_against")
@dataclass(frozen=True)
class Subject:
    """What one series is about."""

    workload: str
    # None for the primary metric.
    secondary_metric: str | None = None
    # None where only the baseline is followed.
    config: str | None = None
    # The baseline's name, if the series is the config's cost.
    cost_against: str | None = None

    @property
    def key(self) -> str:
        """Its name in the store. For the primary metric of the only config, that is the workload's name."""
        parts = (self.workload, self.secondary_metric, self.config, self.cost_against)
        return _KEY_SEPARATOR.join(part or "" for part in parts).rstrip(_KEY_SEPARATOR)

    @classmethod
    def from_key(cls, key: str) -> Self:
        workload, *rest = key.split(_KEY_SEPARATOR)
        return cls(workload, *(part or None for part in rest))

    @property
    def configs(self) -> list[str]:
        """The names of the configs that a run needs for it; none where only the baseline is followed."""
        return [name for name in (self.cost_against, self.config) if name]

    def __str__(self) -> str:
        quantity = f"{self.secondary_metric} of {self.workload}" if self.secondary_metric else self.workload
        if self.cost_against:
            return f"{quantity}, cost of {self.config} against {self.cost_against}"
        return f"{quantity} under {self.config}" if self.config else quantity


@dataclass(frozen=True)
class Followed:
    """The configs and the secondary metrics that a sweep or a bisection follows."""

    baseline: str
    configs: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()

    @classmethod
    def in_plan(cls, document: Mapping[str, Any]) -> Self:
        """Reads the plan of a campaign, in which `plan.following` has checked the names and written them out."""
        table = document.get("source", {}).get("follow", {})
        return cls(document.get("baseline", ""), tuple(table.get("configs", ())), tuple(table.get("metrics", ())))

    @property
    def others(self) -> list[str]:
        """The configs that run beside the baseline."""
        return [name for name in self.configs if name != self.baseline]

    def subjects(self, workload: str, metric: str | None = None) -> list[Subject]:
        """Returns the series that a sweep has of one metric: each config's, and then each cost."""
        if not self.others:
            return [Subject(workload, metric)]
        subjects = [Subject(workload, metric, config) for config in (self.baseline, *self.others)]
        return subjects + [Subject(workload, metric, config, self.baseline) for config in self.others]

    def bisected_subject(self, workload: str) -> Subject:
        """Returns the one series that a bisection follows."""
        metric, config = next(iter(self.metrics), None), next(iter(self.configs), None)
        return Subject(workload, metric, config, self.baseline if self.others else None)


def under_config(revision: str, config: str) -> str:
    """Returns the name of a revision under one of several configs, in a run and in its measurements."""
    return f"{revision} {config}"
