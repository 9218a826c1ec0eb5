"""What tokens cost, by the list that genai-prices ships or at the rates that the user gives."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from yarl import URL

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

MILLION = 1_000_000


class Tokens(Struct, frozen=True):
    """A call's token counts. None is unknown; the two for the cache are a part of `input`."""

    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0


class Rates(Struct, frozen=True):
    """Dollars for a million tokens. The cache costs the same as other input unless stated."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    call: float = 0.0  # dollars for the call itself

    def cost(self, tokens: Tokens) -> float | None:
        if (self.input and tokens.input is None) or (self.output and tokens.output is None):
            return None
        fresh = max((tokens.input or 0) - tokens.cache_read - tokens.cache_write, 0)
        millionths = (
            fresh * self.input
            + tokens.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + tokens.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + (tokens.output or 0) * self.output
        )
        return millionths / MILLION + self.call


Tariff = Callable[[Tokens], float | None]
FREE: Tariff = Rates(0, 0).cost


def unknown(tokens: Tokens) -> None:
    """The tariff of a model that has no known price."""


@cache
def listed(url: URL, name: str) -> Tariff:
    """Find a model's list price. The address decides whose list applies, never the name."""
    if url.scheme != "https":  # no seller's address, so spare the slow import
        return unknown
    from genai_prices.data_snapshot import get_snapshot

    try:
        seller, model = get_snapshot().find_provider_model(name, None, None, str(url))
    except LookupError:
        return unknown
    # Some of the list's patterns also match api.openai.com.gateway.example.
    matched = re.match(seller.api_pattern, str(url))
    is_the_seller = matched and matched.end() >= len(str(url.origin()))
    return partial(_at_list_price, model) if is_the_seller else unknown


def _at_list_price(model: ModelInfo, tokens: Tokens) -> float | None:
    # The library's own calc_price takes longer than all the rest of a turn.
    prices = vars(model.get_prices(datetime.now(UTC)))
    size = tokens.input or 0
    rate_in = _rate(prices.get("input_mtok"), size)
    rate_out = _rate(prices.get("output_mtok"), size)
    if rate_in is None or rate_out is None:
        return None
    cache_read = _rate(prices.get("cache_read_mtok"), size)
    cache_write = _rate(prices.get("cache_write_mtok"), size)
    call = (_rate(prices.get("requests_kcount"), size) or 0) / 1000
    return Rates(rate_in, rate_out, cache_read, cache_write, call).cost(tokens)


def _rate(price: Any, prompt_size: int) -> float | None:
    """A long prompt may put all of a call's tokens in a dearer tier."""
    if not hasattr(price, "tiers"):
        return None if price is None else float(price)
    reached = [tier.price for tier in price.tiers if prompt_size > tier.start]
    return float(reached[-1] if reached else price.base)
