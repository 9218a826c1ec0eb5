"""What a gate's command is given: its files, its placeholders and its environment."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reins import posix
from reins.checks.check import as_text
from reins.errors import QuestError
from reins.processes import environment_without_keys, readable
from reins.redact import redact

MAX_LINES = 20_000  # read at each end of a stream
MAX_LINE_CHARACTERS = 2000

_PLACEHOLDER = re.compile(r"(?<!\$)\{(file|folder|item|junit|quest|item\.[^{}\s]+)\}")
# A shell line that has got no further than the name of a command's program.
_UP_TO_A_PROGRAM = re.compile(
    r"(?:^|(?<!\\)[;&|(\n]|[\s=]`)[ \t]*"
    r"(?:(?:\w+=\S*|if|then|elif|else|while|until|do|exec|eval|env|time|[!{])[ \t]+)*"
    r"(?!\w+=)[^\s'\"]*\Z"
)
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,}")
_SCRIPT_SUFFIXES = {
    *(".py", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua"),
    *(".r", ".jl", ".go", ".java", ".ps1", ".awk", ".sed", ".jq", ".sql", ".mk", ".bats"),
    *(".toml", ".ini", ".cfg", ".yaml", ".yml", ".xsd"),
}
_INSTALLED = {".venv", "venv", "node_modules"}


class Scratch:
    """The temporary folder of one run, and the means to keep its name out of the facts."""

    def __init__(
        self, folder: Path, file: str, quest: Path, home: Path, fields: Mapping[str, str]
    ) -> None:
        self._homes = (home, quest)  # where the program runs may lie inside the quest's folder
        self._fields = fields
        self.paths = {
            "quest": quest,
            "folder": folder,
            "file": folder / file,
            "item": folder / ".item.json",
            "junit": folder / ".junit.xml",
        }
        self._temporary = folder / ".tmp"
        # Programs print it in full, or relative to where they run.
        self._mention = re.compile(
            rf"(?:{re.escape(str(folder.parent))}/|(?<![\w./-])[\w./-]*?){folder.name}"
            r"(?P<temporary>/\.tmp/[\w.-]+)?(?P<slash>[/.](?=\S))?"
        )

    def fill(self, files: Mapping[str, str], item: Any) -> None:
        self._temporary.mkdir()
        self.paths["item"].write_bytes(as_text(item).encode())
        for name, text in files.items():
            (self.paths["folder"] / name).write_bytes(text.encode())

    def expand(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._value(found[1]), text)

    def argument(self, word: str) -> str:
        return _no_option(self.expand(word)) if _PLACEHOLDER.match(word) else self.expand(word)

    def for_shell(self, line: str) -> list[str]:
        """Values reach the shell as its parameters, so that it never reads one as code."""
        values: list[str] = []

        def parameter(found: re.Match[str]) -> str:
            value = self._value(found[1])
            starts_word = found.start() == 0 or line[found.start() - 1].isspace()
            values.append(_no_option(value) if starts_word else value)
            return f'"${{{len(values)}}}"'

        return [*posix.SHELL, _PLACEHOLDER.sub(parameter, line), posix.SHELL[0], *values]

    def _value(self, name: str) -> str:
        return str(self.paths.get(name) or self._fields[name.removeprefix("item.")])

    def environment(self, kept: Collection[str]) -> dict[str, str]:
        return environment_without_keys(kept) | {"TMPDIR": str(self._temporary)}

    def scrub(self, text: str) -> str:
        """Take out keys, and what differs from one run or one machine to the next."""
        if self.paths["folder"].name in text:
            text = self._mention.sub(_without_folder, text)
        text = redact(text)
        for home in self._homes:
            text = re.sub(rf"{re.escape(str(home))}(?![\w-])(/?)", _relative, text)
        return _ADDRESS.sub("0x…", text)

    def lines_of(self, output: bytes) -> list[str]:
        lines = readable(output).splitlines()
        del lines[MAX_LINES:-MAX_LINES]
        return [line[:MAX_LINE_CHARACTERS] for line in self.scrub("\n".join(lines)).split("\n")]


def _no_option(value: str) -> str:
    """Many programs read `@name` as a file of options."""
    return f"./{value}" if value.startswith(("-", "+", "@")) else value


def _relative(mention: re.Match[str]) -> str:
    return "" if mention[1] else "."


def _without_folder(mention: re.Match[str]) -> str:
    if mention["temporary"]:
        return f"(temporary){mention['slash'] or ''}"
    return "" if mention["slash"] else "."


def fields_in(texts: Iterable[str]) -> list[str]:
    """Name the item's fields that placeholders stand for."""
    names = (found[1] for text in texts for found in _PLACEHOLDER.finditer(text))
    return [name.removeprefix("item.") for name in dict.fromkeys(names) if "." in name]


def refuse_fields_in_code(words: Sequence[str], shell: bool) -> None:
    """An item's field may not name the program, nor stand in quoted text such as `sh -c '...'`."""
    for number, word in enumerate(words):
        for found in (each for each in _PLACEHOLDER.finditer(word) if "." in each[1]):
            before = word[: found.start()]
            if _ends_in_quotes(before) if shell else len(word.split()) > 1:
                raise QuestError(
                    f"`{found[0]}` stands inside quoted text; put it outside the quotes,"
                    " with `shell = true` if a shell is needed"
                )
            if _UP_TO_A_PROGRAM.search(before) if shell else number == 0:
                raise QuestError(
                    f"`{found[0]}` would let an item choose the program;"
                    " name a program or script, and give it the field as an argument"
                )


def _ends_in_quotes(line: str) -> bool:
    try:
        shlex.split(line)
    except ValueError:
        return True
    return False


def scripts_in(words: Sequence[str], quest: Path) -> Iterator[str]:
    """Name the scripts and settings files in a command, also in a line that it gives a shell.

    Other files are left out, since a command may well write to one that it names.
    """
    for word in (word.replace("{quest}/", "") for word in words):
        for name in dict.fromkeys([word, *re.split(r"""[\s=;&|<>()'"]+""", word)]):
            with suppress(OSError):  # a word that is too long to be a name
                if _is_script(quest / name, quest):
                    yield name


def _is_script(path: Path, quest: Path) -> bool:
    if not path.is_file():
        return False
    own = path.is_relative_to(quest) and _INSTALLED.isdisjoint(path.relative_to(quest).parts)
    return own and (path.suffix.lower() in _SCRIPT_SUFFIXES or os.access(path, os.X_OK))
