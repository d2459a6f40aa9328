"""Finds the functions that a diff changes, by the layout that C and its relatives usually have."""

import re

from kerncost.model.profiles import KERNEL_SUFFIX

_HUNK_HEADER = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@ ?(.*)")
_SYSTEM_CALL_DEFINITION = re.compile(r"(?:COMPAT_)?SYSCALL_DEFINE\d\(\s*(\w+)")
_ASSEMBLER_SYMBOL = re.compile(r"(?:SYM_(?:FUNC|CODE)_START\w*|ENTRY)\((\w+)")
_NAME_BEFORE_BRACKET = re.compile(r"([A-Za-z_~][\w:~]*)\s*\(")
# These stand before a function's name, and have brackets too.
_ATTRIBUTES = ("__attribute__", "__printf", "__aligned", "__section", "__declspec", "func")
_END_OF_DEFINITION = re.compile(r"}|SYM_(FUNC|CODE)_END|END(PROC)?\(")
# Any unindented line but a brace, a label or one for the preprocessor.
_OUTSIDE_FUNCTIONS = re.compile(r"(?!\w+:$)[\w/]")
_COMMENT_OR_BLANK = re.compile(r"\s*(/\*.*\*/$|/\*(?!.*\*/)|//|\*( |/|$)|$)")
# The kernel's names for the function that SYSCALL_DEFINE makes, in front of sys_NAME.
_SYSTEM_CALL_WRAPPER = re.compile(r"^__(?:x64|ia32|arm64|riscv|s390x|do|se)_(?:compat_)?(?=sys_)")


def _function_defined_by(line: str) -> str | None:
    """Returns the function whose definition starts with this line, if one does."""
    if match := _SYSTEM_CALL_DEFINITION.match(line):
        return f"sys_{match[1]}"
    if match := _ASSEMBLER_SYMBOL.match(line):
        return match[1]
    head = line.partition("{")[0]
    if not re.match(r"[A-Za-z_]", line) or head.rstrip().endswith(";") or "=" in head.partition("(")[0]:
        return None
    return next((name for name in _NAME_BEFORE_BRACKET.findall(head) if name not in _ATTRIBUTES), None)


def functions_touched(diff: str) -> list[str]:
    """Returns the names of the functions in which a unified diff adds or removes a line, sorted."""
    touched = set()
    function: str | None = None
    old_lines = new_lines = 0
    for line in diff.split("\n"):
        if header := _HUNK_HEADER.match(line):
            old_lines, new_lines = int(header[1] or 1), int(header[2] or 1)
            # The header has the last unindented line before the hunk. A whole function on one line has ended.
            function = None if header[3].rstrip().endswith("}") else _function_defined_by(header[3])
        elif (old_lines or new_lines) and not line.startswith("\\"):
            sign, text = line[:1], line[1:].rstrip()
            if sign != "+":
                old_lines -= 1
            if sign != "-":
                new_lines -= 1
            defined = _function_defined_by(text)
            if defined or _OUTSIDE_FUNCTIONS.match(text):
                function = defined
            if function and sign in ("+", "-") and not _COMMENT_OR_BLANK.match(text):
                touched.add(function)
            if _END_OF_DEFINITION.match(text) or (defined and text.endswith("}")):
                function = None
    return sorted(touched)


def is_touched(function: str, touched: set[str]) -> bool:
    """True if a function of a profile is one of those that `functions_touched` has returned."""
    name = _SYSTEM_CALL_WRAPPER.sub("", function.removesuffix(KERNEL_SUFFIX))
    # A definition in C++ or Go leaves out the namespace or the package.
    parts = re.split(r"::|\.", name)
    return any("::".join(parts[start:]) in touched for start in range(len(parts)))
