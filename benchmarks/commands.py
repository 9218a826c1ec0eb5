"""One-shot commands against a bare interpreter, and on a large ledger against a small one."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness import REINS, measure, write_quest


def run(quick: bool) -> list[tuple[str, str]]:
    many = 50_000 if quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folders = [write_quest(Path(name, str(count)), count) for count in (100, many)]
        for folder in folders:
            measure([*REINS, "-C", folder, "scan"])
        os.sync()  # or the first syncs would wait for the scan's files to be written out
        rows = []
        for command in ("next", "submit", "status"):
            times: list[list[float]] = [[], [], []]
            for n in range(9 if quick else 61):
                words = [command, "--key", f"k{n}"] if command == "submit" else [command]
                answer = f'{{"email": "user{n}@mill.example"}}'
                times[0].append(measure([sys.executable, "-c", "pass"]).seconds)
                for timed, folder in zip(times[1:], folders, strict=True):
                    timed.append(measure([*REINS, "-C", folder, *words], answer).seconds)
            bare, small, large = map(statistics.median, times)
            figure = f"{small / bare:.1f} times `python -c pass`"
            figure += f"; {large / small:.2f} times that at {many:,} items"
            rows.append((f"`{command}`", figure))
    return rows
