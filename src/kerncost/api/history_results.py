"""The results of sweeps, bisections and `changes`, as the API returns them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kerncost.analysis.history.bisection_findings import BisectionFindings
from kerncost.analysis.history.tracks import Change, Track
from kerncost.api.summaries import campaign_html, campaign_repr
from kerncost.formats.quantities import count_of
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat
from kerncost.records import as_dict
from kerncost.report.render.json_documents import document

if TYPE_CHECKING:
    import pandas


def campaign_keys(campaign: Campaign | None) -> dict[str, object]:
    """Returns the JSON keys that say which sweep or bisection a result comes from."""
    if not campaign:
        return {"run": None}
    return {
        "run": campaign.id,
        "name": campaign.name,
        "started": campaign.started,
        "seconds": campaign.seconds,
        "stop_reason": campaign.stop_reason,
        "complete": campaign.is_complete,
    }


def _reported_changes(track: Track) -> list[Change]:
    steps = track.changes_with_status("found", "confirmed")
    return [*steps, track.drift] if track.drift else steps


@dataclass(frozen=True, repr=False)
class Changes:
    """The values along one or more histories, and the revisions at which they change."""

    series: Sequence[Track]
    # The sweep that has just been made or loaded; None for a table, or for all stored sweeps.
    campaign: Campaign | None = None
    # The warnings that belong to no single series.
    notes: Sequence[Caveat] = ()
    # False if the newest sweep of a history has not finished, or has no value at its last revision.
    complete: bool = True

    @property
    def changes(self) -> list[Change]:
        """The changes that were found in a table, or confirmed by a sweep. A series' drift follows its steps."""
        return [change for track in self.series for change in _reported_changes(track)]

    @property
    def warnings(self) -> list[Caveat]:
        """The notes and the warnings of every series, without repeats."""
        caveats = (*self.notes, *(caveat for track in self.series for caveat in track.warnings))
        return list({caveat.text: caveat for caveat in caveats}.values())

    def _json_rows(self, select_changes: Callable[[Track], list[Change]]) -> list[dict[str, object]]:
        """Returns the selected changes, each with the index of its series."""
        return [
            {"series": index, **as_dict(change)}
            for index, track in enumerate(self.series)
            for change in select_changes(track)
        ]

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints, as plain lists and dictionaries."""
        return document(
            **campaign_keys(self.campaign),
            changes=self._json_rows(_reported_changes),
            unconfirmed=self._json_rows(lambda track: track.changes_with_status("unconfirmed", "rejected")),
            series=self.series,
            warnings=self.warnings,
        )

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns a pandas data frame with a row for each of the `changes`."""
        from kerncost.api.notebooks import frame_of_records

        return frame_of_records(self.changes, Change, without=("commits", "marks", "triage", "culprit", "revert"))

    def __repr__(self) -> str:
        return campaign_repr(
            self, self.campaign, f"{count_of(len(self.changes), 'change')} in {len(self.series)} series"
        )

    def _repr_html_(self) -> str:
        return campaign_html(self.campaign, self.series, self.warnings)


@dataclass(frozen=True, kw_only=True, repr=False)
class Bisected(BisectionFindings):
    """The result of a bisection: the commits that it blames, and the stored bisection itself."""

    campaign: Campaign

    def to_json(self) -> dict[str, Any]:
        """Returns what `--json` prints, as plain lists and dictionaries."""
        return document(**campaign_keys(self.campaign), **as_dict(self))

    def __repr__(self) -> str:
        return campaign_repr(self, self.campaign, f"culprit {self.culprit}" if self.culprit else self.status)

    def _repr_html_(self) -> str:
        return campaign_html(self.campaign, self, self.warnings)
