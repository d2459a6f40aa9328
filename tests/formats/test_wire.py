"""The agent's wire format."""

from hypothesis import given
from hypothesis import strategies as st

from kerncost.formats.wire import Message, encode


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1))
def test_any_text_crosses_the_wire(values):
    line = encode("verb", [("key", value) for value in values])
    assert "\n" not in line
    assert Message.parse(line.encode()).texts("key") == values
