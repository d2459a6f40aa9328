"""Replays a file of `kerncost rehearse --record`: the machine's replies come from the file."""

import json
import re
import secrets
import time
from collections import defaultdict, deque
from contextlib import closing, nullcontext
from types import SimpleNamespace

from kerncost.errors import TargetError
from kerncost.formats.wire import Message
from kerncost.model.targets import Target
from kerncost.settings.host import RefusedError, ShellResult
from kerncost.targets.connection.agent import Agent, AgentLostError
from kerncost.targets.connection.ssh import SshTransport
from kerncost.targets.machine.checklist import Checklist
from kerncost.targets.machine.rehearsal import MachineRehearsal

ERRORS = {error.__name__: error for error in (TargetError, RefusedError, AgentLostError)}
# These need more than commands and files, or run on the controller.
NOT_REPLAYED = ("guest", "programs", "console", "reset")
REDACTED = re.compile(r"\[(?:host \d+|host|user|address|secret)\]")


def _key(call, arguments):
    """What is saved may hold the time. And a redacted name has brackets, for which a path gets quotes."""
    return call, json.dumps(arguments[0] if arguments and call != "greet" else None).replace("'", "")


class Replies:
    """Each request gets its recorded replies in turn, and then the last one again."""

    def __init__(self, exchanges):
        self._queues, self.files = defaultdict(deque), {}
        for exchange in exchanges:
            if exchange["step"] not in NOT_REPLAYED:
                self._queues[_key(exchange["call"], exchange["arguments"])].append(exchange)
                if exchange["call"] == "read":
                    self.files = exchange.get("reply", {}) | self.files

    def queue_for(self, call, request):
        """A host's name may be a word of kerncost's own commands, and was then redacted there too."""
        if (call, request) in self._queues:
            return self._queues[call, request]
        for (recorded_call, recorded), queue in self._queues.items():
            if recorded_call == call and re.fullmatch(".+".join(map(re.escape, REDACTED.split(recorded))), request):
                return queue
        return None

    def to(self, call, *arguments):
        queue = self.queue_for(*_key(call, arguments))
        assert queue, f"the recording has no reply to {call}{arguments}"
        exchange = queue.popleft() if len(queue) > 1 else queue[0]
        if "error" in exchange:
            raise ERRORS[exchange["error"]](exchange["message"])
        return exchange["reply"]


class ReplayedAgent(Agent):
    def __init__(self, replies):
        self._replies = replies
        self.greet()

    def greet(self, fields=()):
        recorded = self._replies.to("greet")
        self.hello = Message("hello", {key: [text.encode() for text in texts] for key, texts in recorded.items()})

    def start_heartbeats(self, silence, *, both_ways):
        if both_ways:
            self.greet()

    def shell(self, line, variables=None, seconds=0):
        return ShellResult(*self._replies.to("shell", line))

    def read(self, paths):
        if self._replies.queue_for(*_key("read", [paths])):
            return self._replies.to("read", paths)
        # Today's code may ask for other files together. Then each reads as it first did, or is missing.
        return {path: text for path, text in self._replies.files.items() if path in paths}

    def list_folder(self, folder):
        return self._replies.to("names_in", folder)

    def save(self, path, text, mode=0):
        self._replies.to("save", path)

    def lock(self, path, mode):
        return self._replies.to("lock", path)


def _transport_class(recorded):
    replies = Replies(recorded["exchanges"])
    tried = (exchange["arguments"][0] for exchange in recorded["exchanges"] if exchange["call"] == "peek")

    class ReplayedTransport(SshTransport):
        # It has the digest of the agent that was recorded.
        agent_path = next((line.removesuffix(" exit") for line in tried if line.endswith("-agent exit")), "")

        def peek(self, line):
            return ShellResult(*replies.to("peek", line))

        def spawn(self, arguments, *, as_root=False):
            return nullcontext(SimpleNamespace(await_agent=lambda: ReplayedAgent(replies)))

    return ReplayedTransport


def replay(recorded, monkeypatch):
    """The outcome of each step, as today's code judges one target's replies."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", lambda seconds: setattr(clock, "now", clock.now + seconds))
    token = re.search(r'kerncost\.boot=\\?"?([0-9a-f]{16})|/token", "([0-9a-f]{16})', json.dumps(recorded))
    monkeypatch.setattr(secrets, "token_hex", lambda _: (token[1] or token[2]) if token else "0")
    target, checklist = Target(host="recorded", **recorded["target"]), Checklist(print)
    with closing(
        MachineRehearsal(target, _transport_class(recorded), recorded["settings"], {}, checklist, print)
    ) as machine:
        if machine.try_reading():
            machine.try_changes("", reset=False)
    return {check.step: check for check in checklist.checks() if check.step not in NOT_REPLAYED}
