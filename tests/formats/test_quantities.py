"""Durations, sizes, percentages and CPU lists, as people write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerncost.formats import quantities


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (quantities.parse_duration, "1h30m", 5400),
        (quantities.parse_duration, "500ms", 0.5),
        (quantities.parse_duration, "10 min", 600),
        (quantities.parse_duration, 2.5, 2.5),
        (quantities.parse_percent, "±0.5 %", 0.5),
        (quantities.parse_size, "8GiB", 8 << 30),
        (quantities.parse_size, "32k", 32768),
        (quantities.parse_size, "1.5 kB", 1500),
        (quantities.parse_size, 512, 512),
        (quantities.parse_indexes, "0-2, 8", [0, 1, 2, 8]),
        (quantities.parse_indexes, [3, 1], [1, 3]),
    ],
)
def test_spellings(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((quantities.parse_duration, text) for text in ("", "0s", "-1s", "1,5s", "10 parsecs", True, "nan", "9999d")),
        *((quantities.parse_percent, text) for text in (0.5, "5", "0%", "0,5%", "-1%")),
        *((quantities.parse_size, text) for text in ("big", "-1", "1,024", True)),
        *((quantities.parse_indexes, text) for text in ("3-1", "", [], "0-99999999", "a", True)),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(parse, text):
    with pytest.raises(ValueError, match=r"is not a|out of range|empty"):
        parse(text)


@given(st.sets(st.integers(0, 40), min_size=1), st.integers(0, 1 << 42))
def test_round_trips(indexes, size):
    assert quantities.parse_indexes(quantities.format_indexes(indexes)) == sorted(indexes)
    assert quantities.parse_size(quantities.format_size(size)) == size
