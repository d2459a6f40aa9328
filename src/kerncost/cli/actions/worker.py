"""The work of `kerncost worker`."""

from pathlib import Path

from kerncost.lab.config import load_config
from kerncost.lab.worker import QueueWorker
from kerncost.store.store import Store


def run_worker(config_file: Path, drain: bool, store: str | None) -> None:
    """Runs a worker until it is stopped, or with `drain` until it has no job left."""
    config = load_config(config_file)
    with Store(store) as opened_store:
        QueueWorker(config, opened_store, drain=drain).run()
