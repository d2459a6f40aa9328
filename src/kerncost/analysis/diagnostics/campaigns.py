"""Warnings about a sweep or a bisection as a whole."""

from collections.abc import Iterable, Iterator

from kerncost.analysis.diagnostics.conditions import EMULATION_MESSAGE, ONE_LAYOUT_MESSAGE, QUICK_MESSAGE
from kerncost.model.campaigns import REFERENCE, Campaign
from kerncost.model.findings import Caveat
from kerncost.model.provenance import has_quick_size

# The codes that `campaign_caveats` gives once, and that every run of the campaign would repeat.
CAMPAIGN_WARNING_CODES = ("emulation", "one_layout", "quick_size")


def campaign_caveats(campaign: Campaign) -> Iterator[Caveat]:
    """Yields the warnings that hold for every run of a sweep or a bisection."""
    if campaign.spec.is_emulated:
        yield Caveat("emulation", EMULATION_MESSAGE)
    if not campaign.spec.has_fresh_layouts:
        yield Caveat("one_layout", ONE_LAYOUT_MESSAGE)
    if has_quick_size(campaign.plan):
        yield Caveat("quick_size", QUICK_MESSAGE)


def run_specific_caveats(caveats: Iterable[Caveat]) -> list[Caveat]:
    """Returns the warnings of a campaign's run, less those about the whole campaign or about the reference build."""
    return [
        caveat
        for caveat in caveats
        if caveat.code not in CAMPAIGN_WARNING_CODES and caveat.about.get("config") != REFERENCE
    ]


def sweep_caveats(sweep: Campaign) -> Iterator[Caveat]:
    """Yields the warnings about what one sweep has left out, or has had to measure again."""
    for gap in sweep.gaps:
        yield Caveat("not_measured", gap)
    if change := sweep.sweep_spec.inputs_changed:
        message = (
            f"{change} since the last sweep, so its points are kept apart and were measured again. "
            "If that cannot matter, list it in the plan's ignore_changes"
        )
        yield Caveat("input_changed_between_sweeps", message)
    if tags := sweep.sweep_spec.tags_left_out:
        message = f"these tags were left out, since the last revision does not contain them: {', '.join(tags)}"
        yield Caveat("tags_left_out", message)
