"""How those who start work on a machine keep a hold on it, however deep down it is waiting."""

from collections.abc import Callable
from contextvars import ContextVar
from threading import Event

# Ctrl-C reaches only the main thread, which passes it on through this.
halt: ContextVar[Event | None] = ContextVar("halt", default=None)
# Called before a machine is locked. It raises if this process has lost its right to that.
permit: ContextVar[Callable[[], None] | None] = ContextVar("permit", default=None)


def heed_halt() -> None:
    """Once, like Ctrl-C, so that the thread can clean up."""
    if (event := halt.get()) and event.is_set():
        event.clear()
        raise KeyboardInterrupt


def require_permit() -> None:
    if check := permit.get():
        check()
