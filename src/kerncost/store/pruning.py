"""Keeps the logs within a limit. No measurement is ever removed."""

from collections import Counter

from sqlalchemy import func, select

from kerncost.store.schema import logs, run_logs, runs, trials, workloads
from kerncost.store.store import Store


def prune_logs(store: Store, limit: int) -> int:
    """Removes those of the oldest finished runs, until the rest take no more than `limit` bytes. Returns how many."""
    of_trials = select(workloads.c.run_id, func.sum(func.length(logs.c.content)))
    of_trials = of_trials.select_from(logs.join(trials).join(workloads)).group_by(workloads.c.run_id)
    shared = select(run_logs.c.run_id, func.sum(func.length(run_logs.c.content))).group_by(run_logs.c.run_id)
    sizes: Counter[int] = Counter()
    with store.reading() as connection:
        for key, size in (*connection.execute(of_trials), *connection.execute(shared)):
            sizes[key] += size
        finished = select(runs.c.id).where(runs.c.stop_reason.is_not(None)).order_by(runs.c.started)
        oldest_first = [key for key in connection.scalars(finished) if key in sizes]
    excess = sizes.total() - limit
    for count, key in enumerate(oldest_first):
        if excess <= 0:
            return count
        with store.writing() as connection:
            own = select(trials.c.id).join(workloads).where(workloads.c.run_id == key)
            connection.execute(logs.delete().where(logs.c.trial_id.in_(own)))
            connection.execute(run_logs.delete().where(run_logs.c.run_id == key))
            connection.execute(runs.update().where(runs.c.id == key).values(logs_removed=True))
        excess -= sizes[key]
    return len(oldest_first)
