"""hackbench."""

import re

from kerncost.formats.readers.benchmarks.runs import Run, add_runs
from kerncost.formats.readers.reading import Reading
from kerncost.model.workloads import Metric

_START = re.compile(r"Running in (process|threaded) mode with (\d+) groups")

recognises = _START.search


def read(reading: Reading) -> None:
    runs: list[Run] = []
    for number, line in reading.stripped_lines():
        if match := _START.match(line):
            descriptors = re.search(r"using (\d+) file", line)
            parameters = {"descriptors": descriptors[1]} if descriptors else {}
            runs.append(Run(number, f"hackbench {match[1]} {match[2]}", parameters))
        elif runs and (match := re.match(r"Each sender will pass (\d+) messages of (\d+) bytes", line)):
            runs[-1].parameters |= {"loops": match[1], "size": match[2]}
        elif match := re.match(r"Time:\s*(\S+)", line):
            if not runs:
                runs.append(Run(number, "hackbench"))
            elif runs[-1].figures:
                runs.append(Run(number, runs[-1].workload, runs[-1].parameters))
            runs[-1].figures[Metric("time", "s", "lower", primary=True)] = reading.number(match[1], number)
        elif "(error: " in line:
            reading.note_failure(f"line {number}: {line[:100]}")
    add_runs(reading, runs)
