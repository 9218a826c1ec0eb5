"""Starting a run from ordinary, blocking code, and stopping it on Ctrl-C."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from importlib.util import find_spec
from typing import Any

import uvloop

from reins.backends.registry import Model
from reins.drivers.loop.limits import Limits, Progress, read_limits
from reins.drivers.loop.models import backends_of
from reins.drivers.loop.place import Place
from reins.drivers.loop.run import GRACE_SECONDS, Run
from reins.drivers.outcomes import Stopped
from reins.drivers.revising import current_revision, ready
from reins.drivers.scanning import scan_if_changed
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.ledger import attempts, reports

Watcher = Callable[[Progress], None]
WATCH_SECONDS = 0.1
LAST_WAIT_SECONDS = 3.0


def run_loop(
    session: Session,
    model: Model | None,
    given: Mapping[str, Any],
    watch: Watcher,
    scan: bool = True,
) -> reports.Status:
    """Work until nothing remains. If the loop has to stop short of that, raise Stopped.

    `given` holds the fields of Limits that the user set.
    """
    quest = session.quest
    limits = read_limits(given, quest.gate.shape.edits_trees)
    backends = backends_of(quest, model)
    if scan:
        current_revision(session)  # an edited quest adds no items
        scan_if_changed(session)
    terms = ready(session)
    with _place(session, model, limits, watch) as place:
        reached = (place.reach(backend, rung) for rung, backend in enumerate(backends))
        by_rung = dict(zip([None, *quest.ladder], reached, strict=True))
        reason = _supervise(Run(session, terms, by_rung, limits, place), watch)
    status = reports.status(session.ledger)
    if reason:
        status.stopped = attempts.shown_error(reason)
        raise Stopped(f"stopped with work left: {status.stopped}", status)
    return status


def _place(
    session: Session, model: Model | None, limits: Limits, watch: Watcher
) -> AbstractContextManager[Place]:
    if not (limits.ray or limits.cores) or not (states := reports.tally(session.ledger))["TODO"]:
        return nullcontext(Place(session))
    if limits.ray:
        if not find_spec("ray"):
            raise ReinsError(
                "--ray needs Python 3.14, the newest that Ray is built for, and reins' `ray` extra"
                " (in a clone: pip install '.[ray]')"
            )
        watch(Progress(states, states["TODO"], notice="starting workers on Ray"))
        from reins.drivers.cluster.cluster import on_ray

        return on_ray(session, model, limits.ray, limits.jobs)
    from reins.drivers.cluster.cores import on_cores

    return on_cores(session, None if limits.cores == "all" else limits.cores)


def _supervise(run: Run, watch: Watcher) -> str | None:
    """Run the event loop in a thread of its own, since a notebook's thread has one already."""
    loop = uvloop.new_event_loop()
    ended = threading.Event()
    ending: list[str | BaseException | None] = []

    def serve() -> None:
        try:
            with closing(run.ledger), asyncio.Runner(loop_factory=lambda: loop) as runner:
                ending.append(runner.run(run.to_the_end()))
        except BaseException as error:
            ending.append(error)
        ended.set()

    def tell(action: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the run has just ended
            loop.call_soon_threadsafe(action)

    threading.Thread(target=serve, daemon=True).start()
    try:
        while not ended.wait(WATCH_SECONDS):
            watch(run.progress())
    except BaseException:
        try:
            tell(run.interrupt)
            if not ended.wait(WATCH_SECONDS):
                run.notice = "waiting a moment for the calls in flight; Ctrl-C again stops now"
                watch(run.progress(is_last=True))
            ended.wait(GRACE_SECONDS + LAST_WAIT_SECONDS)
        finally:
            tell(run.cancel)
            ended.wait(LAST_WAIT_SECONDS)
        raise
    watch(run.progress(is_last=True))
    if isinstance(ending[0], BaseException):
        raise ending[0]
    return ending[0]
