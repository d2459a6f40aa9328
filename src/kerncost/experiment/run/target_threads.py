"""Does one thing on several targets at once."""

from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from threading import Event
from typing import TypeVar

from kerncost.errors import TargetError
from kerncost.targets.connection import interruption

Result = TypeVar("Result")


def _overseen(work: Callable[[str], Result], name: str, halt: Event) -> Result:
    interruption.halt.set(halt)
    interruption.heed_halt()
    try:
        return work(name)
    except TargetError as error:
        raise TargetError(f"{name}: {error}") from None


class TargetThreads:
    def __init__(self, machines: Mapping[str, Hashable]) -> None:
        """By target. Those on the same machine take turns."""
        self._machines = machines
        # They last as long as the run, since a guest ends with the thread that has started it.
        self._threads = {machine: ThreadPoolExecutor(1) for machine in set(machines.values())}

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False)

    def __call__(self, work: Callable[[str], Result]) -> list[Result]:
        """An error on one target, or Ctrl-C, interrupts all."""
        if len(self._machines) == 1:
            return [work(name) for name in self._machines]
        halts = {name: Event() for name in self._machines}
        futures = [
            self._threads[machine].submit(copy_context().run, _overseen, work, name, halts[name])
            for name, machine in self._machines.items()
        ]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            for halt in halts.values():
                halt.set()
            wait(futures)
