"""Stopping work on a machine from outside: by a signal, from another thread, or when a lab job loses its lease."""

import signal
import sys
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event, Timer, main_thread

# Ctrl-C reaches only the main thread, which passes it on to another thread by setting that thread's event.
interrupt_event: ContextVar[Event | None] = ContextVar("interrupt_event", default=None)
# A lab job's check that it still has the right to use its machines. It raises if the job has lost that.
lease_check: ContextVar[Callable[[], None] | None] = ContextVar("lease_check", default=None)


def raise_if_interrupted() -> None:
    """Raises KeyboardInterrupt if this thread's `interrupt_event` is set; only once, so that it can clean up."""
    if (event := interrupt_event.get()) and event.is_set():
        event.clear()
        raise KeyboardInterrupt


def require_lease() -> None:
    """Raises if this is a lab job that has lost its lease. It is called before a machine is locked or reset."""
    if check := lease_check.get():
        check()


def interrupt_main_thread() -> None:
    """Sends SIGTERM to the main thread, which `stop_on_sigterm` turns into a KeyboardInterrupt."""
    signal.pthread_kill(main_thread().ident or 0, signal.SIGTERM)


def stop_signals() -> list[signal.Signals]:
    """Returns the signals that ask kerncost to stop: SIGINT, SIGTERM, and SIGHUP unless `nohup` ignores it."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals


def stop_on_sigterm() -> None:
    """Makes SIGTERM, and the loss of the terminal, raise KeyboardInterrupt as Ctrl-C does.

    Python drops the exception if it is raised during a finalizer, so then the signal is sent again.
    """
    previous_hook = sys.unraisablehook

    def set_handler(handler: Callable[..., None]) -> None:
        for number in set(stop_signals()) - {signal.SIGINT}:
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        # A second signal must not cut short the restoring of the machine.
        set_handler(lambda *_: None)
        raise KeyboardInterrupt

    def on_dropped_exception(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            set_handler(on_signal)
            Timer(0.01, interrupt_main_thread).start()
        else:
            previous_hook(dropped)

    set_handler(on_signal)
    sys.unraisablehook = on_dropped_exception
