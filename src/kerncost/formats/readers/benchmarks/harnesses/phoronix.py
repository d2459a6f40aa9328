"""Reads the Phoronix Test Suite's composite.xml."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from kerncost.formats import units
from kerncost.formats.readers.result_file import MOST_NESTING, ResultFile
from kerncost.model.findings import Gap
from kerncost.model.workloads import Better, Metric

_DIRECTIONS: dict[str, Better] = {"HIB": "higher", "LIB": "lower"}


def recognises(text: str) -> bool:
    """True for any XML. A line of perf stat's CSV may start with an angle bracket too, and does not count."""
    return bool(re.match(r"\s*<(?!not (?:supported|counted)>)[?!A-Za-z]", text))


def _parse_xml(file: ResultFile) -> Element:
    """Returns the root element. Every element has one attribute, `line`, with the number of its line."""
    parser = expat.ParserCreate()
    builder = TreeBuilder()
    depth = 0
    skipped_lines = file.text.count("\n", 0, len(file.text) - len(file.text.lstrip()))

    def line_number() -> int:
        return parser.CurrentLineNumber + skipped_lines

    def start(tag: str, _attributes: object) -> None:
        nonlocal depth
        depth += 1
        if depth > MOST_NESTING:
            raise file.error(line_number(), f"it is nested deeper than the limit of {MOST_NESTING}")
        builder.start(tag, {"line": str(line_number())})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise file.error(line_number(), "XML with a DOCTYPE or entities is not accepted")

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(file.text.lstrip(), True)
    except expat.ExpatError as error:
        cause = f"this is not valid XML: {expat.ErrorString(error.code)}"
        raise file.error(error.lineno + skipped_lines, cause) from None
    return builder.close()


def _child_text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _result_title(result: Element) -> str:
    return ": ".join(filter(None, (_child_text(result, "Title"), _child_text(result, "Description"))))


def _read_result(file: ResultFile, result: Element, name: str) -> None:
    """Reads one <Result> as the workload `name`, with a config for each of its entries."""
    profile = _child_text(result, "Identifier")
    unit = units.spelling(_child_text(result, "Scale"))
    better = _DIRECTIONS.get(_child_text(result, "Proportion"))
    # Results without a profile are side figures, such as the time to install.
    metric = Metric("result" if profile else name, unit, better, primary=bool(profile))
    for entry in result.iterfind("Data/Entry"):
        config = _child_text(entry, "Identifier")
        raw_values = _child_text(entry, "RawString") or _child_text(entry, "Value")
        if raw_values:
            values = [file.parse_number(text, int(entry.attrib["line"])) for text in raw_values.split(":")]
            file.add_values(name, metric, values, config=config, group=profile)
        else:
            error = re.search(r'"error":\s*"((?:[^"\\]|\\.)*+)"', _child_text(entry, "JSON"))
            reason = error[1][:200] if error else "it has no value"
            file.record_failure(f"{name} failed under {config}: {reason}")
            file.add_values(name, metric, [], config=config, group=profile, gap=Gap("failed", reason))


def read(file: ResultFile) -> None:
    """Reads each result that is a bar graph. Results with one title are told apart by their arguments."""
    root = _parse_xml(file)
    if root.tag != "PhoronixTestSuite":
        raise file.error(int(root.attrib["line"]), f"this XML is <{root.tag}>, not <PhoronixTestSuite>")
    results = root.findall("Result")
    variants = {(_result_title(result), _child_text(result, "Arguments")) for result in results}
    variant_counts = Counter(title for title, _ in variants)
    for result in results:
        name = _result_title(result)
        if variant_counts[name] > 1:
            name += f" ({_child_text(result, 'Arguments')})"
        if (shape := _child_text(result, "DisplayFormat")) in ("BAR_GRAPH", ""):
            _read_result(file, result, name)
        else:
            file.warn("ignored", f"line {result.attrib['line']}: {name} is a {shape}, not a measurement")
