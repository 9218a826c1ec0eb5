"""The job of harness.QUEST, for a peer's script: `python with_NAME.py IN_FLIGHT`, in its folder."""

import asyncio
import gc
import json
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

MANUAL = "You extract contact details from documents."
ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
IN_FLIGHT = int(sys.argv[1])
TRIES = 3


def read_items() -> list[dict]:
    items = [json.loads(line) for line in Path("items.jsonl").read_text().splitlines()]
    gc.freeze()  # or every full collection walks all that the library imported
    return items


def prompt_for(item: dict) -> str:
    return f"Find the contact address in this document.\n\n{item['text']}"


def fault_in(email: str, text: str) -> str | None:
    if not ADDRESS.fullmatch(email):
        return f"{email!r} is not an e-mail address."
    return None if email in text else f"{email!r} is not in the document."


async def work_through(extract: Callable[[dict], Awaitable[str]]) -> None:
    """Run a library that has no runner or store of its own. Results just stay in memory."""
    items, found = iter(read_items()), {}

    async def work() -> None:
        for item in items:
            found[item["id"]] = await extract(item)

    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
    hand_in(found.items())


def hand_in(passes: Iterable[tuple[str, str]]) -> None:
    """Stop the clocks, and only then write out the keys and addresses that passed."""
    Path("finished").write_text(json.dumps([time.time(), time.process_time()]))
    with Path("results.jsonl").open("w") as file:
        for key, email in passes:
            print(json.dumps({"key": key, "answer": {"email": email}}), file=file)
