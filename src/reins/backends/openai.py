"""`openai:` and `xai:`, for OpenAI's chat completions and any server that speaks them."""

from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from reins.backends.backend import Options
from reins.backends.endpoint import Service
from reins.backends.http import (
    OUTPUT_LIMIT,
    HttpBackend,
    HttpOptions,
    Reading,
    Seed,
    counted,
    messages,
)
from reins.backends.prices import Tokens
from reins.backends.schemas import Schema, bare_schema, strict_schema
from reins.turn.log import Request

# Compatible servers have many words for an ordinary end, so only the others are listed.
_CUT_OFF = {"length", "model_length", "max_tokens"}
_BROKEN_OFF = {"error", "abort", "insufficient_system_resource"}


class XaiOptions(HttpOptions, frozen=True):
    seed: Seed | None = None
    reasoning_effort: str | None = None
    limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None


class OpenAIOptions(XaiOptions, frozen=True):
    think: bool | None = None
    narrow: bool = False


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None


_COMPLETION = msgspec.json.Decoder(_Completion)


class OpenAI(HttpBackend):
    service = Service("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
    options_type: ClassVar[type[Options]] = OpenAIOptions

    def path(self) -> str:
        return "/chat/completions"

    def express(self, schema: Schema) -> Any:
        strict = strict_schema(schema)
        sent = strict or bare_schema(schema)
        if sent is None or sent["type"] != "object":
            return None
        described = {"name": "answer", "strict": strict is not None, "schema": sent}
        return {"type": "json_schema", "json_schema": described}

    def body(self, request: Request, format: msgspec.Raw | None) -> dict[str, Any]:
        body = {"model": self.name, "messages": messages(request), **self.sampling(request)}
        if "max_tokens" in body:
            usual = "max_completion_tokens" if self.endpoint.is_official else "max_tokens"
            body[self.options.limit_field or usual] = body.pop("max_tokens")
        if "think" in body:
            body["chat_template_kwargs"] = {"enable_thinking": body.pop("think")}
        if format:
            body["response_format"] = format
        return body

    def read(self, data: bytes) -> Reading:
        completion = _COMPLETION.decode(data)
        tokens = _tokens(completion.usage)
        choice = completion.choices[0] if completion.choices else _Choice()
        message, finish = choice.message, choice.finish_reason
        if completion.error or choice.error or not completion.choices:
            return Reading(tokens, has_error=True)
        if refusal := (message and message.refusal) or (finish == "content_filter" and finish):
            return Reading(tokens, refusal=refusal)
        if message is None or finish in _BROKEN_OFF:
            return Reading(tokens, fault=f"the answer broke off (finish_reason {finish})")
        content = message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        return Reading(tokens, text, OUTPUT_LIMIT if finish in _CUT_OFF else None)


class Xai(OpenAI):
    service = Service("https://api.x.ai/v1", "XAI_BASE_URL", ("XAI_API_KEY",))
    options_type = XaiOptions


def _tokens(usage: Any) -> Tokens:
    prompt, output = counted(usage, "prompt_tokens"), counted(usage, "completion_tokens")
    if prompt is not None and (total := counted(usage, "total_tokens")):
        output = max(output or 0, total - prompt)  # xAI counts reasoning only in the total
    if type(usage) is not dict or not (details := usage.get("prompt_tokens_details")):
        return Tokens(prompt, output)
    read, written = counted(details, "cached_tokens"), counted(details, "cache_write_tokens")
    return Tokens(prompt, output, read or 0, written or 0)
