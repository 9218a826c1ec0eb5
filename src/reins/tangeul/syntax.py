"""A parsed document. Every statement keeps its line, for error messages."""

from typing import Any, Literal

from msgspec import Struct

from reins.errors import ReinsError

Role = Literal["general", "counter", "except"]


class TangeulError(ReinsError):
    """A document cannot be read, linked or run."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(f"{file}:{line}: {problem}")
        self.file = file
        self.line = line
        self.problem = problem


class Name(Struct, frozen=True):
    """A name in backticks, or several joined by dots: a function, a field or a definition."""

    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(self.parts)


class Package(Struct, frozen=True):
    line: int
    name: str
    path: str


class Requirement(Struct, frozen=True):
    """`N is required`, or a record's `has N`."""

    line: int
    name: str
    type: str | None


class Definition(Struct, frozen=True):
    line: int
    name: str
    value: Any = None
    converter: Name | None = None
    fields: tuple[Requirement, ...] = ()


class Comparison(Struct, frozen=True):
    line: int
    field: Name
    operator: str
    values: tuple[Any, ...]  # literals and Names
    text: str


class Junction(Struct, frozen=True):
    word: Literal["and", "or", "not"]
    terms: tuple[Condition, ...]


Condition = Comparison | Junction


class InlineRule(Struct, frozen=True):
    line: int
    name: str
    condition: Condition


class Node(Struct, frozen=True):
    """A claim, a rebuttal or an exception. It has a test or checks another case."""

    line: int
    name: str
    role: Role
    test: Name | None
    arguments: tuple[Name, ...] = ()
    checking: str | None = None
    weight: float = 1.0
    level: str | None = None


class Edge(Struct, frozen=True):
    """`source` attacks or supersedes `target`."""

    line: int
    source: str
    target: str


class Threshold(Struct, frozen=True):
    operator: str
    percent: float


class Do(Struct, frozen=True):
    line: int
    node: str
    kind: Literal["do", "undo"]
    function: Name
    once: bool = False
    threshold: Threshold | None = None


class Call(Struct, frozen=True):
    """`run C` or `check C`; inside a case it hangs on a node."""

    line: int
    node: str | None
    kind: Literal["run", "check"]
    case: str


class Case(Struct, frozen=True):
    line: int
    name: str
    requires: tuple[Requirement, ...]
    nodes: tuple[Node, ...]
    attacks: tuple[Edge, ...]
    supersedes: tuple[Edge, ...]
    steps: tuple[Do | Call, ...]  # in firing order: by node, then as written


class Endpoint(Struct, frozen=True):
    """A `provides` entry, or a trigger in Internal."""

    line: int
    name: str
    requires: tuple[Requirement, ...]
    calls: tuple[Call, ...]
    until: str | None = None


class Document(Struct, frozen=True):
    file: str
    subject: str
    packages: dict[str, Package]
    definitions: dict[str, Definition]
    rules: dict[str, InlineRule]
    cases: dict[str, Case]
    endpoints: dict[str, Endpoint]
    triggers: tuple[Endpoint, ...]

    def error(self, line: int, problem: str) -> TangeulError:
        return TangeulError(self.file, line, problem)

    def qualified(self, function: Name) -> str:
        """Name a function by its package's path, whatever alias the document chose."""
        *alias, name = function.parts
        return f"{self.packages[alias[0]].path}.{name}" if alias else name
