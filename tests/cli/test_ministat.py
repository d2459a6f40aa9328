"""`kerncost ministat` behaves as the real ministat does."""

import re
import subprocess
import sys

import numpy as np
import pytest
from support import KERNCOST, cli, need, write


def comparable(output):
    """Removes the percentage's interval, for which Debian's 2015 version has another formula."""
    return re.sub(r"% \+/- \S+%", "%", output)


@pytest.mark.parametrize("seed", range(40))
def test_debians_ministat_prints_the_same(seed):
    need("ministat")
    rng = np.random.default_rng(seed)
    files = []
    flags = [[], ["-s"], ["-A"], ["-n"], ["-w", "40", "-c", "99"], ["-sC2"], ["-d", ",", "-C2", "-c80"], ["-w131"]][
        seed % 8
    ]
    first_column = ""
    if any("C2" in flag for flag in flags):
        first_column = "7," if "-d" in flags else "7 \t"
    for number in range(rng.integers(1, 8)):
        # Odd sizes, since it also takes another median of even ones.
        values = rng.normal(100 + 3 * number, rng.uniform(1, 9), rng.choice([3, 5, 11, 61, 201])).round(seed % 3)
        files.append(write(f"set{number}", "# head\n\n" + "".join(f"{first_column}{value}\n" for value in values)))
    theirs = subprocess.run(["ministat", *flags, *files], capture_output=True, text=True, check=True).stdout
    assert comparable(cli("ministat", *flags, *files).stdout) == comparable(theirs)


@pytest.mark.parametrize(
    ("text", "flags", "row"),
    [
        ("1\n2\n3\n10\n", [], [4, 1, 10, 2.5, 4]),
        ("1e1 # c\r\n0x10\n  # 99\n\n+4.\t77\n", [], [3, 4, 16, 10, 10]),
        ("a,,1\nb,2\nshort\n#c,9\nd, 3\n", ["-d,", "-C", "2"], [3, 1, 3, 2, 2]),
        ("1\n2\n3\n".encode("utf-16"), [], [3, 1, 3, 2, 2]),
        (b"# \xff\n1\n2\n3", [], [3, 1, 3, 2, 2]),
    ],
)
def test_input_rules(text, flags, row):
    assert [*map(float, cli("ministat", "-qn", *flags, input=text).stdout.split()[1:6])] == row


def test_where_debians_version_is_behind():
    tiny = write("tiny", "1000000000.1\n1000000000.2\n1000000000.3\n")
    assert float(cli("ministat", "-qn", tiny).stdout.split()[-1]) == pytest.approx(0.1, rel=1e-5)
    assert cli("ministat", "-n", tiny, "-", input="1\n2\n3\n").stdout.startswith("x tiny\n+ -\n")
    assert cli("ministat", input="5\n5\n5\n").stdout.startswith("x <stdin>\n[no plot, span is zero width]\n")


def test_the_99_5_percent_level_is_what_it_says():
    output = cli("ministat", "-c", "99.5", write("a", "1\n2\n3\n"), write("b", "11\n12\n13\n")).stdout
    assert f"10 +/- {5.598 * (2 / 3) ** 0.5:g}\n" in output


def test_a_zero_baseline_and_nan_do_not_crash():
    assert "inf%" in cli("ministat", write("a", "0\n0\n0\n"), write("b", "5\n5\n5\n")).stdout
    assert "mean nothing" in cli("ministat", input="1\nnan\ninf\n").stderr


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("", "1\n2\n3#x\n", "Invalid data on line 3 in <stdin>"),
        ("", "time\n1\n2\n3\n", "Invalid data on line 1"),
        ("", "1\n2\n1_0\n", "Invalid data on line 3"),
        ("", "1\n2\n1e\n", "Invalid data on line 3"),
        ("", "1\r2\r3\r", "Invalid data on line 1"),
        ("", "1\n2\n", "Dataset <stdin> must contain at least 3 data points"),
        ("missing", "", "Cannot open missing"),
        ("a b c d e f g h", "", "Too many datasets"),
        ("-c 97", "", "No support for confidence level"),
        ("-C 0", "", "should be positive"),
        ("-w x", "", "take a number"),
        ("-x", "", "Unknown option"),
    ],
)
def test_errors_exit_with_2(arguments, text, message):
    result = cli("ministat", *arguments.split(), input=text, status=2)
    assert (result.stdout, message in result.stderr) == ("", True)


def test_it_loads_no_scipy():
    command = [sys.executable, "-X", "importtime", *KERNCOST[1:], "ministat", write("a", "1\n2\n4\n"), "a"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "No difference proven" in process.stdout
    assert not re.search(r"\b(scipy|sqlalchemy|pydantic|rich)\b", process.stderr)
