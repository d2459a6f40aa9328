"""What sweeps, bisections and `changes` return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kerncost.analysis.history.blame import Blame
from kerncost.analysis.history.tracks import Change, Track
from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat
from kerncost.records import as_dict
from kerncost.report.json_documents import document


def _about(campaign: Campaign | None) -> dict[str, object]:
    if not campaign:
        return {"run": None}
    stop_reason = campaign.outcome and campaign.outcome["stop_reason"]
    about = {"run": campaign.id, "name": campaign.name, "started": campaign.started, "seconds": campaign.seconds}
    return about | {"stop_reason": stop_reason, "complete": campaign.is_complete}


def _announced(track: Track) -> list[Change]:
    steps = track.having("found", "confirmed")
    return [*steps, track.drift] if track.drift else steps


@dataclass(frozen=True)
class Changes:
    series: Sequence[Track]
    # The sweep that has just been made or loaded.
    campaign: Campaign | None = None
    notes: Sequence[Caveat] = ()
    # False if the newest sweep of a history has not finished, or has no value at its last revision.
    complete: bool = True

    @property
    def changes(self) -> list[Change]:
        """Those that are announced: found in a table, or confirmed by a sweep. A drift follows its series' steps."""
        return [change for track in self.series for change in _announced(track)]

    @property
    def warnings(self) -> list[Caveat]:
        every = (*self.notes, *(caveat for track in self.series for caveat in track.warnings))
        return list({caveat.text: caveat for caveat in every}.values())

    def _rows(self, changes_of: Callable[[Track], list[Change]]) -> Iterator[dict[str, object]]:
        for number, track in enumerate(self.series):
            yield from ({"series": number, **as_dict(change)} for change in changes_of(track))

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return document(
            **_about(self.campaign),
            changes=list(self._rows(_announced)),
            unconfirmed=list(self._rows(lambda track: track.having("unconfirmed", "rejected"))),
            series=self.series,
            warnings=self.warnings,
        )


@dataclass(frozen=True, kw_only=True)
class Bisected(Blame):
    campaign: Campaign

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        return document(**_about(self.campaign), **as_dict(self))
