"""Messages between two event loops. Those sent in one pass of a loop travel together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec import Raw, msgpack

_SIZE_BYTES = 8
_encode = msgpack.Encoder().encode


class Wire:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.loop = asyncio.get_running_loop()
        self._reader, self._writer = reader, writer
        self._unsent: list[Raw] = []

    def send(self, message: object) -> None:
        self._unsent.append(Raw(_encode(message)))
        if len(self._unsent) == 1:
            self.loop.call_soon(self.flush)

    def flush(self) -> None:
        data, self._unsent = _encode(self._unsent), []
        if not self._writer.is_closing():
            self._writer.write(len(data).to_bytes(_SIZE_BYTES) + data)

    async def batches[T](self, kind: type[list[T]]) -> AsyncIterator[list[T]]:
        """Yield the messages as they were sent together, until the other end has gone."""
        read, decode = self._reader.readexactly, msgpack.Decoder(kind).decode
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                yield decode(await read(int.from_bytes(await read(_SIZE_BYTES))))

    def close(self) -> None:
        self._writer.transport.abort()
