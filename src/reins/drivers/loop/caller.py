"""The program at the far end of a relay. It makes the calls that it is sent, and has no ledger."""

import asyncio
import gc
import os
import pickle
import socket
import sys
from typing import NamedTuple

import uvloop

from reins.backends.backend import Backend, BackendError, Trouble
from reins.drivers.loop.wire import Wire
from reins.turn.log import Reply, Request, Usage


class Refusal(NamedTuple):
    """The arguments of a BackendError."""

    trouble: Trouble
    message: str
    retry_after: float | None = None
    usage: Usage | None = None


Order = tuple[int, Request]
Outcome = tuple[int, Reply | Refusal]


async def _serve(backend: Backend, connection: socket.socket) -> None:
    async def call(number: int, request: Request) -> None:
        try:
            wire.send((number, await backend.generate(request)))
        except BackendError as error:
            refusal = Refusal(error.trouble, str(error), error.retry_after, error.usage)
            wire.send((number, refusal))

    await backend.open()
    wire = Wire(*await asyncio.open_unix_connection(sock=connection))
    wire.flush()
    async with asyncio.TaskGroup() as calls:
        async for orders in wire.batches(list[Order]):
            for order in orders:
                calls.create_task(call(*order), eager_start=True)
        os._exit(0)  # the loop has gone, so nobody wants the calls in flight


if __name__ == "__main__":
    gc.set_threshold(50_000)
    kind, name, options, timeout = pickle.load(sys.stdin.buffer)
    made = kind(name, options)
    made.timeout = timeout
    uvloop.run(_serve(made, socket.socket(fileno=sys.stdin.fileno())))
