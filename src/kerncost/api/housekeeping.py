"""The public functions that label and delete runs."""

from kerncost.store import housekeeping
from kerncost.store.store import Location, Store


def label_run(run: str, label: str | None, *, store: Location = None) -> str:
    """Gives a run, a sweep or a bisection a label, which then stands for its id; None removes it. Returns the id."""
    with Store(store) as opened:
        housekeeping.set_label(opened, run_id := opened.find(run), label)
    return run_id


def delete_runs(*runs: str, store: Location = None) -> list[str]:
    """Deletes runs, sweeps and bisections for good, all or none, and returns their ids. It does not ask."""
    with Store(store) as opened:
        housekeeping.delete(opened, ids := list(dict.fromkeys(map(opened.find, runs))))
    return ids
