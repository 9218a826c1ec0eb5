"""Threads for users' functions, which may never return and must not keep reins from ending."""

import _thread
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from reins.user_code import is_user_code

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Done = Callable[[Any, BaseException | None], object]
_IDLE_SECONDS = 5
_SHARING_SECONDS = 0.005
_WATCH_SECONDS = 0.1
_running: dict[int, Job] = {}  # by thread


class Abandoned(BaseException):
    """Raised inside a function that nobody waits for any more."""


class Overdue(Exception):
    pass


class Lock(_thread.RLock):  # type: ignore[misc]
    """For threads that may be abandoned: in Python 3.14, one would keep a plain lock for good."""

    def __enter__(self) -> bool:  # type: ignore[override]
        try:
            return self.acquire()
        except BaseException:
            with suppress(RuntimeError):  # it was broken off before it had the lock
                self.release()
            raise


class Job:
    def __init__(self, function: Callable[[], Any], done: Done) -> None:
        self.function = function
        self.done = done
        self.thread: int | None = None  # set only while the function runs
        self.is_abandoned = False
        self.limit: tuple[float, float] | None = None  # a deadline, and the seconds that it allowed

    def run(self) -> None:
        """Call the function and then `done`. If it is abandoned, raise that, to end the thread."""
        result, error = None, None
        thread = self.thread = threading.get_ident()
        _running[thread] = self
        try:
            if has_begun := not self.is_abandoned:
                result = self.function()
        except Abandoned:
            raise
        except BaseException as raised:
            error = raised
        finally:
            self.thread = None
            del _running[thread]
        if has_begun and self.is_abandoned:
            raise Abandoned  # or one that is still on its way could strike the thread's next job
        self.done(result, error)

    def overdue(self) -> Overdue | None:
        """If the function is past its limit, break it off and return the error to raise."""
        if (limit := self.limit) is None or time.monotonic() < limit[0]:
            return None
        error = Overdue(f"{self._place()} was still running after {limit[1]:g} s")
        self.abandon()
        return error

    def abandon(self) -> None:
        """Break into the function at its next Python instruction, so that it stops using a core."""
        import ctypes

        self.is_abandoned = True
        if thread := self.thread:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(Abandoned)
            )

    def _place(self) -> str:
        frame = sys._current_frames().get(self.thread or 0)
        while frame:
            if is_user_code(file := frame.f_code.co_filename):
                return f"`{frame.f_code.co_name}` ({Path(file).name}:{frame.f_lineno})"
            frame = frame.f_back
        return "a rule"


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Have whoever waits for this thread give up if the block takes longer."""
    if job := _running.get(threading.get_ident()):
        outer, job.limit = job.limit, (time.monotonic() + seconds, seconds)
    try:
        yield
    finally:
        if job:
            job.limit = outer


class Threads:
    """Unlike the standard pool's, these threads are not waited for when the program ends.

    Waking a thread costs more than most rules do, so jobs that arrive together share one. Those
    that are still in line a moment later get one each.
    """

    def __init__(self) -> None:
        self._line: deque[Job] = deque()
        self._idle: list[SimpleQueue[bool]] = []  # the bell of each sleeping thread
        self._awaited: set[Job] = set()
        self._is_watching = self._is_hurrying = False

    def call(self, function: Callable[[], Any]) -> Any:
        """Run a function and wait for it. If it overruns a `time_limit`, raise Overdue."""
        outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._line.append(job := Job(function, lambda result, error: outcome.put((result, error))))
        self._wake_one()
        result, error = None, None
        while error is None:
            try:
                result, error = outcome.get(timeout=_WATCH_SECONDS)
                break
            except Empty:
                error = job.overdue()
            except BaseException:
                job.abandon()
                raise
        if error:
            raise error
        return result

    async def wait_for(self, function: Callable[[], Any]) -> Any:
        """Do as `call` does, while the event loop goes on. One loop alone may use this."""
        import asyncio

        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

        def settle(result: Any, error: BaseException | None) -> None:
            if not outcome.done():
                outcome.set_result((result, error))

        job = Job(function, lambda *ending: loop.call_soon_threadsafe(settle, *ending))
        self._line.append(job)
        self._awaited.add(job)
        if len(self._line) == 1:
            self._wake_one()
        elif not self._is_hurrying:
            self._is_hurrying = True
            loop.call_later(_SHARING_SECONDS, self._hurry, job, loop)
        if not self._is_watching:
            self._watch(loop)
        try:
            result, error = await outcome
        except asyncio.CancelledError:
            job.abandon()
            raise
        finally:
            self._awaited.remove(job)
        if error:
            raise error
        return result

    def _hurry(self, oldest: Job, loop: AbstractEventLoop) -> None:
        line = [*self._line]
        self._is_hurrying = bool(line) and oldest not in line
        if self._is_hurrying:
            loop.call_later(_SHARING_SECONDS, self._hurry, line[-1], loop)
        else:
            for _ in line:
                self._wake_one()

    def _watch(self, loop: AbstractEventLoop) -> None:
        for job in self._awaited:
            if error := job.overdue():
                job.done(None, error)
        self._is_watching = bool(self._awaited)
        if self._is_watching:
            loop.call_later(_WATCH_SECONDS, self._watch, loop)

    def _wake_one(self) -> None:
        try:
            self._idle.pop().put(True)
        except IndexError:
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        bell: SimpleQueue[bool] = SimpleQueue()
        # It may be abandoned just as it finishes, and its event loop may have closed.
        with suppress(Abandoned, RuntimeError):
            while True:
                try:
                    job = self._line.popleft()
                except IndexError:
                    if not self._sleep(bell):
                        return
                else:
                    job.run()

    def _sleep(self, bell: SimpleQueue[bool]) -> bool:
        """Return True when woken, and False when nobody has needed this thread for a while."""
        self._idle.append(bell)
        try:
            return bell.get(timeout=_IDLE_SECONDS)
        except Empty:
            try:
                self._idle.remove(bell)
            except ValueError:
                return bell.get()  # it was taken this instant, and is about to ring
            return False
