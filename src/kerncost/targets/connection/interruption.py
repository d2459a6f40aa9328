"""How those who start work on a machine keep a hold on it, however deep down it is waiting."""

import signal
import sys
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event, Timer, main_thread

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


def interrupt_main_thread() -> None:
    signal.pthread_kill(main_thread().ident or 0, signal.SIGTERM)


def stop_signals() -> list[signal.Signals]:
    """Ctrl-C, SIGTERM, and the loss of the terminal, unless `nohup` has said to go on without one."""
    signals = [signal.SIGINT, signal.SIGTERM]
    return signals if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [*signals, signal.SIGHUP]


def stop_on_sigterm() -> None:
    """Takes SIGTERM, and the loss of the terminal, like Ctrl-C.

    Python drops any of them if it comes during a finalizer, so then it is sent again.
    """

    def handle(handler: Callable[..., None]) -> None:
        for number in set(stop_signals()) - {signal.SIGINT}:
            signal.signal(number, handler)

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            handle(on_signal)
            Timer(0.01, interrupt_main_thread).start()
        else:
            report(dropped)

    def on_signal(*_: object) -> None:
        # A second must not cut short the restoring of the machine.
        handle(lambda *_: None)
        raise KeyboardInterrupt

    handle(on_signal)
    report, sys.unraisablehook = sys.unraisablehook, on_dropped
