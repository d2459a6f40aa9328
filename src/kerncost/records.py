"""The keys under which a dataclass appears in JSON and in the store.

They are written out beside each class, so that renaming or adding a field cannot change a released format unnoticed.
"""

import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

RecordClass = TypeVar("RecordClass", bound=type)
_KEYS = "_json_keys"
_LONGEST_REPR = 300


def json_keys(*lines: str) -> Callable[[RecordClass], RecordClass]:
    """Declares a class's keys, separated by blanks. Each is the name of a field or a property."""
    keys = tuple(" ".join(lines).split())

    def declare(record_class: RecordClass) -> RecordClass:
        for key in keys:
            if key not in getattr(record_class, "__dataclass_fields__", ()) and not hasattr(record_class, key):
                raise TypeError(f"{key} is a released key of {record_class.__name__}, so it must stay an attribute")
        setattr(record_class, _KEYS, keys)
        return record_class

    return declare


def keys_of(record_class: type) -> tuple[str, ...]:
    """Returns the keys that a class has declared."""
    if not hasattr(record_class, _KEYS):
        raise TypeError(f"{record_class.__name__} has no JSON form; declare one with @json_keys")
    keys: tuple[str, ...] = getattr(record_class, _KEYS)
    return keys


def as_dict(record: object) -> dict[str, Any]:
    """Returns a record's values by their keys. Records inside it stay as they are; `json.dumps` can take this too."""
    return {key: getattr(record, key) for key in keys_of(type(record))}


def short_repr(result: object, summary: str) -> str:
    """Returns the repr of a large result: its class and a summary, on one short line."""
    return f"<{textwrap.shorten(type(result).__name__ + summary, _LONGEST_REPR, placeholder=' …')}>"
