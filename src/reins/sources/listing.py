"""Items that a command's output names, or that are the tracked files of a repository."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from reins import processes
from reins.errors import QuestError, SourceError
from reins.redact import redact
from reins.sources.documents import read_document
from reins.sources.records import Reading, Record, record_of
from reins.text import encodable

if TYPE_CHECKING:
    from reins.sources.items import ItemSettings

_NOTE = re.compile(r":\d+(?::\d+)?: note: ")
_TRACEBACK = b"Traceback (most recent call last):"


class Site(Struct, frozen=True):
    """The folder in which items are found."""

    folder: Path
    wrapper: tuple[str, ...] = ()
    tracked: Callable[[Sequence[str]], list[str]] | None = None  # lists the files that globs match


Start = Callable[[], AbstractContextManager[Site]]


class Listing:
    """`start` makes a clean checkout; without it, the command runs in the quest's folder."""

    def __init__(self, settings: ItemSettings, folder: Path, start: Start | None) -> None:
        self._settings, self._folder = settings, folder
        self._start = start or (lambda: nullcontext(Site(folder)))
        self._key = settings.key or "path"
        if [settings.source, settings.command, settings.files].count(None) != 2:
            raise QuestError("[items]: give one of `from`, `command` and `files`")
        if settings.files is not None and not start:
            raise QuestError("items.files needs a [workspace]; without one, use `from`")
        command = [] if settings.command is None else settings.command
        self._words = processes.split(command) if isinstance(command, str) else command
        if not self._words and not settings.files:
            raise QuestError("[items]: `command` must name a program, and `files` a glob")
        try:
            self._pattern = re.compile(settings.pattern) if settings.pattern else None
        except (re.error, OverflowError, RecursionError) as error:
            raise QuestError(f"items.pattern is not a regular expression: {error}") from None
        if self._pattern and (not self._words or self._key not in self._pattern.groupindex):
            raise QuestError(f"items.pattern needs a `command`, and a group (?P<{self._key}>...)")

    def records(self) -> Iterator[Record]:
        with self._start() as site:
            found = self._named_by_command(site) if self._words else self._matched_by_globs(site)
            for key, fields in found.items():
                if path := fields.get("path"):
                    fields = self._document(site.folder, path) | fields
                yield record_of(fields, encodable(key), key)

    def _matched_by_globs(self, site: Site) -> dict[str, dict[str, Any]]:
        files = self._settings.files or []
        assert site.tracked
        found: dict[str, dict[str, Any]] = {}
        for glob in [files] if isinstance(files, str) else files:
            if not (paths := [path for path in site.tracked([glob]) if _is_file(site, path)]):
                raise SourceError(f"items.files: no committed file matches `{glob}`; mend the glob")
            found |= {path: {"path": path} for path in paths}
        return found

    def _named_by_command(self, site: Site) -> dict[str, dict[str, Any]]:
        ending = self._run(site)
        output = redact(processes.readable(b"\n".join([ending.stdout, ending.stderr])))
        lines = output.replace(f"{site.folder}/", "").splitlines()
        tracked = set(site.tracked([])) if site.tracked else None

        def path_of(name: str) -> str | None:
            path = os.path.normpath(name)
            return path if (tracked is None or path in tracked) and _is_file(site, path) else None

        mentions = self._matches(lines, path_of) if self._pattern else _mentions(lines, path_of)
        found: dict[str, dict[str, Any]] = {}
        for fields, message in mentions:
            key = fields[self._key if self._pattern else "path"]
            found.setdefault(key, fields | {"messages": []})["messages"].append(message)
        crashed = (
            ending.code is None or ending.code < 0 or (ending.code and _TRACEBACK in ending.stderr)
        )
        if crashed or ending.flooded or not found:
            problem = "did not finish its list" if found else "named no item"
            said = " ".join(filter(None, lines))[-500:]
            raise SourceError(
                f"items.command {problem} ({ending}: {said or 'no output'});"
                " mend the command, or set `pattern` or `timeout`"
            )
        return {
            key: fields | {"messages": "\n".join(fields["messages"])}
            for key, fields in found.items()
            # A note only explains a message about another file.
            if self._pattern or not all(map(_NOTE.search, fields["messages"]))
        }

    def _run(self, site: Site) -> processes.Ending:
        words = [word.replace("{quest}", str(self._folder)) for word in self._words]
        environment = processes.environment_without_keys()
        try:
            program = processes.Program([*site.wrapper, *words], site.folder, environment)
            return processes.run(program, self._settings.timeout)
        except processes.CannotStart as error:
            raise SourceError(f"items.command: {error}") from None

    def _matches(
        self, lines: list[str], path_of: Callable[[str], str | None]
    ) -> Iterator[tuple[dict[str, Any], str]]:
        assert self._pattern
        for line in lines:
            if (match := self._pattern.search(line)) and match[self._key]:
                fields = match.groupdict()
                if "path" in fields:
                    fields["path"] = path_of(fields["path"] or "")
                if fields.get("path", True):
                    yield fields, fields.pop("message", None) or line

    def _document(self, folder: Path, path: str) -> dict[str, Any]:
        if path != encodable(path):
            raise SourceError(f"{encodable(path)}: its name is not UTF-8; rename it")
        try:
            with (folder / path).open("rb") as file:
                return next(read_document(Reading(file, path, self._settings.encoding, ()))).fields
        except OSError as error:
            raise SourceError(f"cannot read {path}: {error.strerror}") from None


def _mentions(
    lines: list[str], path_of: Callable[[str], str | None]
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield the first file that each line names."""
    for before, line in zip(["", *lines], lines, strict=False):
        text = line.strip().removeprefix("--> ")
        place = re.split(r":\d|\(\d|: ", text, maxsplit=1)[0]
        names = [place, text.partition(": ")[2], *re.split(r"""[\s:(),'"`]+""", text)]
        # Lines that quote the source, as rustc's and ruff's do, report nothing.
        if not re.match(r"\d*\s*\|", text) and (
            path := next(filter(None, map(path_of, names)), None)
        ):
            is_below_its_message = line.lstrip().startswith("--> ")
            yield {"path": path}, f"{text}: {before}" if is_below_its_message else line


def _is_file(site: Site, path: str) -> bool:
    """A link is left out, since it may lead to any file on the machine."""
    if path.startswith(("/", "../")):
        return False
    full = site.folder.resolve() / path
    return full.is_file() and full.resolve() == full
