"""Reads the output of `openssl speed`."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_KEY_HEADER = re.compile(r"^[ \t]*+(?:[a-z.]+[ \t]+)+(?:[a-z.]+/s[ \t]*)+$", re.MULTILINE)
_SIZE_HEADER = re.compile(r"^[ \t]*+type(?:[ \t]+\d+ bytes)+[ \t]*$", re.MULTILINE)
# With -multi there may be no header.
_USUAL_SIZES = ["16", "64", "256", "1024", "8192", "16384"]


def recognises(text: str) -> bool:
    """True if the text has the header of a table of block sizes or of key operations, or a line of -multi."""
    has_key_table = "sign/s" in text or "op/s" in text or "keygens/s" in text
    return bool(_SIZE_HEADER.search(text) or (has_key_table and _KEY_HEADER.search(text)) or "Got: +F:" in text)


def _split_row(line: str, figure_pattern: str) -> tuple[str, list[str]]:
    """Returns a row's name, and the figures that end it."""
    words = line.split()
    figures: list[str] = []
    while words and re.fullmatch(figure_pattern, words[-1]):
        figures.insert(0, words.pop())
    return " ".join(words).lower(), figures


def _read_size_row(file: ResultFile, line_number: int, line: str, sizes: list[str]) -> None:
    """Reads the rate of a cipher or digest at each block size, if the line is such a row."""
    name, figures = _split_row(line, r"\d+\.\d+k?")
    if not figures:
        return
    if len(figures) != len(sizes):
        raise file.error(line_number, f"it has {len(figures)} figures for {len(sizes)} block sizes")
    for size, text in zip(sizes, figures, strict=True):
        rate = file.parse_number(text.removesuffix("k"), line_number)
        if text.endswith("k"):
            rate *= 1000
        file.add_values(f"{name} {size} bytes", Metric("rate", "B/s", "higher", primary=True), [rate])


def _read_key_row(file: ResultFile, line_number: int, line: str, operations: list[str]) -> None:
    """Reads the rate of each operation with a key, such as signing, if the line is such a row."""
    name, figures = _split_row(line, r"\d+\.\d+s?")
    if not figures or not figures[0].endswith("s"):
        return
    if len(figures) != 2 * len(operations):
        raise file.error(line_number, f"it has {len(figures)} figures for {len(operations)} operations")
    # The times come first, and can round to zero.
    rates = figures[len(operations) :]
    for operation, text in zip(operations, rates, strict=True):
        metric = Metric(operation, "ops/s", "higher", primary=operation == operations[0])
        file.add_number(name, metric, text, line_number)


def read(file: ResultFile) -> None:
    """Reads each algorithm, at each block size if it has those, as a workload."""
    sizes = _USUAL_SIZES
    operations: list[str] = []
    for line_number, line in file.stripped_lines():
        if _SIZE_HEADER.match(line):
            sizes = re.findall(r"\d+", line)
            operations = []
        elif line.endswith("/s") and _KEY_HEADER.match(line):
            operations = [word.removesuffix("/s").rstrip(".") for word in line.split() if word.endswith("/s")]
        elif ":" in line:
            # A line of progress, or of the build's options.
            continue
        elif line.endswith("k"):
            _read_size_row(file, line_number, line, sizes)
        elif operations:
            _read_key_row(file, line_number, line, operations)
