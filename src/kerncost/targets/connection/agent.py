"""The controller's side of the agent's protocol."""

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
from kerncost.settings.definitions import plain_architecture
from kerncost.settings.host import Output, RefusedError
from kerncost.targets.connection.interruption import heed_halt
from kerncost.targets.connection.recording import recorded

PROTOCOL_VERSION = 3
GREETING = b"kerncost-agent"
# On top of a request's own time limits: the agent may wait 20 s for a killed group to go.
PATIENCE_SECONDS = 60.0
LONGEST_HEARTBEAT = 10.0
# The agent reads no more of a file.
READ_LIMIT = 1 << 20
_REMOVING_SECONDS = 600.0
# Far above any real reply, so that a stream of noise cannot use up memory.
_LINE_LIMIT = 1 << 28
# sudo and login shells leave these out; messages are parsed in English.
_SHELL_PREFACE = "export LC_ALL=C PATH=$PATH:/sbin:/usr/sbin:/usr/local/sbin:/usr/local/bin\n"


class AgentLostError(TargetError):
    def __init__(self, message: str, *, silent: bool = False) -> None:
        super().__init__(message)
        # The connection is still open, but nothing comes.
        self.silent = silent


class FileStatus(NamedTuple):
    """What the agent tells of a regular file."""

    size: int
    modified_ns: int
    is_executable: bool
    # Zeros unless it was asked for.
    digest: str


def _time_limit(seconds: float) -> tuple[str, int]:
    return "timeout_ms", math.ceil(seconds * 1000)


def _has_more(selector: selectors.BaseSelector) -> bool:
    heed_halt()
    return bool(selector.select(1))


class Agent:
    def __init__(
        self, to_agent: int, from_agent: int, last_words: Callable[[], str], start_seconds: float = PATIENCE_SECONDS
    ) -> None:
        self._to_agent, self._from_agent, self._last_words = to_agent, from_agent, last_words
        self._received = bytearray()
        self._sending, self._closed = threading.Lock(), threading.Event()
        self._silence: float | None = None
        self._loss: AgentLostError | None = None
        # How long it may take to tidy up once it is hung up on.
        self.seconds_to_end = PATIENCE_SECONDS
        deadline = time.monotonic() + start_seconds
        while self._receive_line(deadline - time.monotonic()) != GREETING:
            pass
        self.greet()
        if self.hello.text("protocol") != str(PROTOCOL_VERSION):
            raise TargetError("the agent is from another version of kerncost; install kerncost again")

    @recorded
    def greet(self, fields: Fields = ()) -> Message:
        self.hello = self._request("hello", fields)
        return self.hello

    def keep_in_touch(self, silence: float, *, both_ways: bool) -> None:
        """Heartbeats, so that a hang shows long before a trial's time is up. With `both_ways`, also to the agent."""
        self._silence = silence
        if both_ways:
            self.greet([("silence", math.ceil(silence))])

        def beat() -> None:
            with suppress(OSError):
                while not self._closed.wait(min(silence / 4, LONGEST_HEARTBEAT)):
                    self._send(b"\n")

        threading.Thread(target=beat, daemon=True).start()

    def stop_sending(self) -> None:
        """Before the descriptor is closed, and its number used again."""
        with self._sending:
            self._closed.set()

    def _send(self, data: bytes) -> None:
        with self._sending:
            unsent = memoryview(data)
            while unsent:
                if self._closed.is_set():
                    raise BrokenPipeError
                unsent = unsent[os.write(self._to_agent, unsent) :]

    def _request(self, verb: str, fields: Fields, seconds: float = 0) -> Message:
        if self._loss:
            raise self._loss
        # If this request is cut short, even by Ctrl-C, its reply would be taken for the next one's.
        self._loss = AgentLostError("the connection to the agent was interrupted")
        try:
            with suppress(BrokenPipeError):
                self._send((encode(verb, fields) + "\n").encode())
            while not (line := self._receive_line(self._silence or seconds + PATIENCE_SECONDS)):
                pass
            reply, _, checksum = line.rpartition(b" sum=")
            if not reply or checksum != b"%d" % zlib.adler32(reply):
                raise AgentLostError(f"the agent's answer is garbled: {printable(line[:80].decode(errors='replace'))}")
        except AgentLostError as error:
            self._loss = error
            raise
        self._loss = None
        return Message.parse(reply)

    def _receive_line(self, seconds: float) -> bytes:
        searched = 0
        with selectors.PollSelector() as selector:
            selector.register(self._from_agent, selectors.EVENT_READ)
            while (end := self._received.find(b"\n", searched)) < 0:
                searched = len(self._received)
                # In steps, so that time in which the controller was suspended does not count.
                if not any(_has_more(selector) for _ in range(math.ceil(seconds))) or searched > _LINE_LIMIT:
                    raise AgentLostError("the agent does not answer", silent=True)
                if not (chunk := os.read(self._from_agent, 1 << 16)):
                    raise AgentLostError(f"the agent has ended: {self._last_words()}")
                self._received += chunk
        line = bytes(self._received[:end])
        del self._received[: end + 1]
        return line

    def _change(self, verb: str, fields: Fields, failure: str, seconds: float = 0) -> Message:
        reply = self._request(verb, fields, seconds)
        if "error" in reply:
            raise RefusedError(f"{failure}: {reply.text('error')}")
        return reply

    @property
    def os(self) -> str:
        return self.hello.text("os")

    @property
    def architecture(self) -> str:
        return plain_architecture(self.hello.text("architecture"))

    def uname(self) -> tuple[str, str]:
        return self.hello.text("kernel"), self.hello.text("kernel_build")

    @recorded
    def write(self, path: str, text: str) -> None:
        self._change("write", [("path", path), ("content", text)], f"cannot write {path}")

    @recorded
    def save(self, path: str, text: str, mode: int = 0o644) -> None:
        self._change("write", [("path", path), ("content", text), ("mode", mode)], f"cannot write {path}")

    @recorded
    def lock(self, path: str, mode: int) -> bool:
        """False if another process holds it."""
        return "busy" not in self._change("lock", [("path", path), ("mode", mode)], f"cannot lock {path}")

    def make_scratch(self, path: str, user: int | None = None) -> None:
        """An empty folder, which the agent removes when it ends."""
        fields: list[tuple[str, str | int]] = [("path", path), ("make", 1)]
        self.seconds_to_end = _REMOVING_SECONDS
        self._change("scratch", fields + [("user", user or 0)] * bool(user), f"cannot make {path}", _REMOVING_SECONDS)

    def remove_scratch(self, path: str) -> None:
        self._request("scratch", [("path", path)], _REMOVING_SECONDS)

    def free_port(self, address: str) -> int:
        return self._change("port", [("address", address)], f"cannot listen on {address}").number("port")

    def count(self, fields: Fields = ()) -> dict[str, int]:
        """Starts the machine's counters, or without fields reads them."""
        reply = self._request("count", fields)
        return {name: reply.number(name) for name in reply.fields}

    def furnish(self, step: str, path: str, **fields: str) -> None:
        self._change("furnish", [("step", step), ("path", path), *fields.items()], f"the guest cannot set up {path}")

    @recorded
    def shell(self, line: str, variables: Mapping[str, str] | None = None, seconds: float = 600) -> Output:
        fields = [("arg", word) for word in ("/bin/sh", "-c", _SHELL_PREFACE + line)]
        fields += [("env", f"{name}={value}") for name, value in (variables or {}).items()]
        ending = self.run(self.start([("cwd", "/"), *fields], PATIENCE_SECONDS)[0], seconds)
        return Output(ending.text("exit") == "0", ending.replies()[0].text("message") or output_of(ending).strip())

    @recorded
    def read(self, paths: Sequence[str]) -> dict[str, str]:
        """The stripped text of those files that can be read."""
        if not paths:
            return {}
        # A guest's serial port takes 40 µs for each byte that it is sent.
        prefix = os.path.commonprefix(paths)  # noqa: RUF071
        reply = self._request("read", [("prefix", prefix), *(("path", path[len(prefix) :]) for path in paths)])
        return {path: reply.text(str(index)).strip() for index, path in enumerate(paths) if str(index) in reply}

    @recorded
    def names_in(self, folder: str) -> list[str]:
        return sorted(self._request("list", [("path", folder)]).texts("name"))

    def files(self, paths: Sequence[str], *, with_digest: bool = False) -> dict[str, FileStatus]:
        """The status of those paths that are regular files."""
        if not paths:
            return {}
        fields: list[tuple[str, str | int]] = [("path", path) for path in paths]
        if with_digest:
            fields.append(("digest", 1))
        reply, found = self._request("files", fields), {}
        for index in reply.fields:
            size, modified_ns, is_executable, digest = reply.text(index).split()
            found[paths[int(index)]] = FileStatus(int(size), int(modified_ns), is_executable == "1", digest)
        return found

    def environment(self) -> dict[str, str]:
        """The variables that the agent's children inherit."""
        reply = self._request("environment", [])
        assignments = (os.fsdecode(text).partition("=") for text in reply.fields.get("env", []))
        return {name: value for name, _, value in assignments}

    def begin_trial(self) -> None:
        """Makes the agent note which daemons are there already, so that `end_trial` spares them."""
        self._request("orphans", [("begin", 1)])

    def end_trial(self) -> tuple[list[str], list[str]]:
        """Ends the daemons that the trial has started. Returns their names, and the names of those that survived."""
        reply = self._request("orphans", [])
        return [name.strip() for name in reply.texts("ended")], [name.strip() for name in reply.texts("survivor")]

    def read_output(self, offset: int, length: int) -> bytes:
        """A part of the last output that was too long for a reply."""
        fields = [("offset", offset), ("length", length)]
        return self._change("output", fields, "cannot read the output").fields["data"][0]

    def discard_output(self) -> None:
        self._request("output", [])

    def start(self, fields: Fields, seconds: float) -> tuple[int, Message]:
        """A new child that has applied its settings and waits: its id, and what it reports."""
        reply = self._request("start", [*fields, _time_limit(seconds)], seconds)
        if "error" in reply:
            hint = ". A Linux kernel needs CONFIG_NET and CONFIG_UNIX" * ("not " in reply.text("error"))
            raise TargetError(f"the agent cannot start a process: {reply.text('error')}{hint}")
        return reply.number("child"), reply.replies()[0]

    def ask(self, lines: Iterable[tuple[int, str]], seconds: float, cpu: int | None = None) -> list[Message]:
        """Says each line to its child in turn. Every child has `seconds` for all its replies."""
        fields: list[tuple[str, str | int]] = [_time_limit(seconds)]
        children = set()
        for child, line in lines:
            fields += [("child", child), ("say", line)]
            children.add(child)
        if cpu is not None:
            fields.append(("cpu", cpu))
        return self._request("ask", fields, seconds * len(children)).replies()

    def run(self, child: int, seconds: float) -> Message:
        """Times a waiting child as it runs its command, then ends its process group."""
        return self._request("run", [("child", child), _time_limit(seconds)], seconds)

    def slice(self, children: Sequence[int], seconds: float, turn_ms: int, seed: int, cpu: int | None) -> list[int]:
        """Lets waiting children run their commands in turns, and returns each one's nanoseconds. `run` has the rest."""
        fields: list[tuple[str, str | int]] = [_time_limit(seconds), ("turn_ms", turn_ms), ("seed", seed)]
        fields += [*(("child", each) for each in children), *([] if cpu is None else [("cpu", cpu)])]
        return self._request("slice", fields, seconds * len(children)).numbers("wall_ns")

    def end(self, child: int) -> Message:
        return self._request("end", [("child", child)])


def output_of(ending: Message) -> str:
    dropped = ending.number("output_dropped")
    gap = f"\n[kerncost left out {dropped:,} bytes here]\n".encode() if dropped else b""
    return (ending.fields["output_head"][0] + gap + ending.fields["output_tail"][0]).decode(errors="replace")
