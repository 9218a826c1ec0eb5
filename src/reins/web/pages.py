"""The pages of `reins ui`: each is a function of the quest and a request's parameters."""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from reins.drivers import browsing, operating
from reins.drivers.inspecting import rule_book
from reins.drivers.revising import pending_changes
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.gate import built_in
from reins.ledger import reports
from reins.ledger.browsing import PAGE_ROWS, causes, entry
from reins.redact import redact
from reins.web.diagram import lay_out
from reins.web.overview import figures
from reins.web.render import render
from reins.web.turns import preview, sheet

Number = Annotated[int, Meta(ge=0, le=2**62)]


class Query(Struct):
    q: str = ""
    state: str | None = None
    cause: str | None = None
    id: Number = 0
    round: Number | None = None
    turn: Number | None = None
    after: Number = 0
    before: Number | None = None
    decided: Number | None = None
    part: Literal["item", "prompt", "reply"] = "item"


class Ruling(Struct):
    id: Number
    round: Number
    decision: Literal["accept", "reject"]
    why: str = ""


def read[T](parameters: Mapping[str, str], kind: type[T]) -> T:
    try:
        return msgspec.convert({k: v for k, v in parameters.items() if v}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ReinsError(
            f"this request cannot be read ({error}); go back to the overview"
        ) from None


def _page(template: str, session: Session, **values: object) -> str:
    return render(template, report=None, status=reports.status(session.ledger), **values)


def overview(session: Session, query: Query) -> str:
    return render("overview", report=None, **figures(browsing.overview(session)))


def items(session: Session, query: Query) -> str:
    text = query.q.strip()
    found = browsing.search(session, text, query.state, query.cause, query.after)
    further = {"q": text, "state": query.state, "cause": query.cause, "after": found.after}
    return _page(
        "items",
        session,
        query=query,
        found=found,
        rows=[(each, preview(each.item, each.key)) for each in found.entries],
        causes=[*causes(session.ledger)],
        further=urlencode({name: value for name, value in further.items() if value}),
        page_rows=PAGE_ROWS,
    )


def item(session: Session, query: Query) -> str:
    dossier = browsing.dossier(session, query.id, query.round)
    return _page("item", session, **sheet(dossier, query.turn))


def review(session: Session, query: Query) -> str:
    beside = query.before or query.decided or query.after
    dossier = browsing.next_to_review(session, beside, backwards=bool(query.before))
    decided = entry(session.ledger, query.decided) if query.decided else None
    shown = sheet(dossier) if dossier else {"round": None}
    return _page("review", session, decided=decided, **shown)


def gate(session: Session, query: Query) -> str:
    counts = causes(session.ledger)
    try:
        gate = session.quest.gate
    except ReinsError as error:
        return _page("gate", session, problem=redact(str(error)), causes=counts)
    diagrams = [lay_out("the answer is acceptable", gate.judging.argument, built_in(gate.shape))]
    if gate.screening.rules:
        diagrams.insert(0, lay_out("the item can be worked on", gate.screening.argument))
    return _page(
        "gate",
        session,
        problem=None,
        causes=counts,
        diagrams=diagrams,
        rules=rule_book(session),
        changes=pending_changes(session),
    )


def whole_text(session: Session, query: Query) -> str:
    """Return what a page may have cut short: an item, or a turn's prompt or reply."""
    dossier = browsing.dossier(session, query.id, query.round)
    if query.part == "item":
        return dossier.round.item.json
    attempt = next((each for each in dossier.log if each.turn == query.turn), None)
    text = attempt and (attempt.request if query.part == "prompt" else attempt.raw)
    if text is None:
        raise ReinsError(f"{dossier.round.item.key!r} has no {query.part} in turn {query.turn}")
    return str(text)


def decide(session: Session, ruling: Ruling, who: str) -> str:
    """Record a decision, and return the address to go on to."""
    accept = ruling.decision == "accept"
    key = entry(session.ledger, ruling.id).key
    operating.review(session, [key], accept, who, ruling.why.strip(), ruling.round)
    return f"review?decided={ruling.id}"


PAGES: dict[str, Callable[[Session, Query], str]] = {
    "": overview,
    "items": items,
    "item": item,
    "review": review,
    "gate": gate,
}
