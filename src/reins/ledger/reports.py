"""Reading the ledger: the tally, lists of items, and each round as a result."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from reins.ledger import claims, revisions
from reins.ledger.attempts import LATEST
from reins.ledger.database import Ledger
from reins.text import encodable
from reins.turn.log import STATES, State


class Spend(Struct):
    model: str
    turns: int
    errors: int
    passes: int
    tokens_in: int
    tokens_out: int
    cost: float | None  # None if any reply had no known price
    tokens_per_pass: float | None = None  # failed turns included
    cost_per_pass: float | None = None

    def __post_init__(self) -> None:
        if self.passes:
            self.tokens_per_pass = (self.tokens_in + self.tokens_out) / self.passes or None
            self.cost_per_pass = None if self.cost is None else self.cost / self.passes


class Status(Struct):
    name: str
    total: int
    remaining: int
    unresolved: int  # neither passed, accepted nor skipped; or found wrong by a spot check
    turns: int
    errors: int
    states: dict[str, int]
    reviews: dict[str, int]
    root_causes: dict[str, int]
    models: list[Spend]
    claims: dict[str, int]
    stopped: str | None = None  # why a loop ended with work left


class Listed(Struct):
    key: str
    round: int
    state: State
    turns: int
    tries: int
    root_cause: str | None
    review: str | None
    error: str | None


class Result(Struct):
    """A line of `results.jsonl` or of an export. Raw fields keep every digit as it was written."""

    key: str
    round: int
    state: State
    answer: Raw
    candidate: Raw
    tries: int
    turns: int
    root_cause: str | None
    facts: Raw
    spans: Raw
    model: str | None
    item: Raw


class Exported(Result):
    review: Raw


def tally(ledger: Ledger) -> dict[str, int]:
    return dict(ledger.execute("SELECT name, count FROM tally"))


def total(ledger: Ledger) -> int:
    counts = tally(ledger)
    return sum(counts[state] for state in STATES)


def status(ledger: Ledger) -> Status:
    with ledger.reading():
        counts = tally(ledger)
        states: dict[str, int] = {state: counts.pop(state) for state in STATES}
        spend = [
            Spend(*row)
            for row in ledger.execute(
                "SELECT model, turns, errors, passes, tokens_in, tokens_out,"
                " iif(unpriced OR (errors = turns AND cost = 0), NULL, cost) FROM spend"
            )
        ]
        causes = ledger.execute("SELECT rule, count FROM causes ORDER BY count DESC, rule LIMIT 10")
        revision = revisions.latest(ledger)
        items = sum(states.values())
        passed = states["PASS"] - counts.get("refuted", 0)
        resolved = passed + states["SKIPPED"] + counts["accepted"]
        return Status(
            name=revision.name if revision else "",
            total=items,
            remaining=states["TODO"],
            unresolved=items - resolved,
            turns=sum(each.turns for each in spend),
            errors=sum(each.errors for each in spend),
            states=states,
            reviews=counts,
            root_causes=dict(causes),
            models=[each for each in spend if each.model],
            claims=claims.holders(ledger),
        )


# An error or an operator's skip holds no answer, so the round's last one may lie further back.
_RESULT = """
    r.key, r.number, coalesce(a.state, 'TODO'),
    iif(a.state = 'PASS', a.answer, 'null'),
    iif(a.state = 'PASS', 'null', coalesce((
        SELECT coalesce(answer, json_quote(raw)) FROM attempts
        WHERE round_id = r.id AND raw IS NOT NULL ORDER BY turn DESC LIMIT 1
    ), 'null')),
    coalesce(a.tries, 0), coalesce(a.turn, 0), a.root_cause,
    coalesce(a.facts, '[]'), coalesce(a.spans, '[]'),
    iif(a.recalled, (
        SELECT model FROM attempts
        WHERE round_id = r.id AND raw IS NOT NULL AND NOT recalled ORDER BY turn DESC LIMIT 1
    ), a.model),
    r.item
"""
_REVIEW = """coalesce((
    SELECT json_object('decision', kind, 'by', who, 'why', why) FROM decisions
    WHERE round_id = r.id AND kind IN ('accepted', 'rejected')
), 'null')"""


def _fields(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return (
        *row[:3],
        Raw(row[3]),
        Raw(row[4]),
        *row[5:8],
        Raw(row[8]),
        Raw(row[9]),
        row[10],
        Raw(row[11]),
    )


def _where(**wanted: str | None) -> tuple[str, list[str]]:
    given = {column: value for column, value in wanted.items() if value is not None}
    return " AND ".join(["1", *(f"s.{column} = ?" for column in given)]), [
        *map(encodable, given.values())
    ]


def listed(
    ledger: Ledger, state: str | None, root_cause: str | None, limit: int | None
) -> Iterator[Listed]:
    condition, values = _where(state=state, root_cause=root_cause)
    rows = ledger.execute(
        "SELECT r.key, r.number, s.state, s.turns, coalesce(a.tries, 0), s.root_cause, s.review,"
        f" a.error FROM {LATEST} WHERE {condition} ORDER BY s.item_id LIMIT ?",
        (*values, -1 if limit is None else limit),
    )
    return (Listed(*row) for row in rows)


def snapshot(ledger: Ledger, state: str | None) -> Iterator[Exported]:
    """Yield each key's latest round, in the order of the sources."""
    condition, values = _where(state=state)
    query = f"SELECT {_RESULT}, {_REVIEW} FROM {LATEST} WHERE {condition} ORDER BY s.item_id"
    return (Exported(*_fields(row), Raw(row[12])) for row in ledger.execute(query, values))  # type: ignore[call-arg]


def locked_since(ledger: Ledger, attempt_id: int) -> Iterator[tuple[int, Result]]:
    """Yield the rounds that locked after an attempt, each with the attempt that locked it."""
    rows = ledger.execute(
        f"SELECT {_RESULT}, a.id FROM attempts a CROSS JOIN rounds r ON r.id = a.round_id"
        " WHERE a.id > ? AND a.state != 'TODO' ORDER BY a.id",
        (attempt_id,),
    )
    return ((row[12], Result(*_fields(row))) for row in rows)


def rounds_of(ledger: Ledger, key: str) -> dict[int, int]:
    """Return the id of each of a key's rounds, by its number."""
    return dict(ledger.execute("SELECT number, id FROM rounds WHERE key = ?", (key,)))
