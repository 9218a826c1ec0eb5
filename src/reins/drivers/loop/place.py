"""Where generate and judge run. Compose, record and all scheduling stay with the loop."""

import os
from collections.abc import Awaitable, Callable

from reins.backends.backend import Backend
from reins.drivers.hearing import Away
from reins.drivers.session import Session
from reins.threads import Threads
from reins.turn.log import Log, Reply, Request

PYTHON_JUDGES = 16
Generate = Callable[[Request], Awaitable[Reply]]


class Place:
    """This process. The places in `drivers.cluster` override what they move out of it."""

    away: Away | None = None  # who hears a gate that may wait, if no thread of ours does
    backlog = 0  # items to keep in hand for the judges, however few calls are in flight

    def __init__(self, session: Session) -> None:
        self.session = session
        self.threads = Threads()
        runs_programs = session.quest.gate.runs_programs
        self.judges = (os.process_cpu_count() or 1) if runs_programs else PYTHON_JUDGES

    def reach(self, backend: Backend, rung: int) -> Backend:
        """Return what the loop calls for a rung of the ladder; the first model is rung 0."""
        return backend

    async def edit(self, request: Request, log: Log, generate: Generate) -> Reply:
        """Have `generate` work in a tree, and return the patch that it leaves."""
        assert self.session.workshop
        lender = self.session.workshop.lender
        return await lender.edit(request, lender.outset(log), generate, self.threads)
