"""A time limit on each call, kept with one timer, where `asyncio.timeout` would set one each."""

import asyncio
import time
from typing import Any

Task = asyncio.Task[Any]


class Deadlines:
    """All calls have the same limit, so they fall due in the order in which they started."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._started: dict[Task, float] = {}
        self._expired: set[Task] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, now: float) -> Task:
        """Have the current task cancelled if its time runs out before `release`."""
        task = asyncio.current_task()
        assert task
        self._started[task] = now
        if self._timer is None:
            self._timer = task.get_loop().call_later(self._seconds, self._expire)
        return task

    def is_to_blame(self, task: Task) -> bool:
        """Say whether the task's deadline, and nothing else, has cancelled it."""
        return task in self._expired and task.cancelling() == 1

    def release(self, task: Task) -> None:
        if self._started.pop(task, None) is None:
            self._expired.remove(task)
            task.uncancel()

    def _expire(self) -> None:
        self._timer = None
        for task, started in [*self._started.items()]:
            if (left := started + self._seconds - time.monotonic()) > 0:
                self._timer = task.get_loop().call_later(left + 0.001, self._expire)
                return
            del self._started[task]
            self._expired.add(task)
            task.cancel()
