"""Any Python function as a generator."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from reins.backends.backend import Backend, BackendError, Options, Trouble
from reins.errors import explain
from reins.plain import encode
from reins.threads import Threads
from reins.turn.log import Reply, Request


class FunctionBackend(Backend):
    """The function takes a Request and returns text, a Reply, or data to be written as JSON."""

    most_calls = 8
    can_edit = True

    def __init__(self, function: Callable[[Request], Any]) -> None:
        super().__init__(
            f"python:{getattr(function, '__name__', type(function).__name__)}", Options()
        )
        self._function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self._threads = Threads()

    async def generate(self, request: Request) -> Reply:
        try:
            if self._is_async:
                answer = self._function(request)
            else:
                answer = await self._threads.wait_for(lambda: self._function(request))
            answer = await answer if inspect.isawaitable(answer) else answer
            return _as_reply("" if answer is None and request.tree else answer)
        except BackendError:
            raise
        except (Exception, SystemExit) as error:
            raise BackendError(Trouble.PASSING, f"it raised {explain(error)}") from error


def _as_reply(answer: Any) -> Reply:
    if answer is None:
        raise BackendError(Trouble.PASSING, "it returned None; return the answer")
    if isinstance(answer, Reply):
        return msgspec.convert(msgspec.to_builtins(answer), Reply)  # which checks its types
    if isinstance(answer, str):
        return Reply(answer)
    return Reply(encode(answer).decode())
