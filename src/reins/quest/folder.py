"""Finding a quest's folder. Commands that only read the ledger need nothing else of the quest."""

from contextlib import suppress
from pathlib import Path

from reins.errors import QuestError
from reins.ledger.database import Ledger

CONFIG, CODE, GATE = "quest.toml", "quest.py", "gate.md"


def is_quest(folder: Path) -> bool:
    return any(p.is_file() for p in (folder / CONFIG, folder / CODE, Ledger.path_in(folder)))


def find_folder(named: str | Path | None) -> Path:
    """Return the named folder or, with none, the nearest quest at or above the working one.

    A lent checkout leads to the quest that lent it, and so does that quest's copy in the checkout.
    """
    start = Path(named or ".").expanduser().resolve()
    folders = [start] if named else [start, *start.parents]
    tree = next((f for f in folders if not named and f.match("workspaces/*/edit/*/tree")), None)
    lender = _lender_of(tree) if tree else None
    for folder in folders:
        if tree and lender:
            within = folder.relative_to(tree).parts
            if not within or (is_quest(folder) and lender.parts[-len(within) :] == within):
                return lender
        if is_quest(folder):
            return folder
    raise QuestError(
        f"no {CONFIG} or {CODE} in {start}{'' if named else ' or above it'};"
        " name the quest's folder with -C DIR, or start one with `reins init`"
    )


def _lender_of(tree: Path) -> Path | None:
    """Return None for a tree that a loop uses, whose agent is not to drive the quest."""
    with suppress(OSError):
        ledger = Path((tree.parents[2] / "owner").read_text())
        if (tree.parent / "loan").read_bytes() != b"null" and ledger.is_file():
            return ledger.parent.parent
    return None
