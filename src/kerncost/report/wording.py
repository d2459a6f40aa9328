"""Numbers and verdicts in words. Bounds are rounded outwards, so that text never claims more than the data."""

import math
from collections.abc import Callable, Mapping

from kerncost.formats import units
from kerncost.model.findings import Comparison, Verdict

_LOPSIDED = 2.0
_PREFIXES = {"T": 1e12, "G": 1e9, "M": 1e6}


def _digits(number: float, significant: int) -> int:
    """The decimals that show this many significant digits."""
    return max(significant - 1 - math.floor(math.log10(abs(number))), 0) if number else 0


def figure(number: float, significant: int = 3, rounding: Callable[[float], int] = round) -> str:
    if number and not 1e-6 <= abs(number) < 1e12:
        return f"{number:.{significant}g}"
    decimals = _digits(number, significant)
    # The inner rounding keeps 10.000000000000002 from becoming 11.
    rounded = rounding(round(number * 10**decimals, 6)) / 10**decimals
    return f"{rounded:,.{_digits(rounded, significant)}f}"


def fitting_unit(unit: str, size: float) -> tuple[float, str]:
    """For values of this size: what to multiply them by, and what then follows the number."""
    time, slash, work = unit.partition("/")
    if time in units.SECONDS and units.is_time(unit) and size:
        fitting = next((name for name, seconds in units.SECONDS.items() if size * units.SECONDS[time] >= seconds), "ns")
        return units.SECONDS[time] / units.SECONDS[fitting], f" {fitting}{slash}{work}"
    prefix, scale = next(((name, scale) for name, scale in _PREFIXES.items() if size >= scale), ("", 1))
    return 1 / scale, f" {prefix}{unit}" if unit in ("B", "B/s", "bit", "bit/s") else f"{prefix} {unit}".rstrip()


def quantity(value: float, unit: str, like: float | None = None, significant: int = 3) -> str:
    """A value in the unit that suits it, or that suits `like`."""
    factor, ending = fitting_unit(unit, abs(value if like is None else like))
    return figure(value * factor, significant) + ending


def change_with_interval(comparison: Comparison) -> str:
    """Fieller's interval is lopsided. Where that is slight, the ± is its longer side."""
    percent, bounds = comparison.change_percent, comparison.interval_percent
    if percent is not None and bounds is not None:
        nearer, reach = sorted((bounds[1] - percent, percent - bounds[0]))
        decimals = min(_digits(reach, 2 if reach >= 1 else 1), 3) if reach > 1e-9 else 1

        def rounded(number: float, rounding: Callable[[float], int]) -> float:
            return float(rounding(round(number * 10**decimals, 6)) / 10**decimals)

        if reach > max(_LOPSIDED * nearer, 1e-9):
            low, high = rounded(bounds[0], math.floor), rounded(bounds[1], math.ceil)
            return f"{percent:+z,.{decimals}f}% ({low:+z,.{decimals}f} to {high:+z,.{decimals}f})"
        return f"{percent:+z,.{decimals}f}% ±{rounded(reach, math.ceil):,.{decimals}f}"
    if comparison.interval is None and percent is not None:
        return f"{percent:+z,.1f}%"
    change = comparison.change or 0.0
    if comparison.interval is None:
        return "+" * (change >= 0) + quantity(change, comparison.unit)
    return absolute_change(comparison)


def absolute_change(comparison: Comparison) -> str:
    if comparison.change is None or comparison.interval is None:
        return ""
    change, reach = comparison.change, comparison.interval[1] - comparison.change
    size = max(abs(change), reach)
    number = quantity(change, comparison.unit, size).partition(" ")[0]
    return f"{'+' * (change >= 0)}{number} ±{quantity(reach, comparison.unit, size)}"


def _worse_and_better(comparison: Comparison) -> tuple[str, str]:
    if comparison.better is None:
        return "higher", "lower"
    is_speed = units.is_rate(comparison.unit) if comparison.better == "higher" else units.is_time(comparison.unit)
    return ("slower", "faster") if is_speed else ("worse", "better")


def is_worse(comparison: Comparison) -> bool:
    """The direction of the change; for a metric with no better side, whether it rose."""
    return ((comparison.change or 0) > 0) == (comparison.better != "higher")


def verdict_word(comparison: Comparison) -> str:
    return verdict_in_words(comparison).partition(",")[0].partition(":")[0]


def verdict_in_words(comparison: Comparison) -> str:
    """The verdict, and the worst case that the interval allows."""
    if comparison.verdict is None:
        return f"{comparison.status.replace('_', ' ')}: {comparison.reason}"
    if comparison.verdict is Verdict.INCONCLUSIVE and comparison.reason and comparison.interval:
        return f"inconclusive: {comparison.reason}"
    worse, better = _worse_and_better(comparison)
    different = comparison.verdict is Verdict.DIFFERENT
    word = (worse if is_worse(comparison) else better) if different else str(comparison.verdict)
    bounds = comparison.loss_percent or comparison.interval_percent
    if bounds is None:
        return f"{word}, " + ("no interval" if comparison.interval is None else "no bound in %")
    if comparison.better is None:
        # With no worse side, either end may be the worst case.
        low, high = figure(bounds[0], 2, math.floor), figure(bounds[1], 2, math.ceil)
        return f"{word}, {'+' * (bounds[0] > 0)}{low}% to {'+' * (bounds[1] > 0)}{high}%"
    worst = bounds[1]
    significant = 1 if abs(worst) < 1 and not different else 2
    if worst < 0:
        bound, side = f"at least {figure(-worst, significant, math.floor)}%", better
    else:
        bound, side = f"at most {figure(worst, significant, math.ceil)}%", worse
    return f"{word}, by {bound}" if different else f"{word}, {bound} {side}"


def describe_machine(state: Mapping[str, str]) -> str:
    parts = [state.get("cpu", ""), f"{state.get('os', '')} {state.get('kernel', '')}".strip()]
    if "hypervisor" in state:
        parts.append(f"{state['hypervisor']} guest")
    return ", ".join(part for part in parts if part)


def listing(words: list[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)
