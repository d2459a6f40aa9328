"""Stores that releases have written. These files are never made again."""

import json
import lzma

import pytest
from frozen import FOLDER, contents
from servers import execute
from support import cli, write

import kerncost
from kerncost.store.schema import REVISION

FORMATS = sorted(each.name.partition(".")[0] for each in FOLDER.glob("*.json.xz"))


def thawed(name):
    return lzma.decompress((FOLDER / name).read_bytes())


def as_far_as(old, new):
    """Without the fields that have been added since."""
    if isinstance(old, dict):
        return {key: as_far_as(value, new[key]) for key, value in old.items()}
    return [as_far_as(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_todays_format_is_frozen():
    assert REVISION in FORMATS


@pytest.mark.parametrize("kind", ["sqlite", "sql"])
@pytest.mark.parametrize("revision", FORMATS)
def test_it_opens_whole_and_takes_new_runs(request, revision, kind):
    if kind == "sql":
        execute(request.getfixturevalue("postgres"), thawed(f"{revision}.sql.xz"))
    else:
        write("store.sqlite", thawed(f"{revision}.sqlite.xz"))
    expected = json.loads(thawed(f"{revision}.json.xz"))
    assert as_far_as(expected, contents(None)) == expected
    first, *others, sweep, bisection = kerncost.list_runs()
    assert [each.state for each in others] == ["finished", "interrupted", "imported"]
    assert "+50.0%" in cli("show", first.id, status=3).stdout
    assert len(kerncost.load_campaign(sweep.id).changes) == 1
    assert kerncost.load_campaign(bisection.id).culprits[0].commits[0].subject == "Change 3"
    cli("import", write("new.csv", "a,b\n1,2\n2,3\n"))
    assert kerncost.write_report("site").runs > 6
