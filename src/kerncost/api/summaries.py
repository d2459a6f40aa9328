"""How the results of sweeps, bisections and narrowings show themselves in Python and in a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kerncost.model.campaigns import Campaign
from kerncost.model.findings import Caveat
from kerncost.records import short_repr

if TYPE_CHECKING:
    from kerncost.analysis.history.bisection_findings import BisectionFindings
    from kerncost.analysis.history.narrowing import NarrowingFindings
    from kerncost.analysis.history.tracks import Track


def campaign_repr(result: object, campaign: Campaign | None, summary: str) -> str:
    """Returns a short repr with the campaign's id and name."""
    return short_repr(result, f" {campaign.id[:8]} ({campaign.name}): {summary}" if campaign else f": {summary}")


def campaign_html(
    campaign: Campaign | None,
    findings: "Sequence[Track] | BisectionFindings | NarrowingFindings",
    warnings: Sequence[Caveat],
) -> str:
    """Returns a campaign's tables as HTML."""
    # Imported late, so that no command waits for it.
    from kerncost.report.views.campaign_tables import campaign_lines

    return "\n".join(campaign_lines(campaign, findings, warnings, "html", 0))
