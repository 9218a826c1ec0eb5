"""An earlier revision of a quest, rebuilt from the text that the ledger kept of it.

A ledger may have been tampered with, so its text may be read as settings, but must never choose
what runs: every function, command and script has to be one that the quest uses today.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reins.errors import ReinsError
from reins.ledger.record import StoredRevision
from reins.quest.definition import Definition
from reins.quest.files import QuestFiles
from reins.quest.folder import CODE, CONFIG

_RUN_NOTHING = (
    *(None, "matches", "avoids", "quoted", "number", "one_of", "equals", "unique", "length"),
    *("range", "sums_to", "date", "placeholders", "not_copied", "exists", "forbid_added"),
    "same_python",
)
_BESIDE_THE_CHECK = {"id", "level", "description", "coaching", "expected", "supersedes", "unless"}


class OutOfReach(ReinsError):
    """A revision cannot be rebuilt safely. The message says why."""


def rebuild(revision: StoredRevision | None, present: Definition) -> Definition:
    if revision is None:
        raise OutOfReach("it is missing or cannot be read")
    if not revision.changes(present.fingerprint):
        return present
    if CONFIG not in present.fingerprint.parts or CODE in revision.digests:
        raise OutOfReach("it was declared in Python, and code is never taken from a ledger")
    files = _StoredFiles(revision, present)
    try:
        table = tomllib.loads(files.text(CONFIG))
        in_use = list(_what_runs(tomllib.loads(QuestFiles(present.folder).text(CONFIG))))
        if any(each not in in_use for each in _what_runs(table)):
            raise OutOfReach("it has a function or a command that the quest no longer has")
        # The items are in the ledger, and their source may be a command.
        past = Definition(table | {"items": {}}, files, CONFIG)
    except (tomllib.TOMLDecodeError, ReinsError) as error:
        raise OutOfReach(str(error)) from None
    if changes := revision.changes(past.fingerprint):
        raise OutOfReach(f"the ledger does not hold {', '.join(changes)}")
    return past


def _what_runs(table: dict[str, Any]) -> Iterator[object]:
    yield from _functions_in([table.get(name) for name in ("answer", "rules", "grounds")])
    yield table.get("workspace")
    rules = table.get("rules")
    for rule in rules if isinstance(rules, list) else ():
        if isinstance(rule, dict) and rule.get("check") not in _RUN_NOTHING:
            yield {key: value for key, value in rule.items() if key not in _BESIDE_THE_CHECK}


def _functions_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _functions_in(member)
    elif isinstance(value, str) and ".py:" in value:
        yield value


class _StoredFiles(QuestFiles):
    """Text that reins itself reads may come from the ledger. Any other file must be unchanged."""

    def __init__(self, revision: StoredRevision, present: Definition) -> None:
        super().__init__(present.folder)
        self._revision = revision
        self._unchanged = revision.digests.keys() - revision.changes(present.fingerprint)

    def exists(self, name: str) -> bool:
        return name in self._revision.digests

    def text(self, name: str) -> str:
        part = self.name_of(self.folder / name)
        if part not in self._revision.texts:
            return super().text(name)
        self.parts[part] = self._revision.texts[part].encode()
        return self._revision.texts[part]

    def note(self, name: str | Path) -> bytes:
        part = self.name_of(self.folder / name)
        if part not in self._unchanged:
            raise OutOfReach(f"{part} has changed since")
        return super().note(name)
