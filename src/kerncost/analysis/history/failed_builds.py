"""Chooses the commit to try next where some have failed to build. Sweeps and bisections both choose this way."""

from collections.abc import Sequence

# After this many failed builds, the commits between them are not tried.
_MOST_FAILED_BUILDS = 6


def _chance_to_build(place: int, failed: Sequence[int]) -> float:
    """Returns a weight from 0 to 1 for the commit at this place, given the sorted places that have failed."""
    if not failed:
        return 1
    # What breaks a build mostly lasts for a stretch, so each failure doubles the step aside.
    distance = min(abs(place - failure) for failure in failed)
    chance = min(distance / (1 << min(len(failed) - 1, 30)), 1)
    if not failed[0] < place < failed[-1]:
        return chance
    return chance * 0.01 if len(failed) < _MOST_FAILED_BUILDS else 0


def best_place_to_try(worths: Sequence[float], failed: Sequence[int]) -> int | None:
    """Returns the place of the commit that is worth most and likely to build; None if none is worth a try.

    `worths` says what a measurement of each commit in a row would be worth. `failed` has sorted places in that row.
    """
    scores = [worth * _chance_to_build(place, failed) for place, worth in enumerate(worths)]
    best_score = max(scores, default=0)
    return scores.index(best_score) if best_score else None
