"""Does the same work on several targets at once."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from threading import Event
from typing import TypeVar

from kerncost.errors import TargetError
from kerncost.targets.connection import interruption

Value = TypeVar("Value")


def _run_interruptibly(work: Callable[[str], Value], target: str, stop: Event) -> Value:
    interruption.interrupt_event.set(stop)
    interruption.raise_if_interrupted()
    try:
        return work(target)
    except TargetError as error:
        raise TargetError(f"{target}: {error}") from None


class TargetThreads:
    """One thread for each real machine. Targets on the same machine take turns."""

    def __init__(self, machine_by_target: Mapping[str, str]) -> None:
        self._machine_by_target = machine_by_target
        # They last as long as the run, since a guest ends with the thread that has started it.
        self._threads = {machine: ThreadPoolExecutor(1) for machine in set(machine_by_target.values())}

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False)

    def on_all(self, work: Callable[[str], Value]) -> list[Value]:
        """Calls `work` with each target's name, and waits. An error on one, or Ctrl-C, interrupts all."""
        if len(self._machine_by_target) == 1:
            return [work(target) for target in self._machine_by_target]
        stops = {target: Event() for target in self._machine_by_target}
        futures = [
            self._threads[machine].submit(copy_context().run, _run_interruptibly, work, target, stops[target])
            for target, machine in self._machine_by_target.items()
        ]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            for stop in stops.values():
                stop.set()
            wait(futures)
