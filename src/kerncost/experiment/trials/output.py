"""The whole output of a command, of which a trial's log keeps only the start and the end."""

from collections.abc import Iterator
from contextlib import contextmanager

from kerncost.formats.wire import Message
from kerncost.targets.connection.agent import Agent, output_of

# For a parser, which needs all of it in memory.
LONGEST_PARSED = 128 << 20
_PIECE = 1 << 20
# Pieces overlap by this much, so that a match over several lines lies whole in one of them.
_OVERLAP = 64 << 10


class CommandOutput:
    """The output of a command that has just ended. Its methods raise ValueError if a needed part is lost."""

    def __init__(self, agent: Agent, ending: Message) -> None:
        self._agent, self._ending = agent, ending
        self._dropped = ending.number("output_dropped")

    def _size(self) -> int:
        if "output_size" not in self._ending:
            raise ValueError(
                f"{self._dropped:,} bytes of the output could not be searched: the target's `scratch` has no room"
            )
        return self._ending.number("output_size")

    def text(self) -> str:
        if not self._dropped:
            return output_of(self._ending)
        if (size := self._size()) > LONGEST_PARSED:
            raise ValueError(f"the output has {size:,} bytes, and the limit for parsing is {LONGEST_PARSED >> 20} MiB")
        pieces = (self._agent.read_output(start, min(_PIECE, size - start)) for start in range(0, size, _PIECE))
        return b"".join(pieces).decode(errors="replace")

    def pieces_from_the_end(self) -> Iterator[str]:
        """Overlapping pieces of whole lines, the last first. Only those that are asked for are fetched."""
        if not self._dropped:
            yield output_of(self._ending)
            return
        tail = self._ending.fields["output_tail"][0]
        yield _without_first_line(tail).decode(errors="replace")
        size = self._size()
        for end in range(size - len(tail) + _OVERLAP, 0, -_PIECE):
            start = max(end - _PIECE - _OVERLAP, 0)
            piece = self._agent.read_output(start, end - start)
            piece = _without_last_line(piece)
            if start:
                piece = _without_first_line(piece)
            yield piece.decode(errors="replace")


def _without_first_line(piece: bytes) -> bytes:
    """A cut line could give half a number. One that is longer than the overlap has to stay."""
    return piece[piece.find(b"\n", 0, _OVERLAP // 2) + 1 :]


def _without_last_line(piece: bytes) -> bytes:
    end = piece.rfind(b"\n", -_OVERLAP // 2)
    return piece if end < 0 else piece[:end]


@contextmanager
def whole_output(agent: Agent, ending: Message) -> Iterator[CommandOutput]:
    """Gives the output, and then frees the room that it takes on the target."""
    try:
        yield CommandOutput(agent, ending)
    finally:
        if "output_size" in ending:
            agent.discard_output()
