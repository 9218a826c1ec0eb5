"""What Ray runs on its nodes: tasks that judge, and actors that generate."""

import itertools
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from reins import posix
from reins.backends.backend import Backend
from reins.drivers.cluster.commits import Link, catch_up, fetched
from reins.drivers.cluster.outpost import Failure, Outpost, or_failure
from reins.drivers.cluster.parcel import Refused, unpack
from reins.drivers.code.lending import Lender, Outset
from reins.drivers.hearing import Case
from reins.drivers.loop.models import backends_of
from reins.drivers.revising import verify
from reins.errors import ReinsError
from reins.gate.facts import Judgement
from reins.threads import Threads
from reins.turn.feedback import render
from reins.turn.log import Reply, Request
from reins.workspace.git import Git
from reins.workspace.origin import Origin
from reins.workspace.store import Store
from reins.workspace.trees import Pool
from reins.workspace.workspace import cache_folder

_held = ExitStack()  # until the process ends
_settled: tuple[Outpost, Any] | None = None  # a process serves one run: see `Cluster._options`


class Posting(Struct, frozen=True):
    """What every call carries, so that any process can take it."""

    run: str
    parcel: Any  # a reference, which is followed once
    hashes: str | None  # the kind that a code quest's repository uses
    shallow: bytes | None  # where its history was cut off, if it was


def check(posting: Posting, tip: Link | None) -> Failure | None:
    """See that what held for the loop holds here too, before a verdict depends on it."""

    def rehearse() -> None:
        outpost = _outpost(posting, tip)
        try:
            verify(outpost.quest)
            if outpost.examiner and tip:
                judgement = outpost.examiner.judge_shared(tip.commit)
                if judgement.verdict == "FAIL":
                    raise ReinsError(f"a shared rule fails before any work\n{render(judgement)}")
        except ReinsError as error:
            way_out = "install the gate's programs there, and list what they read under `files`"
            raise Refused(str(error), way_out) from None

    return or_failure(rehearse)


def judge(posting: Posting, case: Case, base: Link | None) -> Judgement | Failure | None:
    return or_failure(lambda: _outpost(posting, base).hear(case))


class Generator:
    """Holds the quest's models, open, for as long as the run lasts."""

    def __init__(self) -> None:
        self._backends: list[Backend] = []
        self._threads = Threads()

    async def open(self, posting: Posting, variables: dict[str, str]) -> list[str] | Failure:
        """Return the models' labels. Ray keeps no record of a method's arguments."""
        try:
            os.environ.update(variables)
            self._outpost, model = await self._threads.wait_for(lambda: _settle(posting))
            self._backends = backends_of(self._outpost.quest, model)
            for backend in self._backends:
                await backend.open()
        except Exception as error:
            return Failure.of(error)
        return [backend.label for backend in self._backends]

    async def generate(
        self, rung: int, request: Request, outset: Outset | None, tip: Link | None
    ) -> Reply | Failure:
        generate = self._backends[rung].generate
        try:
            if not outset:
                return await generate(request)
            workspace, store = self._outpost.quest.workspace, self._outpost.store
            assert workspace and store
            await self._threads.wait_for(lambda: catch_up(store, tip))
            trees = Pool(store, "edit", is_open=lambda _: False)
            lender = Lender(workspace, store, trees, lambda: outset.tip)
            return await lender.edit(request, outset, generate, self._threads)
        except Exception as error:
            return Failure.of(error)


def _outpost(posting: Posting, link: Link | None) -> Outpost:
    outpost, _ = _settle(posting)
    if outpost.store:
        catch_up(outpost.store, link)
    return outpost


def _settle(posting: Posting) -> tuple[Outpost, Any]:
    global _settled
    if _settled is None:
        _held.close()
        home = _free_home(posting.run)
        quest, model = unpack(fetched(posting.parcel), str(home / "files"))
        store = None
        if workspace := quest.workspace:
            Git(home, {})("init", "--quiet", f"--object-format={posting.hashes}", "origin")
            if posting.shallow:
                (home / "origin/.git/shallow").write_bytes(posting.shallow)
            workspace.origin = Origin(home / "origin", workspace.origin.branch)
            store = Store(workspace.origin, home / "store")
        _settled = Outpost(quest, store), model
    return _settled


def _free_home(run: str) -> Path:
    """Take over a folder that no living worker has, so that runs leave no more than one each."""
    homes = cache_folder() / "workers"
    homes.mkdir(parents=True, exist_ok=True, mode=0o700)
    for number in itertools.count(1):
        slot = homes.resolve() / str(number)
        if _held.enter_context(posix.locked_if_free(slot.with_suffix(".lock"))):
            break
        _held.close()
    # What an earlier process of this run has fetched and checked out is still good.
    with suppress(FileNotFoundError):
        shutil.rmtree(slot / run / "files" if (slot / run).exists() else slot)
    (slot / run).mkdir(parents=True, exist_ok=True)
    return slot / run
