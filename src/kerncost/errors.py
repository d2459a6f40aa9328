"""The errors whose messages are written for the user, and are printed without a traceback."""

from collections.abc import Iterable


class KerncostError(Exception):
    """The base of every error that kerncost raises on purpose."""


class InputError(KerncostError):
    """A file, name or option that the user gave cannot be used."""


class PlanError(InputError):
    """A plan has a mistake. Nothing has run."""


class StoreError(KerncostError):
    """The store cannot be opened, read or written."""


class InUseError(StoreError):
    """Another kerncost process is working on the run."""


class SupersededError(StoreError):
    """A queued job has passed to another worker, so this one may store nothing more."""


class TargetError(KerncostError):
    """The target cannot be reached, or cannot do what the run needs."""


class RebootingError(TargetError):
    """The machine that kerncost runs on is rebooting, as the plan asks. The run resumes by itself after the boot."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """Returns a sentence for an error about an unknown word. It names the nearest valid word, or else all of them."""
    # Every start of kerncost imports this module, and few need difflib.
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return "Choose from: " + ", ".join(by_lower_case.values()) + "."
