"""Gathers the names of hosts, users and people that a store knows."""

import getpass
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from kerncost.store.store import Store

# A name and what it is the name of.
PrivateName = tuple[Literal["host", "user", "person"], str]
HOME_FOLDER = re.compile(r"(?<![\w.-])(?:/usr|/var|/export)?/(?:home|Users)/([\w.-]*\w)")


def names_in_plan(plan: Mapping[str, Any]) -> Iterator[PrivateName]:
    """Yields the users and hosts of a plan's targets, of its repository and of its folder."""
    targets = (plan.get("target", {}), *plan.get("targets", {}).values())
    logins = [str(target.get(key, "")) for target in targets for key in ("host", "address")]
    if remote_repository := re.fullmatch(r"(?::\w+:)?([^/]+?):\d*/.*", str(plan.get("source", {}).get("repo", ""))):
        logins.append(remote_repository[1])
    for login in logins:
        user, _, host = login.removeprefix("ssh://").rpartition("@")
        yield "user", user.partition(":")[0]
        if host not in ("http", "https", "ssh", "git", "file"):
            yield "host", re.sub(r"(?<=[^:]):\d+$", "", host) if host.count(":") < 2 else host
    for name in HOME_FOLDER.findall(str(plan.get("folder", ""))):
        yield "user", name


def names_in_state(state: Mapping[str, str]) -> Iterator[PrivateName]:
    """Yields the user, the host and the peers in a machine's stored state."""
    yield "user", state.get("user", "")
    yield "host", state.get("hostname", "").removeprefix("guest on ")
    for fact, value in state.items():
        if fact.startswith("peer."):
            yield "host", value.partition(",")[0]


def local_names() -> Iterator[PrivateName]:
    """Yields the names of this machine and this user."""
    yield "host", socket.gethostname()
    with suppress(KeyError, OSError):
        yield "user", getpass.getuser()


def names_known_to(store: Store) -> Iterator[PrivateName]:
    """Yields the names in a store's machines, plans, imported tables, commits and lab; and those of this machine."""
    states, plans = store.machines_and_plans()
    for state in states:
        yield from names_in_state(state)
    for plan in plans:
        yield from names_in_plan(plan)
    yield from (("host", name) for name in store.imported_machines())
    if lab := store.lab_state():
        yield from (("host", name) for name in lab.host_names)
    for line in dict.fromkeys(campaign.line for campaign in store.campaigns()):
        yield from (("person", commit.author) for commit in store.commit_line(line).commits)
    yield from local_names()
