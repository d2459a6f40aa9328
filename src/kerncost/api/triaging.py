"""The public function that records what was decided about a change."""

import re
from datetime import UTC, datetime
from typing import get_args

from kerncost.analysis.history.tracks import Change, Track
from kerncost.errors import InputError, suggestion
from kerncost.experiment.campaigns.answers import sweep_answer
from kerncost.formats.text import printable
from kerncost.model.triage import Triage, TriageState
from kerncost.store.housekeeping import replace_triage
from kerncost.store.store import Location, Store

_FEWEST_DIGITS = 4


def _stored_changes(store: Store, workload: str | None) -> list[tuple[Track, Change]]:
    """Returns the changes of all sweeps that a gate could mind: steps that are not rejected, and drifts."""
    histories = dict.fromkeys(sweep.history for sweep in store.sweeps())
    return [
        (track, change)
        for track in sweep_answer(store, histories, workload=workload).tracks
        for change in (*track.changes_with_status("confirmed", "unconfirmed"), track.drift)
        if change
    ]


def _find_changes(store: Store, name: str, workload: str | None) -> list[tuple[Track, Change]]:
    """Returns the change whose id starts with `name`, or else those at the commit or the tag of that name."""
    changes = _stored_changes(store, workload)
    found = []
    if len(name) >= _FEWEST_DIGITS:
        found = [pair for pair in changes if (pair[1].id or "").startswith(name)]
        if len({change.id for _, change in found}) > 1:
            raise InputError(f"{len(found)} changes start with {name!r}. Give more of the id.")
        found = found or [pair for pair in changes if any(commit.id.startswith(name) for commit in pair[1].commits)]
        if len({commit.id for _, change in found for commit in change.commits if commit.id.startswith(name)}) > 1:
            raise InputError(f"several commits start with {name!r}. Give more of the id.")
    found = found or [pair for pair in changes if pair[1].tag == name and pair[1].kind == "step"]
    if not found:
        raise InputError(f"no sweep has a change {name!r}, or one at such a commit. `kerncost changes` lists them.")
    return found


def _check(state: TriageState | None, link: str | None, note: str | None) -> None:
    if state not in (None, *get_args(TriageState)):
        raise InputError(f"a change cannot be marked as {state!r}. {suggestion(str(state), get_args(TriageState))}")
    if state == "known" and not link:
        raise InputError("a known change needs the link to where it is tracked")
    if link is not None and not (re.fullmatch(r"https?://\S+", link) and link.isprintable()):
        raise InputError(f"{link!r} is no web address. It must start with https:// or http://; --note takes any text.")
    if note and not state:
        raise InputError("a note needs a mark to go with")


def triage(
    change: str,
    state: TriageState | None,
    *,
    link: str | None = None,
    note: str | None = None,
    workload: str | None = None,
    store: Location = None,
) -> list[Change]:
    """Marks a change as "expected", "known" or "fixed", or with None clears that. Returns the changes as they now are.

    `change` is a change's id; or a commit, for all changes at it, or those of one `workload`.
    """
    _check(state, link, note)
    with Store(store) as opened:
        found = _find_changes(opened, change, workload)
        for track, old in found:
            assert old.id
            record = state and Triage(
                state=state,
                link=link,
                note=" ".join(printable(opened.hide_password(note)).split()) if note else None,
                time=datetime.now(UTC).isoformat(),
                change=old.id,
                history=track.history or "",
                subject=old.subject.key,
                kind="drift" if old.kind == "drift" else "step",
                previous=old.previous,
                revision=old.revision,
                size=old.change,
            )
            # A mark that it has from a wider change goes too if it is cleared; a new one takes precedence anyway.
            inherited = [old.triage.change] if old.triage and not state else []
            replace_triage(opened, [old.id, *inherited], record)
        ids = {old.id for _, old in found}
        return [marked for _, marked in _stored_changes(opened, workload) if marked.id in ids]
