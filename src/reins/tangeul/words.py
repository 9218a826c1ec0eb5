"""Reading one statement word by word."""

import re
from collections.abc import Iterable
from typing import Any

from reins.errors import nearest
from reins.tangeul.outline import Entry
from reins.tangeul.syntax import Name, TangeulError
from reins.text import clip

_TOKEN = re.compile(
    r"""`[^`]*` | "(?:[^"\\]|\\.)*+" | \u201c[^\u201c\u201d]*\u201d
        | -?\d{1,100}(?:\.\d+)?(?![\w:/-]) | \w[\w'\u2019:/-]* | \S""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?\d{1,100}(\.\d+)?")
_CONSTANTS = {"true": True, "false": False}


class Words:
    """A cursor over a list item. Each method consumes what it names, or says what it expected."""

    def __init__(self, entry: Entry, file: str) -> None:
        self.entry = entry
        self.file = file
        self.line = entry.line
        self._tokens = list(_TOKEN.finditer(entry.text))
        self.position = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.position + ahead
        return self._tokens[at][0] if at < len(self._tokens) else ""

    def since(self, start: int) -> str:
        """Return the text as typed, from an earlier position up to the cursor."""
        return self.entry.text[self._tokens[start].start() : self._tokens[self.position - 1].end()]

    def error(self, problem: str) -> TangeulError:
        return TangeulError(self.file, self.line, problem)

    def expected(self, what: str, hint: str = "") -> TangeulError:
        found = clip(self.peek(), 60) or "the end of the line"
        return self.error(f"expected {what}, found {found}{hint}")

    def accept(self, phrase: str) -> bool:
        wanted = phrase.lower().split()
        for ahead, word in enumerate(wanted):
            if self.peek(ahead).lower().replace("\u2019", "'") != word:
                return False
        self.position += len(wanted)
        return True

    def choose(self, *phrases: str) -> str:
        for phrase in phrases:
            if self.accept(phrase):
                return phrase
        upcoming = " ".join(map(self.peek, range(max(len(p.split()) for p in phrases))))
        hint = nearest(upcoming, phrases) if len(phrases) > 2 else ""
        raise self.expected(_either(phrases), hint if hint.endswith("?") else "")

    def at_name(self) -> bool:
        return len(self.peek()) > 1 and self.peek().startswith("`")

    def name(self) -> str:
        if not self.at_name() or not self.peek()[1:-1].strip():
            raise self.expected("a name in backticks")
        return self._take()[1:-1].strip()

    def dotted(self) -> Name:
        parts = [self.name()]
        while self.peek() == "." and self.peek(1):
            self._take()
            parts.append(self.name())
        return Name(tuple(parts))

    def number(self) -> int | float:
        found = _NUMBER.fullmatch(self.peek())
        if not found:
            raise self.expected("a number")
        return float(self._take()) if found[1] else int(self._take())

    def value(self) -> Any:
        """Read a number, a text in quotes, true, false, or the Name of a definition or field."""
        token = self.peek()
        if self.at_name():
            return self.dotted()
        if len(token) > 1 and token[0] in '"\u201c':
            return re.sub(r'\\(["\\])', r"\1", self._take()[1:-1])
        if token.lower() in _CONSTANTS:
            return _CONSTANTS[self._take().lower()]
        if _NUMBER.fullmatch(token):
            return self.number()
        raise self.expected("a number, a text in double quotes, true, false or a name in backticks")

    def values(self) -> tuple[Any, ...]:
        bracketed = self.accept("[")
        values = [self.value()]
        while self.accept(","):
            values.append(self.value())
        if bracketed:
            self.choose("]")
        return tuple(values)

    def free_text(self, what: str, stop: str) -> str:
        """Read whatever was typed, up to the word `stop` before a name, or the end."""
        start = self.position
        while self.peek() and not (self.peek() == stop and self.peek(1).startswith("`")):
            self._take()
        if self.position == start:
            raise self.expected(what)
        return self.since(start)

    def end(self) -> None:
        """Finish a statement that has nothing nested in it."""
        if self.nested(required=False):
            line = self.entry.children[0].line
            raise TangeulError(self.file, line, f"nothing can be nested in line {self.line}")

    def nested(self, required: bool = True) -> list[Words]:
        """Finish a statement, and return those nested in it."""
        self.accept(".")
        if self.peek():
            raise self.expected("the end of the statement")
        if required and not self.entry.children:
            raise self.error("expected a list indented beneath this line")
        return [Words(child, self.file) for child in self.entry.children]

    def _take(self) -> str:
        self.position += 1
        return self._tokens[self.position - 1][0]


def _either(phrases: Iterable[str]) -> str:
    *others, last = (f'"{phrase}"' for phrase in phrases)
    return f"{', '.join(others)} or {last}" if others else last
