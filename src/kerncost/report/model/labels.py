"""What a report calls the workloads, targets and configs of a result."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from kerncost.analysis.kernels.differences import kernel_pairs
from kerncost.model.findings import Comparison, Dataset
from kerncost.model.history import short_revision
from kerncost.model.workloads import UNNAMED_WORKLOAD
from kerncost.report.wording import join_with_and
from kerncost.settings.boot_secrets import without_boot_secrets

# As the only primary metric of a workload, these go without saying.
_USUAL_METRICS = ("time", "real", "value", "result")
# Names such as "on", "b" or "after", which nobody would recognise as names in a sentence.
_VAGUE_NAME = re.compile(r"[^=]{1,3}|before|after|this machine|itself", re.IGNORECASE)
_MOST_SETTINGS = 3
# A longer value is left out. It is never cut, since a redacted report could not hide half a name.
_LONGEST_VALUE = 32
# A headline gets pasted into mails and commit messages, so it leaves out a variable that may hold a login.
_MAY_BE_SECRET = re.compile(r"^env\.\w*(?:pass|token|secret|key)|@", re.IGNORECASE)


def _words_in(name: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", name.lower()))


def _without_shared_parts(config: str, baseline: str) -> tuple[str, str]:
    """Returns two names such as "pti=on,pcid=on" without the parts that both have."""
    parts, baseline_parts = config.split(","), baseline.split(",")
    if len(parts) != len(baseline_parts) or not all("=" in part for part in parts + baseline_parts):
        return config, baseline
    differing = [pair for pair in zip(parts, baseline_parts, strict=True) if pair[0] != pair[1]]
    return ",".join(part for part, _ in differing), ",".join(part for _, part in differing)


def _setting_in_brief(setting: str, value: str) -> str:
    value = without_boot_secrets(value) if setting.endswith("cmdline") else short_revision(value)
    if len(value) > _LONGEST_VALUE or _MAY_BE_SECRET.search(f"{setting}={value}"):
        value = "…"
    return f"{setting}={value}"


def _describe(role: str, name: str, settings: Mapping[str, str], shown: Sequence[str], kernel: str) -> str:
    """Returns a config's name, followed by its `kernel`, if any, and the settings that are to be `shown`."""
    label = f'{role} "{name}"' if _VAGUE_NAME.fullmatch(name) else name
    parts = [_setting_in_brief(setting, settings[setting]) for setting in shown if setting in settings]
    if kernel and kernel.rpartition(" ")[2] != name:
        parts.insert(0, kernel)
    if len(parts) > _MOST_SETTINGS:
        parts[_MOST_SETTINGS - 1 :] = [f"{len(parts) - _MOST_SETTINGS + 1} more"]
    return f"{label} ({join_with_and(parts)})" if parts else label


class ResultLabels:
    """Names the parts of one result, in as few words as tell them apart."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._baseline = dataset, dataset.baseline
        self._against = dataset.against
        self._settings = {config.name: config.settings for config in dataset.configs}
        # A pass/fail test has a tally, but no series.
        targets = {series.target for series in dataset.series} | {tally.target for tally in dataset.tallies}
        self.has_several_targets = len(targets) > 1
        self._primary_metrics: dict[str, set[str]] = {}
        for series in dataset.series:
            if series.metric.primary:
                self._primary_metrics.setdefault(series.workload, set()).add(series.metric.name)

    @cached_property
    def _kernel_names(self) -> dict[str, tuple[str, str]]:
        """By config, the names of the baseline's kernel and its own, if they differ and hold for all targets."""
        found: dict[str, set[tuple[str, str]]] = {}
        for baseline, other in kernel_pairs(self._dataset):
            found.setdefault(other.config, set()).add((baseline.identity.name, other.identity.name))
        return {config: names for config, (names, *more) in found.items() if not more and names[0] != names[1]}

    def on_target(self, label: str, target: str) -> str:
        """Returns the label, followed by the target if the result has several."""
        return f"{label} on {target}" if self.has_several_targets else label

    def metric(self, workload: str, metric: str) -> str:
        """Returns the name of a workload's metric. A part that goes without saying is left out."""
        if workload == UNNAMED_WORKLOAD:
            return metric
        if metric in (*_USUAL_METRICS, workload) and self._primary_metrics.get(workload) == {metric}:
            return workload
        return f"{workload} {metric}"

    def measurement(self, target: str, workload: str, metric: str) -> str:
        """Returns the name of a workload's metric on one target."""
        return self.on_target(self.metric(workload, metric), target)

    def measurement_of(self, comparison: Comparison) -> str:
        """Returns the name of what a comparison measured."""
        return self.measurement(comparison.target, comparison.workload, comparison.metric)

    def baseline(self) -> str:
        """Returns the baseline's name, for a sentence about several configs."""
        if not self._against:
            return f'baseline "{self._baseline}"'
        return "an earlier config"

    def sides(self, config: str) -> tuple[str, str]:
        """Returns the names of a config and of the baseline, with the settings that differ unless the names say them.

        An example is 'config "on" (pti=on)' and 'baseline "off" (pti=off)'.
        """
        baseline = self._against.get(config, self._baseline)
        settings, baseline_settings = self._settings.get(config, {}), self._settings.get(baseline, {})
        differing = [
            name for name in {**settings, **baseline_settings} if settings.get(name) != baseline_settings.get(name)
        ]
        # In a series, each config is named after its patch.
        if self._against or all(self._is_in_names(name, config) for name in differing):
            differing = []
        baseline_kernel, kernel = self._kernel_names.get(config, ("", "")) if baseline == self._baseline else ("", "")
        if kernel:
            differing = [name for name in differing if name != "kernel"]
        config_name, baseline_name = _without_shared_parts(config, baseline)
        return (
            _describe("config", config_name, settings, differing, kernel),
            _describe("baseline", baseline_name, baseline_settings, differing, baseline_kernel),
        )

    def contrast(self, config: str) -> str:
        """Returns the headline of a config's comparison with the baseline."""
        return " against ".join(self.sides(config))

    def _is_in_names(self, setting: str, config: str) -> bool:
        """True if the two configs' names mention the setting, or the config is named after its value."""
        if _words_in(setting.rpartition(".")[2]) <= _words_in(f"{config} {self._baseline}"):
            return True
        value = self._settings.get(config, {}).get(setting, "")
        return value.startswith(config) and not _VAGUE_NAME.fullmatch(config)
