"""Samples the agent's children with Linux's perf, and reads their stacks."""

import re
import secrets
import textwrap
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from signal import SIGINT
from typing import NamedTuple

from kerncost.experiment.trials.endings import describe_ending
from kerncost.experiment.trials.executor import START_SECONDS, TrialExecutor
from kerncost.experiment.trials.output import open_output
from kerncost.explain.counters import CounterAccess
from kerncost.formats.text import printable
from kerncost.formats.wire import Fields
from kerncost.model.profiles import KERNEL_SUFFIX, UNKNOWN
from kerncost.settings.host import read_host_file
from kerncost.targets.connection.agent import output_of

# What the scripts below need on the target, besides its shell.
PROGRAMS = ("perf", "awk", "sleep")
# About what a CPU runs at. It only sets how many samples there are, since each trial's are scaled to its CPU time.
_CYCLES_PER_SECOND = 2.5e9
_READING_SECONDS = 1800.0
# Compilers make such copies of a function, and not the same ones in every build.
_CLONE_SUFFIXES = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")
# No ~/.perfconfig may change the output, and no symbols are fetched from the network.
_PREFACE = "export LC_ALL=C PERF_CONFIG=/dev/null DEBUGINFOD_URLS=\n"
# perf starts its command once it is sampling.
_RECORD = """trap : INT
for program in perf awk; do
    command -v $program >/dev/null || { echo "$program is not installed"; echo no >state; exit 1; }
done
# Without this option, where perf has it, perf takes a second to end.
case $(perf record -h 2>&1) in *--no-bpf-event*) quickly=--no-bpf-event ;; esac
# A kernel may refuse to unwind its own stack for a user, even if no sample is to be taken in it.
case $EVENT in *:u) stacks=--user-callchains ;; esac
perf record -B -N $quickly -g $stacks -k CLOCK_MONOTONIC -e "$EVENT" -c "$PERIOD" -p "$AGENT" -o perf.data \\
    -- /bin/sh -c 'echo yes >state; exec sleep 1000000'
[ -s state ] || echo no >state"""
_FOLD = """fields=pid,time,ip,sym,dso
{ perf script -i perf.data -F $fields --ns --no-inline --show-task-events 2>errors || echo no >state; } |
    awk -f fold.awk"""


class PerfError(Exception):
    """perf cannot be used on a system. The message says why."""


class Window(NamedTuple):
    """The time in which the samples of a process and its descendants count, and the label that they count for."""

    pid: int
    start: float
    end: float
    label: int


@dataclass
class Stacks:
    """The samples of one recording."""

    # By label, the number of samples of each stack. A stack starts with its outermost function.
    samples: dict[int, Counter[tuple[str, ...]]] = field(default_factory=dict)
    # By function, the program, library or module that has it.
    objects: dict[str, str] = field(default_factory=dict)


def _function_name(space: str, object_name: str, symbol: str) -> str:
    """Returns the name of a frame. It leaves the object out, whose name may differ between two builds."""
    if symbol != UNKNOWN:
        name = _CLONE_SUFFIXES.sub("", printable(symbol)).replace(";", ":")
    elif space == "kernel" or object_name == UNKNOWN:
        name = UNKNOWN
    else:
        name = f"[unknown in {printable(object_name).strip('[]').replace(';', ':')}]"
    return name + KERNEL_SUFFIX if space == "kernel" else name


def parse_stacks(text: str) -> Stacks:
    """Reads what fold.awk has printed."""
    stacks = Stacks()
    names: dict[str, str] = {}
    for line in text.split("\n"):
        kind, *fields = line.split("\t", 4)
        if kind == "frame":
            number, space, object_name, symbol = fields
            names[number] = _function_name(space, object_name, symbol)
            stacks.objects[names[number]] = "kernel" if object_name.startswith("[kernel") else printable(object_name)
        elif kind == "stack":
            label, count, numbers = fields
            innermost, *callers = [names[number] for number in numbers.split()] or [UNKNOWN]
            # In code without frame pointers, perf takes any value for the address of a caller.
            stack = (*(caller for caller in reversed(callers) if caller != UNKNOWN), innermost)
            stacks.samples.setdefault(int(label), Counter())[stack] += int(count)
    return stacks


def event_for(access: CounterAccess) -> str:
    """Returns the event to sample. Only the CPU's own counter sees the code that runs with interrupts off."""
    if not access.sees_kernel:
        return "cpu-clock:u"
    return "cycles" if access.has_cpu_counters else "cpu-clock"


def _first_words(output: str) -> str:
    return textwrap.shorten(printable(output).removeprefix("Error:"), 160, placeholder=" …")


class PerfRecording:
    """One run of `perf record` on an agent, which covers every process that the agent starts from now on."""

    def __init__(self, executor: TrialExecutor, scratch: str, event: str, period_seconds: float) -> None:
        """Returns once perf is sampling. Raises PerfError if it cannot."""
        self._root = executor.root
        self._folder = f"{scratch}/kerncost-perf-{secrets.token_hex(4)}"
        self._agent_pid = executor.agent.hello.number("pid")
        self._root.make_scratch(self._folder)
        period = round(period_seconds * (_CYCLES_PER_SECOND if event == "cycles" else 1e9))
        self._recorder = self._start(_RECORD, [("stop", int(SIGINT))], EVENT=event, PERIOD=period)
        self._root.ask_children([(self._recorder, "go")], START_SECONDS)
        deadline = time.monotonic() + START_SECONDS
        while not self._state() and time.monotonic() < deadline:
            time.sleep(0.01)
        if self._state() != "yes":
            output = output_of(self._root.end(self._recorder))
            self._root.remove_scratch(self._folder)
            raise PerfError(_first_words(output) or "perf did not start")

    def _state(self) -> str:
        return read_host_file(self._root, f"{self._folder}/state")

    def _start(self, script: str, more_fields: Fields, **variables: object) -> int:
        fields = [("cwd", self._folder), *(("arg", word) for word in ("/bin/sh", "-c", _PREFACE + script))]
        fields += [("env", f"{name}={value}") for name, value in {"AGENT": self._agent_pid, **variables}.items()]
        return self._root.start([*fields, *more_fields], START_SECONDS)[0]

    def finish(self, windows: Iterable[Window]) -> Stacks:
        """Ends the recording, and returns the samples in the windows. Raises PerfError if they cannot be read."""
        try:
            self._root.end(self._recorder)
            self._root.save(f"{self._folder}/fold.awk", files(__package__).joinpath("fold.awk").read_text())
            words = " ".join(f"{pid}:{start:.6f}:{end:.6f}:{label}" for pid, start, end, label in windows)
            reader = self._start(_FOLD, [("spool", self._folder)], WINDOWS=words)
            ending = self._root.run(reader, _READING_SECONDS)
            with open_output(self._root, ending) as output:
                text = output.text()
            if self._state() != "yes":
                raise PerfError(_first_words(read_host_file(self._root, f"{self._folder}/errors")))
            if ending.text("exit") != "0":
                raise PerfError(f"its samples could not be read: {describe_ending(ending)}")
            return parse_stacks(text)
        except ValueError as error:
            raise PerfError(f"its samples could not be read: {error}") from None
        finally:
            self._root.remove_scratch(self._folder)
