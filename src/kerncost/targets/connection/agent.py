"""The client of the agent, the small C program that runs on every target and does all the work there."""

import math
import os
import selectors
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kerncost.errors import TargetError
from kerncost.formats.text import printable
from kerncost.formats.wire import Fields, Message, encode
from kerncost.settings.definitions import canonical_architecture
from kerncost.settings.host import RefusedError, ShellResult
from kerncost.targets.connection.interruption import raise_if_interrupted
from kerncost.targets.connection.recording import recorded

# How long a reply may take on top of a request's own time limits: the agent may wait 20 s for a killed group to go.
RESPONSE_SECONDS = 60.0
# The agent reads no more bytes of a file than this.
READ_LIMIT = 1 << 20
_PROTOCOL_VERSION = 3
_GREETING = b"kerncost-agent"
_LONGEST_HEARTBEAT_SECONDS = 10.0
_SCRATCH_REMOVAL_SECONDS = 600.0
# Far above any real reply, so that a stream of noise cannot use up memory.
_LINE_LIMIT = 1 << 28
# sudo and login shells leave these folders out of PATH; and messages are parsed in English.
_SHELL_PREFACE = "export LC_ALL=C PATH=$PATH:/sbin:/usr/sbin:/usr/local/sbin:/usr/local/bin\n"

_FieldList = list[tuple[str, str | int]]


class AgentLostError(TargetError):
    """The agent has ended, does not answer, or has sent garbage. Its client is of no further use."""

    def __init__(self, message: str, *, silent: bool = False) -> None:
        super().__init__(message)
        # True if the connection is still open, but nothing comes.
        self.silent = silent


class FileStatus(NamedTuple):
    """The size, time, mode and digest of a regular file on a target."""

    size: int
    modified_ns: int
    is_executable: bool
    # Zeros unless it was asked for.
    digest: str


def _timeout_field(seconds: float) -> tuple[str, int]:
    return "timeout_ms", math.ceil(seconds * 1000)


def _await_input(selector: selectors.BaseSelector, seconds: float) -> bool:
    """True as soon as there is something to read; False if nothing has come in time."""
    # In steps, so that time in which the controller was suspended does not count.
    for _ in range(math.ceil(seconds)):
        raise_if_interrupted()
        if selector.select(1):
            return True
    return False


class Agent:
    """A client for one running agent. Each request is a line of text, and so is its reply.

    It implements `Host`. Any request raises AgentLostError if the agent is gone or does not answer.
    """

    def __init__(
        self, to_agent: int, from_agent: int, explain_exit: Callable[[], str], start_seconds: float = RESPONSE_SECONDS
    ) -> None:
        """Waits for the agent's greeting on a pair of file descriptors. `explain_exit` says why it has ended."""
        self._to_agent = to_agent
        self._from_agent = from_agent
        self._explain_exit = explain_exit
        self._received = bytearray()
        self._send_lock = threading.Lock()
        self._closed = threading.Event()
        self._silence_seconds: float | None = None
        self._loss: AgentLostError | None = None
        # How long the agent may take to clean up once its input is closed.
        self.seconds_to_exit = RESPONSE_SECONDS
        deadline = time.monotonic() + start_seconds
        # A login script or a booting kernel may print other lines first.
        while self._receive_line(deadline - time.monotonic()) != _GREETING:
            pass
        self.greet()
        if self.hello.text("protocol") != str(_PROTOCOL_VERSION):
            raise TargetError("the agent is from another version of kerncost; install kerncost again")

    # The connection.

    @recorded("greet")
    def greet(self, fields: Fields = ()) -> Message:
        """Asks for the agent's description of its machine and process, and keeps that as `hello`."""
        self.hello = self._request("hello", fields)
        return self.hello

    def start_heartbeats(self, silence: float, *, both_ways: bool) -> None:
        """Starts heartbeats, and from now on counts the agent as lost after `silence` seconds without a sign of it.

        So a hang shows long before a trial's time is up. With `both_ways`, the agent gives up on a silent controller.
        """
        self._silence_seconds = silence
        if both_ways:
            self.greet([("silence", math.ceil(silence))])

        def send_heartbeats() -> None:
            with suppress(OSError):
                while not self._closed.wait(min(silence / 4, _LONGEST_HEARTBEAT_SECONDS)):
                    self._send(b"\n")

        threading.Thread(target=send_heartbeats, daemon=True).start()

    def stop_sending(self) -> None:
        """Stops all writing to the agent. Call it before closing the descriptor, whose number may be used again."""
        with self._send_lock:
            self._closed.set()
        self._loss = self._loss or AgentLostError("the connection to the agent is closed")

    def _send(self, data: bytes) -> None:
        with self._send_lock:
            unsent = memoryview(data)
            while unsent:
                if self._closed.is_set():
                    raise BrokenPipeError
                unsent = unsent[os.write(self._to_agent, unsent) :]

    def _receive_line(self, seconds: float) -> bytes:
        searched = 0
        with selectors.PollSelector() as selector:
            selector.register(self._from_agent, selectors.EVENT_READ)
            while (end := self._received.find(b"\n", searched)) < 0:
                searched = len(self._received)
                if not _await_input(selector, seconds) or searched > _LINE_LIMIT:
                    raise AgentLostError("the agent does not answer", silent=True)
                if not (chunk := os.read(self._from_agent, 1 << 16)):
                    raise AgentLostError(f"the agent has ended: {self._explain_exit()}")
                self._received += chunk
        line = bytes(self._received[:end])
        del self._received[: end + 1]
        return line

    def _request(self, verb: str, fields: Fields, seconds: float = 0) -> Message:
        """Sends a request whose work may take `seconds`, and returns the reply."""
        if self._loss:
            raise self._loss
        # If this request is cut short, even by Ctrl-C, its reply would be taken for the next one's.
        self._loss = AgentLostError("the connection to the agent was interrupted")
        try:
            with suppress(BrokenPipeError):
                self._send((encode(verb, fields) + "\n").encode())
            # Empty lines are heartbeats.
            while not (line := self._receive_line(self._silence_seconds or seconds + RESPONSE_SECONDS)):
                pass
            reply, _, checksum = line.rpartition(b" sum=")
            if not reply or checksum != b"%d" % zlib.adler32(reply):
                raise AgentLostError(f"the agent's answer is garbled: {printable(line[:80].decode(errors='replace'))}")
        except AgentLostError as error:
            self._loss = error
            raise
        self._loss = None
        return Message.parse(reply)

    def _checked_request(self, verb: str, fields: Fields, failure: str, seconds: float = 0) -> Message:
        """Sends a request. If the reply is an error, raises a RefusedError that begins with `failure`."""
        reply = self._request(verb, fields, seconds)
        if "error" in reply:
            raise RefusedError(f"{failure}: {reply.text('error')}")
        return reply

    # The machine.

    @property
    def os(self) -> str:
        """The operating system, as `uname -s` prints it."""
        return self.hello.text("os")

    @property
    def architecture(self) -> str:
        """The CPU's architecture, such as x86_64 or aarch64."""
        return canonical_architecture(self.hello.text("architecture"))

    def uname(self) -> tuple[str, str]:
        """Returns the running kernel's release and version."""
        return self.hello.text("kernel"), self.hello.text("kernel_build")

    def environment(self) -> dict[str, str]:
        """Returns the variables that the agent's children inherit."""
        reply = self._request("environment", [])
        assignments = (os.fsdecode(text).partition("=") for text in reply.fields.get("env", []))
        return {name: value for name, _, value in assignments}

    def free_port(self, address: str) -> int:
        """Returns a port on which a server can listen at this address."""
        return self._checked_request("port", [("address", address)], f"cannot listen on {address}").number("port")

    def start_counters(self, tracepoints: Iterable[str]) -> None:
        """Starts the CPUs' performance counters. `tracepoints` has the id of the one that counts system calls."""
        self._request("count", [("start", "1"), *(("tracepoint", tracepoint) for tracepoint in tracepoints)])

    def read_counters(self) -> dict[str, int]:
        """Returns the totals of the counters that `start_counters` was able to start."""
        reply = self._request("count", ())
        return {name: reply.number(name) for name in reply.fields}

    def attach_counters(self, tasks: Iterable[int], events: Iterable[tuple[int, int]], *, user_only: bool) -> list[int]:
        """Counts events, each a type and a config of perf_event_open, in these threads and all that they start.

        Returns each counter's index into what `read_attached` returns, or -1 if it could not be opened.
        """
        fields: _FieldList = [("task", task) for task in tasks]
        for event_type, config in events:
            fields += [("type", event_type), ("config", config)]
        if user_only:
            fields.append(("user_only", 1))
        return self._request("attach", fields).numbers("counter")

    def read_attached(self, *, close: bool = False) -> list[int]:
        """Returns the counts of the attached counters so far, with -1 for one that had no turn. It can end them too."""
        return self._request("attached", [("close", 1)] if close else []).numbers("count")

    def cpu_clocks(self, pids: Iterable[int]) -> tuple[float, dict[int, float]]:
        """Returns the seconds on the machine's clock, and the exact CPU time of those processes that Linux has."""
        reply = self._request("clocks", [("pid", pid) for pid in pids])
        return reply.number("now_ns") / 1e9, {
            int(key): reply.number(key) / 1e9 for key in reply.fields if key.isdigit()
        }

    def tracepoint_rate(self, tracepoint: str, tasks: Iterable[int], seconds: float) -> float:
        """Returns how often a second these threads hit a tracepoint. Raises RefusedError without the right to it."""
        fields: _FieldList = [("tracepoint", tracepoint), ("ms", math.ceil(seconds * 1000))]
        reply = self._checked_request(
            "hits", [*fields, *(("task", task) for task in tasks)], "perf_event_open", seconds
        )
        return reply.number("hits") * 1e9 / reply.number("wall_ns")

    def sample_switches(self, seconds: float) -> list[list[int]]:
        """Returns for each CPU the processes that it switches to in this time; 0 is idle. May raise RefusedError."""
        reply = self._checked_request("switches", [("ms", math.ceil(seconds * 1000))], "perf_event_open", seconds)
        return [[int(pid) for pid in text.split("_") if pid] for text in reply.texts("cpu")]

    def set_up_guest(self, step: str, path: str, **options: str) -> None:
        """Takes a step that sets up a guest after its boot: module, mount, unmount, bind, share or root."""
        fields = [("step", step), ("path", path), *options.items()]
        self._checked_request("furnish", fields, f"the guest cannot set up {path}")

    # Files.

    @recorded("read")
    def read(self, paths: Sequence[str]) -> dict[str, str]:
        """Returns the stripped text of those files that can be read, by path."""
        if not paths:
            return {}
        # A guest's serial port takes 40 µs for each byte that it is sent.
        prefix = os.path.commonprefix(paths)  # noqa: RUF071
        reply = self._request("read", [("prefix", prefix), *(("path", path[len(prefix) :]) for path in paths)])
        return {path: reply.text(str(index)).strip() for index, path in enumerate(paths) if str(index) in reply}

    def read_bytes(self, path: str) -> bytes:
        """Returns a file's content as it is, or nothing if it cannot be read."""
        return self._request("read", [("path", path)]).fields.get("0", [b""])[0]

    @recorded("names_in")
    def list_folder(self, folder: str) -> list[str]:
        """Returns the sorted names in a folder, or none if it cannot be read."""
        return sorted(self._request("list", [("path", folder)]).texts("name"))

    def stat_files(self, paths: Sequence[str], *, with_digest: bool = False) -> dict[str, FileStatus]:
        """Returns the status of those paths that are regular files."""
        if not paths:
            return {}
        fields: _FieldList = [("path", path) for path in paths]
        if with_digest:
            fields.append(("digest", 1))
        reply = self._request("files", fields)
        statuses = {}
        for index in reply.fields:
            size, modified_ns, is_executable, digest = reply.text(index).split()
            statuses[paths[int(index)]] = FileStatus(int(size), int(modified_ns), is_executable == "1", digest)
        return statuses

    @recorded("write")
    def write(self, path: str, text: str) -> None:
        """Writes into a file that exists, such as one in sysfs."""
        self._checked_request("write", [("path", path), ("content", text)], f"cannot write {path}")

    @recorded("save")
    def save(self, path: str, text: str, mode: int = 0o644) -> None:
        """Creates or replaces a file, whole or not at all. It is on the disk when this returns."""
        self._checked_request("write", [("path", path), ("content", text), ("mode", mode)], f"cannot write {path}")

    @recorded("lock")
    def lock(self, path: str, mode: int) -> bool:
        """Locks a file until the agent ends. Returns False if another process holds the lock."""
        return "busy" not in self._checked_request("lock", [("path", path), ("mode", mode)], f"cannot lock {path}")

    def make_scratch(self, path: str, user: int | None = None) -> None:
        """Makes an empty folder, which the agent removes when it ends. `user` is the id of another owner for it."""
        fields: _FieldList = [("path", path), ("make", 1)]
        if user:
            fields.append(("user", user))
        self.seconds_to_exit = _SCRATCH_REMOVAL_SECONDS
        self._checked_request("scratch", fields, f"cannot make {path}", _SCRATCH_REMOVAL_SECONDS)

    def remove_scratch(self, path: str) -> None:
        """Removes a folder that `make_scratch` has made."""
        self._request("scratch", [("path", path)], _SCRATCH_REMOVAL_SECONDS)

    # Child processes.

    @recorded("shell")
    def shell(self, line: str, variables: Mapping[str, str] | None = None, seconds: float = 600) -> ShellResult:
        """Runs a command in /bin/sh, and returns whether it succeeded and its stripped output."""
        fields = [("cwd", "/"), ("arg", "/bin/sh"), ("arg", "-c"), ("arg", _SHELL_PREFACE + line)]
        fields += [("env", f"{name}={value}") for name, value in (variables or {}).items()]
        child, _ = self.start(fields, RESPONSE_SECONDS)
        ending = self.run(child, seconds)
        start_error = ending.replies()[0].text("message")
        return ShellResult(ending.text("exit") == "0", start_error or output_of(ending).strip())

    def start(self, fields: Fields, seconds: float) -> tuple[int, Message]:
        """Starts a child, which applies its settings and then waits. Returns its id, and its report of its state."""
        reply = self._request("start", [*fields, _timeout_field(seconds)], seconds)
        if "error" in reply:
            message = f"the agent cannot start a process: {reply.text('error')}"
            # As in "not implemented" and "not supported".
            if "not " in reply.text("error"):
                message += ". A Linux kernel needs CONFIG_NET and CONFIG_UNIX"
            raise TargetError(message)
        return reply.number("child"), reply.replies()[0]

    def ask_children(self, lines: Iterable[tuple[int, str]], seconds: float, cpu: int | None = None) -> list[Message]:
        """Sends each line to its child in turn, and returns the replies. A child has `seconds` for all its replies."""
        fields: _FieldList = [_timeout_field(seconds)]
        children = set()
        for child, line in lines:
            fields += [("child", child), ("say", line)]
            children.add(child)
        if cpu is not None:
            fields.append(("cpu", cpu))
        return self._request("ask", fields, seconds * len(children)).replies()

    def run(self, child: int, seconds: float) -> Message:
        """Times a waiting child as it runs its command, then ends its process group. Returns how it ended."""
        return self._request("run", [("child", child), _timeout_field(seconds)], seconds)

    def run_in_turns(
        self, children: Sequence[int], seconds: float, turn_ms: int, seed: int, cpu: int | None
    ) -> list[int]:
        """Lets waiting children run their commands in turns, and returns the nanoseconds that each one took.

        Afterwards `run` returns how each child ended.
        """
        fields: _FieldList = [_timeout_field(seconds), ("turn_ms", turn_ms), ("seed", seed)]
        fields += [("child", child) for child in children]
        if cpu is not None:
            fields.append(("cpu", cpu))
        return self._request("slice", fields, seconds * len(children)).numbers("wall_ns")

    def end(self, child: int) -> Message:
        """Ends a child's process group, and returns how the child ended."""
        return self._request("end", [("child", child)])

    def begin_trial(self) -> None:
        """Makes the agent note which daemons are there already, so that `end_trial` spares them."""
        self._request("orphans", [("begin", 1)])

    def end_trial(self) -> tuple[list[str], list[str]]:
        """Ends the daemons that the trial has started. Returns their names, and the names of those that survived."""
        reply = self._request("orphans", [])
        return [name.strip() for name in reply.texts("ended")], [name.strip() for name in reply.texts("survivor")]

    def read_output(self, offset: int, length: int) -> bytes:
        """Returns a part of the last output that was too long for a reply."""
        fields = [("offset", offset), ("length", length)]
        return self._checked_request("output", fields, "cannot read the output").fields["data"][0]

    def discard_output(self) -> None:
        """Makes the agent drop the output that it has kept for `read_output`."""
        self._request("output", [])


def output_of(ending: Message) -> str:
    """Returns a child's output from the reply to `run` or `end`, with a note where its middle was left out."""
    dropped = ending.number("output_dropped")
    gap = f"\n[kerncost left out {dropped:,} bytes here]\n".encode() if dropped else b""
    return (ending.fields["output_head"][0] + gap + ending.fields["output_tail"][0]).decode(errors="replace")
