"""What Ray runs on its nodes: tasks that judge, and actors that generate."""

import itertools
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import ray
from msgspec import Struct

from reins import posix
from reins.backends.backend import Backend
from reins.drivers.cluster.commits import Link, catch_up, fetched
from reins.drivers.cluster.outpost import Failure, Outpost, or_failure
from reins.drivers.cluster.parcel import Refused, unpack
from reins.drivers.cluster.stand_ins import StandIns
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
_settled: _Home | None = None  # a process serves one run: see `Cluster._options`


class Posting(Struct, frozen=True):
    """What every call carries, so that any process can take it."""

    run: str
    parcel: Any  # a reference, which is followed once
    hashes: str | None  # the kind that a code quest's repository uses
    shallow: bytes | None  # where its history was cut off, if it was


class _Home(Struct):
    """What a process makes of a posting."""

    folder: Path
    outpost: Outpost
    model: Any
    stand_ins: StandIns
    is_vetted: bool = False


def check(posting: Posting, will_judge: bool, tip: Link | None) -> Failure | None:
    def settle() -> None:
        home = _settle(posting)
        if will_judge:
            _get_ready(home, tip)

    return or_failure(settle)


def judge(posting: Posting, case: Case, base: Link | None) -> Judgement | Failure | None:
    def hear() -> Judgement | None:
        _get_ready(home := _settle(posting), base)
        with home.stand_ins.unread():
            return home.outpost.hear(case)

    return or_failure(hear)


class Generator:
    """Holds the quest's models, open, for as long as the run lasts."""

    def __init__(self) -> None:
        self._backends: list[Backend] = []
        self._threads = Threads()

    async def open(
        self, posting: Posting, variables: dict[str, str], timeout: float | None
    ) -> list[str] | Failure:
        """Return the models' labels. Ray keeps no record of a method's arguments."""
        try:
            os.environ.update(variables)
            self._home: _Home = await self._threads.wait_for(lambda: _settle(posting))
            with self._home.stand_ins.unread():
                self._backends = backends_of(self._home.outpost.quest, self._home.model)
                for backend in self._backends:
                    backend.timeout = timeout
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
                with self._home.stand_ins.unread():
                    return await generate(request)
            workspace, store = self._home.outpost.quest.workspace, self._home.outpost.store
            assert workspace and store
            await self._threads.wait_for(lambda: catch_up(store, tip))
            trees = Pool(store, "edit", is_open=lambda _: False)
            lender = Lender(workspace, store, trees, lambda: outset.tip)
            return await lender.edit(request, outset, generate, self._threads)
        except Exception as error:
            return Failure.of(error)


def _get_ready(home: _Home, tip: Link | None) -> None:
    """Fetch what is lacking, and vet this node once in a run, however late it has joined."""
    if store := home.outpost.store:
        catch_up(store, tip)
    if home.is_vetted or (store and not tip):  # an item is screened without any commit
        return
    mark = f"{ray.get_runtime_context().get_node_id()}.vetted"
    if not any(home.folder.parents[1].glob(f"*/{home.folder.name}/{mark}")):
        with home.stand_ins.unread():
            _vet(home.outpost, tip)
        (home.folder / mark).touch()
    home.is_vetted = True


def _vet(outpost: Outpost, tip: Link | None) -> None:
    """See that what held for the loop holds here too, before a verdict depends on it."""
    try:
        verify(outpost.quest)
        if outpost.examiner and tip:
            judgement = outpost.examiner.judge_shared(tip.commit)
            if judgement.verdict == "FAIL":
                raise ReinsError(f"a shared rule fails before any work\n{render(judgement)}")
    except ReinsError as error:
        way_out = "install the gate's programs there, and `send` what they read, under [cluster]"
        raise Refused(str(error), way_out) from None


def _settle(posting: Posting) -> _Home:
    global _settled
    if _settled is None:
        _held.close()
        home, parcel = _free_home(posting.run), fetched(posting.parcel)
        root = str(home / "files")
        stand_ins = StandIns(Path(root + parcel.folder), parcel.withheld)
        with stand_ins.unread():
            quest, model = unpack(parcel, root)
        store = None
        if workspace := quest.workspace:
            Git(home, {})("init", "--quiet", f"--object-format={posting.hashes}", "origin")
            if posting.shallow:
                (home / "origin/.git/shallow").write_bytes(posting.shallow)
            workspace.origin = Origin(home / "origin", workspace.origin.branch)
            store = Store(workspace.origin, home / "store")
        _settled = _Home(home, Outpost(quest, store), model, stand_ins)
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
