"""The fast parser of bare numbers gives what float gives."""

from hypothesis import given
from hypothesis import strategies as st

from kerncost.formats.bare_numbers import parse_bare_numbers


def parse_with_float(lines):
    try:
        return [float(line) for line in lines if line] or None
    except ValueError:
        return None


@given(
    st.lists(st.from_regex(r"[0-9]{0,9}\.[0-9]{0,9}", fullmatch=True), max_size=6)
    | st.lists(st.text("0123456789.", max_size=18), max_size=4),
    st.sampled_from(["", "\n"]),
)
def test_the_fast_way_gives_what_float_gives_to_the_last_bit(lines, ending):
    values = parse_bare_numbers(("\n".join(lines) + ending).encode())
    assert (None if values is None else values.tolist()) == parse_with_float(lines)


def test_no_line_is_lost_between_chunks():
    lines = [f"{number}.{number % 977}" for number in range(100_000)]
    assert parse_bare_numbers("\n".join(lines).encode()).tolist() == parse_with_float(lines)


def test_a_point_that_belongs_to_another_line_is_noticed():
    assert parse_bare_numbers(b"1.2.3\n45\n") is None
    assert parse_bare_numbers(b"45\n1.2.3\n") is None
