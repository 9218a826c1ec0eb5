"""How a heavy gate scales over cores and Ray's nodes, and what a turn costs the loop there."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from reins import Quest, posix

QUEST = """
task = "{{ id }}"
items = { from = "items.jsonl", key = "id" }
model = "python:work.py:answer"
rules = [{ id = "heavy", check = "work.py:heavy" }]
"""
WORK = """
import time

def answer(request):
    return "done"

def heavy(item, answer):
    time.sleep(item["wait"])
    sum(n * n for n in range(item["spin"]))
"""
SPIN = 3_000_000  # about a fifth of a second
Row = tuple[str, str]


def loop(count: int, wait: float = 0, spin: int = 0, **options: object) -> tuple[float, float]:
    """Return the turns a second once the workers are going, and the loop's own CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "quest.toml").write_text(QUEST)
        (folder / "work.py").write_text(WORK)
        items = (json.dumps({"id": n, "wait": wait, "spin": spin}) for n in range(count))
        (folder / "items.jsonl").write_text("\n".join(items))
        before = time.process_time()
        status = Quest.load(folder).loop(progress=False, **options)
        spent = time.process_time() - before
        assert status.states["PASS"] == status.turns == count
        with closing(sqlite3.connect(folder / ".reins/ledger.db")) as ledger:
            times = [at for (at,) in ledger.execute("SELECT at FROM attempts ORDER BY at")]
    return steady_rate(times), spent


def steady_rate(times: list[float]) -> float:
    """Leave out the first quarter, as workers start, and the last eighth, as work runs out."""
    steady = times[len(times) // 4 : len(times) - len(times) // 8]
    turns = (len(steady) - 1) // 4 * 4  # one, two or four workers each do a whole number of them
    return turns / (steady[turns] - steady[0])


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Hold this thread, and the threads and processes that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def cost_of_a_turn(count: int, **options: object) -> str:
    few, many = loop(count // 10, **options), loop(count, **options)
    seconds = (many[1] - few[1]) / (count - count // 10)
    return f"{seconds * 1000:.2f} ms of its CPU, so at most {1 / seconds:,.0f} turns/s"


def on_cores(quick: bool) -> Iterator[Row]:
    def rate(cores: int) -> float:
        with pinned(cores):
            return loop(cores * (12 if quick else 48), spin=SPIN, cores=cores)[0]

    measured = "CPU-bound gate, `--cores 2` against `--cores 1`"
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1:
        yield measured, f"{rate(2) / rate(1):.2f} times as fast"
    else:
        yield measured, "skipped: needs Linux and two cores"
    if not quick:
        yield "the loop's cost of a turn with `--cores`", cost_of_a_turn(4000, cores=1)


def on_ray() -> Iterator[Row]:
    from ray.cluster_utils import Cluster

    cluster, small = Cluster(), {"object_store_memory": 80_000_000}
    cluster.add_node(num_cpus=0, include_dashboard=False, **small)

    def grow(by: int) -> None:
        for _ in range(by):
            cluster.add_node(num_cpus=1, **small)

    try:
        grow(1)
        ray = cluster.address
        started = time.monotonic()
        loop(8, ray=ray)
        yield "joining a cluster, and 8 empty turns", f"{time.monotonic() - started:.1f} s"
        yield "the loop's cost of a turn with `--ray`", cost_of_a_turn(1500, ray=ray)
        waiting, spinning = loop(12, wait=1, ray=ray)[0], loop(32, spin=SPIN, ray=ray)[0]
        grow(1)
        gain = loop(96, spin=SPIN, ray=ray)[0] / spinning
        yield "CPU-bound gate, two one-core nodes against one", f"{gain:.2f} times as fast"
        grow(2)
        rate = loop(64, wait=1, ray=ray)[0]
        yield (
            "gate that waits 1 s, four nodes against one",
            f"{rate / waiting / 4:.0%} efficiency, {rate:.2f} turns/s",
        )
    finally:
        cluster.shutdown()


def sealed_off() -> list[Row]:
    """Ray looks for a public address as it starts, so it runs where there is only loopback."""
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if not (find_spec("ray") and shutil.which("ip", path=path) and shutil.which("unshare")):
        return [("Ray", "skipped: needs the `ray` extra, ip and unshare")]
    script = 'ip link set lo up && exec "$@"'
    command = ["unshare", "-rn", "sh", "-c", script, "sh", sys.executable, __file__, "--sealed"]
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        variables = {"PATH": path, "HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_ENABLED": "0"}
        variables["PYTHONPATH"] = os.getenv("PYTHONPATH", "")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with posix.process_group(command, env=variables, **pipes) as process:
            out, err = process.communicate()
    if process.returncode:
        raise RuntimeError(err)
    return [(measured, result) for measured, result in json.loads(out.splitlines()[-1])]


def run(quick: bool) -> list[Row]:
    return [*on_cores(quick), *([] if quick else sealed_off())]


if __name__ == "__main__":
    if "--sealed" in sys.argv:
        print(json.dumps([*on_ray()]))
    else:
        for row in run("--quick" in sys.argv):
            print(*row, sep=": ")
