"""Showing how long work is getting on: for a loop, a bar on a terminal; otherwise plain lines."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from reins.cli.output import tell
from reins.cli.viewing import describe_tally
from reins.drivers.loop.limits import Progress
from reins.text import clip, one_line, plural

LINE_SECONDS = 10.0
NOTICE_SECONDS = 2.0
RATE_SECONDS = 60.0


class _Meter:
    """Rate and time left over the last minute, so that a slow start is soon forgotten."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Progress]] = deque()
        self._notice = ""
        self._noticed_at = -NOTICE_SECONDS

    def describe(self, progress: Progress) -> str:
        now = time.monotonic()
        if not progress.turns:
            self._samples.clear()
        self._samples.append((now, progress))
        while len(self._samples) > 2 and now - self._samples[0][0] > RATE_SECONDS:
            self._samples.popleft()
        then, earlier = self._samples[0]
        parts = [f"{progress.locked:,}/{progress.goal:,} this run"]
        if now > then:
            rate = (progress.turns - earlier.turns) / (now - then)
            parts.append(f"{rate:,.{0 if rate >= 10 else 2}f} turns/s")
        if (locked := progress.locked - earlier.locked) and progress.locked < progress.goal:
            left = (progress.goal - progress.locked) * (now - then) / locked
            parts.append(f"{timedelta(seconds=round(left))} left")
        return " | ".join([*parts, describe_tally(progress.states)])

    def news(self, progress: Progress) -> str | None:
        """Return a notice that has not been told yet, but not a flood of them."""
        too_soon = time.monotonic() - self._noticed_at < NOTICE_SECONDS and not progress.is_last
        if progress.notice == self._notice or too_soon:
            return None
        self._notice, self._noticed_at = progress.notice, time.monotonic()
        return clip(one_line(progress.notice), 300)


@contextmanager
def watching(shown: bool) -> Iterator[Callable[[Progress], None]]:
    if not shown:
        yield lambda progress: None
    elif sys.stderr.isatty():
        with _bar() as watch:
            yield watch
    else:
        yield _lines()


@contextmanager
def counting(noun: str) -> Iterator[Callable[[int], None]]:
    """Tell now and then the latest count given, even while one slow rule holds the work up."""
    latest, ended, began = deque([0], maxlen=1), threading.Event(), time.monotonic()

    def report() -> None:
        while not ended.wait(LINE_SECONDS):
            elapsed = timedelta(seconds=round(time.monotonic() - began))
            so_far = f", {plural(latest[0], noun)} judged" if latest[0] else ""
            tell(f"still working after {elapsed}{so_far}")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield latest.append
    finally:
        ended.set()


def _lines() -> Callable[[Progress], None]:
    meter, told_at = _Meter(), time.monotonic()

    def watch(progress: Progress) -> None:
        nonlocal told_at
        line = meter.describe(progress)
        if news := meter.news(progress):
            tell(news)
        if progress.is_last or time.monotonic() - told_at >= LINE_SECONDS:
            told_at = time.monotonic()
            tell(line)

    return watch


@contextmanager
def _bar() -> Iterator[Callable[[Progress], None]]:
    import rich.console
    import rich.progress
    import rich.table

    meter, console = _Meter(), rich.console.Console(stderr=True)
    columns = (
        rich.progress.BarColumn(12, table_column=rich.table.Column(min_width=12)),
        rich.progress.TextColumn(
            "{task.description}", markup=False, table_column=rich.table.Column()
        ),
    )
    with rich.progress.Progress(*columns, console=console, auto_refresh=False) as bar:
        task = bar.add_task("starting", total=None)

        def watch(progress: Progress) -> None:
            if news := meter.news(progress):
                console.print(news, markup=False, highlight=False, emoji=False, soft_wrap=True)
            description = meter.describe(progress)
            bar.update(
                task, description=description, total=progress.goal, completed=progress.locked
            )
            bar.refresh()

        yield watch
