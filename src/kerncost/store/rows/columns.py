"""The forms in which columns hold times, texts and lists of numbers."""

import struct
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime


def to_naive_utc(moment: datetime | None) -> datetime | None:
    """Returns a time as it is stored: in UTC, and without a time zone."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment else None


def storable_text(text: str) -> str:
    """Returns a text without what PostgreSQL refuses: NUL, and what is not Unicode."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def compress(text: str) -> bytes:
    """Returns a long text, such as a log, as UTF-8 that is compressed with zlib."""
    return zlib.compress(text.encode(errors="replace"))


def decompress(content: bytes | None) -> str:
    """Returns the text that `compress` was given; an empty one for NULL."""
    return zlib.decompress(content).decode() if content else ""


def pack_numbers(numbers: Sequence[float] | None) -> bytes | None:
    """Returns numbers as little-endian doubles; None if there are none."""
    return struct.pack(f"<{len(numbers)}d", *numbers) if numbers else None


def unpack_numbers(packed: bytes) -> tuple[float, ...]:
    """Returns the numbers that `pack_numbers` was given."""
    return struct.unpack(f"<{len(packed) // 8}d", packed)
