"""A program whose score depends on a per-process setting, for histories of several configs."""

from sources import GitRepository, history

CONFIGS = {"off": {"env.GUARD": "0"}, "on": {"env.GUARD": "1"}}


def guarded(off, on, faults=0):
    """Returns the file that gives the program one score without the guard and another with it, and its `faults`."""
    body = f'printf("faults: {faults}\\n"); if (*getenv("GUARD") == \'0\') return {off}; return {on};'
    return {"work.c": f"#include <stdio.h>\n#include <stdlib.h>\nlong work(void) {{ {body} }}\n"}


def repository(count, first, changes):
    """Returns a repository whose `revisions` start with the file `first`."""
    repo = history(GitRepository(), 1, {})
    repo.commit(first)
    for number in range(1, count):
        repo.commit({"note": f"{number}\n"} | changes.get(number, {}))
    del repo.revisions[0]
    return repo
