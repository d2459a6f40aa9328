"""Sorts trials, series and other things into groups that share a key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Member = TypeVar("Member")
Key = TypeVar("Key", bound=Hashable)


def group_by(members: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    """Returns the members by key, all in the order in which they come. A key that none has gives an empty list."""
    groups: dict[Key, list[Member]] = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return groups
