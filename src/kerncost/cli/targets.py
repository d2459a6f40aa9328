"""Repeats a command's work for each target of a plan."""

from collections.abc import Callable, Sequence

from kerncost.errors import KerncostError, TargetError


def for_each_target(names: Sequence[str | None], work: Callable[[str | None], None]) -> None:
    """Calls `work` with every name, even if it fails for some, and then raises all the failures together."""
    failures = []
    for name in names:
        try:
            work(name)
        except KerncostError as error:
            if len(names) == 1:
                raise
            failures.append(f"{name}: {error}")
    if failures:
        raise TargetError("\n".join(failures))
