"""Reads the output of hackbench, the scheduler benchmark."""

import re

from kerncost.formats.readers.benchmarks.runs import ProgramRun, add_runs
from kerncost.formats.readers.result_file import ResultFile
from kerncost.model.workloads import Metric

_START = re.compile(r"Running in (process|threaded) mode with (\d+) groups")

recognises = _START.search


def read(file: ResultFile) -> None:
    """Reads the time of each run. Its mode and its number of groups name the workload."""
    runs: list[ProgramRun] = []
    for line_number, line in file.stripped_lines():
        if match := _START.match(line):
            descriptors = re.search(r"using (\d+) file", line)
            parameters = {"descriptors": descriptors[1]} if descriptors else {}
            runs.append(ProgramRun(line_number, f"hackbench {match[1]} {match[2]}", parameters))
        elif runs and (match := re.match(r"Each sender will pass (\d+) messages of (\d+) bytes", line)):
            runs[-1].parameters |= {"loops": match[1], "size": match[2]}
        elif match := re.match(r"Time:\s*(\S+)", line):
            if not runs:
                runs.append(ProgramRun(line_number, "hackbench"))
            elif runs[-1].figures:
                runs.append(ProgramRun(line_number, runs[-1].workload, runs[-1].parameters))
            runs[-1].figures[Metric("time", "s", "lower", primary=True)] = file.parse_number(match[1], line_number)
        elif "(error: " in line:
            file.record_error_line(line_number, line)
    add_runs(file, runs)
