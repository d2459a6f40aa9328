"""What a unit says about which way is better."""

import pytest
from support import long_table, primary, write

import kerncost
from kerncost.formats import units
from kerncost.report.wording import verdict_word


@pytest.mark.parametrize(
    ("better", "spellings"),
    [
        ("lower", ["ms", "ns/op", "usecs/op", "s/iter", "ms per request", "ns/B"]),
        ("higher", ["req/s", "ops/sec", "Mops/s", "transactions per second", "MB/s", "Gbits/sec", "IOPS", "tps"]),
        (None, ["errors/s", "faults/sec", "retransmits/s", "cs/s", "1/s", "/s", "Hz", "ms/s", "B", "%", "time", ""]),
    ],
)
def test_a_direction_is_given_only_where_the_unit_leaves_no_doubt(better, spellings):
    assert {unit: units.direction(units.spelling(unit)) for unit in spellings} == dict.fromkeys(spellings, better)


@pytest.mark.parametrize(
    ("unit", "better", "word"),
    [
        ("errors/s", None, "higher"),
        ("errors/s", "lower", "worse"),
        ("1/s", "higher", "faster"),
        ("ns/op", None, "slower"),
    ],
)
def test_the_word_for_a_rise(unit, better, word):
    table = long_table({"old": [10, 10.1, 9.9], "new": [50, 50.1, 49.9]})
    assert verdict_word(primary(kerncost.compare(table, unit=unit, better=better).findings)) == word


def test_times_for_the_same_work_convert():
    old, new = write("old.csv", "time (us/op)\n1\n1.1\n"), write("new.csv", "time (ns/op)\n1000\n1100\n")
    assert primary(kerncost.compare(old, new).findings).mean == pytest.approx((1.05, 1.05))
