"""Parses untrusted JSON into typed models, with a limit on its depth and with errors that name their place."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kerncost.formats.readers.result_file import MOST_NESTING, ResultFile
from kerncost.formats.text import line_of

Model = TypeVar("Model", bound=BaseModel)
# Strict, or true would pass for 1.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
NumberOrNaN = Annotated[float, Field(strict=True)]

_NOT_BLANK = re.compile(r"(\S)")
_OBJECT_BELOW_COMMENTS = re.compile(r'(?:\s*+(?:(?:#|//).*+|/\*(?s:.*?)\*/))++[\s\[]*+\{\s*+"')
_OBJECT_AMONG_TEXT = re.compile(r"(?:^|(?<=\}))[ \t]*+(\{)", re.MULTILINE)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')


class JsonModel(BaseModel):
    """The base of the models of a program's JSON. Validators are built on first use, to keep start-up quick."""

    model_config = ConfigDict(defer_build=True)


def looks_like_json(text: str) -> bool:
    """True if the text starts as a JSON object or list does, and not as a log's time stamp."""
    return bool(re.match(r'\s*(\{|\[\s*[\[{"\]])', text))


def is_json_below_comments(text: str) -> bool:
    """True if the text starts with comments, which JSON does not allow, and goes on as JSON."""
    return bool(_OBJECT_BELOW_COMMENTS.match(text))


def _check_depth(file: ResultFile) -> None:
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(file.text):
        if match[0] in ("[", "{"):
            depth += 1
        elif match[0] in ("]", "}"):
            depth -= 1
        if depth > MOST_NESTING:
            raise file.error(line_of(file.text, match.start()), f"it is nested deeper than the limit of {MOST_NESTING}")


def validate_document(file: ResultFile, model: type[Model], document: object, description: str) -> Model:
    """Returns parsed JSON as the model. Raises InputError that says where it is not what `description` says."""
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        mistake = invalid.errors()[0]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"])
        problem = "expected an object" if mistake["type"] == "model_type" else mistake["msg"].lower()
        raise file.error(None, f"this is not {description}: {path.lstrip('.') or 'the top'}: {problem}") from None


def parse_documents(
    file: ResultFile,
    model: type[Model],
    description: str,
    *,
    among_text: bool = False,
    make_object: Callable[[list[tuple[str, Any]]], dict[str, Any]] | None = None,
) -> list[Model]:
    """Returns every JSON document in a file as the model, since logs often hold several in a row.

    `description` names the format in errors. With `among_text`, other lines may stand between the documents.
    `make_object` turns the keys and values of a JSON object into a dict.
    """

    def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        # fio does repeat keys, though none that is read.
        if len(members) < len(pairs) and not among_text:
            raise file.error(None, f"an object with the keys {', '.join(members)[:80]} has one of them twice")
        return members

    _check_depth(file)
    decoder = json.JSONDecoder(object_pairs_hook=make_object or refuse_repeated_keys)
    document_start = _OBJECT_AMONG_TEXT if among_text else _NOT_BLANK
    text = file.text.rstrip()
    parsed = []
    position = 0
    while start := document_start.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start(1))
        except json.JSONDecodeError as error:
            raise file.error(error.lineno, f"this is not valid JSON: {error.msg}") from None
        except ValueError as error:
            raise file.error(None, f"this is not valid JSON: {error}") from None
        parsed.append(validate_document(file, model, document, description))
    return parsed
