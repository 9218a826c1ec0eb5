"""`try` with a model: a few items run to their end, and nothing is kept."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from reins.backends.registry import Model
from reins.drivers import viewing
from reins.drivers.loop.start import Watcher, run_loop
from reins.drivers.outcomes import Stopped
from reins.drivers.session import Session
from reins.drivers.trying.rehearsal import chosen, scratch
from reins.ledger.reports import Status
from reins.ledger.rounds import Row


class Tried(Struct):
    status: Status  # `stopped` says why, if the items were not finished
    logs: dict[str, list[viewing.Logged]]


def try_items(
    session: Session,
    key: str | None,
    count: int,
    model: Model | None,
    limits: Mapping[str, Any],
    watch: Watcher,
) -> Tried:
    return run_rows(session, chosen(session, key, count), model, limits, watch)


def run_rows(
    session: Session,
    rows: Sequence[Row],
    model: Model | None,
    limits: Mapping[str, Any],
    watch: Watcher,
) -> Tried:
    with scratch(session, rows) as copy:
        try:
            status = run_loop(copy, model, limits, watch, scan=False)
        except Stopped as stopped:
            assert stopped.status
            status = stopped.status
        return Tried(status, {key: viewing.log(copy, key) for key, _, _ in rows})
