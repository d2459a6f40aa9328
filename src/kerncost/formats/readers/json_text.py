"""JSON from a stranger: bounded in depth, with one meaning, and with mistakes placed."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kerncost.formats.readers.reading import MOST_NESTING, Reading

Model = TypeVar("Model", bound=BaseModel)
# Strict, or true would pass for 1.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
NumberOrNaN = Annotated[float, Field(strict=True)]

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')


class Document(BaseModel):
    """A part of a program's JSON. Its validator is built on first use, which keeps kerncost quick to start."""

    model_config = ConfigDict(defer_build=True)


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*[\[{"\]])', text))


def _check_depth(reading: Reading) -> None:
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(reading.text):
        depth += (match[0] in ("[", "{")) - (match[0] in ("]", "}"))
        if depth > MOST_NESTING:
            line = reading.text.count("\n", 0, match.start()) + 1
            raise reading.refusal(line, f"it is nested deeper than the limit of {MOST_NESTING}")


def validated(reading: Reading, model: type[Model], document: object, what: str) -> Model:
    """The document as the model, or else a refusal that says where it is not `what`."""
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        mistake = invalid.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"])
        problem = "expected an object" if mistake["type"] == "model_type" else mistake["msg"].lower()
        raise reading.refusal(None, f"this is not {what}: {place.lstrip('.') or 'the top'}: {problem}") from None


def documents(
    reading: Reading,
    model: type[Model],
    what: str,
    *,
    among_text: bool = False,
    members: Callable[[list[tuple[str, Any]]], dict[str, Any]] | None = None,
) -> list[Model]:
    """Every document in the text, since logs often hold several in a row.

    With `among_text`, other lines may stand between them. `members` makes an object of its keys and values.
    """

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # fio does repeat keys, though none that is read.
        if len(found := dict(pairs)) < len(pairs) and not among_text:
            raise reading.refusal(None, f"an object with the keys {', '.join(found)[:80]} has one of them twice")
        return found

    _check_depth(reading)
    decoder, text, found = json.JSONDecoder(object_pairs_hook=members or without_repeats), reading.text.rstrip(), []
    position, next_start = 0, re.compile(r"(?:^|(?<=\}))[ \t]*+(\{)" if among_text else r"(\S)", re.MULTILINE)
    while start := next_start.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start(1))
        except json.JSONDecodeError as error:
            raise reading.refusal(error.lineno, f"this is not valid JSON: {error.msg}") from None
        except ValueError as error:
            raise reading.refusal(None, f"this is not valid JSON: {error}") from None
        found.append(validated(reading, model, document, what))
    return found
