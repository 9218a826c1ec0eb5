"""Finding items a page at a time, in a time that does not grow with the ledger."""

import time
from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from reins.errors import ReinsError
from reins.ledger.attempts import BY_KEY, LATEST, STANDING
from reins.ledger.database import Ledger
from reins.text import encodable
from reins.turn.log import Item, State

PAGE_ROWS = 50
SEARCH_SECONDS = 0.08
_WINDOW = 20_000  # ids that one query may pass over
_FILTERS = {"state": "s.state = :state", "cause": "s.root_cause = :cause"}
_decode = msgspec.json.Decoder(float_hook=str).decode


class Entry(Struct):
    id: int
    key: str
    round: int
    state: State
    turns: int
    root_cause: str | None
    review: str | None
    item: str  # as JSON


class Found(Struct):
    entries: list[Entry]
    after: int | None  # where to go on from; None at the end
    share: float  # of the items, looked at so far


class Decision(Struct):
    kind: str
    who: str
    why: str
    at: float


class Round(Struct):
    item: Item
    origin: str
    latest: int  # the number of the key's latest round
    decisions: list[Decision]


def keys_from(ledger: Ledger, start: str) -> list[str]:
    """Return some keys, in order, beginning where `start` would stand."""
    query = "SELECT key FROM rounds WHERE key >= ? AND number = 1 ORDER BY key LIMIT 1000"
    return [key for (key,) in ledger.execute(query, (encodable(start),))]


def search(ledger: Ledger, text: str, state: str | None, cause: str | None, after: int) -> Found:
    """Return a page of items, or as many as turned up before the time ran out.

    `text` is looked for in keys, items and last answers. The item with that very key comes first.
    """
    given = {"state": state, "cause": cause, "text": text}
    condition = " AND ".join(["1", *(test for name, test in _FILTERS.items() if given[name])])
    query = f"SELECT s.item_id FROM standing s WHERE {condition} AND {BY_KEY.replace('?', ':text')}"
    exact = next((row[0] for row in ledger.execute(query, given)), None)
    ids = [exact] if exact and not after else []
    last = ledger.value("SELECT max(item_id) FROM standing")
    matches, deadline = _matcher(text), time.monotonic() + SEARCH_SECONDS
    for item_id, texts in _candidates(ledger, condition, given, after, last):
        if texts is not None and item_id != exact and matches(texts):
            if len(ids) == PAGE_ROWS:
                break
            ids.append(item_id)
        after = item_id
        if time.monotonic() > deadline:
            break
    return Found(
        [entry(ledger, each) for each in ids], after if after < last else None, after / last
    )


def _candidates(
    ledger: Ledger, condition: str, given: dict[str, str | None], after: int, last: int
) -> Iterator[tuple[int, str | None]]:
    """Yield ids with their texts as JSON, and with None wherever a caller could pause."""
    texts = "'[' || json_quote(r.key) || ',' || r.item || ',' || coalesce(a.answer, 0) || ']'"
    columns = f"{texts} FROM {LATEST}" if given["text"] else "'' FROM standing s"
    query = (
        f"SELECT s.item_id, {columns} WHERE {condition}"
        " AND s.item_id > :start AND s.item_id <= :end ORDER BY s.item_id"
    )
    for start in range(after, last, _WINDOW):
        end = min(start + _WINDOW, last)
        yield from ledger.execute(query, given | {"start": start, "end": end})
        yield end, None


def _matcher(text: str) -> Callable[[str], bool]:
    """Match whatever the case, and however the JSON spells its characters."""
    wanted = msgspec.json.encode(text.casefold()).decode()[1:-1]

    def matches(json: str) -> bool:
        if wanted in json.casefold():
            return True
        if "\\u" not in json and "\\/" not in json:
            return False
        return wanted in msgspec.json.encode(_decode(json)).decode().casefold()

    return matches


def entry(ledger: Ledger, item_id: int) -> Entry:
    row = ledger.execute(
        "SELECT s.item_id, r.key, r.number, s.state, s.turns, s.root_cause, s.review, r.item"
        f" FROM {STANDING} WHERE s.item_id = ?",
        (item_id,),
    ).fetchone()
    if row is None:
        raise ReinsError(f"there is no item {item_id}; look for it among the items")
    return Entry(*row)


def round_of(ledger: Ledger, item_id: int, number: int | None) -> Round:
    """Return one round of an item, the latest unless another is named."""
    latest = entry(ledger, item_id)
    row = ledger.execute(
        "SELECT ?, id, key, number, item, origin FROM rounds WHERE key = ? AND number = ?",
        (item_id, latest.key, number or latest.round),
    ).fetchone()
    if row is None:
        raise ReinsError(f"{latest.key!r} has no round {number}; its latest is {latest.round}")
    decisions = ledger.execute(
        "SELECT kind, who, why, at FROM decisions"
        " WHERE round_id = ? AND kind IN ('accepted', 'rejected')",
        (row[1],),
    )
    return Round(Item(*row[:5]), row[5], latest.round, [Decision(*each) for each in decisions])


def causes(ledger: Ledger) -> dict[str, int]:
    """Count the FAILs under every root cause, the commonest first."""
    return dict(ledger.execute("SELECT rule, count FROM causes ORDER BY count DESC, rule"))
