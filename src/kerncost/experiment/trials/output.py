"""Reads the whole output of a command, of which a trial's log keeps only the start and the end."""

from collections.abc import Iterator
from contextlib import contextmanager

from kerncost.formats.wire import Message
from kerncost.targets.connection.agent import Agent, output_of

# A parser needs all of the output in memory.
MAX_PARSED_BYTES = 128 << 20
_PIECE_BYTES = 1 << 20
# Pieces overlap by this much, so that a match over several lines lies whole in one of them.
_OVERLAP_BYTES = 64 << 10


class CommandOutput:
    """The output of a command that has just ended. Its methods raise ValueError if a needed part is lost.

    The agent sends the start and the end at once. It spools a long output to a file, from which the rest is fetched.
    """

    def __init__(self, agent: Agent, ending: Message) -> None:
        self._agent = agent
        self._ending = ending
        self._unsent_bytes = ending.number("output_dropped")

    def _spooled_size(self) -> int:
        if "output_size" not in self._ending:
            raise ValueError(
                f"{self._unsent_bytes:,} bytes of the output could not be searched: the target's `scratch` has no room"
            )
        return self._ending.number("output_size")

    def text(self) -> str:
        """Returns all of the output."""
        if not self._unsent_bytes:
            return output_of(self._ending)
        size = self._spooled_size()
        if size > MAX_PARSED_BYTES:
            limit = f"{MAX_PARSED_BYTES >> 20} MiB"
            raise ValueError(f"the output has {size:,} bytes, and the limit for parsing is {limit}")
        starts = range(0, size, _PIECE_BYTES)
        pieces = (self._agent.read_output(start, min(_PIECE_BYTES, size - start)) for start in starts)
        return b"".join(pieces).decode(errors="replace")

    def pieces_from_the_end(self) -> Iterator[str]:
        """Yields overlapping pieces of whole lines, the last first. Only those that are asked for are fetched."""
        if not self._unsent_bytes:
            yield output_of(self._ending)
            return
        tail = self._ending.fields["output_tail"][0]
        yield _without_first_line(tail).decode(errors="replace")
        for end in range(self._spooled_size() - len(tail) + _OVERLAP_BYTES, 0, -_PIECE_BYTES):
            start = max(end - _PIECE_BYTES - _OVERLAP_BYTES, 0)
            piece = _without_last_line(self._agent.read_output(start, end - start))
            if start:
                piece = _without_first_line(piece)
            yield piece.decode(errors="replace")


def _without_first_line(piece: bytes) -> bytes:
    """Drops the first line, which is cut and could give half a number. One too long for the overlap has to stay."""
    return piece[piece.find(b"\n", 0, _OVERLAP_BYTES // 2) + 1 :]


def _without_last_line(piece: bytes) -> bytes:
    end = piece.rfind(b"\n", -_OVERLAP_BYTES // 2)
    return piece if end < 0 else piece[:end]


@contextmanager
def open_output(agent: Agent, ending: Message) -> Iterator[CommandOutput]:
    """Gives a command's output for the block, and then removes its spool file from the target."""
    try:
        yield CommandOutput(agent, ending)
    finally:
        if "output_size" in ending:
            agent.discard_output()
