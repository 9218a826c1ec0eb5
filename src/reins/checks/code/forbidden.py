"""`forbid_added`: the patch adds no suppression comment, skip or other pattern."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import msgspec

from reins.checks.check import Check, change_of
from reins.checks.command.output import MAX_FACTS
from reins.checks.patterns import compiled, in_time
from reins.checks.references import Place
from reins.errors import QuestError, nearest
from reins.gate.change import Change
from reins.gate.facts import Fact
from reins.gate.rules import Trial
from reins.text import clip

SETS = {
    "suppressions": [
        # Python
        r"#\s*(?:type|ty|pyright|pyrefly)\s*:\s*ignore|#\s*(?:mypy|pyright)\s*:|\bno_type_check",
        r"(?i:#\s*(?:(?:ruff|flake8)\s*[:=]\s*)?noqa)|#\s*(?:ruff|pylint|pytype)\s*:\s*(?:disable|skip|ignore|file-ignore)",
        r"#\s*(?:nosec|pyre-(?:ignore|fixme|unsafe))\b|#\s*(?:ruff\s*:\s*)?(?:fmt|isort|yapf)\s*:\s*(?:off|skip|disable)",
        r"(?i:#\s*pragma[:\s]?\s*no\s*(?:cover|branch))",
        # JavaScript and TypeScript
        r"@ts-(?:ignore|nocheck|expect-error)|\b(?:eslint|oxlint|stylelint)-disable|/\*\s*eslint\s",
        r"\btslint:disable|\b(?:biome|prettier|deno-lint)-ignore|\$Flow(?:FixMe|ExpectedError)",
        r"(?://|/\*)\s*(?:istanbul|c8|v8)\s+ignore",
        # Go, Rust, C and C++
        r"//\s*(?:nolint|lint:(?:file-)?ignore)\b|#!?\[\s*(?:cfg_attr\(.{0,200})?(?:allow|expect)\s*\(",
        r"\bNOLINT|\bcppcheck-suppress|\bLCOV_EXCL|\bpragma\W+(?:GCC|clang)\s+diagnostic\s+ignored",
        # C#, Java, Kotlin, Swift, Ruby, PHP, shell, and tools for any language
        r"#\s*pragma\s+warning\W+(?:disable|suppress)|#nullable\s+disable|\bSuppressMessage\b",
        r"@(?:file:|[\w.]+\.)?Suppress(?:Warnings|FBWarnings|Lint)?\b|\bNOPMD\b|CHECKSTYLE:\s?OFF",
        r"\b(?:swiftlint|rubocop|standard|phpcs)\s*:\s*(?:disable|todo|ignore)|:nocov:",
        r"@(?:phpstan-ignore|psalm-suppress)|\bshellcheck\s+disable|\bNOSONAR\b|\bnosemgrep\b",
    ],
    "skips": [
        # Python
        r"\b(?:mark|pytest|unittest)\s*\.\s*(?:skip|xfail|importorskip)|\b[Ss]kipTest\b",
        r"@\s*(?:skip(?:If|Unless)?|xfail)\b|\bexpectedFailure\b|\b__test__\s*=|\bcollect_ignore",
        # JavaScript, TypeScript and Ruby
        r"\b(?:it|test|describe|context|suite)(?:\.\w+)?\.(?:skip|skipIf|only|todo|fixme|failing|fails)\b",
        r"^\s*(?:[xf](?:it|describe)|xtest|xcontext|skip|pending)[\s(]*['\"`]|\bthis\.skip\(",
        # Go, Rust, C++, Java, C#, Swift and PHP
        r"\b[tb]\.Skip(?:f|Now)?\(|//\s*(?:go:|\+)build\s+ignore|#\[\s*(?:cfg_attr\(.{0,200})?ignore\b",
        r"\bGTEST_SKIP\b|\bTEST\w*\(.{0,200}\bDISABLED_|@(?:[\w.]+\.)?(?:Disabled\w*|Ignore)\b",
        r"\[Ignore\b|\b(?:Fact|Theory)\s*\(\s*Skip\b|\bXCTSkip|\bmarkTest(?:Skipped|Incomplete)\b",
    ],
}


class ForbidAdded(Check, kw_only=True):
    """A line that is edited may keep what it had: from the match to its end, it stays the same."""

    sets: list[str] = msgspec.field(default_factory=lambda: list(SETS))
    patterns: list[str] = []  # noqa: RUF012

    coaching = "Take out what the facts point to, and mend the fault that it would hide."
    needs_change = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.sets:
            if name not in SETS:
                raise QuestError(f"unknown set `{name}`{nearest(name, SETS)}")
        self._forbidden = {
            **{f"no added {name}": compiled("|".join(SETS[name])) for name in self.sets},
            **{f"no added match for {pattern}": compiled(pattern) for pattern in self.patterns},
        }
        if not self._forbidden:
            raise QuestError("nothing is forbidden; give `sets` or `patterns`")

    def wants(self) -> str:
        return ", and ".join(self._forbidden)

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        return islice(self._offences(change_of(trial), trial), MAX_FACTS)

    def _offences(self, change: Change, trial: Trial) -> Iterator[Fact]:
        for path, lines in groupby(change.added_lines(), lambda line: line[0]):
            marked = [(n, text, mark) for _, n, text in lines for mark in self._marks(text, trial)]
            if not marked:
                continue
            removed = _lines(change.before(path)) - _lines(change.after(path))
            kept = Counter(mark for text in removed.elements() for mark in self._marks(text, trial))
            for number, text, mark in marked:
                kept[mark] -= 1
                if kept[mark] < 0:
                    yield Fact(
                        f"{path}:{number}", self.expected or mark[0], clip(text.strip(), 500)
                    )

    def _marks(self, line: str, trial: Trial) -> Iterator[tuple[str, ...]]:
        """Yield what each match offends, with enough of its line to know it again after an edit."""
        # Python reads full-width letters as plain ones, and in UTF-16 NULs lie between letters.
        line = unicodedata.normalize("NFKC", line.replace("\0", ""))
        for expected, pattern in self._forbidden.items():
            if found := in_time(pattern.search, line, trial):
                yield expected, line[found.start() :].rstrip(), *re.findall(r"\w+", line)[:2]


def _lines(content: bytes | None) -> Counter[str]:
    return Counter((content or b"").decode(errors="replace").replace("\r\n", "\n").split("\n"))
