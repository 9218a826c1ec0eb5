"""`--ray`: generate and judge on a Ray cluster."""

import os
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

import ray
from msgspec.structs import asdict
from ray.exceptions import RayError, RaySystemError, RayTaskError, RuntimeEnvSetupError

from reins.backends.backend import Backend
from reins.backends.registry import Model
from reins.drivers.cluster import node
from reins.drivers.cluster.census import Census
from reins.drivers.cluster.commits import Commits
from reins.drivers.cluster.connection import Connection, connected
from reins.drivers.cluster.crew import Commission, Crew, Remote
from reins.drivers.cluster.outpost import BEAT_SECONDS, LOST, Failure
from reins.drivers.cluster.parcel import Parcel, Refused, pack, version
from reins.drivers.cluster.resources import Needs, as_options, on_node
from reins.drivers.code.examining import Patched
from reins.drivers.hearing import Case
from reins.drivers.loop.place import Generate, Place
from reins.drivers.session import Session
from reins.errors import QuestError, ReinsError
from reins.gate.facts import Judgement
from reins.gate.rules import CannotJudge
from reins.quest.definition import Definition
from reins.text import clip
from reins.turn.log import Log, Reply, Request

# Judging changes nothing, so Ray may do it again when a worker is lost.
JUDGE_RETRIES = 1


class Cluster(Place):
    def __init__(
        self, session: Session, parcel: Parcel, connection: Connection, jobs: int | None
    ) -> None:
        super().__init__(session)
        quest, workshop = session.quest, session.workshop
        self._connection = connection
        has_judges = bool(workshop or quest.gate.judging.waits or quest.gate.screening.waits)
        self._needs = needs = Needs(quest.cluster, has_judges)
        self._census = Census(connection, needs)
        self._nodes = nodes = self._census.nodes()
        self.away = self._hear
        # Twice the room, so that Ray has the next case at hand when a judge comes free.
        self.judges = self.backlog = max(2 * sum(map(needs.judges, nodes.values())), jobs or 1)
        self._commits = Commits(workshop.store, connection) if workshop else None
        hashes = shallow = None
        if workshop:
            hashes, cut = workshop.store.origin.layout[1], workshop.store.path / "shallow"
            shallow = cut.read_bytes() if cut.exists() else None
        self._posting = node.Posting(os.urandom(6).hex(), ray.put(parcel), hashes, shallow)
        options = self._options(quest)
        judging: dict[str, Any] = options | as_options(needs.gate) | {"max_retries": JUDGE_RETRIES}
        try:
            self._check = ray.remote(**options, num_cpus=0, max_retries=0)(node.check)
            self._judge = ray.remote(**judging)(node.judge)
            self._crew = Crew(connection, self._census, self._posting, needs, options)
        except (TypeError, ValueError) as error:
            raise QuestError(f"{quest.file}: [cluster]: Ray refuses it: {error}") from None
        self._pending: set[Any] = set()

    def reach(self, backend: Backend, rung: int) -> Backend:
        copies = sum(map(self._needs.generators, self._nodes.values()))
        return Remote(backend, rung, self._crew, copies)

    async def edit(self, request: Request, log: Log, generate: Generate) -> Reply:
        workshop, commits = self.session.workshop, self._commits
        assert workshop and commits
        outset = workshop.lender.outset(log)
        tip = await self.threads.wait_for(lambda: commits.up_to(outset.tip))
        return await generate(Commission(**asdict(request), outset=outset, tip=tip))

    def check(self) -> None:
        """Try each node that would get work, so that an unfit one is found before any is done."""
        workshop, needs = self.session.workshop, self._needs
        tip = self._commits.up_to(workshop.tip()) if self._commits and workshop else None
        checks = {
            each: self._check.options(**on_node(each)).remote(self._posting, bool(judges), tip)
            for each, resources in self._nodes.items()
            if (judges := needs.judges(resources)) or needs.generators(resources)
        }
        for each, call in checks.items():
            try:
                self._outcome(call, each)
            except Refused as refused:
                raise ReinsError(f"{refused}; {refused.way_out}") from None
            except _Lost:
                continue  # a node may go at any time

    def close(self) -> None:
        for call in list(self._pending):
            self._connection.call(ray.cancel, call, force=True)

    def _options(self, quest: Definition) -> dict[str, Any]:
        """Ray shares a process only within one environment, so none outlives this run's quest."""
        given = quest.cluster.runtime_env
        variables = given.get("env_vars", {}) | {"REINS_RUN": self._posting.run}
        return {"runtime_env": given | {"env_vars": variables}}

    def _hear(self, case: Case) -> Judgement | None:
        base = None
        if self._commits and isinstance(case.answer, Patched):
            base = self._commits.up_to(case.answer.base)
        call = self._connection.call(self._judge.remote, self._posting, case, base)
        judgement: Judgement | None = self._outcome(call)
        return judgement

    def _outcome(self, call: Any, only_on: str | None = None) -> Any:
        self._pending.add(call)
        future = self._connection.call(call.future)
        # In short waits, between which this thread can be broken off.
        while not futures.wait([future], BEAT_SECONDS).done:
            if only_on not in (None, *self._census.nodes()):
                raise _Lost
        self._pending.discard(call)
        try:
            outcome = future.result()
        except (RayTaskError, RaySystemError, RuntimeEnvSetupError) as error:
            said = clip(str(error).strip().splitlines()[-1], 300)
            raise Refused(
                f"a worker cannot run reins: {said}",
                f"install reins {version()} on every node, or mend `runtime_env` under [cluster]",
            ) from None
        except RayError:
            raise _Lost from None
        if isinstance(outcome, Failure):
            raise outcome.of_the_gate()
        return outcome


class _Lost(CannotJudge):
    def __init__(self) -> None:
        super().__init__(f"the gate could not judge: its node was lost, {LOST}")


@contextmanager
def on_ray(
    session: Session, model: Model | None, address: str, jobs: int | None
) -> Iterator[Place]:
    _refuse_what_stays_here(session.quest)
    parcel = pack(session.quest, model)
    with connected(address) as connection:
        place = Cluster(session, parcel, connection, jobs)
        try:
            place.check()
            yield place
        finally:
            with suppress(RayError):
                place.close()


def _refuse_what_stays_here(quest: Definition) -> None:
    """Without them a setup command would fail, and cost an honest answer its try."""
    if workspace := quest.workspace:
        settings = workspace.settings
        if settings.share or "{repo}" in str((settings.setup, settings.wrapper)):
            raise QuestError(
                f"{quest.file}: [workspace]: workers get the repository's commits, not its folder,"
                " so --ray can have neither `share` nor {repo}; have `setup` make what is needed,"
                " or use --cores"
            )
