"""What the HTTP backends share. An adapter writes the request's body and reads the reply's."""

import os
from collections.abc import Awaitable
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct
from pyreqwest.response import Response
from yarl import URL

from reins.backends import prices
from reins.backends.backend import Backend, BackendError, Options, Trouble
from reins.backends.endpoint import Endpoint, Service
from reins.backends.failures import LONGEST_MESSAGE, classify, read_complaint
from reins.backends.prices import Rates, Tariff, Tokens
from reins.backends.schemas import Schema, bare_schema
from reins.backends.transport import Transport
from reins.errors import QuestError
from reins.redact import SHORTEST_REAL_KEY, redact
from reins.text import clip
from reins.turn.log import Reply, Request, Usage

MOST_TOKENS = 1_000_000_000
SHOWN_CHARACTERS = 500
OUTPUT_LIMIT = "the output limit (max_tokens)"

Count = Annotated[int, Meta(ge=1, le=MOST_TOKENS)]
Seed = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Price = Annotated[float, Meta(ge=0, le=1e9)]


class HttpOptions(Options, frozen=True):
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    max_tokens: Count | None = None
    schema: bool = True
    price_in: Price | None = None
    price_out: Price | None = None
    price_cached: Price | None = None

    def __post_init__(self) -> None:
        needed = (self.price_in, self.price_out)
        if None in needed and (*needed, self.price_cached) != (None, None, None):
            raise QuestError("a price needs both `price_in` and `price_out`")


class Reading(Struct, frozen=True):
    """What the body of a 200 says. The last three each mean that it holds no answer."""

    tokens: Tokens
    text: str = ""
    cut_off: str | None = None
    refusal: str | None = None
    fault: str | None = None
    has_error: bool = False


class HttpBackend(Backend):
    service: ClassVar[Service]

    def __init__(self, name: str, options: HttpOptions) -> None:
        if not name.isprintable():
            raise QuestError(f"the model's name {name!r} holds a control character; retype it")
        super().__init__(name, options)
        self._environment = {**os.environ}
        self.endpoint = Endpoint(self.service, self.address())
        self.url = self.endpoint.url(self.path())
        self._transport: Transport | None = None
        self._format = lru_cache(maxsize=1)(self._expressed)  # each item may have its own schema

    @classmethod
    def address(cls) -> str:
        return os.environ.get(cls.service.address_name, "").strip() or cls.service.official

    def path(self) -> str:
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def express(self, schema: Schema) -> Any:
        """Return the answer's schema as the service takes it, or None if it has no way to."""
        raise NotImplementedError

    def body(self, request: Request, format: msgspec.Raw | None) -> dict[str, Any]:
        """Write the request. `format` is what `express` returned."""
        raise NotImplementedError

    def read(self, data: bytes) -> Reading:
        """Read the body of a 200, or raise ValueError."""
        raise NotImplementedError

    def usual_tariff(self) -> Tariff:
        return prices.listed(self.url, self.name)

    @classmethod
    def diagnose(cls) -> str | None:
        endpoint = Endpoint(cls.service, cls.address())
        endpoint.proxy()  # refuses one that cannot be used
        return endpoint.missing_key

    def can_follow(self, narrowed: Request) -> bool:
        schema = msgspec.json.decode(narrowed.schema or "{}")
        return bare_schema(schema) is not None and super().can_follow(narrowed)

    def price(self, usage: Usage) -> float | None:
        return self._tariff(Tokens(usage.tokens_in, usage.tokens_out))

    def can_be_made_again(self) -> bool:
        """A plug-in may hold state, and users' code may since have set another address or key."""
        return type(self).__module__.startswith("reins.") and self._environment == os.environ

    async def open(self) -> None:
        if fix := self.endpoint.missing_key:
            raise BackendError(Trouble.FATAL, f"there is no API key; {fix}")
        self._tariff(Tokens())  # the price list is slow to load, so not among calls in flight
        headers = self.headers(self.endpoint.key)
        self._transport = Transport(self.endpoint, headers, self._shown, self.timeout)

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()

    async def generate(self, request: Request) -> Reply:
        body = msgspec.json.encode(self.body(request, self._format(request.schema)))
        response, data = await self.send("POST", self.url, body)
        try:
            reading = self.read(data)
        except ValueError, RecursionError:
            start = data[:LONGEST_MESSAGE].decode(errors="replace")
            reading = Reading(Tokens(), fault=f"an unreadable reply: {start}")
        tokens = reading.tokens
        usage = Usage(tokens.input, tokens.output, self._tariff(tokens))
        if response.status != 200 or reading.has_error:
            raise self._complaint(response, data, request, usage)
        if reading.refusal:
            problem = f"the model refused: {self._shown(reading.refusal)}"
            raise BackendError(Trouble.ITEM, problem, usage=usage)
        if reading.fault:
            raise BackendError(Trouble.PASSING, self._shown(reading.fault), usage=usage)
        # A local server's key is often a plain word, which an honest answer may contain.
        text = self.endpoint.hide_key(reading.text, SHORTEST_REAL_KEY)
        return Reply(text, reading.cut_off, usage)

    def send(self, method: str, url: URL, body: bytes = b"") -> Awaitable[tuple[Response, bytes]]:
        assert self._transport, "`open` comes first"
        return self._transport.send(method, url, body)

    @cached_property
    def _tariff(self) -> Tariff:
        options = self.options
        if options.price_in is None:
            return self.usual_tariff()
        return Rates(options.price_in, options.price_out, options.price_cached).cost

    def _expressed(self, schema_json: str | None) -> msgspec.Raw | None:
        if not schema_json or not self.options.schema:
            return None
        schema = msgspec.json.decode(schema_json)
        format = self.express(schema) if isinstance(schema, dict) else None
        return msgspec.Raw(msgspec.json.encode(format)) if format else None

    def _complaint(
        self, response: Response, data: bytes, request: Request, usage: Usage
    ) -> BackendError:
        complaint = read_complaint(response.status, response.headers, data)
        trouble, advice = classify(
            complaint, str(request), self.endpoint.key_name, self.service.if_not_found
        )
        said = f"HTTP {response.status}: {self._shown(complaint.message) or 'no message'}"
        message = f"{said.rstrip('.')}; {advice}" if advice else said
        return BackendError(trouble, message, complaint.retry_after, usage)

    def _shown(self, said: str) -> str:
        """Keys are hidden before the text is clipped, which could leave half of one."""
        hidden = redact(self.endpoint.hide_key(said[:LONGEST_MESSAGE]))
        return clip(" ".join(hidden.split()), SHOWN_CHARACTERS)


def messages(request: Request) -> list[dict[str, str]]:
    return [
        {"role": "system", "content": request.system},
        {"role": "user", "content": request.prompt},
    ]


def counted(usage: Any, name: str = "") -> int | None:
    """Return a token count, or None. A server's nonsense here must not cost a paid answer."""
    if name:
        usage = usage.get(name) if type(usage) is dict else None
    return usage if type(usage) is int and 0 <= usage <= MOST_TOKENS else None
