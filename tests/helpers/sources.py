"""Repositories for the tests, and a small C program to keep in them."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import tomli_w
from support import SCORE, need, write

START = datetime(2024, 1, 1, 12, tzinfo=UTC)
# The score is the work that the program really does, and a little that depends on where its code lies. So it has the
# luck of a link, and no test depends on a clock.
MAIN = """#include <stdio.h>
long work(void), pad_a(void), pad_b(void), pad_c(void), pad_d(void);
int main(void) {
    unsigned long luck = 0;
    long (*all[])(void) = { work, pad_a, pad_b, pad_c, pad_d };
    for (int i = 0; i < 5; i++) luck = (luck + (unsigned long)((char *)all[i] - (char *)main)) * 2654435761u % 1009;
    printf("score: %f\\n", work() + luck / 100.0);
}
"""
PROGRAM = {
    "main.c": MAIN,
    **{f"pad_{name}.c": f"long pad_{name}(void) {{ return 0; }}\n" for name in "abcd"},
    "Makefile": "all: main.o work.o pad_a.o pad_b.o pad_c.o pad_d.o\n",
}
RECIPE = {"build": "make -s", "relink": "cc -o program $(arranged *.o)", "outputs": ["program"], "symbols": "program"}
WORKLOAD = {"name": "work", "command": "./program", "metrics": SCORE}


def work(steps):
    """Returns the file that makes the program's score about `steps`."""
    return {"work.c": f"long work(void) {{ long n = 0; while (n < {steps}) n++; return n; }}\n"}


BROKEN = {"work.c": "long work(void) { return undeclared; }\n"}


class GitRepository:
    """A git repository whose commits are a day apart, and have the same ids every time."""

    def __init__(self, path="repo"):
        self.path = Path(path).absolute()
        self.revisions = []
        self.path.mkdir(exist_ok=True)
        self.source = {"repo": str(self.path)}
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        """Runs git in the repository, and returns its output."""
        date = (START + timedelta(days=len(self.revisions))).isoformat()
        identity = {"NAME": "tests", "EMAIL": "tests@example.org", "DATE": date}
        variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
        command = [need("git"), "-c", "gc.auto=0", *arguments]
        return subprocess.run(command, cwd=self.path, env=variables, check=True, capture_output=True, text=True).stdout

    def commit(self, files, subject=None):
        """Commits files, given as texts by name, and returns the new revision."""
        for name, text in files.items():
            write(self.path / name, text)
        self.git("add", "-Af", "--", *(files or ["."]))
        self.git("commit", "-q", "--allow-empty", "-m", subject or f"Change {len(self.revisions)}")
        self.revisions.append(self.git("rev-parse", "HEAD").strip())
        return self.revisions[-1]


class CvsRepository:
    """A CVS repository. It is written in RCS's file format, since `cvs commit` cannot be given a date."""

    def __init__(self, path="cvsroot"):
        self.path = Path(path).absolute()
        self.revisions = []
        self._files = {}
        subprocess.run([need("cvs"), "-Q", "-d", self.path, "init"], check=True)
        self.source = {"repo": str(self.path), "module": "src"}

    def commit(self, files, subject=None):
        """Commits files one by one, ten seconds apart, and returns the new revision."""
        for number, (name, text) in enumerate(files.items()):
            moment = START + timedelta(days=len(self.revisions), seconds=10 * number)
            self._files.setdefault(name, []).append((moment, subject or f"Change {len(self.revisions)}", text))
            write(self.path / "src" / f"{name},v", self._archive(self._files[name]))
        self.revisions.append(f"{moment:%Y-%m-%dT%H:%M:%SZ}")
        return self.revisions[-1]

    @staticmethod
    def _archive(versions):
        """Returns the RCS file for the versions of one file, each a time, a subject and a text."""
        head = f"head 1.{len(versions)}; access; symbols; locks; strict;\n\n"
        texts = "\ndesc\n@@\n"
        for number in range(len(versions), 0, -1):
            moment, subject, text = versions[number - 1]
            earlier = f"1.{number - 1}" if number > 1 else ""
            head += (
                f"1.{number}\ndate {moment:%Y.%m.%d.%H.%M.%S}; author tests; state Exp;\nbranches;\nnext {earlier};\n\n"
            )
            if number < len(versions):
                later = versions[number][2].count("\n")
                text = f"d1 {later}\na{later} {len(text.splitlines())}\n{text}"
            texts += f"\n1.{number}\nlog\n@{subject}\n@\ntext\n@{text}@\n"
        return head + texts


def history(repository, count, changes):
    """Adds `count` commits of the program. `changes` has the files of some, by number; the others touch a note."""
    repository.commit(PROGRAM | work(1000))
    for number in range(1, count):
        repository.commit({"note": f"{number}\n"} | changes.get(number, {}))
    return repository


def source_plan(repository, *workloads, name="plan.toml", source=None, **tables):
    """Writes a plan that builds the repository, and returns its file. A key of `source` that is None is left out."""
    keys = repository.source | RECIPE | {"workspace": str(Path("workspace").absolute())} | (source or {})
    table = {key: value for key, value in keys.items() if value is not None}
    return write(name, tomli_w.dumps({"seed": 1, "source": table, "workloads": list(workloads or [WORKLOAD])} | tables))
