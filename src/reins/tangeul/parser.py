"""From a document's outline to its statements."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Protocol, cast

from reins.errors import nearest
from reins.tangeul.conditions import read_condition
from reins.tangeul.outline import Entry, outline
from reins.tangeul.syntax import (
    Call,
    Case,
    Definition,
    Do,
    Document,
    Edge,
    Endpoint,
    InlineRule,
    Name,
    Node,
    Package,
    Requirement,
    Role,
    TangeulError,
    Threshold,
)
from reins.tangeul.validate import validate
from reins.tangeul.words import Words

SECTIONS = ("Subject", "See", "Definitions", "Rules", "Cases", "Provides", "Internal")
_ROLES = ("is a general rule", "is a counter rule", "is an except rule")
_INTERVAL = re.compile(r"(\d+(\.\d+)?\s*)?(ms|[smhd]|(second|minute|hour|day|week|month)s?)\b")


class _Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def line(self) -> int: ...


def parse(source: str, file: str, read: Callable[[str, str], list[Entry]] = outline) -> Document:
    """Parse and validate a document. `read` lets a caller cache the costly Markdown step."""
    sections = _in_order(read(source, file), file)

    def statements(section: str) -> list[Words]:
        entries = sections[section].children if section in sections else []
        return [Words(entry, file) for entry in entries]

    document = Document(
        file,
        _subject(statements("Subject")),
        _by_name(map(_package, statements("See")), file),
        _by_name(map(_definition, statements("Definitions")), file),
        _by_name(map(_rule, statements("Rules")), file),
        _by_name(map(_case, statements("Cases")), file),
        _by_name(map(_endpoint, statements("Provides")), file),
        tuple(map(_trigger, statements("Internal"))),
    )
    validate(document)
    return document


def _in_order(headings: list[Entry], file: str) -> dict[str, Entry]:
    sections: dict[str, Entry] = {}
    for heading in headings:
        name = heading.text
        if name not in SECTIONS:
            problem = f"unknown section `{name}`{nearest(name, SECTIONS)}"
            raise TangeulError(file, heading.line, problem)
        if any(SECTIONS.index(earlier) >= SECTIONS.index(name) for earlier in sections):
            problem = f"{name} is out of order; expected each once, as {', '.join(SECTIONS)}"
            raise TangeulError(file, heading.line, problem)
        sections[name] = heading
    for name in ("Subject", "Cases"):
        section = sections.get(name, Entry(1))
        if not section.children:
            raise TangeulError(file, section.line, f"expected a list under `## tangl:{name}`")
    return sections


def _by_name[Named: _Named](statements: Iterable[Named], file: str) -> dict[str, Named]:
    named: dict[str, Named] = {}
    for statement in statements:
        first = named.setdefault(statement.name, statement)
        if first is not statement:
            problem = f"`{statement.name}` is already declared on line {first.line}; rename one"
            raise TangeulError(file, statement.line, problem)
    return named


def _subject(statements: list[Words]) -> str:
    words, *others = statements
    if others:
        raise others[0].error("expected one statement under Subject")
    words.choose("this document is")
    name = words.name()
    words.end()
    return name


def _package(words: Words) -> Package:
    words.choose("see")
    alias = words.name()
    words.choose("from")
    package = Package(words.line, alias, words.name())
    words.end()
    return package


def _definition(words: Words) -> Definition:
    name = words.name()
    words.choose("means")
    if not words.peek():
        return Definition(words.line, name, fields=tuple(map(_field, words.nested())))
    value = _literal(words.free_text("a value", stop="as"), words)
    converter = words.dotted() if words.accept("as") else None
    words.end()
    return Definition(words.line, name, value, converter)


def _literal(text: str, statement: Words) -> Any:
    """Read a value or a list of them. Anything else, such as `30 days`, stays text."""
    words = Words(Entry(statement.line, text), statement.file)
    try:
        values = words.values()
        words.end()
    except TangeulError:
        return text
    plain = tuple(str(value) if isinstance(value, Name) else value for value in values)
    return plain[0] if len(plain) == 1 else plain


def _field(words: Words) -> Requirement:
    words.choose("has")
    name = words.name()
    if words.peek() != "as":
        raise words.expected('"as" and a type')
    return _requirement(words, name)


def _requirement(words: Words, name: str) -> Requirement:
    kind = words.free_text("a type", stop="").strip("`.") if words.accept("as") else None
    words.end()
    return Requirement(words.line, name, kind)


def _rule(words: Words) -> InlineRule:
    name = words.name()
    words.choose("when")
    return InlineRule(words.line, name, read_condition(words))


def _case(words: Words) -> Case:
    words.choose("in case of")
    name = words.name()
    requires: list[Requirement] = []
    nodes: list[Node] = []
    attacks: list[Edge] = []
    supersedes: list[Edge] = []
    steps: list[Do | Call] = []
    for line in words.nested():
        if line.at_name():
            subject = line.name()
            verb = line.choose(*_ROLES, "is required", "supersedes")
            if verb == "is required":
                requires.append(_requirement(line, subject))
            elif verb == "supersedes":
                supersedes.append(Edge(line.line, subject, line.name()))
            else:
                nodes.append(_node(line, subject, cast(Role, verb.split()[2])))
        elif (verb := line.choose("don't", "do not", "do", "undo", "run")) in ("do", "undo"):
            steps.append(_do(line, undo=verb == "undo"))
        elif verb == "run":
            case = line.name()
            steps.append(Call(line.line, _when(line), "run", case))
        else:
            target = line.name()
            attacks.append(Edge(line.line, _when(line), target))
        line.end()
    rank = {node: place for place, node in enumerate(_by_name(nodes, words.file))}
    steps.sort(key=lambda step: rank.get(step.node or "", 0))
    return Case(
        words.line,
        name,
        tuple(requires),
        tuple(nodes),
        tuple(attacks),
        tuple(supersedes),
        tuple(steps),
    )


def _when(words: Words) -> str:
    words.choose("when")
    return words.name()


def _node(words: Words, name: str, role: Role) -> Node:
    checking = words.name() if words.accept("checking") else None
    test = None if checking else words.dotted() if words.accept("using") else Name((name,))
    arguments: list[Name] = []
    while test and words.accept("and" if arguments else "with"):
        arguments.append(words.dotted())
    weight = words.number() if words.accept("qualified") else 1
    if not 0 <= weight <= 1:
        raise words.error(f"expected a weight from 0 to 1, found {weight}")
    level = words.choose("fail", "review") if words.accept(", level") else None
    return Node(words.line, name, role, test, tuple(arguments), checking, float(weight), level)


def _do(words: Words, undo: bool) -> Do:
    function = words.dotted()
    if undo:
        return Do(words.line, _when(words), "undo", function)
    once = words.accept("once")
    node = _when(words)
    threshold = None
    if words.accept("if"):
        threshold = Threshold(
            words.choose("at least", "above", "less than", "at most"), words.number()
        )
        words.choose("% certain")
        if not 0 <= threshold.percent <= 100:
            raise words.error(f"expected a certainty from 0 to 100%, found {threshold.percent}%")
    return Do(words.line, node, "do", function, once, threshold)


def _endpoint(words: Words) -> Endpoint:
    words.choose("provides")
    return _entry_point(words, words.name())


def _trigger(words: Words) -> Endpoint:
    if words.choose("on", "every") == "on":
        return _entry_point(words, f"on {words.free_text('an event', stop='')}")
    interval = words.free_text("an interval", stop="until")
    if not _INTERVAL.match(interval):
        raise words.error(f"expected an interval such as 30s or 2 hours, found {interval}")
    return _entry_point(words, f"every {interval}", words.name() if words.accept("until") else None)


def _entry_point(words: Words, name: str, until: str | None = None) -> Endpoint:
    requires: list[Requirement] = []
    calls: list[Call] = []
    for line in words.nested():
        if line.at_name():
            field = line.name()
            line.choose("is required")
            requires.append(_requirement(line, field))
        else:
            runs = line.choose("run", "check") == "run"
            calls.append(Call(line.line, None, "run" if runs else "check", line.name()))
            line.end()
    if not calls:
        raise words.error("expected a `run` or `check` beneath this line")
    return Endpoint(words.line, name, tuple(requires), tuple(calls), until)
