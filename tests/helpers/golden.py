"""Golden files: what releases have promised, as JSON in tests/released/golden.

A promise may be added, with UPDATE_GOLDEN=1 in the environment. None may be changed or taken out, so that only adds.
"""

import json
import os
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "released" / "golden"


def promised(name, found):
    """The golden file of this name, as a dict."""
    path = FOLDER / f"{name}.json"
    if os.environ.get("UPDATE_GOLDEN"):
        earlier = json.loads(path.read_text()) if path.exists() else {}
        merged = found | earlier
        lines = (f"{json.dumps(key)}: {json.dumps(merged[key])}" for key in sorted(merged))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return json.loads(path.read_text())


def assert_kept(name, found):
    """Every entry of the golden file is among those found, with the same value."""
    found = json.loads(json.dumps(found))
    expected = promised(name, found)
    assert {key: found.get(key, "is gone") for key in expected} == expected
