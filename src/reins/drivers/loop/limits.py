"""How far and how fast a loop may go, and what it reports on the way."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from reins.errors import ReinsError
from reins.settings import read_table

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0, le=1e15)]
Seconds = Annotated[float, Meta(gt=0, le=1e8)]

CALL_SECONDS = 600.0
# An agent that edits makes many calls, and loses its edits when it is stopped.
EDIT_SECONDS = 3600.0


class Limits(Struct, frozen=True, kw_only=True):
    jobs: Annotated[int, Meta(ge=1, le=10_000)] | None = None  # calls in flight
    rpm: Amount | None = None  # calls a minute, to each model
    tpm: Amount | None = None  # tokens a minute, to each model
    max_items: Count | None = None
    max_cost: Amount | None = None  # dollars, in this run
    max_tokens: Count | None = None
    max_time: Seconds | None = None
    keep_going: bool = False  # although the first items all ran out of tries on one rule
    timeout: Seconds = CALL_SECONDS
    max_errors: Count = 5  # rounds of errors in a row that trip the breaker
    backoff: Seconds = 0.5  # the first wait after an error; it doubles each round
    ray: Annotated[str, Meta(min_length=1)] | None = None  # the address of a cluster
    cores: Annotated[int, Meta(ge=1, le=1024)] | Literal["all"] | None = None  # for the gate


def read_limits(given: Mapping[str, Any], edits: bool) -> Limits:
    table = {name: value for name, value in given.items() if value is not None}
    table.setdefault("timeout", EDIT_SECONDS if edits else CALL_SECONDS)
    if isinstance(text := table.get("max_time"), str):
        unit = {"s": 1, "m": 60, "h": 3600}.get(text[-1:])
        try:
            table["max_time"] = float(text[:-1]) * unit if unit else float(text)
        except ValueError:
            raise ReinsError(f"{text!r} is not a time such as 90, 45m or 8h") from None
    if "cores" in table:
        if "ray" in table:
            raise ReinsError("--cores is for this machine and --ray for a cluster; give one")
        if (cores := str(table["cores"])) != "all" and not (cores.isdecimal() and int(cores)):
            raise ReinsError(f"--cores takes a number from 1, or `all`, not {cores!r}")
        table["cores"] = int(cores) if cores.isdecimal() else cores
    return read_table(table, Limits, "loop")


class Progress(Struct, frozen=True):
    states: dict[str, int]  # of the whole quest
    goal: int  # the items that this run set out to lock
    locked: int = 0
    turns: int = 0
    notice: str = ""  # the latest thing worth telling: an error, a wait, a model being loaded
    is_last: bool = False
