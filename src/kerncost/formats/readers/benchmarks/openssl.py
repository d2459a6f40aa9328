"""`openssl speed`."""

import re

from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_KEY_HEADER = re.compile(r"^[ \t]*+(?:[a-z.]+[ \t]+)+(?:[a-z.]+/s[ \t]*)+$", re.MULTILINE)
_SIZE_HEADER = re.compile(r"^[ \t]*+type(?:[ \t]+\d+ bytes)+[ \t]*$", re.MULTILINE)
# With -multi there may be no header.
_USUAL_SIZES = ["16", "64", "256", "1024", "8192", "16384"]


def recognises(text: str) -> bool:
    has_key_table = "sign/s" in text or "op/s" in text or "keygens/s" in text
    return bool(_SIZE_HEADER.search(text) or (has_key_table and _KEY_HEADER.search(text)) or "Got: +F:" in text)


def _split(line: str, figure: str) -> tuple[str, list[str]]:
    """A row's name, and the figures that end it."""
    words, figures = line.split(), list[str]()
    while words and re.fullmatch(figure, words[-1]):
        figures.insert(0, words.pop())
    return " ".join(words).lower(), figures


def read(reading: Reading) -> None:
    sizes, operations = _USUAL_SIZES, list[str]()
    for number, line in reading.stripped_lines():
        if _SIZE_HEADER.match(line):
            sizes, operations = re.findall(r"\d+", line), []
        elif line.endswith("/s") and _KEY_HEADER.match(line):
            operations = [word.removesuffix("/s").rstrip(".") for word in line.split() if word.endswith("/s")]
        elif line.endswith("k") and (row := _split(line, r"\d+\.\d+k?"))[1] and ":" not in line:
            if len(row[1]) != len(sizes):
                raise reading.refusal(number, f"it has {len(row[1])} figures for {len(sizes)} block sizes")
            for size, text in zip(sizes, row[1], strict=True):
                value = reading.number(text.removesuffix("k"), number) * (1000 if text.endswith("k") else 1)
                reading.add(f"{row[0]} {size} bytes", Metric("rate", "B/s", "higher", primary=True), [value])
        elif operations and (row := _split(line, r"\d+\.\d+s?"))[1] and row[1][0].endswith("s") and ":" not in line:
            if len(row[1]) != 2 * len(operations):
                raise reading.refusal(number, f"it has {len(row[1])} figures for {len(operations)} operations")
            # The rates, since the times can round to zero.
            for operation, text in zip(operations, row[1][len(operations) :], strict=True):
                metric = Metric(operation, "ops/s", "higher", primary=operation == operations[0])
                reading.add(row[0], metric, [reading.number(text, number)])
