"""Reading the ledger: the tally, the spend, and lists of items."""

from collections.abc import Iterator

from msgspec import Struct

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


def rounds_of(ledger: Ledger, key: str) -> dict[int, int]:
    """Return the id of each of a key's rounds, by its number."""
    return dict(ledger.execute("SELECT number, id FROM rounds WHERE key = ?", (key,)))
