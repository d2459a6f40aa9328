"""Reads a file of values by ministat's own rules, for `kerncost ministat`."""

import re

import numpy as np
from numpy.typing import NDArray

from kerncost.errors import InputError
from kerncost.formats.bare_numbers import parse_bare_numbers
from kerncost.formats.text import decode_text

DEFAULT_DELIMITERS = " \t"
_C_BLANKS = " \t\n\v\f\r"
_HEXADECIMAL = re.compile(r"[+-]?0x", re.IGNORECASE)


def _parse_c_double(field: str) -> float:
    """Parses a field that C's strtod would take whole, or raises ValueError.

    Python's float would also take underscores, other scripts' digits and blanks at the end.
    """
    field = field.lstrip(_C_BLANKS)
    if "_" in field or not field.isascii() or field != field.strip():
        raise ValueError(field)
    try:
        return float.fromhex(field) if _HEXADECIMAL.match(field) else float(field)
    except OverflowError:
        return float("-inf" if field[0] == "-" else "inf")


def _parse_lines(text: str, name: str, column: int, delimiters: str) -> list[float]:
    """Returns the value in one column of each line, skipping comments and lines that are too short."""
    split_fields = re.compile(f"[^{re.escape(delimiters)}]+").findall
    values = []
    for line_number, line in enumerate(text.split("\n"), 1):
        fields = split_fields(line.rstrip(_C_BLANKS))[:column]
        if len(fields) == column and not ("#" in line and any(field[0] == "#" for field in fields)):
            try:
                values.append(_parse_c_double(fields[-1]))
            except ValueError:
                raise InputError(f"ministat: Invalid data on line {line_number} in {name}") from None
    return values


def read_values(data: bytes, name: str, column: int, delimiters: str) -> NDArray[np.float64]:
    """Returns the values in a column, counted from 1. Errors have ministat's own words."""
    values = parse_bare_numbers(data) if (column, delimiters) == (1, DEFAULT_DELIMITERS) else None
    if values is None:
        values = np.array(_parse_lines(decode_text(data, name).text, name, column, delimiters))
    if len(values) < 3:
        raise InputError(f"Dataset {name} must contain at least 3 data points")
    return values
