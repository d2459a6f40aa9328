"""Errors whose message is meant for the user."""

from collections.abc import Iterable


class KerncostError(Exception):
    """Base of every error that kerncost raises on purpose."""


class InputError(KerncostError):
    """A file, name or option that the user gave cannot be used."""


class PlanError(InputError):
    """A plan has a mistake. Nothing has run."""


class StoreError(KerncostError):
    """The store cannot be opened, read or written."""


class InUseError(StoreError):
    """Another kerncost is working on the run."""


class SupersededError(StoreError):
    """The job has passed to another worker."""


class TargetError(KerncostError):
    """The target cannot be reached, or cannot do what the run needs."""


class RebootingError(TargetError):
    """The controller's own machine is going down, as the plan asks. A run goes on by itself after the boot."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, or else all of them."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return "Choose from: " + ", ".join(by_lower_case.values()) + "."
