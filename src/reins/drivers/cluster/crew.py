"""The actors that generate: kept at full strength, and called as one backend for each model."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from reins.backends.backend import Backend, BackendError, Trouble
from reins.backends.http import HttpBackend
from reins.drivers.cluster.census import FRESH_SECONDS, Census
from reins.drivers.cluster.commits import Link
from reins.drivers.cluster.connection import Connection
from reins.drivers.cluster.node import Generator, Posting
from reins.drivers.cluster.outpost import Failure
from reins.drivers.cluster.resources import Needs, as_options, on_node
from reins.drivers.code.lending import Outset
from reins.errors import ReinsError
from reins.turn.log import Reply, Request, Usage

MOST_FALSE_STARTS = 3
MOST_CALLS = 10_000


class Commission(Request, frozen=True, kw_only=True):
    """A request to edit, for a worker that makes the tree itself."""

    outset: Outset
    tip: Link


class _Hand:
    def __init__(self, node: str, actor: Any) -> None:
        self.node, self.actor = node, actor
        self.is_ready = False
        self.calls = 0


class Crew:
    """Ray retries none of their calls: a lost one may have been paid for, so it is an attempt."""

    def __init__(
        self,
        connection: Connection,
        census: Census,
        posting: Posting,
        needs: Needs,
        options: dict[str, Any],
    ) -> None:
        self._connection, self._census = connection, census
        self._posting, self._needs = posting, needs
        options = options | as_options(needs.model) | {"max_concurrency": MOST_CALLS}
        self._generators: Any = ray.remote(**options)(Generator)
        self._hands: set[_Hand] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._false_starts = 0
        self._failure: BackendError | None = None
        self.variables: dict[str, str] = {}
        self.timeout: float | None = None
        self.labels: Sequence[str] = ()

    async def free_hand(self) -> _Hand:
        if not self._tasks:
            self._tasks.add(asyncio.create_task(self._survey()))
        while not self._failure:
            if ready := [hand for hand in self._hands if hand.is_ready]:
                return min(ready, key=lambda hand: hand.calls)
            self._changed.clear()
            await self._changed.wait()
        raise BackendError(Trouble.FATAL, str(self._failure))

    async def generate(self, rung: int, request: Request) -> Reply:
        hand = await self.free_hand()
        outset = tip = None
        if isinstance(request, Commission):
            outset, tip = request.outset, request.tip
            fields = Request.__struct_fields__
            request = Request(**{name: getattr(request, name) for name in fields})
        call = self._connection.call(hand.actor.generate.remote, rung, request, outset, tip)
        hand.calls += 1
        try:
            outcome: Reply | Failure = await call
        except RayError:
            self._dismiss(hand)
            raise BackendError(Trouble.PASSING, "the worker was lost during the call") from None
        except asyncio.CancelledError:
            with suppress(ReinsError):
                self._connection.call(ray.cancel, call)
            raise
        finally:
            hand.calls -= 1
        if isinstance(outcome, Failure):
            raise outcome.of_the_backend()
        return outcome

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for hand in list(self._hands):
            self._dismiss(hand)

    async def _survey(self) -> None:
        """Give every node its share, also one that has just joined or has lost a process."""
        try:
            while True:
                nodes = await asyncio.to_thread(self._census.nodes)
                for hand in [hand for hand in self._hands if hand.node not in nodes]:
                    self._dismiss(hand)
                hired = Counter(hand.node for hand in self._hands)
                for node, resources in nodes.items():
                    for _ in range(self._needs.generators(resources) - hired[node]):
                        self._hire(node)
                await asyncio.sleep(FRESH_SECONDS)
        except Exception as error:
            self._fail(BackendError(Trouble.FATAL, str(error)))

    def _hire(self, node: str) -> None:
        actor = self._connection.call(self._generators.options(**on_node(node)).remote)
        opening = self._connection.call(
            actor.open.remote, self._posting, self.variables, self.timeout
        )
        self._hands.add(hand := _Hand(node, actor))
        self._tasks.add(task := asyncio.create_task(self._await_opening(hand, opening)))
        task.add_done_callback(self._tasks.discard)

    async def _await_opening(self, hand: _Hand, opening: Any) -> None:
        try:
            outcome = await opening
        except RayError:
            self._dismiss(hand)
            self._false_starts += 1
            is_hopeless = self._false_starts >= MOST_FALSE_STARTS
            if is_hopeless and not any(each.is_ready for each in self._hands):
                problem = "its workers die as they start; see Ray's logs, and the nodes' memory"
                self._fail(BackendError(Trouble.FATAL, problem))
            return
        if isinstance(outcome, Failure):
            self._fail(outcome.of_the_backend())
        else:
            self.labels, self._false_starts, hand.is_ready = outcome, 0, True
            self._changed.set()

    def _fail(self, error: BackendError) -> None:
        self._failure = self._failure or error
        self._changed.set()

    def _dismiss(self, hand: _Hand) -> None:
        self._hands.discard(hand)
        with suppress(ReinsError):
            self._connection.call(ray.kill, hand.actor)


class Remote(Backend):
    """Stands in the loop for a backend that each generator has a copy of."""

    def __init__(self, backend: Backend, rung: int, crew: Crew, copies: int) -> None:
        super().__init__(backend.name, backend.options)
        self._backend, self._rung, self._crew = backend, rung, crew
        self.label = backend.label
        self.most_calls = min(backend.most_calls * copies, MOST_CALLS)
        self.finishes_on_interrupt = backend.finishes_on_interrupt
        self.narrows = backend.narrows
        crew.variables |= _variables_of(backend)

    def price(self, usage: Usage) -> float | None:
        return self._backend.price(usage)

    def can_follow(self, narrowed: Request) -> bool:
        return self._backend.can_follow(narrowed)

    def sampling(self, request: Request) -> dict[str, Any]:
        return self._backend.sampling(request)

    async def open(self) -> None:
        self._crew.timeout = self.timeout
        await self._crew.free_hand()
        self.label = self._crew.labels[self._rung]

    async def generate(self, request: Request) -> Reply:
        return await self._crew.generate(self._rung, request)

    async def close(self) -> None:
        self._crew.close()


def _variables_of(backend: Backend) -> dict[str, str]:
    """Our address and key go together or not at all, so that no key goes to another's address."""
    if not isinstance(backend, HttpBackend):
        return {}
    names = (backend.service.address_name, *backend.service.key_names)
    variables = {name: os.environ.get(name, "") for name in names}
    return variables if any(variables.values()) else {}
