"""Tells what the title of a column says about its role."""

import re

_TITLES = {
    "value": "value values",
    "config": "config configuration variant setting treatment condition kernel revision commit command",
    "workload": "workload benchmark bench test case",
    "metric": "metric measure",
    "unit": "unit units",
    "better": "better direction",
    "target": "target machine host hostname cpu environment",
    "group": "group category",
    "round": "round run repeat repetition rep trial iteration loop obs index id no #",
    "primary": "primary",
    "margin": "margin_percent",
    "interleaved": "interleaved",
    "ignore": "warnings note notes comment comments remark remarks",
}
ROLES = tuple(_TITLES)
ROLE_BY_TITLE = {title: role for role, titles in _TITLES.items() for title in titles.split()}

# The patterns below are matched against a title's letters alone, so "Block size" and "block_size" are the same.
_REPEAT_NUMBER = re.compile(
    r"(round|run|repeat|repetition|rep|trial|iteration|iter|attempt|try|pass|sample|seed)(id|no|nr|num|number|index)?"
)
_COUNTED = "thread|client|job|task|worker|conn|connection|user|proc|process|v?cpu|core|stream|queue|node|warehouse"
# In the singular, words such as "user" and "client" head measurements.
_PARAMETER = re.compile(
    rf"(n|nr|no|num|number)(of)?({_COUNTED})(e?s)?|({_COUNTED})(e?s|count)|readers|writers|instances"
    r"|concurrency|parallelism|(io|queue)?depth|qd|bs|mtu|scale(factor)?|batch"
    r"|(block|blk|buffer|buf|msg|message|packet|pkt|payload|record|batch|page|io|request|chunk)(size|len|length)"
)
_SIZE = re.compile(r"(file|data|input|array|key|value)?(size|length|len)|bytes|rows|files|elements|items")
_REVISION = re.compile(
    r"(git|svn|linux)?(revision|rev|commit|kernel|version|release|tag|sha|hash|build|date|day|timestamp)"
    r"(id|hash|sha|version|release|date)?"
)
_DATE = re.compile(r"(commit|build|run|start)?(date|datetime|timestamp)|unixtime")
_DERIVED = re.compile(
    r"%|\b(ratio|change|diff|difference|delta|speedup|slowdown|overhead|gain|loss|pct|percent|stddev|stdev|sd)\b"
)


def letters_of(text: str) -> str:
    """Returns only the letters of a text, in lower case."""
    return "".join(filter(str.isalpha, text.casefold()))


def _matches(pattern: re.Pattern[str], title: str) -> bool:
    """True if the title's letters fit the pattern.

    A title with a digit, such as "run 1" or "rev2", names one of a kind and not the kind, so it never fits.
    """
    return bool(pattern.fullmatch(letters_of(title))) and not any(map(str.isdigit, title))


def names_repeat_number(title: str) -> bool:
    """True if the title names the number of a repeat, such as "run" or "trial no"."""
    return _matches(_REPEAT_NUMBER, title)


def names_parameter(title: str) -> bool:
    """True if the title names something that a benchmark is run with, such as its number of threads."""
    return _matches(_PARAMETER, title)


def names_size(title: str) -> bool:
    """True if the title names an amount that may be a parameter as well as a result."""
    return _matches(_SIZE, title)


def names_revision(title: str) -> bool:
    """True if the title names a point in a history, such as a commit, a version or a date."""
    return _matches(_REVISION, title)


def names_date(title: str) -> bool:
    """True if the title names the time of a measurement, which a sheet or a script may write as a plain number."""
    return _matches(_DATE, title)


def names_derived_figure(title: str) -> bool:
    """True if the title names something that is worked out from other columns, such as their ratio."""
    return bool(_DERIVED.search(title.casefold().replace("_", " ")))
