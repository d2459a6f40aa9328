"""Reads the output of udpbench. Its rates count whole Ethernet frames."""

import re

from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_SIDE = re.compile(r"^[ \t]*+(send|recv): (?=syscall)(.*)", re.MULTILINE)

recognises = _SIDE.search


def read(file: ResultFile) -> None:
    """Reads the rates of sender and receiver. The receiver's is the primary metric, if the file has one."""
    sides = [(line_number, match) for line_number, line in file.stripped_lines() if (match := _SIDE.match(line))]
    has_receiver = any(match[1] == "recv" for _, match in sides)
    for line_number, match in sides:
        fields = dict(pair.strip().partition(" ")[::2] for pair in match[2].split(","))
        if "bit/s" not in fields:
            raise file.error(line_number, "this line has no bit/s")
        is_received = match[1] == "recv"
        metric = Metric("rate" if is_received else "sent", "bit/s", "higher", primary=is_received == has_receiver)
        size = fields.get("payload") or fields.get("length", "")
        file.add_number(f"udpbench {size}", metric, fields["bit/s"], line_number)
