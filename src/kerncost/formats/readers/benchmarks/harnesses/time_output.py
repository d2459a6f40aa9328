"""Reads the output of `time`: POSIX, BSD, GNU, bash and zsh."""

import re
from collections import Counter

from kerncost.formats.readers.result_file import ResultFile, format_first_few
from kerncost.model.workloads import Metric

_SPAN = r"\d[\d.,:hms]*+"
_BSD_LINE = re.compile(rf"(?<!\S)(?P<real>{_SPAN})\s+real\s+(?P<user>{_SPAN})\s+user\s+(?P<sys>{_SPAN})\s+sys\b")
_GNU_LINE = re.compile(rf"(?<!\S)(?P<user>{_SPAN})user (?P<sys>\d[\d.,]*+)system (?P<real>{_SPAN})elapsed")
_ZSH_LINE = re.compile(rf"(?<!\S)(?P<user>{_SPAN}) user (?P<sys>{_SPAN}) system \S+ cpu (?P<real>{_SPAN}) total")
_ALL_IN_ONE_LINE = (_BSD_LINE, _GNU_LINE, _ZSH_LINE)
_GNU_NAMES = {
    "Elapsed (wall clock) time (h:mm:ss or m:ss):": "real",
    "User time (seconds):": "user",
    "System time (seconds):": "sys",
}
_ONE_A_LINE = re.compile(rf"[ \t]*+(real|user|sys|{'|'.join(map(re.escape, _GNU_NAMES))})[ \t]+(\S+)[ \t]*$")
_CUT_SHORT = re.compile(rf"\s*+{_SPAN}\s+real\b")
_COUNTER = re.compile(
    r"\s*+(\d+)\s+((?:maximum|average|peak) [a-z ]+|page reclaims|(?:minor |major )?page faults|swaps"
    r"|block (?:in|out)put operations|messages (?:sent|received)|signals received"
    r"|(?:in)?voluntary context switches|instructions retired|cycles elapsed)\s*$"
)
_HOURS_MINUTES_SECONDS = re.compile(r"(?:(\d+)[h:](?=\d+[m:]))?(?:(\d+)[m:])?(\d+(?:[.,]\d+)?)s?")
_FAILURE = re.compile(r"Command (exited with non-zero status|terminated by signal)|time: command terminated abnormally")


def recognises(text: str) -> bool:
    """True if the text has a real time in one of the known layouts."""
    by_name = re.search(rf"^[ \t]*+(real|Elapsed \(wall clock\).*:)[ \t]+{_SPAN}[ \t]*$", text, re.MULTILINE)
    return bool(by_name) or any(pattern.search(text) for pattern in _ALL_IN_ONE_LINE)


def _parse_seconds(file: ResultFile, text: str, line_number: int) -> float:
    """Returns the seconds in a time such as 3.5, 1m2.5s or 1:02:03."""
    if not (match := _HOURS_MINUTES_SECONDS.fullmatch(text)):
        raise file.error(line_number, f"{text[:40]!r} is not a time")
    hours, minutes, seconds = (file.parse_number(part.replace(",", "."), line_number) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def _warn_if_commands_differ(file: ResultFile) -> None:
    """Warns if the runs name different commands, as zsh and GNU's -v do.

    They may differ in a mere path, so the runs still count as repeats.
    """
    commands: dict[str, None] = {}
    for _, line in file.stripped_lines():
        if line.startswith("Command being timed:"):
            commands[line.partition(":")[2].strip(' "')] = None
        elif match := _ZSH_LINE.search(line):
            commands[line[: match.start()].strip()] = None
    if len(commands) > 1:
        names = format_first_few([repr(command[:40]) for command in commands])
        file.warn("doubtful", f"the runs are taken for repeats, but their commands differ: {names}")


def read(file: ResultFile) -> None:
    """Reads the real, user and system time of each run, and the counters of BSD's -l."""
    counts: Counter[str] = Counter()
    last_line = 0
    _warn_if_commands_differ(file)
    for line_number, line in file.lines():
        times = {}
        if match := next(filter(None, (pattern.search(line) for pattern in _ALL_IN_ONE_LINE)), None):
            times = {name: match[name] for name in ("real", "user", "sys")}
        elif (match := _ONE_A_LINE.match(line)) and re.search(r"\d", match[2]):
            times = {_GNU_NAMES.get(match[1], match[1]): match[2]}
        elif match := _COUNTER.match(" ".join(line.split())):
            # No unit: the resident set is in bytes on macOS and in kilobytes on the BSDs.
            file.add_number("", Metric(match[2], "", "lower"), match[1], line_number)
        elif _CUT_SHORT.match(line):
            raise file.error(line_number, "this line needs real, user and sys times")
        elif _FAILURE.match(line):
            raise file.error(line_number, "the timed command failed here; take that run out of the file")
        for name, text in times.items():
            metric = Metric(name, "s", "lower", primary=name == "real")
            file.add_values("", metric, [_parse_seconds(file, text, line_number)])
            counts[name] += 1
            last_line = line_number
    if len(set(counts.values())) > 1:
        totals = ", ".join(f"{count} {name}" for name, count in counts.items())
        raise file.error(last_line, f"a run is incomplete: the file has {totals} times")
