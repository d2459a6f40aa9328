"""Units of measurement: how they are spelt, which convert into which, and which way is better."""

import re
import unicodedata
from functools import lru_cache

from kerncost.model.workloads import Better

SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_TIME_SIZES = SECONDS | {"min": 60.0, "h": 3600.0}
_TIME_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec msecs millisecond milliseconds",
    "µs": "µs μs us usec usecs µsec microsecond microseconds",
    "ns": "ns nsec nsecs nanosecond nanoseconds",
    "min": "min mins minute minutes",
    "h": "hour hours",
}
_TIME_UNIT_OF_WORD = {word: unit for unit, words in _TIME_WORDS.items() for word in words.split()}
_PREFIXES = {
    "": 1.0,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
    "T": 1e12,
    "Ki": 2.0**10,
    "Mi": 2.0**20,
    "Gi": 2.0**30,
    "Ti": 2.0**40,
}
# Case matters only for the lone letter: b is a bit and B a byte.
_AMOUNT = re.compile(r"(?i:([kmgt]i?)?)(?:((?i:bits?)|b(?=ps|/))|((?i:bytes?)|B))((?i:/s|/sec|ps| per second))?")
_PER_TIME = re.compile(r"(?P<what>.*?) ?(/ ?(s|sec|second|min|minute)|per (second|sec|minute))")
_RATE_OF_WORK = re.compile(r"[kmg]?(iops|tps|fps|pps|qps|rps)|[kmgt]?flops|mips")
_FREQUENCY = re.compile(r"[kmgt]?hz")
# Work that is done, so that more of it in a second is better. Errors, faults, switches and retries are not.
_WORK = re.compile(
    r"((k|m|g|mega|giga|million|thousand|bogo)[ _-]?)?"
    r"((op|operation|io|req|request|tx|txn|transaction|msg|message|packet|pkt|frame|file|iter|iteration|loop|item|row"
    r"|record|job|token|sign|signature|sample|pixel|line|insert|lookup|flop|call|connection|event)s?"
    r"|trans|query|queries|verify|verifies|hash|hashes)"
)
_TIME_PER = re.compile(r"(?P<time>\w+) ?(?:/| per ) ?(?P<what>[^\d/][^/]*)")

# For each spelling: what it measures, and its size.
_KINDS_AND_SIZES = {unit: ("time", size) for unit, size in _TIME_SIZES.items()}
for _prefix, _size in _PREFIXES.items():
    for _name, _bytes in (("B", 1.0), ("bit", 0.125)):
        _KINDS_AND_SIZES[f"{_prefix}{_name}"] = ("size", _size * _bytes)
        _KINDS_AND_SIZES[f"{_prefix}{_name}/s"] = ("data rate", _size * _bytes)


@lru_cache(maxsize=1024)
def spelling(unit: str) -> str:
    """Returns the standard spelling of a known unit, such as "µs" for "usec". Any other stays as it is."""
    unit = unicodedata.normalize("NFKC", unit).strip().removesuffix(".")
    if unit.lower() in _TIME_UNIT_OF_WORD:
        return _TIME_UNIT_OF_WORD[unit.lower()]
    per = _TIME_PER.fullmatch(unit)
    if per and per["time"].lower() in _TIME_UNIT_OF_WORD and per["what"].lower() not in _TIME_UNIT_OF_WORD:
        return f"{_TIME_UNIT_OF_WORD[per['time'].lower()]}/{per['what']}"
    # In small letters throughout, mb/s could be either.
    if (match := _AMOUNT.fullmatch(unit)) and not unit.startswith(("mb/", "gb/")):
        prefix = (match[1] or "").capitalize()
        if prefix == "K":
            prefix = "k"
        amount = "bit" if match[2] else "B"
        return f"{prefix}{amount}/s" if match[4] else f"{prefix}{amount}"
    return unit


def _kind_and_size(unit: str) -> tuple[str, float]:
    """Returns what a unit measures, and its size. A time for each piece of work, as in ns/op, is a kind of its own."""
    time, slash, what = unit.partition("/")
    if slash and time in _TIME_SIZES and what.lower() not in _TIME_UNIT_OF_WORD:
        return f"time/{what.casefold()}", _TIME_SIZES[time]
    return _KINDS_AND_SIZES.get(unit, (unit.casefold(), 1.0))


def kind(unit: str) -> str:
    """Returns what a unit measures, such as "time" or "size". Units of one kind convert into each other."""
    return _kind_and_size(unit)[0]


def factor(unit: str, into: str) -> float:
    """Returns what to multiply a value by to convert it from `unit` into `into`; 1 if they are of different kinds."""
    if unit == into or kind(unit) != kind(into):
        return 1.0
    return _kind_and_size(unit)[1] / _kind_and_size(into)[1]


def is_time(unit: str) -> bool:
    """True for a time, alone or for each piece of work."""
    time, _, what = spelling(unit).partition("/")
    return time in _TIME_SIZES and what.lower() not in _TIME_UNIT_OF_WORD


def is_rate(unit: str) -> bool:
    """True for anything per second or minute, whether that is good or bad."""
    return any(pattern.fullmatch(unit.lower()) for pattern in (_PER_TIME, _RATE_OF_WORK, _FREQUENCY))


def direction(unit: str) -> Better | None:
    """Returns which way is better, or None if the unit leaves doubt. "Per second" alone does not say."""
    if is_time(unit):
        return "lower"
    per_time = _PER_TIME.fullmatch(unit.lower())
    is_work = _RATE_OF_WORK.fullmatch(unit.lower()) or (per_time and _WORK.fullmatch(per_time["what"]))
    return "higher" if is_work or kind(spelling(unit)) == "data rate" else None


def inverse(unit: str) -> str:
    """Returns the unit of one over a value: for req/s, the time for one request."""
    rate = re.fullmatch(r"(.*?) ?(?:/ ?|per )(s|sec|second|min|minute)", unit)
    if rate:
        return _TIME_UNIT_OF_WORD[rate[2]] if rate[1] in ("", "1") else f"{_TIME_UNIT_OF_WORD[rate[2]]}/{rate[1]}"
    if unit.lower() in ("iops", "tps", "fps", "pps", "qps", "rps", "hz"):
        return "s"
    return f"1/{unit}" if unit else ""


def is_known(unit: str) -> bool:
    """True if the text is a unit of time, size or rate, or the percent sign."""
    return spelling(unit) in _KINDS_AND_SIZES or is_rate(unit) or is_time(unit) or unit == "%"
