"""Running a transformers model, one token at a time, within a JSON Schema."""

import inspect
import operator
import os
import threading
from functools import lru_cache
from itertools import takewhile
from typing import Any

import llguidance.hf
import torch
import transformers
from llguidance import LLMatcher

from reins.backends.backend import BackendError, Trouble
from reins.turn.log import Reply, Request, Usage

# Free whitespace lets a small model write blank lines until it runs out of tokens. `lenient`
# passes over keywords that cannot be enforced while writing; the gate checks those afterwards.
_JSON_STYLE: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}
_PREFILL_TOKENS = 512  # at a time, which bounds memory and the wait after Ctrl-C


class LocalModel:
    def __init__(self, name: str, device: str | None) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        self.device = torch.device(device or accelerator or "cpu")
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        self._tokenizer = tokenizer
        # Most processors have no half-precision arithmetic, and emulate it slowly.
        precision = torch.float32 if self.device.type == "cpu" else "auto"
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=precision)
        self._model = model.to(self.device).eval()
        config = model.config.get_text_config()
        self._context: int = getattr(config, "max_position_embeddings", None) or 2**31
        ends = model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self._ends = list({*ends, self._tokenizer.eos_token_id} - {None})
        size = max(config.vocab_size, len(self._tokenizer))
        self._vocabulary = llguidance.hf.from_tokenizer(tokenizer, size, self._ends)
        self._matcher = lru_cache(maxsize=8)(self._compile)
        # Releases of transformers differ in this, and ignore a name that they do not know.
        takes = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        self._cache: Any = None
        self._cached: list[int] = []  # the tokens whose keys and values are in the cache

    def answer(
        self,
        request: Request,
        schema: str | None,
        cancelled: threading.Event,
        temperature: float,
        seed: int,
        max_tokens: int,
    ) -> Reply:
        prompt = self._encode(request)
        room = min(max_tokens, self._context - len(prompt))
        if len(prompt) >= self._context:
            problem = (
                f"the prompt has {len(prompt):,} tokens, and the model takes {self._context:,}"
            )
            raise BackendError(Trouble.ITEM, problem)
        matcher = self._matcher(schema) if schema else None
        matcher = matcher.deep_copy() if matcher else None
        random = torch.Generator().manual_seed(seed)
        written: list[int] = []
        unread = prompt[self._reuse_cache(prompt) :]
        finished = False
        while not finished and len(written) < room and not cancelled.is_set():
            logits = self._read(unread[:_PREFILL_TOKENS])
            if unread := unread[_PREFILL_TOKENS:]:
                continue
            token = _choose(logits, matcher, temperature, random)
            finished = token in self._ends
            unread = [] if finished else [token]
            if matcher and not finished:
                matcher.consume_token(token)
                # What the schema leaves no choice about is read in one step, not one a token.
                forced = [each for each in matcher.compute_ff_tokens() if each not in self._ends]
                matcher.consume_tokens(forced)
                unread += forced
                finished = matcher.is_stopped()
            written += unread
        text = self._tokenizer.decode(written, skip_special_tokens=True)
        limit = f"the output limit of {room} tokens"
        return Reply(text, None if finished else limit, Usage(len(prompt), len(written), 0.0))

    def _compile(self, schema: str) -> LLMatcher | None:
        """Return None for a schema that cannot be enforced at all."""
        grammar = LLMatcher.grammar_from_json_schema(schema, overrides=_JSON_STYLE)
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        return None if matcher.is_error() else matcher

    def _encode(self, request: Request) -> list[int]:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return list(tokenizer.encode(f"{request}\n\n", split_special_tokens=True))
        system, prompt = map(self._defused, (request.system, request.prompt))
        chat = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        text = tokenizer.apply_chat_template(
            chat if system else chat[1:],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _defused(self, text: str) -> str:
        """Break up the chat's control tokens, so that an item cannot speak as the system."""
        for token in self._tokenizer.added_tokens_decoder.values():
            if token.special and len(token.content) > 1:
                text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
        return text

    def _reuse_cache(self, prompt: list[int]) -> int:
        """Keep what this prompt shares with the last one, and return how many tokens that is."""
        shared = sum(takewhile(bool, map(operator.eq, self._cached, prompt[:-1], strict=False)))
        # Only a cache of plain attention layers can be wound back.
        plain = self._cache and all(
            type(layer).__name__ == "DynamicLayer" for layer in self._cache.layers
        )
        if shared and plain:
            if shared < len(self._cached):
                self._cache.crop(shared - len(self._cached))
        else:
            shared, self._cache = 0, None
        self._cached = prompt[:shared]
        return shared

    @torch.inference_mode()
    def _read(self, tokens: list[int]) -> torch.Tensor:
        """Feed tokens to the model, and return its scores for the next one."""
        cached, self._cached = self._cached, []  # a step that fails leaves the cache in doubt
        output = self._model(
            input_ids=torch.tensor([tokens], device=self.device),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: self._cache},
        )
        self._cache, self._cached = (
            output.get(self._cache_name) or output.past_key_values,
            cached + tokens,
        )
        logits: torch.Tensor = output.logits[0, -1].float().cpu()
        return logits


def _choose(
    logits: torch.Tensor, matcher: LLMatcher | None, temperature: float, random: torch.Generator
) -> int:
    if matcher:
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
    if temperature <= 0:
        return int(logits.argmax())
    return int(torch.multinomial(torch.softmax(logits / temperature, -1), 1, generator=random))
