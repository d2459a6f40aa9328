"""Finds the variables in shell text, and the words that may name files. It runs nothing."""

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
_WRITES_ALL_ARGUMENTS = {"tee", "touch", "rm", "truncate", "mkdir", "mkfifo"}
_WRITES_LAST_ARGUMENT = {"cp", "mv", "ln", "install", "rsync"}
# The words that name the folder of the running script.
_SCRIPT_FOLDER = re.compile(r"""\$\(dirname +"?\$0"?\)|\$\{0%/\*\}""")
_DEEPEST_QUOTES = 3


@dataclass
class NamedPaths:
    """The words of shell text that may name files. Most do not, which only the file system can tell."""

    read: list[str] = field(default_factory=list)
    written: set[str] = field(default_factory=set)


def variables_in(text: str) -> set[str]:
    """Returns the names of the variables that the text uses, as $NAME or ${NAME}."""
    return {braced or plain for braced, plain in _VARIABLE.findall(text)}


def _expand(word: str, variables: Mapping[str, str]) -> str:
    """Fills in a leading ~ and the variables that are known."""
    word = re.sub(r"^~(?=/)", "$HOME", word)
    return _VARIABLE.sub(lambda match: variables.get(match[1] or match[2], match[0]), word)


def _add_command(words: list[str], paths: NamedPaths) -> None:
    """Adds the words of one command to `paths`, as read or as written."""
    program = words[0].rpartition("/")[2] if words else ""
    for index, word in enumerate(words):
        option, _, value = word.partition("=")
        is_last = index == len(words) - 1
        is_written = program in _WRITES_ALL_ARGUMENTS or (program in _WRITES_LAST_ARGUMENT and is_last)
        if index > 0 and (is_written or _OUTPUT_OPTION.fullmatch(words[index - 1])):
            paths.written.add(word)
        elif value and _OUTPUT_OPTION.fullmatch(option):
            paths.written.add(value)
        else:
            # As in --config=a.conf, -T/abs/link.ld and -Wl,--script=a.ld,b.ld.
            parts = re.split("[=,]", re.sub("^-[A-Za-z](?=/)|^@", "", word))
            paths.read += dict.fromkeys(filter(None, [word, *parts]))


def _scan(text: str, variables: dict[str, str], paths: NamedPaths, depth: int) -> None:
    """Splits text into commands, and adds their words to `paths`. `depth` counts the quotes around the text."""
    words: list[str] = []
    is_redirected = False
    word_end = -1
    for token in _TOKEN.finditer(text):
        if token["end"] or token["output"]:
            is_redirected = bool(token["output"])
            if token["end"]:
                _add_command(words, paths)
                words = []
            continue
        quoted = token["double"] or token["single"] or ""
        word = _expand(quoted or re.sub(r"\\(.)", r"\1", token["word"] or ""), variables)
        if re.search(r"[\s(]", quoted) and depth < _DEEPEST_QUOTES:
            # It may be a command, as after sh -c.
            _scan(quoted, variables, paths, depth + 1)
        if words and token.start() == word_end:
            # Tokens that touch, as in a"b", are one word.
            word = words.pop() + word
        word_end = token.end()
        if is_redirected:
            if not text[word_end : word_end + 1].strip(" \t\n;&|)<>"):
                paths.written.add(word)
                is_redirected = False
                continue
        elif assignment := _ASSIGNMENT.fullmatch(word):
            variables[assignment[1]] = assignment[2]
        words.append(word)
    _add_command(words, paths)


def paths_in(text: str, variables: Mapping[str, str], script_folder: str | None = None) -> NamedPaths:
    """Returns the words that may name files, with the variables filled in.

    If the text is a script, `script_folder` is the folder that it lies in.
    """
    text = _COMMENT.sub("", text.replace("\\\n", " "))
    if script_folder:
        text = _SCRIPT_FOLDER.sub(lambda _: script_folder, text)
    paths = NamedPaths()
    _scan(text, dict(variables), paths, 0)
    return paths
