"""Numbers and verdicts in words. Bounds are rounded outwards, so that text never claims more than the data."""

import math
from collections.abc import Callable, Mapping, Sequence

from kerncost.formats import units
from kerncost.model.findings import Comparison, Interval, StatusCounts, Verdict

Rounding = Callable[[float], int]
# An interval with one side this many times as long as the other is given by its ends, not with a ±.
_LOPSIDED = 1.25
_ROUNDING_ERROR = 1e-9
_PREFIXES = {"T": 1e12, "G": 1e9, "M": 1e6}


def _decimals(number: float, significant: int) -> int:
    """Returns how many decimals show this many significant digits."""
    return max(significant - 1 - math.floor(math.log10(abs(number))), 0) if number else 0


def _rounded(number: float, decimals: int, rounding: Rounding) -> float:
    # The inner rounding keeps 10.000000000000002 from becoming 11.
    return float(rounding(round(number * 10**decimals, 6)) / 10**decimals)


def format_number(number: float, significant: int = 3, rounding: Rounding = round) -> str:
    """Returns a number with at least this many significant digits. Only an extreme one gets an exponent."""
    if number and not 1e-6 <= abs(number) < 1e12:
        return f"{number:.{significant}g}"
    rounded = _rounded(number, _decimals(number, significant), rounding)
    return f"{rounded:,.{_decimals(rounded, significant)}f}"


def p_value(p: float | None) -> str:
    """Returns a p-value with four decimals, or a dash if there is none."""
    if p is None:
        return "-"
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def fitting_unit(unit: str, size: float) -> tuple[float, str]:
    """Returns how to show values of this size: what to multiply them by, and what then follows the number."""
    time, slash, work = unit.partition("/")
    if time in units.SECONDS and units.is_time(unit) and size:
        fitting = next((name for name, seconds in units.SECONDS.items() if size * units.SECONDS[time] >= seconds), "ns")
        return units.SECONDS[time] / units.SECONDS[fitting], f" {fitting}{slash}{work}"
    prefix, scale = next(((name, scale) for name, scale in _PREFIXES.items() if size >= scale), ("", 1))
    if unit in ("B", "B/s", "bit", "bit/s"):
        return 1 / scale, f" {prefix}{unit}"
    return 1 / scale, f"{prefix} {unit}".rstrip()


def quantity(value: float, unit: str, like: float | None = None, significant: int = 3, *, bare: bool = False) -> str:
    """Returns a value in the unit that suits it, or that suits `like`. If `bare`, that unit is not written."""
    factor, ending = fitting_unit(unit, abs(value if like is None else like))
    # A prefix that clings to the number, as in "2.5M ops", stays with it.
    return format_number(value * factor, significant) + (ending.partition(" ")[0] if bare else ending)


def _percent_with_interval(percent: float, bounds: Interval) -> str:
    shorter, longer = sorted((bounds[1] - percent, percent - bounds[0]))
    decimals = 1
    if longer > _ROUNDING_ERROR:
        decimals = min(_decimals(longer, 2 if longer >= 1 else 1), 3)
    # "+41% ±49" would seem to allow for no change at all.
    shown_half_width = _rounded(longer, decimals, math.ceil)
    hides_the_sign = round(abs(percent), decimals) <= shown_half_width and (bounds[0] > 0 or bounds[1] < 0)
    if longer > max(_LOPSIDED * shorter, _ROUNDING_ERROR) or hides_the_sign:
        # Nor may a bound that excludes zero be rounded to it.
        if hides_the_sign:
            decimals = max(decimals, min(_decimals(min(map(abs, bounds)), 1), 3))
        low, high = _rounded(bounds[0], decimals, math.floor), _rounded(bounds[1], decimals, math.ceil)
        return f"{percent:+z,.{decimals}f}% ({low:+z,.{decimals}f} to {high:+z,.{decimals}f})"
    return f"{percent:+z,.{decimals}f}% ±{shown_half_width:,.{decimals}f}"


def change_with_interval(comparison: Comparison) -> str:
    """Returns a change such as "+2.1% ±0.3", or in the metric's unit where no percentage can be formed.

    Fieller's interval is lopsided. Where that is slight, the ± is its longer side.
    """
    percent = comparison.change_percent
    if percent is not None and comparison.interval_percent is not None:
        return _percent_with_interval(percent, comparison.interval_percent)
    if comparison.interval is not None:
        return absolute_change(comparison)
    if percent is not None:
        return f"{percent:+z,.1f}%"
    change = comparison.change or 0.0
    sign = "+" if change >= 0 else ""
    return sign + quantity(change, comparison.unit)


def absolute_change(comparison: Comparison) -> str:
    """Returns a change in the metric's unit, such as "+12.0 ±1.50 ns"; empty if it has no interval."""
    if comparison.change is None or comparison.interval is None:
        return ""
    return difference_with_interval(comparison.change, comparison.interval, comparison.unit)


def difference_with_interval(change: float, interval: Interval, unit: str) -> str:
    """Returns a change whose interval is symmetric, such as "+12.0 ±1.50 ns"."""
    half_width = interval[1] - change
    size = max(abs(change), half_width)
    sign = "+" if change >= 0 else ""
    return f"{sign}{quantity(change, unit, size, bare=True)} ±{quantity(half_width, unit, size)}"


def mean_with_interval(mean: float, interval: Interval | None, unit: str) -> str:
    """Returns a mean such as "12.50 ±0.21 ms"."""
    if not interval:
        return quantity(mean, unit, significant=4)
    factor, ending = fitting_unit(unit, abs(mean))
    half_width = (interval[1] - mean) * factor
    decimals = min(_decimals(half_width, 2), _decimals(mean * factor, 6)) if half_width else _decimals(mean * factor, 4)
    return f"{mean * factor:,.{decimals}f} ±{_rounded(half_width, decimals, math.ceil):,.{decimals}f}{ending}"


def _words_for_worse_and_better(comparison: Comparison) -> tuple[str, str]:
    if comparison.better is None:
        return "higher", "lower"
    is_speed = units.is_rate(comparison.unit) if comparison.better == "higher" else units.is_time(comparison.unit)
    return ("slower", "faster") if is_speed else ("worse", "better")


def is_worse(comparison: Comparison) -> bool:
    """True if the metric moved to its worse side; for a metric with no better side, if it rose."""
    has_risen = (comparison.change or 0) > 0
    return not has_risen if comparison.better == "higher" else has_risen


def verdict_style(comparison: Comparison) -> str:
    """Returns "worse", "better" or the verdict, which chooses a colour, and on the site is a CSS class."""
    if comparison.verdict is Verdict.DIFFERENT and comparison.better:
        return "worse" if is_worse(comparison) else "better"
    return str(comparison.verdict or "inconclusive")


def status_in_words(status: str) -> str:
    """Returns a status such as `not_applicable` as it is written in a sentence."""
    return status.replace("_", " ")


def verdict_word(comparison: Comparison) -> str:
    """Returns the verdict alone, such as "slower" or "equivalent"; or the status, if nothing was compared."""
    if comparison.verdict is None:
        return status_in_words(comparison.status)
    if comparison.verdict is not Verdict.DIFFERENT:
        return str(comparison.verdict)
    worse, better = _words_for_worse_and_better(comparison)
    return worse if is_worse(comparison) else better


def worst_case(comparison: Comparison) -> str:
    """Returns the worst that the interval allows, in words that can follow the verdict: "at most 2% slower"."""
    bounds = comparison.loss_percent or comparison.interval_percent
    if bounds is None:
        return "no interval" if comparison.interval is None else "no bound in %"
    if comparison.better is None:
        # With no worse side, either end may be the worst case.
        ends = format_number(bounds[0], 2, math.floor), format_number(bounds[1], 2, math.ceil)
        return " to ".join(f"+{end}%" if bound > 0 else f"{end}%" for bound, end in zip(bounds, ends, strict=True))
    worse, better = _words_for_worse_and_better(comparison)
    is_different = comparison.verdict is Verdict.DIFFERENT
    loss = bounds[1]
    significant = 1 if abs(loss) < 1 and not is_different else 2
    if loss < 0:
        bound, side = f"at least {format_number(-loss, significant, math.floor)}%", better
    else:
        bound, side = f"at most {format_number(loss, significant, math.ceil)}%", worse
    return f"by {bound}" if is_different else f"{bound} {side}"


def verdict_in_words(comparison: Comparison) -> str:
    """Returns the verdict with its worst case, or with the reason why the interval does not decide it."""
    is_overruled = comparison.verdict is Verdict.INCONCLUSIVE and comparison.reason and comparison.interval
    if comparison.verdict is None or is_overruled:
        return f"{verdict_word(comparison)}: {comparison.reason}"
    return f"{verdict_word(comparison)}, {worst_case(comparison)}"


def counts_in_words(tally: StatusCounts) -> str:
    """Returns how some trials ended, such as "3 PASS, 1 NOEXIT"."""
    return ", ".join(f"{count} {status}" for status, count in tally.counts.items())


def describe_machine(state: Mapping[str, str]) -> str:
    """Returns a machine's CPU, kernel and hypervisor, on one line."""
    parts = [state.get("cpu", ""), f"{state.get('os', '')} {state.get('kernel', '')}".strip()]
    if "hypervisor" in state:
        parts.append(f"{state['hypervisor']} guest")
    return ", ".join(part for part in parts if part)


def join_with_and(words: Sequence[str]) -> str:
    """Returns the words as "a, b and c"."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def typical_change(comparison: Comparison) -> str:
    """Returns the median change with its bounds, if it has any, such as "+0.21% (+0.12 to +0.30)"."""
    text = f"{comparison.typical_percent:+z.2f}%"
    if comparison.typical_interval_percent:
        low, high = comparison.typical_interval_percent
        text += f" ({low:+z.2f} to {high:+z.2f})"
    return text
