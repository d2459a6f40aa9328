"""The variables and the words in shell text that may name files. This looks at the text, and runs nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)[^}]*\}|([A-Za-z_]\w*))", re.ASCII)
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*")
# What ends a command, a redirection, a quoted text, or a plain word.
_TOKEN = re.compile(
    r"(?P<end>[;&|()`\n])|(?P<output>>+[&|]?)"
    r"""|"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<word>(?:\\.|[^\s;&|()`<>"'\\])+)"""
)
_OUTPUT_OPTION = re.compile(r"-o|--?(out(put)?|log)[\w-]*|of")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII)
_WRITE_ALL = {"tee", "touch", "rm", "truncate", "mkdir", "mkfifo"}
_WRITE_LAST = {"cp", "mv", "ln", "install", "rsync"}
# The words that name the folder of the running script.
_OWN_FOLDER = re.compile(r"""\$\(dirname +"?\$0"?\)|\$\{0%/\*\}""")
_DEEPEST_QUOTES = 3


@dataclass
class NamedPaths:
    """The words that may be files. Most are none, which only the file system can tell."""

    read: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)


def variables_in(text: str) -> set[str]:
    return {braced or plain for braced, plain in _VARIABLE.findall(text)}


def _expanded(word: str, variables: Mapping[str, str]) -> str:
    word = re.sub(r"^~(?=/)", "$HOME", word)
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)


def _add_command(words: list[str], paths: NamedPaths) -> None:
    program = words[0].rpartition("/")[2] if words else ""
    for place, word in enumerate(words):
        option, _, value = word.partition("=")
        is_written = program in _WRITE_ALL or (program in _WRITE_LAST and place == len(words) - 1)
        if place and (is_written or _OUTPUT_OPTION.fullmatch(words[place - 1])):
            paths.written.add(word)
        elif value and _OUTPUT_OPTION.fullmatch(option):
            paths.written.add(value)
        else:
            # As in --config=a.conf, -T/abs/link.ld and -Wl,--script=a.ld,b.ld.
            parts = re.split("[=,]", re.sub("^-[A-Za-z](?=/)|^@", "", word))
            paths.read += dict.fromkeys(filter(None, [word, *parts]))


def _scan(text: str, variables: dict[str, str], paths: NamedPaths, depth: int) -> None:
    words: list[str] = []
    is_redirected, position = False, -1
    for token in _TOKEN.finditer(text):
        if token["end"] or token["output"]:
            is_redirected = bool(token["output"])
            if token["end"]:
                _add_command(words, paths)
                words = []
            continue
        quoted = token["double"] or token["single"] or ""
        word = _expanded(quoted or re.sub(r"\\(.)", r"\1", token["word"] or ""), variables)
        if re.search(r"[\s(]", quoted) and depth < _DEEPEST_QUOTES:
            # It may be a command, as after sh -c.
            _scan(quoted, variables, paths, depth + 1)
        if words and token.start() == position:
            word = words.pop() + word
        position = token.end()
        if is_redirected:
            if not text[position : position + 1].strip(" \t\n;&|)<>"):
                paths.written.add(word)
                is_redirected = False
                continue
        elif assignment := _ASSIGNMENT.fullmatch(word):
            variables[assignment[1]] = assignment[2]
        words.append(word)
    _add_command(words, paths)


def paths_in(text: str, variables: Mapping[str, str], script_folder: str | None = None) -> NamedPaths:
    """The words of the text, with the variables filled in. `script_folder` is where it lies, if it is a script."""
    text = _COMMENT.sub("", text.replace("\\\n", " "))
    if script_folder:
        text = _OWN_FOLDER.sub(lambda _: script_folder, text)
    paths = NamedPaths()
    _scan(text, dict(variables), paths, 0)
    return paths
