"""A model on loopback that costs next to nothing. One item in five is wrong the first time."""

import argparse
import asyncio
import json
import math
import random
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
WRONG = b"kim at example"


def response(status: int, body: bytes, headers: bytes = b"") -> bytes:
    return RESPONSE % (status, len(body), headers, body)


class LastWords(bytes):
    """Sent, and then the connection is dropped."""


FAULTS = [
    response(500, b'{"error": {"message": "internal error"}}'),
    response(502, b"<html>Bad Gateway</html>"),
    response(200, b"\xff\x00 garbage"),
    response(200, b'{"choices": []}'),
    LastWords(b""),
    LastWords(b"not HTTP\r\n\r\n"),
    LastWords(response(200, BODY % WRONG)[:-50]),
]
REFUSAL = response(429, b"{}", b"Retry-After: 1\r\n")


class Model:
    def __init__(self, latency: float, rate: float) -> None:
        self.latency, self.rate = latency, rate
        self.allowance, self.at = rate, time.monotonic()  # a bucket that holds one second's calls
        self.failed: set[bytes] = set()
        self.turns, self.first = 0, 0.0

    def tally(self) -> bytes:
        """How many calls were answered, and when the first came."""
        return response(200, json.dumps({"turns": self.turns, "first": self.first}).encode())

    def slips(self, number: bytes, body: bytes) -> bool:
        again = number in self.failed
        self.failed.discard(number) if again else self.failed.add(number)
        return not again

    def answer(self, body: bytes) -> tuple[float, bytes]:
        if self.rate:
            now = time.monotonic()
            self.allowance = min(self.rate, self.allowance + (now - self.at) * self.rate)
            self.at = now
            if self.allowance < 1:
                wait = b"Retry-After: %d\r\n" % math.ceil((1 - self.allowance) / self.rate)
                return 0, response(429, b"{}", wait)
            self.allowance -= 1
        if not (asked := NUMBER.search(body)):  # such as a client's probe for its rate limits
            return 0, response(400, b"{}")
        self.turns, self.first = self.turns + 1, self.first or time.time()
        number = asked[1]
        wrong = number[-1] in b"05" and self.slips(number, body)
        reply = BODY % (WRONG if wrong else b"user%b@mill.example" % number)
        return self.latency, response(200, reply)


class FaultyModel(Model):
    """Spoils a share of its responses, and now and then refuses a call for its rate."""

    def __init__(self, latency: float, rate: float, faults: float) -> None:
        super().__init__(latency, rate)
        self.faults, self.random = faults, random.Random(0)
        self.refuse_at = 0.0

    def slips(self, number: bytes, body: bytes) -> bool:
        """Until the prompt quotes the mistake, since the client may have lost any answer."""
        return WRONG not in body

    def answer(self, body: bytes) -> tuple[float, bytes]:
        if self.random.random() >= self.faults:
            return super().answer(body)
        # By the clock: a client slows down at each refusal, and would never get up to speed.
        if (now := time.monotonic()) > self.refuse_at:
            self.refuse_at = now + 20
            return 0, REFUSAL
        return 0, self.random.choice(FAULTS)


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
            delay, sent = self.model.answer(body)
            if delay:
                asyncio.get_running_loop().call_later(delay, self.send, sent)
            else:
                self.send(sent)

    def send(self, sent: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(sent)
            if type(sent) is LastWords:
                self.transport.abort()


async def serve(model: Model) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(model), "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0, help="seconds for each answer")
    parser.add_argument("--rate", type=float, default=0, help="calls a second; more get a 429")
    parser.add_argument("--faults", type=float, default=0, help="share of responses to spoil")
    options = parser.parse_args()
    pace = options.latency, options.rate
    uvloop.run(serve(FaultyModel(*pace, options.faults) if options.faults else Model(*pace)))
