"""A model on loopback that costs next to nothing. One item in five is wrong the first time."""

import argparse
import asyncio
import json
import math
import re
import time

import uvloop

LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
NUMBER = re.compile(rb"Write to user(\d+)@")
COMPLETION = {
    "id": "1",
    "object": "chat.completion",
    "created": 0,
    "model": "bench",
    "choices": [
        {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": '{"email": "%b"}'},
        }
    ],
    "usage": {"prompt_tokens": 150, "completion_tokens": 10, "total_tokens": 160},
}
BODY = json.dumps(COMPLETION).encode()
RESPONSE = b"HTTP/1.1 %d X\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%b\r\n%b"


class Model:
    def __init__(self, latency: float, rate: float) -> None:
        self.latency, self.rate = latency, rate
        self.allowance, self.at = rate, time.monotonic()  # a bucket that holds one second's calls
        self.failed: set[bytes] = set()
        self.turns, self.first = 0, 0.0

    def tally(self) -> bytes:
        """How many calls were answered, and when the first came."""
        reply = json.dumps({"turns": self.turns, "first": self.first}).encode()
        return RESPONSE % (200, len(reply), b"", reply)

    def answer(self, body: bytes) -> tuple[float, bytes]:
        if self.rate:
            now = time.monotonic()
            self.allowance = min(self.rate, self.allowance + (now - self.at) * self.rate)
            self.at = now
            if self.allowance < 1:
                wait = b"Retry-After: %d\r\n" % math.ceil((1 - self.allowance) / self.rate)
                return 0, RESPONSE % (429, 2, wait, b"{}")
            self.allowance -= 1
        if not (asked := NUMBER.search(body)):  # such as a client's probe for its rate limits
            return 0, RESPONSE % (400, 2, b"", b"{}")
        self.turns, self.first = self.turns + 1, self.first or time.time()
        number = asked[1]
        wrong = number[-1] in b"05" and number not in self.failed
        self.failed.add(number) if wrong else self.failed.discard(number)
        reply = BODY % (b"kim at example" if wrong else b"user%b@mill.example" % number)
        return self.latency, RESPONSE % (200, len(reply), b"", reply)


class Connection(asyncio.Protocol):
    def __init__(self, model: Model) -> None:
        self.model, self.data = model, b""

    def connection_made(self, transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.data += data
        head, found, body = self.data.partition(b"\r\n\r\n")
        if found and head.startswith(b"GET"):
            self.data = b""
            self.send(self.model.tally())
        elif found and len(body) >= int(LENGTH.search(head)[1]):
            self.data = b""
            delay, response = self.model.answer(body)
            if delay:
                asyncio.get_running_loop().call_later(delay, self.send, response)
            else:
                self.send(response)

    def send(self, response: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(response)


async def serve(model: Model) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(model), "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0, help="seconds for each answer")
    parser.add_argument("--rate", type=float, default=0, help="calls a second; more get a 429")
    uvloop.run(serve(Model(**vars(parser.parse_args()))))
