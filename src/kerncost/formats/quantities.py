"""Parses and formats durations, sizes, percentages and CPU lists. The parsers raise ValueError."""

import math
import re
from collections.abc import Iterable
from itertools import groupby

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LONGEST_DURATION = 366 * 86400
_PREFIXES = "KMGT"
_HIGHEST_INDEX = 8191


def parse_duration(value: object) -> float:
    """Returns seconds, from a number of them or from text such as "90s", "10m" or "1h30m"."""
    text = str(value).strip().lower()
    part = rf"{_NUMBER}\s*(ms|sec|min|[smhd])\s*"
    if re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif re.fullmatch(f"(?:{part})+", text):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    else:
        raise ValueError(f'{value!r} is not a duration. Write it like "500ms", "30s", "10m" or "1h30m".')
    if not 0 < seconds <= _LONGEST_DURATION:
        raise ValueError(f"{value!r} is out of range: a duration is more than zero and at most a year.")
    return seconds


def parse_percent(value: object) -> float:
    """Returns 0.5 for "0.5%". The % is required, since a bare 0.05 could mean 5% or 0.05%."""
    match = re.fullmatch(rf"±?\s*{_NUMBER}\s*%", str(value).strip())
    if not match:
        raise ValueError(f'{value!r} is not a percentage. Write it like "0.5%", with the percent sign.')
    if not 0 < float(match[1]) < math.inf:
        raise ValueError(f"{value!r} is out of range: it must be more than zero.")
    return float(match[1])


def parse_size(value: object) -> int:
    """Returns bytes, from a number of them or from text such as "8KiB". K and KiB are 1,024; kB is 1,000."""
    match = re.fullmatch(rf"{_NUMBER}\s*(?:([{_PREFIXES}])(IB|B|)|B|)", str(value).strip().upper())
    if not match or len(match[1]) > 20:
        raise ValueError(f'{value!r} is not a size. Write it like 512, "8KiB" or "2GiB".')
    power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
    return round(float(match[1]) * (1000.0 if match[3] == "B" else 1024.0) ** power)


def format_size(size: int) -> str:
    """Returns a size in the largest binary unit that divides it, such as "8KiB"."""
    for power in range(len(_PREFIXES), 0, -1):
        if size and size % 1024**power == 0:
            return f"{size // 1024**power}{_PREFIXES[power - 1]}iB"
    return f"{size}B"


def parse_indexes(value: object) -> list[int]:
    """Returns sorted CPU or node numbers, from a number, a list of them, or text such as "0-3,8"."""
    indexes: set[int] = set()
    parts = value if isinstance(value, list) else str(value).split(",")
    for part in parts:
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", str(part))
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= _HIGHEST_INDEX:
            raise ValueError(f'{value!r} is not a list of numbers up to {_HIGHEST_INDEX}, like "0-3,8".')
        indexes.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if not indexes:
        raise ValueError("the list is empty.")
    return sorted(indexes)


def format_indexes(indexes: Iterable[int]) -> str:
    """Returns CPU or node numbers in the kernel's list form, such as "0-3,8"."""
    ranges = []
    for _, members in groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0]):
        first, *rest = (index for _, index in members)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(ranges)


def format_duration(seconds: float) -> str:
    """Returns a rounded duration for people to read, such as "45 s" or "2 h 05 min"."""
    if seconds < 10:
        return f"{seconds:.2g} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02} min"


def count_of(number: int, noun: str) -> str:
    """Returns a number with its noun in the singular or plural, such as "1 trial" or "1,200 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
