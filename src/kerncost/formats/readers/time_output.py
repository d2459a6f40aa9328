"""The output of `time`: POSIX, BSD, GNU, bash and zsh."""

import re
from collections import Counter

from kerncost.formats.readers.reading import Reading, some_of
from kerncost.model.workloads import Metric

_SPAN = r"\d[\d.,:hms]*+"
_ALL_IN_ONE_LINE = [
    re.compile(rf"(?<!\S)(?P<real>{_SPAN})\s+real\s+(?P<user>{_SPAN})\s+user\s+(?P<sys>{_SPAN})\s+sys\b"),
    re.compile(rf"(?<!\S)(?P<user>{_SPAN})user (?P<sys>\d[\d.,]*+)system (?P<real>{_SPAN})elapsed"),
    re.compile(rf"(?<!\S)(?P<user>{_SPAN}) user (?P<sys>{_SPAN}) system \S+ cpu (?P<real>{_SPAN}) total"),
]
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
_PARTS = re.compile(r"(?:(\d+)[h:](?=\d+[m:]))?(?:(\d+)[m:])?(\d+(?:[.,]\d+)?)s?")
_FAILURE = re.compile(r"Command (exited with non-zero status|terminated by signal)|time: command terminated abnormally")


def recognises(text: str) -> bool:
    by_name = re.search(rf"^[ \t]*+(real|Elapsed \(wall clock\).*:)[ \t]+{_SPAN}[ \t]*$", text, re.MULTILINE)
    return bool(by_name) or any(pattern.search(text) for pattern in _ALL_IN_ONE_LINE)


def _seconds(reading: Reading, text: str, line: int) -> float:
    if not (match := _PARTS.fullmatch(text)):
        raise reading.refusal(line, f"{text[:40]!r} is not a time")
    hours, minutes, seconds = (reading.number((part or "0").replace(",", "."), line) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def _note_unlike_commands(reading: Reading) -> None:
    """zsh and GNU's -v name the command. It may differ in a mere path, so the runs still count as repeats."""
    commands: dict[str, None] = {}
    for _, line in reading.stripped_lines():
        if line.startswith("Command being timed:"):
            commands[line.partition(":")[2].strip(' "')] = None
        elif match := _ALL_IN_ONE_LINE[-1].search(line):
            commands[line[: match.start()].strip()] = None
    if len(commands) > 1:
        names = some_of([repr(command[:40]) for command in commands])
        reading.note("doubtful", f"the runs are taken for repeats, but their commands differ: {names}")


def read(reading: Reading) -> None:
    counts: Counter[str] = Counter()
    last_line = 0
    _note_unlike_commands(reading)
    for number, line in reading.lines():
        times = {}
        if match := next(filter(None, (pattern.search(line) for pattern in _ALL_IN_ONE_LINE)), None):
            times = {name: match[name] for name in ("real", "user", "sys")}
        elif (match := _ONE_A_LINE.match(line)) and re.search(r"\d", match[2]):
            times = {_GNU_NAMES.get(match[1], match[1]): match[2]}
        elif match := _COUNTER.match(" ".join(line.split())):
            # No unit: the resident set is in bytes on macOS and in kilobytes on the BSDs.
            reading.add("", Metric(match[2], "", "lower"), [reading.number(match[1], number)])
        elif _CUT_SHORT.match(line):
            raise reading.refusal(number, "this line needs real, user and sys times")
        elif _FAILURE.match(line):
            raise reading.refusal(number, "the timed command failed here; take that run out of the file")
        for name, text in times.items():
            reading.add("", Metric(name, "s", "lower", primary=name == "real"), [_seconds(reading, text, number)])
            counts[name], last_line = counts[name] + 1, number
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} {name}" for name, count in counts.items())
        raise reading.refusal(last_line, f"a run is incomplete: the file has {found} times")
