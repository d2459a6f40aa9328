"""Works out the order of a history's revisions, as far as their names show it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from kerncost.formats.readers.result_file import ResultFile

# What kind of name it is, and the numbers that it is ordered by.
_Rank = tuple[str, tuple[float, ...]]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d?:\d\d(?::\d\d)?)?")
_DOTTED_DATE = re.compile(r"(\d\d?)\. ?(\d\d?)\. ?((?:19|20)\d\d)")
_VERSION = re.compile(r"([A-Za-z_ -]*)(\d{1,12}(?:\.\d{1,12})+)(?:[-.]?rc(\d{1,4})|-(\d{1,6})(?![\da-f]))?")
# A prefix of hexadecimal letters alone may be the start of a commit's id.
_NUMBERED = re.compile(r"((?![a-f]+\d)[A-Za-z_ #-]*)(\d{1,12})")
_PLAIN_DECIMAL = re.compile(r"\d+\.\d+")


def _rank(revision: str) -> _Rank | None:
    """Returns the sort key of a date, a version or a numbered name; None for any other revision."""
    if match := _ISO_DATE.match(revision):
        return "date", tuple(map(int, re.findall(r"\d+", match[0])))
    if match := _DOTTED_DATE.fullmatch(revision):
        return "date", tuple(map(int, reversed(match.groups())))
    if match := _VERSION.match(revision):
        prefix, dotted, candidate, build = match.groups()
        numbers = [*map(int, dotted.split(".")), 0, 0, 0][: max(4, dotted.count(".") + 1)]
        # A release candidate comes before its release.
        return f"version {prefix}", (*numbers, int(candidate) if candidate else float("inf"), int(build or 0))
    if match := _NUMBERED.fullmatch(revision):
        return f"number {match[1]}", (int(match[2]),)
    return None


def _ranks(revisions: Sequence[str]) -> dict[str, _Rank]:
    """Returns the ranks of the revisions that are named like the middle one; none unless most are."""
    ranks = {revision: rank for revision in revisions if (rank := _rank(revision))}
    kind = list(ranks.values())[len(ranks) // 2][0] if ranks else ""
    same_kind = {revision: rank for revision, rank in ranks.items() if rank[0] == kind}
    return same_kind if 2 * len(same_kind) > len(revisions) else {}


def _is_in_text_order(revisions: Sequence[str]) -> bool:
    """True if the revisions stand as `sort` or `ls` leaves them. In most locales these skip punctuation."""
    letters = [re.sub(r"\W", "", revision) for revision in revisions]
    return list(revisions) == sorted(revisions) or letters == sorted(letters)


def _may_be_decimals(revisions: Sequence[str]) -> bool:
    """True if the revisions ascend as numbers, as 1.05, 1.1 and 1.15 do."""
    return all(map(_PLAIN_DECIMAL.fullmatch, revisions)) and all(
        float(first) < float(second) for first, second in pairwise(revisions)
    )


def have_an_order(revisions: Sequence[str]) -> bool:
    """True if the revisions are versions, numbers or dates that ascend, descend or stand in text order."""
    ranks = list(_ranks(revisions).values())
    return len(ranks) > 1 and (ranks in (sorted(ranks), sorted(ranks, reverse=True)) or _is_in_text_order(revisions))


def oldest_first(file: ResultFile, revisions: Sequence[str], *, are_kernels: bool) -> Sequence[str]:
    """Returns the revisions in the file's order, unless they are plainly sorted as text, as 6.10 before 6.9.

    Warns whenever they do not ascend. With `are_kernels`, a name such as 6.10 is never taken for a decimal number.
    """
    ranks = _ranks(revisions)
    descents = (pair for pair in pairwise(ranks) if ranks[pair[0]] > ranks[pair[1]])
    if not (descent := next(descents, None)):
        return revisions
    example = f"{descent[0]} stands before {descent[1]}"
    is_sortable = len(ranks) == len(revisions) and (are_kernels or not _may_be_decimals(revisions))
    if is_sortable and _is_in_text_order(revisions):
        file.warn("order", f"the revisions are sorted as text ({example}), so they were put in the order of numbers")
        return sorted(revisions, key=ranks.__getitem__)
    file.warn("order", f"the revisions do not ascend ({example}), and the rows are taken as oldest first all the same")
    return revisions
