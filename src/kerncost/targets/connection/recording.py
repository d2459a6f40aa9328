"""Records what kerncost asks of a machine, and the replies, for `rehearse --record`."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from kerncost.errors import TargetError

Arguments = ParamSpec("Arguments")
Instance = TypeVar("Instance")
Reply = TypeVar("Reply")


@dataclass
class Recording:
    """The requests of a rehearsal, each with its reply or error. Tests replay these without the machine."""

    # The step of the rehearsal that is under way.
    step: str = ""
    exchanges: list[dict[str, Any]] = field(default_factory=list)


current_recording: ContextVar[Recording | None] = ContextVar("current_recording", default=None)


def recorded(
    call: str,
) -> Callable[[Callable[Concatenate[Instance, Arguments], Reply]], Callable[Concatenate[Instance, Arguments], Reply]]:
    """Makes a method add its positional arguments, and its reply or error, to the current recording.

    `call` is its name in the file, which must stay even if the method is renamed.
    """

    def decorate(
        method: Callable[Concatenate[Instance, Arguments], Reply],
    ) -> Callable[Concatenate[Instance, Arguments], Reply]:
        @wraps(method)
        def recording_method(self: Instance, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Reply:
            if not (recording := current_recording.get()):
                return method(self, *arguments, **options)
            request = {"step": recording.step, "call": call, "arguments": arguments}
            try:
                reply = method(self, *arguments, **options)
            except TargetError as error:
                recording.exchanges.append(request | {"error": type(error).__name__, "message": str(error)})
                raise
            recording.exchanges.append(request | {"reply": reply})
            return reply

        return recording_method

    return decorate
