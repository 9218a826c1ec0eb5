"""`ollama:`, through Ollama's own chat API."""

import asyncio
import os
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from reins.backends import prices
from reins.backends.backend import BackendError
from reins.backends.endpoint import Service
from reins.backends.http import Count, HttpBackend, HttpOptions, Reading, Seed, counted, messages
from reins.backends.prices import Tariff, Tokens
from reins.backends.schemas import Schema, bare_schema
from reins.errors import QuestError
from reins.turn.log import Request

DIAGNOSIS_SECONDS = 3.0


class OllamaOptions(HttpOptions, frozen=True):
    seed: Seed | None = None
    num_ctx: Count | None = None
    think: Literal["true", "false", "low", "medium", "high", "max"] | None = None
    narrow: bool = True


class _Message(Struct):
    content: str | None = None


class _Chat(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: Any = None
    eval_count: Any = None
    error: Any = None


class _Tags(Struct):
    models: list[Any] | None


_CHAT = msgspec.json.Decoder(_Chat)


class Ollama(HttpBackend):
    service = Service(
        "https://ollama.com",
        "OLLAMA_HOST",
        ("OLLAMA_API_KEY",),
        "check the model's name, or get it with `ollama pull`",
    )
    options_type = OllamaOptions
    most_calls = 4  # the server queues what it cannot run, and the wait counts against --timeout

    def __init__(self, name: str, options: OllamaOptions) -> None:
        super().__init__(name, options)
        self.narrows = self.narrows and not self._is_in_the_cloud  # which is sent no schema

    @classmethod
    def address(cls) -> str:
        """Read OLLAMA_HOST as Ollama's own clients do: port 11434, unless a scheme is given."""
        host = os.environ.get("OLLAMA_HOST", "").strip()
        if "://" in host:
            return host
        try:
            parts = urlsplit(f"//{host}")
            place = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
            return f"http://{place}{'' if parts.port else ':11434'}{parts.path}"
        except ValueError:
            raise QuestError("OLLAMA_HOST is not usable; write it as HOST:PORT") from None

    @classmethod
    def diagnose(cls) -> str | None:
        backend = cls("", OllamaOptions())
        if backend.endpoint.is_official:
            return super().diagnose()
        return asyncio.run(backend._look_for_models())

    async def _look_for_models(self) -> str | None:
        server = self.endpoint.base.origin()
        try:
            await self.open()
            async with asyncio.timeout(DIAGNOSIS_SECONDS):
                response, data = await self.send("GET", self.endpoint.url("/api/tags"))
            models = msgspec.json.decode(data, type=_Tags).models
        except BackendError, TimeoutError:
            return f"nothing answers at {server}; start `ollama serve`, or set OLLAMA_HOST"
        except ValueError, RecursionError:
            return f"{server} gives no list of models (HTTP {response.status}); check OLLAMA_HOST"
        finally:
            await self.close()
        return None if models else "the server has no model; get one with `ollama pull NAME`"

    @property
    def _is_in_the_cloud(self) -> bool:
        return self.endpoint.is_official or self.name.endswith((":cloud", "-cloud"))

    def path(self) -> str:
        return "/api/chat"

    def usual_tariff(self) -> Tariff:
        return prices.unknown if self._is_in_the_cloud else prices.FREE

    def express(self, schema: Schema) -> Any:
        if self._is_in_the_cloud:
            return None
        return bare_schema(schema) or ("json" if schema.get("type") == "object" else None)

    def sampling(self, request: Request) -> dict[str, Any]:
        """Prose and long reasoning go round in circles when cold, so they keep the model's own."""
        given = super().sampling(request)
        if request.schema and "temperature" not in given and given.get("think", "false") == "false":
            given["temperature"] = request.sampling["temperature"]
        return given

    def body(self, request: Request, format: msgspec.Raw | None) -> dict[str, Any]:
        options = self.sampling(request)
        body: dict[str, Any] = {
            "model": self.name,
            "messages": messages(request),
            "options": options,
        }
        if "max_tokens" in options:
            options["num_predict"] = options.pop("max_tokens")
        if think := options.pop("think", None):
            body["think"] = {"true": True, "false": False}.get(think, think)
        if format:
            body["format"] = format
        # Left on, the last two make the server drop the head of a long prompt and answer anyway.
        return body | {"stream": False, "truncate": False, "shift": False}

    def read(self, data: bytes) -> Reading:
        chat = _CHAT.decode(data)
        tokens = Tokens(counted(chat.prompt_eval_count), counted(chat.eval_count))
        if chat.error or chat.message is None:
            return Reading(tokens, has_error=True)
        text = chat.message.content or ""
        if chat.done_reason == "length":
            return Reading(tokens, text, "the output limit (max_tokens or num_ctx)")
        if chat.done:
            return Reading(tokens, text)
        if text:
            return Reading(tokens, text, "the server's limit on repeated tokens")
        return Reading(tokens, fault="the server stopped before answering")
