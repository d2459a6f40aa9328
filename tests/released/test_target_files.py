"""The files that a run keeps on a real machine. A later release must be able to restore the machine from them."""

import json
import re

import scripted_linux
from golden import assert_kept
from support import PTI, run

import kerncost

LOOK = """cd /var/lib/kerncost; ls . journal /etc/cron.d /tmp/kerncost.lock; cat /kernel/last-entry /proc/cmdline
echo owner: $(cat owner)"""


def test_the_files_during_a_test_boot(linux):
    result = run({"command": LOOK}, configs=PTI, target=scripted_linux.TARGET, rounds=1)
    listing, _, owner = kerncost.load_log("last", result.trials[0]).partition("owner: ")
    names = {line for line in listing.splitlines() if re.fullmatch(r"[\w./-]+", line) and line != "other"}
    found = dict.fromkeys(names, "file")
    found |= {f"owner.{key}": type(value).__name__ for key, value in json.loads(owner).items()}
    assert_kept("target_files", found)
    assert re.search(r"--id kerncost\b", listing)
    assert re.search(r" kerncost\.boot=[0-9a-f]{16}\b", listing)
    left = {path.name for path in (linux.root / "var/lib/kerncost").iterdir()}
    assert left == {"enrolled", "lock", "guard.lock"}
