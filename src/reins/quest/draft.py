"""A quest as it is being declared, in `quest.toml`, in Python, or in both."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from reins.errors import QuestError
from reins.plain import as_plain
from reins.quest.definition import Definition
from reins.quest.files import LOADING, QuestFiles, stamp_of
from reins.quest.folder import CODE, CONFIG

PYTHON_SETTINGS = "the settings in Python"  # as a part of the revision


class Draft:
    """Settings given in Python, in the shape of `quest.toml` and laid over it if there is one."""

    def __init__(self, folder: Path, declared_in: Mapping[str, Any] | None = None) -> None:
        self.folder = folder
        self.settings: dict[str, Any] = {}
        self._declared_in = declared_in or {}  # the globals of the module that made it
        self._script = Path(self._declared_in.get("__file__", "the quest")).resolve()
        self._script_stamp = stamp_of(self._script)

    def define(self) -> Definition:
        """Read the quest's files as they are now."""
        if self._declared_in.get(LOADING):
            raise QuestError(
                f"{CODE} runs its quest while it is being loaded;"
                ' put that under `if __name__ == "__main__":`'
            )
        files = QuestFiles(self.folder)
        has_config = files.exists(CONFIG)
        if not has_config and not self.settings:
            raise QuestError(
                f"{self.folder} has no {CONFIG}, and no {CODE} with a Quest in it;"
                " if a script or notebook declares this quest, call the quest's method there"
                f" (such as `quest.audit()`), or name the script {CODE}"
            )
        table = _read_config(files) if has_config else {}
        if self.settings.get("name", table.get("name")) != table.get(
            "name", self.settings.get("name")
        ):
            raise QuestError(
                f"{self.folder} belongs to the quest {table['name']!r}; give this one a `folder=`"
            )
        if (self.folder / CODE).is_file():
            files.note_python(self.folder / CODE)
        if self.settings:
            files.parts[PYTHON_SETTINGS] = _described(self.settings)
        for key, value in self.settings.items():
            earlier = table.get(key)
            if isinstance(earlier, list) and isinstance(value, list):
                value = earlier + value
            elif isinstance(earlier, dict) and isinstance(value, dict):
                value = earlier | value
            table[key] = value
        file = CONFIG if has_config else self._script.name
        definition = Definition(table, files, file, self.settings)
        # Otherwise the revision would name the new text while the old rules did the judging.
        if files.paths.get(self._script, self._script_stamp) != self._script_stamp:
            raise QuestError(f"{self._script.name} has changed since it was run; run it again")
        return definition


class HasDraft:
    """How the loader knows a Quest in `quest.py`, whose class is defined in a layer above."""

    _draft: Draft


def quest_in(folder: Path) -> HasDraft | None:
    """Run `quest.py`, if there is one, and return the Quest that it declares."""
    if not (folder / CODE).is_file():
        return None
    names = vars(QuestFiles(folder).module(CODE))
    quests = {id(each): each for each in names.values() if isinstance(each, HasDraft)}
    if len(quests) > 1:
        raise QuestError(f"{CODE} declares {len(quests)} quests; give each a folder of its own")
    return next(iter(quests.values()), None)


def draft_in(folder: Path) -> Draft:
    quest = quest_in(folder)
    return quest._draft if quest else Draft(folder)


def _read_config(files: QuestFiles) -> dict[str, Any]:
    try:
        return tomllib.loads(files.text(CONFIG))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "; write a pattern in 'single quotes'" if "\\" in str(error) else ""
        raise QuestError(f"{CONFIG}: {error}{hint}") from None


def _described(settings: Mapping[str, Any]) -> bytes:
    """Write out the settings that bear on prompts and verdicts. Code is noted by its file."""

    def named(value: Any) -> Any:
        try:
            return as_plain(value)
        except TypeError:
            return getattr(value, "__qualname__", type(value).__name__)

    kept = {key: value for key, value in settings.items() if key not in ("model", "items")}
    # A Struct, such as a check, is written without its class.
    kept["checks"] = [type(rule.get("check")).__name__ for rule in settings.get("rules", ())]
    return msgspec.json.encode(kept, enc_hook=named, order="deterministic")
