"""Turns a second of reins and of four other libraries, on one job against one server.

The server counts the turns. The clock runs from its first call to the last result, so start-up is
in nobody's figure; only reins is also charged for its exit. What a peer prepares for its first
calls is free, which flatters the slow ones when 512 are in flight.
"""

import json
import os
import tempfile
import time
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import psutil
from harness import NO_TELEMETRY, REINS, go_offline, measure, serving, tally, write_quest

from peers.environments import REQUIREMENTS, python_with


class Column(NamedTuple):
    title: str
    latency: float
    in_flight: int
    rounds: int  # of all contenders in turn, since a shared machine's speed drifts


class Contender(NamedTuple):
    name: str
    items: int  # enough for ten seconds or more
    asks_again: bool = True
    manner: str = ""  # other than its docs advise; passed to its script

    def __str__(self) -> str:
        return REQUIREMENTS[self.name][0] + (f", {self.manner}" if self.manner else "")


class Speed(NamedTuple):
    turns_a_second: float
    cpu_a_turn: float

    def __str__(self) -> str:
        return f"{self.turns_a_second:,.0f} turns/s, {self.cpu_a_turn * 1e6:,.0f} µs of CPU a turn"


COLUMNS = [
    Column("no latency, 64 in flight", 0, 64, rounds=3),
    Column("200 ms, 512 in flight", 0.2, 512, rounds=1),
]
PEERS = [
    Contender("curator", 7000, asks_again=False),
    Contender("curator", 7000, asks_again=False, manner="bare"),
    Contender("instructor", 4500),
    Contender("pydantic-ai", 2000),
    Contender("inspect", 1000),
]
OURS = Contender("reins", 100_000)


def command_for(contender: Contender, folder: Path, in_flight: int) -> list:
    if (name := contender.name) == "reins":
        measure([*REINS, "-C", folder, "scan"])
        return [*REINS, "loop", "--json", "--jobs", str(in_flight)]
    script = Path(__file__).with_name(f"with_{name.replace('-', '_')}.py")
    return [python_with(name), script, str(in_flight), contender.manner]


def verify(contender: Contender, folder: Path, turns: int) -> None:
    """Fail unless it made just the calls that the job takes, and passed just the right answers."""
    numbers = [n for n in range(contender.items) if contender.asks_again or n % 5]
    with (folder / "results.jsonl").open() as lines:
        passes = sorted((row["key"], row["answer"]["email"]) for row in map(json.loads, lines))
    if passes != sorted((f"k{n}", f"user{n}@mill.example") for n in numbers):
        raise RuntimeError(f"{contender.name} gave wrong results")
    if turns != contender.items + contender.asks_again * len(range(0, contender.items, 5)):
        raise RuntimeError(f"{contender.name} made {turns} calls for {contender.items} items")


def race(contender: Contender, column: Column) -> Speed:
    with tempfile.TemporaryDirectory() as home, serving("--latency", str(column.latency)) as url:
        folder = write_quest(Path(home, "job"), contender.items)
        command = command_for(contender, folder, column.in_flight)
        environment = {"HOME": home, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
        with (folder / "output").open("w") as out:
            process = psutil.Popen(
                command, cwd=folder, env=environment | NO_TELEMETRY, stdout=out, stderr=out
            )
        while not (early := tally(url)["turns"]) and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
        start_up = sum(process.cpu_times()[:4])
        _, status, usage = os.wait4(process.pid, 0)
        ended, cpu, counted = time.time(), usage.ru_utime + usage.ru_stime, tally(url)
        if status:
            raise RuntimeError(f"{contender.name} failed:\n{(folder / 'output').read_text()}")
        verify(contender, folder, counted["turns"])
        if contender.name != "reins":
            ended, cpu = json.loads((folder / "finished").read_text())
    turns = counted["turns"]
    return Speed(turns / (ended - counted["first"]), (cpu - start_up) / (turns - early))


def medians(column: Column) -> tuple[Speed, dict[Contender, Speed]]:
    field = [OURS._replace(items=OURS.items // 2) if column.latency else OURS, *PEERS]
    rounds = [[race(contender, column) for contender in field] for _ in range(column.rounds)]
    ours, *theirs = map(median_low, zip(*rounds, strict=True))
    return ours, dict(zip(PEERS, theirs, strict=True))


def run(quick: bool) -> list[tuple[str, str]]:
    """There is no quick form: a short run would mostly measure each library's warm-up."""
    for peer in PEERS:
        python_with(peer.name)
    go_offline()
    rows = []
    for column in COLUMNS:
        ours, theirs = medians(column)
        rows.append((f"{column.title}: reins", str(ours)))
        for peer, speed in theirs.items():
            ratio = ours.turns_a_second / speed.turns_a_second
            rows.append((f"{column.title}: {peer}", f"{speed}; reins makes {ratio:.1f} times that"))
    return rows
