"""The size limit of the cache of builds."""

import os

from support import write

from kerncost.source.cache import BuildCache


def test_the_builds_used_longest_ago_go_unless_someone_needs_them(scratch):
    folder = scratch / "builds"
    names = [letter * 16 for letter in "abcde"]
    other, cache = BuildCache(folder, 300), BuildCache(folder, 300)
    other.reserve(names[0])
    cache.reserve(names[-1])
    for age, name in enumerate(names):
        write(folder / name / "program", "x" * 100)
        os.utime(folder / name, (age, age))
    cache.close()
    other.close()
    assert sorted(os.listdir(folder)) == [names[0], *names[3:]]
