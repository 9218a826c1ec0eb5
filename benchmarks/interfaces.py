"""Every other feature, through each interface that has it, on a small ledger and a large one.

A feature that should not care for the ledger's size shows its time on the small one, and the
factor on the large. One that reads every item shows what the extra items cost, against a plain
loop that selects and parses them, and the command's peak memory on each ledger.
"""

import argparse
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from features import FEATURES, Feature, build
from harness import REINS, measure, serving

SMALL = 100
Use = Callable[[Feature, int], float | None]  # uses a feature; may return the peak megabytes


@contextmanager
def by_command() -> Iterator[Use]:
    def use(feature: Feature, n: int) -> float:
        words = shlex.split(feature.command.format(n=n))
        return measure([*REINS, *words], feature.stdin, feature.codes).megabytes

    yield use


@contextmanager
def by_python() -> Iterator[Use]:
    from reins import Quest

    quest = Quest.load()

    def use(feature: Feature, n: int) -> None:
        if isinstance(result := feature.python(quest, n), Iterator):
            for _ in result:
                pass

    yield use


@contextmanager
def by_web() -> Iterator[Use]:
    fetch = build_opener(ProxyHandler({})).open
    words = [*REINS, "ui", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ui:
        try:
            url = json.loads(ui.stdout.readline())["url"]

            def use(feature: Feature, n: int) -> None:
                path, form = feature.web(n).partition(" ")[::2]
                origin = {"Origin": url.rsplit("/", 2)[0]}
                with fetch(Request(url + path, form.encode() or None, origin)) as response:
                    response.read()

            yield use
        finally:
            ui.kill()


@contextmanager
def by_mcp() -> Iterator[Use]:
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command=REINS[0], args=["mcp"])
    with start_blocking_portal() as loop, loop.wrap_async_context_manager(Client(server)) as client:

        def use(feature: Feature, n: int) -> None:
            if (result := loop.call(client.call_tool, feature.mcp)).is_error:
                raise RuntimeError(f"{feature.mcp}: {result.content}")

        yield use


# The command comes first: a child's peak memory starts at this process's, which the others swell.
INTERFACES = {"command": by_command, "Python": by_python, "web": by_web, "MCP": by_mcp}


def timed(work: Callable[[], float | None]) -> tuple[float, float | None]:
    started = time.perf_counter()
    megabytes = work()
    return time.perf_counter() - started, megabytes


def read_plainly(folder: Path) -> None:
    with closing(sqlite3.connect(folder / ".reins/ledger.db")) as ledger:
        for (item,) in ledger.execute("SELECT item FROM rounds"):
            json.loads(item)


def tour(interface: str, original: Path, repeats: int) -> dict[str, tuple[float, float | None]]:
    """Use each feature in turn on a copy of a quest, and return its best time and its memory."""
    costs = {}
    with tempfile.TemporaryDirectory() as home:
        folder = shutil.copytree(original, Path(home, "quest"))
        with chdir(folder), INTERFACES[interface]() as use:
            for feature in (each for each in FEATURES if getattr(each, interface.lower())):
                takes = []
                for n in range(1, 2 if feature.reads_all else repeats + 1):
                    feature.prepare()
                    takes.append(timed(partial(use, feature, n)))
                costs[feature.name] = min(takes)
    return costs


def compared(feature: Feature, small: tuple, large: tuple, plain_seconds: float) -> str:
    if not feature.reads_all:
        return f"{small[0] * 1000:.0f} ms, {large[0] / small[0]:.1f}x"
    memory = f" ({small[1]:.0f} to {large[1]:.0f} MB)" if small[1] else ""
    return f"{(large[0] - small[0]) / plain_seconds:.1f} plain reads{memory}"


def run(quick: bool, items: int = 100_000) -> list[tuple[str, str]]:
    """The quick form has no large ledger: it only shows that every feature can be measured."""
    cells, rows = defaultdict(list), []
    with tempfile.TemporaryDirectory() as home, serving() as url:
        os.environ.update(OPENAI_BASE_URL=url, OLLAMA_HOST=url, OPENAI_API_KEY="none", no_proxy="*")
        small = build(Path(home, "small"), SMALL)
        if not quick:
            large = build(Path(home, "large"), items)
            plain = min(timed(partial(read_plainly, large))[0] for _ in range(3))
            rows.append((f"a plain read of {items:,} items", f"{plain:.2f} s"))
        for interface in INTERFACES:
            on_small = tour(interface, small, 1 if quick else 3)
            on_large = {} if quick else tour(interface, large, 3)
            for feature in (each for each in FEATURES if each.name in on_small):
                cost = on_small[feature.name]
                figure = f"{cost[0] * 1000:.0f} ms"
                if on_large:
                    figure = compared(feature, cost, on_large[feature.name], plain)
                cells[feature.name].append(f"{interface} {figure}")
    return rows + [(feature.name, "; ".join(cells[feature.name])) for feature in FEATURES]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use only the small ledger")
    parser.add_argument("--items", type=int, default=100_000, help="in the large ledger")
    for row in run(**vars(parser.parse_args())):
        print(*row, sep=": ")
