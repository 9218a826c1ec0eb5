"""Two loops on one quest, killed at random, against a faulty server. Nothing may be lost.

For the first third of the turns both are killed, at times together. After that one is spared, since
only a process that lives long can show that its memory is flat.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import psutil
from harness import REINS, measure, serving, tally, write_quest

FAULTS = 0.01
MOST_MEGABYTES, MOST_GROWTH_MEGABYTES = 150, 8
STALL_SECONDS = 120
LONGEST_PEACE = 10_000  # calls between one kill and the next
Sizes = dict[int, list[float]]  # megabytes over time, by process


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(f"the soak failed: {otherwise}")


class Loop:
    """A `reins loop` that is started again whenever it is killed."""

    def __init__(self, folder: Path, url: str) -> None:
        self._command = [*REINS, "-C", folder, "loop", "--jobs", "64"]
        self._environment = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "no_proxy": "*"}
        self._output = folder.parent / "output"
        self.kills = 0
        self._start()

    def _start(self) -> None:
        with self._output.open("a") as out:
            environment = os.environ | self._environment
            self.process = subprocess.Popen(self._command, env=environment, stdout=out, stderr=out)

    def kill(self) -> None:
        self.process.kill()
        if self.process.wait() == -signal.SIGKILL:
            self.kills += 1
            self._start()

    def has_finished(self) -> bool:
        if code := self.process.poll():
            require(False, f"a loop ended with {code}:\n{self._output.read_text()[-2000:]}")
        return code == 0


def note_sizes(pid: int, sizes: Sizes) -> None:
    """A process counts from when it is past its start: it has made a call, or has a caller."""
    with suppress(psutil.NoSuchProcess):
        loop = psutil.Process(pid)
        for each in (loop, *loop.children()):
            has_begun = each.pid in sizes or each.net_connections() or each.children()
            if has_begun and (size := each.memory_info().rss):
                sizes.setdefault(each.pid, []).append(size / 2**20)


def torment(spared: Loop, victim: Loop, url: str, turns: int) -> Sizes:
    """Go on until both loops have finished, and return the spared one's sizes."""
    sizes, answered, moved_at, kill_at = {}, 0, time.monotonic(), 0
    while running := [loop for loop in (spared, victim) if not loop.has_finished()]:
        time.sleep(0.02)
        now, before, answered = time.monotonic(), answered, tally(url)["turns"]
        if answered > before:
            moved_at = now
        require(now - moved_at < STALL_SECONDS, f"nothing has moved since call {answered:,}")
        if answered > turns / 3 and spared in running:
            running.remove(spared)
            if answered > before:
                note_sizes(spared.process.pid, sizes)
        if running and answered > kill_at:
            for loop in random.sample(running, random.randint(1, len(running))):
                loop.kill()
            kill_at = answered + random.randrange(min(turns // 4, LONGEST_PEACE))
    return sizes


def check_answers(place: str, rows: Iterable[tuple[str, str, object]], items: int) -> None:
    seen = bytearray(items)
    for key, state, answer in rows:
        n = int(key[1:])
        require(not seen[n], f"{key} is in {place} twice")
        right = state == "PASS" and answer == {"email": f"user{n}@mill.example"}
        require(right, f"{key} is {state} with {answer} in {place}")
        seen[n] = True
    require(all(seen), f"{place} lacks {seen.count(0):,} keys, from k{seen.find(0)} on")


def check_record(folder: Path, items: int, turns: int) -> int:
    """Check the files as the loops left them, and return how many errors the ledger holds."""
    with (folder / "results.jsonl").open() as file:
        lines = ((line["key"], line["state"], line["answer"]) for line in map(json.loads, file))
        check_answers("results.jsonl", lines, items)
    with closing(sqlite3.connect(folder / ".reins/ledger.db")) as ledger:
        locked = ledger.execute(
            "SELECT key, state, coalesce(answer, 'null') FROM attempts"
            " JOIN rounds ON rounds.id = round_id WHERE state != 'TODO'"
        )
        check_answers("the ledger", ((*row[:2], json.loads(row[2])) for row in locked), items)
        judged, errors = ledger.execute(
            "SELECT count(verdict), count(error) FROM attempts"
        ).fetchone()
    require(judged == turns, f"{judged:,} turns were judged, where the job takes {turns:,}")
    audit = measure([*REINS, "-C", folder, "audit", "--strict", "--json"], codes=(0, 1))
    found = json.loads(audit.out)
    is_silent = found["verified"] and not found["notes"] and found["judged"] == judged + errors
    require(is_silent, f"`audit` says {audit.out[:2000]}")
    return errors


def check_memory(sizes: Sizes) -> str:
    """Compare the last quarter of a life with the second; in the first, caches fill.

    Each process is compared with itself, since a loop may start its second one at any time.
    """
    lives = [(life, quarter) for life in sizes.values() if (quarter := len(life) // 4)]
    require(lives, "the run was too short to show anything about memory")
    early = sum(statistics.median(life[quarter : 2 * quarter]) for life, quarter in lives)
    late = sum(max(life[-quarter:]) for life, quarter in lives)
    figure = f"{early:.0f} MB early, {late:.0f} MB at the end"
    require(late - early < MOST_GROWTH_MEGABYTES, f"memory grew: {figure}")
    peak = sum(map(max, sizes.values()))
    require(peak < MOST_MEGABYTES, f"a loop took {peak:.0f} MB")
    return figure


def run(quick: bool, turns: int | None = None) -> list[tuple[str, str]]:
    fifths = -(-(turns or (7_200 if quick else 1_000_000)) // 6)
    items, turns = 5 * fifths, 6 * fifths  # one item in five takes a second turn
    with tempfile.TemporaryDirectory() as home, serving("--faults", str(FAULTS)) as url:
        folder = write_quest(Path(home, "quest"), items)
        measure([*REINS, "-C", folder, "scan"])
        loops, started = [Loop(folder, url), Loop(folder, url)], time.monotonic()
        try:
            sizes = torment(*loops, url, turns)
        finally:
            for loop in loops:
                loop.process.kill()
                loop.process.wait()
        seconds, kills = time.monotonic() - started, sum(loop.kills for loop in loops)
        errors, lost = check_record(folder, items, turns), tally(url)["turns"] - turns
    require(kills and errors, f"{kills} kills and {errors} faults put nothing to the test")
    return [
        (f"{turns:,} turns, two loops", f"{seconds:,.0f} s, {kills:,} kills, {errors:,} faults"),
        ("results.jsonl and the ledger", f"each of {items:,} keys once, with the right answer"),
        ("answers lost in flight, and bought again", f"{lost / kills:.0f} a kill"),
        ("the loop that was spared after the first third", check_memory(sizes)),
        ("`audit --strict`", "no findings"),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="take a few thousand turns")
    parser.add_argument("--turns", type=int, help="how many to take (a million)")
    for row in run(**vars(parser.parse_args())):
        print(*row, sep=": ")
