"""Keeps the logs in a store within a limit. No measurement is ever removed."""

from collections import Counter

from sqlalchemy import Connection, func, select

from kerncost.store.schema import logs, run_logs, runs, trials, workloads
from kerncost.store.store import Store

# A profile is kept beside the logs, but is a measurement.
_IS_LOG = run_logs.c.kind != "profile"


def _log_sizes(connection: Connection) -> Counter[int]:
    """Returns how many bytes the compressed logs of every run take, by the run's row id."""
    of_trials = select(workloads.c.run_id, func.sum(func.length(logs.c.content)))
    of_trials = of_trials.select_from(logs.join(trials).join(workloads)).group_by(workloads.c.run_id)
    of_builds = select(run_logs.c.run_id, func.sum(func.length(run_logs.c.content)))
    of_builds = of_builds.where(_IS_LOG).group_by(run_logs.c.run_id)
    sizes: Counter[int] = Counter()
    for query in (of_trials, of_builds):
        for run_key, size in connection.execute(query):
            sizes[run_key] += size
    return sizes


def _remove_logs(connection: Connection, run_key: int) -> None:
    trial_keys = select(trials.c.id).join(workloads).where(workloads.c.run_id == run_key)
    connection.execute(logs.delete().where(logs.c.trial_id.in_(trial_keys)))
    connection.execute(run_logs.delete().where(run_logs.c.run_id == run_key, _IS_LOG))
    connection.execute(runs.update().where(runs.c.id == run_key).values(logs_removed=True))


def prune_logs(store: Store, limit: int) -> int:
    """Removes the logs of the oldest finished runs, until the rest fit in `limit` bytes. Returns the number of runs."""
    with store.reading() as connection:
        sizes = _log_sizes(connection)
        finished = select(runs.c.id).where(runs.c.stop_reason.is_not(None)).order_by(runs.c.started)
        oldest_first = [run_key for run_key in connection.scalars(finished) if run_key in sizes]
    excess = sizes.total() - limit
    for pruned_count, run_key in enumerate(oldest_first):
        if excess <= 0:
            return pruned_count
        with store.writing() as connection:
            _remove_logs(connection, run_key)
        excess -= sizes[run_key]
    return len(oldest_first)
