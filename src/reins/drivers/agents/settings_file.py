"""Changing a few keys of another program's settings, and leaving the rest as they are."""

import json
import tomllib
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import tomlkit

from reins import posix
from reins.errors import ReinsError
from reins.text import decode_unicode, encodable

Table = dict[str, Any]


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_toml = path.suffix == ".toml"
        try:
            self._text = decode_unicode(path.read_bytes()) if path.exists() else ""
            self._before: Table = self.checked(self._parse(self._text), dict, "the whole file")
            self._data = deepcopy(self._before)
        except (ValueError, RecursionError) as error:
            kind = "TOML" if self._is_toml else "JSON without comments or trailing commas"
            raise self._refusal(f"it is not {kind} ({error})") from None

    def checked[Kind: (Table, list[Any])](self, value: Any, kind: type[Kind], name: str) -> Kind:
        if not isinstance(value, kind):
            raise self._refusal(f"{name} is not {'a list' if kind is list else 'a table of keys'}")
        return value

    def at[Kind: (Table, list[Any])](self, section: str, key: str, kind: type[Kind]) -> Kind:
        """Return a table or list to be changed in place; an empty one, if it is missing."""
        table = self.checked(self._data.setdefault(section, {}), dict, f"`{section}`")
        return self.checked(table.setdefault(key, kind()), kind, f"`{section}.{key}`")

    def changed_text(self) -> str | None:
        """Return what the file should now hold, or None if no setting has changed."""
        if self._data == self._before:
            return None
        if not self._is_toml:
            return json.dumps(self._data, indent=2, ensure_ascii=False) + "\n"
        for text in self._toml_texts():
            with suppress(tomllib.TOMLDecodeError):
                if self._parse(text) == self._data:
                    return text
        raise self._refusal("its layout cannot be kept, so delete its entry for reins")

    def _toml_texts(self) -> Iterator[str]:
        """Appending breaks an inline table, and tomlkit can move keys into a table that it adds."""
        yield f"{self._text}\n{tomlkit.dumps(_added(self._before, self._data))}".lstrip("\n")
        document = tomlkit.parse(self._text)
        _update(document, self._data)
        yield tomlkit.dumps(document)

    def _parse(self, text: str) -> object:
        return tomllib.loads(text) if self._is_toml else json.loads(text if text.strip() else "{}")

    def _refusal(self, problem: str) -> ReinsError:
        return ReinsError(
            f"cannot add to {self._path}: {problem}. Nothing was changed; mend it and try again"
        )


def _added(old: Table, new: Table) -> Table:
    return {
        key: _added(old[key], value) if key in old and isinstance(value, dict) else value
        for key, value in new.items()
        if old.get(key) != value
    }


def _update(document: MutableMapping[str, Any], new: Table) -> None:
    for key, value in new.items():
        if key in document and isinstance(value, dict):
            _update(document[key], value)
        elif document.get(key) != value:
            document[key] = value


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step. A link stays a link, and a private file private."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with posix.replacing(path) as file:
        file.write(encodable(text).encode())
