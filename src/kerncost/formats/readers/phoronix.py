"""The Phoronix Test Suite's composite.xml."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from kerncost.formats import units
from kerncost.formats.readers.reading import MOST_NESTING, Reading
from kerncost.model.findings import Gap
from kerncost.model.workloads import Better, Metric

_DIRECTIONS: dict[str, Better] = {"HIB": "higher", "LIB": "lower"}


def recognises(text: str) -> bool:
    """Any XML. A line of perf stat's CSV may start with a bracket too."""
    return bool(re.match(r"\s*<(?!not (?:supported|counted)>)[?!A-Za-z]", text))


def _parse(reading: Reading) -> Element:
    """Each element gets its line as an attribute."""
    parser, builder, depth = expat.ParserCreate(), TreeBuilder(), 0
    skipped_lines = reading.text.count("\n", 0, len(reading.text) - len(reading.text.lstrip()))

    def start(tag: str, _attributes: object) -> None:
        nonlocal depth
        if (depth := depth + 1) > MOST_NESTING:
            raise reading.refusal(parser.CurrentLineNumber, f"it is nested deeper than the limit of {MOST_NESTING}")
        builder.start(tag, {"line": str(parser.CurrentLineNumber + skipped_lines)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise reading.refusal(parser.CurrentLineNumber, "XML with a DOCTYPE or entities is not accepted")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_doctype
    try:
        parser.Parse(reading.text.lstrip(), True)
    except expat.ExpatError as error:
        cause = f"this is not valid XML: {expat.ErrorString(error.code)}"
        raise reading.refusal(error.lineno + skipped_lines, cause) from None
    return builder.close()


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _title(result: Element) -> str:
    return ": ".join(filter(None, (_text(result, "Title"), _text(result, "Description"))))


def _read_result(reading: Reading, result: Element, name: str) -> None:
    profile, unit = _text(result, "Identifier"), units.spelling(_text(result, "Scale"))
    # Results without a profile are side figures, such as the time to install.
    metric = Metric("result" if profile else name, unit, _DIRECTIONS.get(_text(result, "Proportion")), bool(profile))
    for entry in result.iterfind("Data/Entry"):
        config, written = _text(entry, "Identifier"), _text(entry, "RawString") or _text(entry, "Value")
        if written:
            values = [reading.number(each, int(entry.attrib["line"])) for each in written.split(":")]
            reading.add(name, metric, values, config=config, group=profile)
        else:
            error = re.search(r'"error":\s*"((?:[^"\\]|\\.)*+)"', _text(entry, "JSON"))
            reason = error[1][:200] if error else "it has no value"
            reading.note_failure(f"{name} failed under {config}: {reason}")
            reading.add(name, metric, [], config=config, group=profile, gap=Gap("failed", reason))


def read(reading: Reading) -> None:
    root = _parse(reading)
    if root.tag != "PhoronixTestSuite":
        raise reading.refusal(int(root.attrib["line"]), f"this XML is <{root.tag}>, not <PhoronixTestSuite>")
    results = root.findall("Result")
    arguments = Counter(title for title, _ in {(_title(each), _text(each, "Arguments")) for each in results})
    for result in results:
        name = _title(result) + (f" ({_text(result, 'Arguments')})" if arguments[_title(result)] > 1 else "")
        if (shape := _text(result, "DisplayFormat")) in ("BAR_GRAPH", ""):
            _read_result(reading, result, name)
        else:
            reading.note("ignored", f"line {result.attrib['line']}: {name} is a {shape}, not a measurement")
