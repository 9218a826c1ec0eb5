"""Turns a second, with every turn synced, and with the process's start counted in."""

import json
import sys
import tempfile
from pathlib import Path

from harness import HERE, REINS, measure, serving, sizes_of_loops, write_quest

THROUGH_PYTHON = """
import sys
from reins import Fact, Quest
quest = Quest(folder=sys.argv[1])

@quest.rule
def is_short(item, answer):
    if len(answer["email"]) > 254:
        yield Fact("email", "at most 254 characters", answer["email"])

quest.loop(jobs=64, progress=False)
"""


def run(quick: bool) -> list[tuple[str, str]]:
    count = 10_000 if quick else 50_000
    turns = count * 1.2
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)

        def loop(label: str, url: str, *options: str, items: int = count, codes: tuple = (0,)):
            folder = write_quest(home / label, items)
            measure([*REINS, "-C", folder, "scan"])
            command = [*REINS, "-C", folder, "loop", "--json", *options]
            with sizes_of_loops() as sizes:
                ran = measure(command, codes=codes, OPENAI_BASE_URL=url)
            return ran._replace(megabytes=max([ran.megabytes, *sizes]))

        with serving() as url:
            ours = loop("quick", url, "--jobs", "64")
            assert json.loads(ours.out)["turns"] == turns
            bare = [sys.executable, HERE / "bare.py", home / "quick/items.jsonl", home / "b", "64"]
            bare_seconds = measure(bare, OPENAI_BASE_URL=url).seconds
            script = [sys.executable, "-c", THROUGH_PYTHON, write_quest(home / "python", count)]
            python_seconds = measure(script, OPENAI_BASE_URL=url).seconds
        rows = [
            (
                "no latency, 64 in flight",
                f"{turns / ours.seconds:,.0f} turns/s, {ours.megabytes:.0f} MB",
            ),
            (
                "the same, against bare aiohttp and SQLite",
                f"{bare_seconds / ours.seconds:.2f} of its speed",
            ),
            (
                "from Python, with the scan and a Python rule",
                f"{ours.seconds / python_seconds:.2f} of the command's speed",
            ),
        ]
        with serving("--latency", "0.2") as url:
            share = turns / loop("slow", url, "--jobs", "512").seconds / (512 / 0.2)
        rows.append(("200 ms, 512 in flight", f"{share:.0%} of the latency limit"))
        if quick:
            return rows
        with serving() as url:
            large = loop("large", url, "--jobs", "64", items=1_000_000)
        speed = 1_200_000 / large.seconds / (turns / ours.seconds)
        rows.append(("a million items", f"{speed:.2f} of the speed, {large.megabytes:.0f} MB"))
        with serving("--latency", "0.2", "--rate", "100") as url:
            limited = loop("limited", url, items=5000)
        status = json.loads(limited.out)
        share = (status["turns"] - status["errors"]) / limited.seconds / 100
        refused = status["errors"] / status["turns"]
        rows.append(
            (
                "a hidden limit of 100 calls/s, default settings",
                f"{share:.0%} of it, {refused:.1%} refused",
            )
        )
    return rows
