"""Jobs that share a thread must not wait for one another, nor suffer for one another."""

import asyncio
import threading
from contextlib import suppress

from reins.threads import Abandoned, Overdue, Threads, time_limit


def together(*functions):
    async def gather():
        threads = Threads()
        async with asyncio.timeout(30):
            return await asyncio.gather(*map(threads.wait_for, functions), return_exceptions=True)

    return asyncio.run(gather())


def test_slow_jobs_that_arrive_together_all_run_at_once():
    barrier = threading.Barrier(40, timeout=20)
    outcomes = together(*[lambda: None, barrier.wait] * 40)
    assert sorted(outcomes[1::2]) == [*range(40)]


def test_jobs_that_overrun_together_take_no_other_with_them():
    over = threading.Event()

    def stall():
        with time_limit(0.05):
            over.wait(30)

    outcomes = together(*[stall, lambda: "done"] * 5)
    over.set()
    assert [*map(type, outcomes[::2])] == [Overdue] * 5
    assert outcomes[1::2] == ["done"] * 5


def test_a_thread_that_was_broken_into_takes_no_more_jobs():
    threads, used = Threads(), []

    def stubborn():
        used.append(threading.current_thread())
        with suppress(Abandoned), time_limit(0.01):
            while True:
                threading.Event().wait(0.01)

    with suppress(Overdue):
        threads.call(stubborn)
    used[0].join(3)  # sooner than an idle one would end
    assert not used[0].is_alive()
