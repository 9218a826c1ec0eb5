"""The names under which agents claim items."""

import os
import platform
import zlib

from reins.drivers.session import Session
from reins.ledger import claims


def short(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def family() -> str:
    """Return what is common to the processes of one parent, such as an agent's server and hook."""
    return f"mcp-{short(f'{platform.node()} {os.getppid()}')}-"


def new_name(prefix: str = "mcp-") -> str:
    return prefix + os.urandom(4).hex()


def release_all(session: Session, name: str) -> None:
    """Free what a departing agent holds, so that the next need not wait for its claims to lapse."""
    ledger = session.ledger
    with ledger.writing():
        for work in claims.first_open(ledger, name, claims.holders(ledger).get(name, 0)):
            claims.release(ledger, work.item, name)
