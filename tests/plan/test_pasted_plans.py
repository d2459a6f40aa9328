"""Plans as people save them, or paste them from a page."""

import pytest
from support import write

import kerncost
from kerncost import PlanError

PLAN = """\
# It's the "café" test
name = "nap"
seed = 1
[factors]
env.MODE = [1, 2]
[[workloads]]
command = 'sleep 0.01 # "x"'
"""


def document(content):
    return kerncost.load_plan(write("plan.toml", content)).document


@pytest.mark.parametrize(
    "content",
    [
        PLAN.replace(" = ", "\u00a0=\u00a0"),
        PLAN.replace(", ", ",\u202f").replace("seed", "\u3000\u200bseed"),
        f"```toml\n{PLAN}```\n",
        PLAN.replace("the ", "the\u00a0"),
        PLAN.replace("[factors]", "\ufeff[factors]"),
        PLAN.replace("\n", "\r\n").encode("windows-1252"),
        PLAN.replace("seed ", "seed\u00a0").encode("windows-1252"),
        PLAN.replace("seed ", "seed\u00a0").replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_it_is_read_as_the_clean_plan(content):
    assert document(content) == document(PLAN)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_a_string_is_never_altered(quote):
    assert document(PLAN.replace('"nap"', f"{quote}a\u00a0“b”{quote}"))["name"] == "a\u00a0“b”"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAN.replace(" ", "\u00a0"), r"line 7: a string holds a no-break space \(U\+00A0\)"),
        (PLAN.replace("sleep ", "sleep\u00a0"), "line 7: a string holds a no-break space"),
        (PLAN.replace('"nap"', "“nap”"), "line 2.*left double quotation mark"),
        (PLAN.replace('"nap"', '"nap”'), "line 2.*right double quotation mark"),
        (PLAN.replace('"nap"', "“nap”").encode("windows-1252"), "line 2.*left double quotation mark"),
        (PLAN.replace("seed = 1", "seed = \u22121"), "line 3.*minus sign"),
        (PLAN + "\x1a", r"line 8.*U\+001A"),
        (PLAN.replace("nap", "thé").encode("windows-1252"), "line 2.*e with acute.*windows-1252.*UTF-8"),
    ],
)
def test_or_the_message_names_the_character(content, message):
    with pytest.raises(PlanError, match=message):
        document(content)
