"""The last release of kerncost, installed beside the work tree so that the two can be timed in one run."""

import subprocess
import sys
from functools import cache
from pathlib import Path

RELEASE = "00661b6"
ROOT = Path(__file__).parent.parent
# The command line of the work tree's kerncost.
CURRENT = [str(Path(sys.executable).with_name("kerncost"))]


@cache
def command(name: str = "kerncost") -> list[str]:
    """Returns the command line of the release's kerncost or Python. The first call installs it into build/."""
    folder = (ROOT / "build").resolve() / f"release-{RELEASE}"
    program = folder / "venv/bin/kerncost"
    if not program.exists():
        source = folder / "source"
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        install = [folder / "venv/bin/pip", "install", "--quiet", "-c", source / "constraints.txt", source]
        subprocess.run(install, check=True)
    return ["env", "-u", "PYTHONPATH", str(program.with_name(name))]
