"""Passing a busy lane's calls to a process of their own.

HTTP takes a quarter of a turn, and its thread and the event loop hold each other up for the GIL.
Another process costs time to start and memory, so it is used only once calls come thick and fast.
"""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable
from contextlib import closing, suppress
from pathlib import Path

from reins import posix
from reins.backends.backend import Backend, BackendError, Trouble
from reins.drivers.loop import caller
from reins.drivers.loop.wire import Wire
from reins.turn.log import Reply, Request

BUSY_CALLS = 1000
BUSY_SECONDS = 1.0
# With -P, no file of the quest can pass for a module.
CALLER = (sys.executable, "-P", "-m", caller.__name__)
_LOST = caller.Refusal(Trouble.UNREACHABLE, "the process that made this call has died")


class Relay:
    """Whenever that process is not there, calls are made here, and nothing else differs."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._calls = 0
        self._counted_at = time.monotonic()
        self._serving: asyncio.Task[None] | None = None
        self._wire: Wire | None = None
        self._waiting: dict[int, asyncio.Future[Reply]] = {}

    def generate(self, request: Request) -> Awaitable[Reply]:
        self._calls += 1
        if self._wire:
            self._wire.send((self._calls, request))
            reply = self._waiting[self._calls] = self._wire.loop.create_future()
            return reply
        if self._calls % BUSY_CALLS == 0 and not self._serving:
            self._start_if_busy()
        return self._backend.generate(request)

    async def close(self) -> None:
        if self._serving:
            self._serving.cancel()
            await asyncio.wait([self._serving])
        await self._backend.close()

    def _start_if_busy(self) -> None:
        since, self._counted_at = self._counted_at, time.monotonic()
        if self._counted_at - since < BUSY_SECONDS and (os.process_cpu_count() or 1) > 1:
            self._serving = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        if not self._backend.can_be_made_again():
            return
        with suppress(OSError):
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    process = self._start(theirs)
                try:
                    await self._listen(ours)
                finally:
                    process.kill()
                    process.wait()
                    self._wire = None
                    for number in [*self._waiting]:
                        self._settle(number, _LOST)

    def _start(self, connection: socket.socket) -> subprocess.Popen[bytes]:
        paths = (str(Path(posix.__file__).parents[1]), os.environ.get("PYTHONPATH"))
        return subprocess.Popen(
            CALLER,
            stdin=connection.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            **posix.OWN_SESSION,  # the loop decides what Ctrl-C ends
        )

    async def _listen(self, connection: socket.socket) -> None:
        backend = self._backend
        recipe = type(backend), backend.name, backend.options, backend.timeout
        connection.sendall(pickle.dumps(recipe))
        # The event loop closes its socket in its own time, so it gets a copy.
        with closing(Wire(*await asyncio.open_unix_connection(sock=connection.dup()))) as wire:
            async for outcomes in wire.batches(list[caller.Outcome]):
                self._wire = wire  # the first batch is empty, and says that the process is ready
                for outcome in outcomes:
                    self._settle(*outcome)

    def _settle(self, number: int, outcome: Reply | caller.Refusal) -> None:
        if (future := self._waiting.pop(number)).cancelled():
            return
        if isinstance(outcome, Reply):
            future.set_result(outcome)
        else:
            future.set_exception(BackendError(*outcome))
