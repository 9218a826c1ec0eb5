"""The quest that the benchmarks of the loop and the commands run, and how they are measured."""

import fcntl
import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

HERE = Path(__file__).parent
REINS = [str(Path(sys.executable).with_name("reins"))]
PADDING = "The depot is open on weekdays, and deliveries are taken at the side gate. " * 6
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "TELEMETRY_ENABLED": "false",  # Curator
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OTEL_SDK_DISABLED": "true",
}
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

QUEST = """
name = "contacts"
model = "openai:bench"
manual = "You extract contact details from documents."
task = "Find the contact address in this document.\\n\\n{{ text }}"
items = { from = "items.jsonl", key = "id" }
answer.schema = { type = "object", required = ["email"], properties.email.type = "string" }

[[rules]]
id = "email-format"
check = "matches"
field = "email"
pattern = '[^@\\s]+@[^@\\s]+\\.\\w+'

[[rules]]
id = "source-lacks-email"
check = "quoted"
field = "email"
source = "text"
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    out: str


def write_quest(folder: Path, count: int) -> Path:
    """Write a quest whose items have about 500 bytes each."""
    folder.mkdir()
    (folder / "quest.toml").write_text(QUEST)
    with (folder / "items.jsonl").open("w") as file:
        for n in range(count):
            item = {"id": f"k{n}", "text": f"{PADDING}Write to user{n}@mill.example."}
            file.write(json.dumps(item) + "\n")
    return folder


def measure(command: list, stdin: str = "", codes: tuple = (0,), **environment: str) -> Measured:
    started = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as said,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=said,
            text=True,
            env=os.environ | {"OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1"} | environment,
        ) as process,
    ):
        process.stdin.write(stdin)
        process.stdin.close()
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            said.seek(0)
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{said.read()}")
    return Measured(time.perf_counter() - started, usage.ru_maxrss / 1024, out)


def size_of(process: psutil.Process) -> float:
    """Return the megabytes of a process and its children. What they share is counted for each."""
    return sum(each.memory_info().rss for each in (process, *process.children())) / 2**20


@contextmanager
def sizes_of_loops() -> Iterator[list[float]]:
    """Watch the loops that this process runs, since a peak is kept for one process alone."""
    sizes, ended = [], threading.Event()

    def watch() -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                loops = (each for each in psutil.Process().children() if "loop" in each.cmdline())
                sizes.extend(map(size_of, loops))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        ended.set()


@contextmanager
def serving(*options: str) -> Iterator[str]:
    """Run the fake model in a process of its own, and yield its base URL."""
    command = [sys.executable, HERE / "server.py", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


def tally(url: str) -> dict:
    """Ask the fake model how many calls it has answered (`turns`), and when the `first` came."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", "/tally")
        return json.load(connection.getresponse())


def go_offline() -> None:
    """Move this process, for good, into a network namespace that has only loopback.

    Telemetry is switched off too, and children inherit both. Call it before any thread or server
    starts. It needs Linux with user namespaces, and raises OSError where they are refused.
    """
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
    identity = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in identity.items():
        Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    os.environ.update(NO_TELEMETRY)
