"""The paths of a site's pages, from the top of its folder. No path holds a user's text."""

import hashlib
import re
from functools import lru_cache

OVERVIEW = "index.html"
CHANGE_LIST = "lists/changes/index.html"
RUN_LIST = "lists/runs/1.html"
LAB = "status/lab/index.html"
ASSETS = "assets/site"
# Every page but the overview is a file in a folder, inside one of these.
SECTIONS = ("runs", "history", "changes", "status", "lists", "assets")
FOLDER_PATTERN = f"({'|'.join(SECTIONS)})/[0-9a-z-]+"


def short_hash(*parts: object) -> str:
    """Returns 16 hexadecimal digits that stand for these values."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def folder_of(path: str) -> str:
    """Returns a path without its last part. Unlike pathlib, this is quick enough for millions of links."""
    return path.rpartition("/")[0]


def file_name(path: str) -> str:
    """Returns the last part of a path, with its anchor if it has one."""
    return path.rpartition("/")[2]


@lru_cache(maxsize=1 << 16)
def run_folder(run_id: str) -> str:
    """Returns the folder of a run, a sweep or a bisection."""
    is_safe = re.fullmatch("[0-9a-f-]{1,36}", run_id)
    return f"runs/{run_id if is_safe else short_hash(run_id)}"


def run_page(run_id: str) -> str:
    """Returns the main page of a run, a sweep or a bisection."""
    return f"{run_folder(run_id)}/index.html"


def trials_page(run_id: str, pages_before: int, number: int) -> str:
    """Returns a page of one list of trials, counted from 1. The run's earlier lists have `pages_before` pages."""
    return f"{run_folder(run_id)}/trials-{pages_before + number}.html"


def metric_page(run_id: str, number: int) -> str:
    """Returns the page of one of a run's other metrics, counted from 1."""
    return f"{run_folder(run_id)}/metric-{number}.html"


def change_page(history: str | None, previous: str, revision: str) -> str:
    """Returns the page of the changes between two revisions of a history."""
    return f"changes/{short_hash(history, previous, revision)}/index.html"


def status_page(machine_id: str, number: int) -> str:
    """Returns a page of a machine's status tables, counted from 1."""
    return f"status/{short_hash(machine_id)}/{number}.html"


def history_page(history: str, workload: str, metric: object) -> str:
    """Returns the page of one workload and metric in a history, and in the others of its family."""
    return f"history/{short_hash(history, workload, metric)}/index.html"
