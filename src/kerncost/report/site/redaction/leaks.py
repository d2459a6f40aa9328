"""Searches the finished files of a redacted report for the names that should be gone."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from bs4 import BeautifulSoup

from kerncost.errors import InputError
from kerncost.report.site.redaction.redactor import name_pattern

_TEXT_ATTRIBUTES = ("title", "aria-label", "download", "data-name", "data-label", "value")
_CSV_LINK = "data:text/csv;charset=utf-8;base64,"
_EMBEDDED_CSV = re.compile(re.escape(_CSV_LINK) + r"([\w+/=]*)")
_WORD = re.compile(r"[^\W_]+")


@cache
def _own_words() -> set[str]:
    """Returns the words of the code that writes pages. One of these in a page does not show that a name has leaked."""
    folder = Path(__file__).parents[2]
    files = (path for path in folder.rglob("*") if path.suffix in (".py", ".html", ".js"))
    return {word for path in files if "redaction" not in path.parts for word in _WORD.findall(path.read_text().lower())}


def _strings_in(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings_in(item)


def _texts_of_page(markup: str) -> Iterator[str]:
    """Yields all that a reader can get to see of HTML or SVG. The names of tags, ids and coordinates are not that."""
    page = BeautifulSoup(markup, "html.parser")
    for script in page.find_all("script", type="application/json"):
        yield from _strings_in(json.loads(script.get_text()))
    for tag in page.find_all(["script", "style"]):
        tag.decompose()
    yield from page.strings
    for tag in page.find_all():
        yield from (str(tag[attribute]) for attribute in _TEXT_ATTRIBUTES if tag.has_attr(attribute))
        if str(link := tag.get("href")).startswith("http"):
            yield str(link)


class LeakCheck:
    """Refuses a file that has one of some names. It reads what was written, and so relies on no step before."""

    def __init__(self, names: Collection[str]) -> None:
        wanted = [name for name in names if name not in _own_words()]
        self._pattern = re.compile(f"(?i){name_pattern(wanted)}")
        # A page escapes some characters, but leaves the longest run of ASCII letters and digits as it is.
        hints = {max(re.findall("[a-z0-9]+", name), key=len, default="") for name in wanted}
        self._hint_pattern = re.compile(f"(?i)(?<![a-z0-9])(?:{'|'.join(hints) or '(?!)'})(?![a-z0-9])")

    def _first_name_in(self, path: str, text: str) -> str | None:
        # A file's name has dashes in place of all signs, so an ordinary word in it may be a part of an identifier.
        texts = [Path(path).stem]
        texts += (base64.b64decode(encoded).decode() for encoded in _EMBEDDED_CSV.findall(text))
        if not path.endswith((".html", ".htm", ".svg")):
            texts.append(text)
        # Parsing every page would take most of a large site's time.
        elif self._hint_pattern.search(text):
            texts += _texts_of_page(text)
        return next((match[0] for part in texts if (match := self._pattern.search(part))), None)

    def check(self, path: str, content: bytes) -> None:
        """Raises InputError if the file, or its name, has one of the names. Pictures are made of checked charts."""
        text = "" if path.endswith((".png", ".pdf")) else content.decode()
        if name := self._first_name_in(path, text):
            raise InputError(
                f"--redact has left the name {name!r} in {path}, so the report was not written. "
                "That is a fault in kerncost; please report it."
            )
