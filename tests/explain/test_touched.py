"""Which functions a diff touches. The diffs are git's own."""

import pytest
from sources import GitRepository

from kerncost.explain.touched import functions_touched, is_touched

SOURCE = """#include <a.h>

static int limit = min(1, 2);

static __attribute__((cold)) int first(int a,
\t\t\t\t       int b)
{
\tif (a)
\t\tgoto out;
\ta++;
out:
\treturn a + b;
}

int tiny(void) { return 1; }

struct thing {
\tint size;
};

SYSCALL_DEFINE0(getppid)
{
\t/* The parent. */
\treturn 7;
}
"""


@pytest.mark.parametrize("context", [0, 3])
@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("a++", "a += 2", ["first"]),
        ("return 7", "return 8", ["sys_getppid"]),
        ("return 1", "return 2", ["tiny"]),
        ("int size", "long size", []),
        ("min(1, 2)", "min(1, 3)", []),
        ("The parent", "Its parent", []),
        ("int tiny", "/*\n * New.\n */\nint added(void)\n{\n\treturn 0;\n}\n\nint tiny", ["added"]),
        ("\ta++;\n", "", ["first"]),
    ],
)
def test_only_the_functions_with_changed_code_are_touched(old, new, touched, context):
    repository = GitRepository()
    repository.commit({"a.c": SOURCE})
    repository.commit({"a.c": SOURCE.replace(old, new)})
    assert functions_touched(repository.git("diff", f"-U{context}", "HEAD~")) == touched


def test_a_profiles_name_matches_its_definition():
    touched = {"sys_getppid", "Face::add", "first"}
    for name in ("__x64_sys_getppid_[k]", "__do_sys_getppid_[k]", "mesh::Face::add", "main.first"):
        assert is_touched(name, touched)
    for name in ("__x64_sys_getpid_[k]", "Edge::add", "first_of_all"):
        assert not is_touched(name, touched)
