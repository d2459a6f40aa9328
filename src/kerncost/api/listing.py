"""Tells what a store holds, without reading any results."""

from datetime import date

from kerncost.errors import InputError
from kerncost.model.runs import RunSummary
from kerncost.store.rows.listing import SearchFacts
from kerncost.store.store import Location, Store


def _has_all_words(text: str, fields: list[str]) -> bool:
    searched = " ".join(fields).casefold()
    return all(word in searched for word in text.casefold().split())


def list_runs(
    campaign: str | None = None,
    *,
    text: str | None = None,
    machine: str | None = None,
    since: date | None = None,
    until: date | None = None,
    store: Location = None,
) -> list[RunSummary]:
    """Returns the stored runs, oldest first. A sweep or a bisection is one entry; name it to get its runs.

    Each word of `text` must be in a run's id, name, label, workloads or configs, and each of `machine` in the names,
    CPUs or kernels of its machines. `since` and `until` are local days, and both are included.
    """
    with Store(store) as opened:
        if campaign is not None and not opened.campaign(campaign := opened.find(campaign)):
            raise InputError(f"run {campaign[:8]} is neither a sweep nor a bisection, so it has no runs to list")
        runs = opened.runs(campaign)
        facts_by_id = opened.search_facts() if text or machine else {}
    found = []
    for run in runs:
        facts, day = facts_by_id.get(run.id, SearchFacts()), run.started.astimezone().date()
        has_text = _has_all_words(text or "", [run.id[:8], run.name, run.label or "", *facts.words])
        if has_text and _has_all_words(machine or "", list(facts.machines)) and (since or day) <= day <= (until or day):
            found.append(run)
    return found


def is_campaign(run: str, store: Location) -> bool:
    """True if the id is that of a sweep or a bisection."""
    with Store(store) as opened:
        return bool(opened.campaign(opened.find(run)))


def is_label(name: str, store: Location) -> bool:
    """True if a run or a campaign has this label."""
    with Store(store) as opened:
        return name in opened.labels().values()
