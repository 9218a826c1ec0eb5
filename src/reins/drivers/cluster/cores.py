"""`--cores`: the gate in processes of its own on this machine, each with a GIL of its own."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from queue import LifoQueue
from typing import Any

import loky

from reins.drivers.cluster.outpost import BEAT_SECONDS, LOST, Failure, Outpost, or_failure
from reins.drivers.cluster.parcel import Parcel, pack_for_here, unpack
from reins.drivers.hearing import Case
from reins.drivers.loop.place import Place
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.facts import Judgement
from reins.gate.rules import CannotJudge
from reins.threads import Lock
from reins.workspace.store import Store

_outpost: Outpost | Failure  # in a worker


class Cores(Place):
    """Each process is a pool of its own, since one that dies takes its whole pool with it."""

    def __init__(self, session: Session, count: int) -> None:
        super().__init__(session)
        self.judges = self.backlog = count
        self.away = self._hear
        store = session.workshop.store.home if session.workshop else None
        self._start = (pack_for_here(session.quest), store, os.getpid())
        self._pools: set[loky.ProcessPoolExecutor] = set()
        self._closing = Lock()
        self._is_closed = False
        # Last in, first out, so that no more processes start than are kept busy.
        self._idle: LifoQueue[loky.ProcessPoolExecutor | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def check(self) -> None:
        try:
            self._call(_ready)
        except CannotJudge as error:
            way_out = getattr(error, "way_out", "leave --cores out")
            raise ReinsError(f"{error}; {way_out}") from None

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
        for pool in list(self._pools):
            pool.shutdown(kill_workers=True)

    def _hear(self, case: Case) -> Judgement | None:
        judgement: Judgement | None = self._call(_hear, case)
        return judgement

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        pool = self._idle.get()
        try:
            with self._closing:
                if self._is_closed:
                    raise CannotJudge("the loop stopped")
                pool = pool or loky.ProcessPoolExecutor(
                    1, initializer=_settle, initargs=self._start
                )
                self._pools.add(pool)
                with _interrupts_held():
                    future = pool.submit(function, *arguments)
            outcome = future.result()
        except loky.BrokenProcessPool:
            self._pools.discard(pool)
            pool = None
            raise CannotJudge(f"the gate could not judge: {LOST}") from None
        finally:
            self._idle.put(pool)
        if isinstance(outcome, Failure):
            raise outcome.of_the_gate()
        return outcome


@contextmanager
def on_cores(session: Session, count: int | None) -> Iterator[Place]:
    """With no count, use all that this process may."""
    place = Cores(session, count or loky.cpu_count())
    try:
        place.check()
        yield place
    finally:
        place.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process that starts now inherits this, which covers it until it can ignore Ctrl-C."""
    resource_tracker.ensure_running()  # or loky would start it, which lifts the hold
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _settle(parcel: Parcel, store: Path | None, parent: int) -> None:
    global _outpost
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the loop decides what Ctrl-C ends
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()

    def set_up() -> Outpost:
        quest, _ = unpack(parcel)
        workspace = quest.workspace
        return Outpost(quest, Store(workspace.origin, store) if workspace and store else None)

    _outpost = or_failure(set_up)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(BEAT_SECONDS)
    os._exit(1)


def _ready() -> Failure | None:
    return _outpost if isinstance(_outpost, Failure) else None


def _hear(case: Case) -> Judgement | Failure | None:
    outpost = _outpost
    return outpost if isinstance(outpost, Failure) else or_failure(lambda: outpost.hear(case))
