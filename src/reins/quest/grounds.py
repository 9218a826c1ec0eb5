"""The `[grounds]` tables."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from reins.checks.grounds import KINDS, Seconds
from reins.checks.grounds.function import ask
from reins.errors import QuestError, nearest
from reins.gate.rules import Ground
from reins.gate.shape import Shape
from reins.quest.answer import refuse_unknown_field
from reins.quest.files import QuestFiles
from reins.settings import read_table


class GroundSettings(Struct, frozen=True, kw_only=True):
    """What any ground may say. A kind adds settings of its own."""

    kind: Any  # a name in KINDS, `file.py:name` or a function
    of: str = ""  # a path in the answer; left out, the whole answer
    expected: str | None = None


class FunctionGroundSettings(Struct, frozen=True):
    timeout: Seconds = 30


def grounds_of(
    tables: Mapping[str, Any], shape: Shape, files: QuestFiles, file: str
) -> dict[str, Ground]:
    return {
        name: _ground(name, table, shape, files, f"{file}: [grounds.{name}]")
        for name, table in tables.items()
    }


def _ground(name: str, table: Any, shape: Shape, files: QuestFiles, place: str) -> Ground:
    kind = _settings_of(table.get("kind") if isinstance(table, Mapping) else None, place)
    settings = read_table(table, GroundSettings, place, kind.__struct_encode_fields__)
    own: Any = read_table(table, kind, place, GroundSettings.__struct_fields__)
    try:
        refuse_unknown_field(shape, settings.of, "of")
        if isinstance(own, FunctionGroundSettings):
            fetch = partial(ask, *_function(settings.kind, files), own.timeout)
            expected = f"something that `{name}` finds"
        else:
            fetch, expected = own.fetch, own.expected
    except QuestError as error:
        raise QuestError(f"{place}: {error}") from None
    return Ground(
        of=settings.of,
        fetch=fetch,
        expected=settings.expected or expected,
    )


def _settings_of(kind: Any, place: str) -> type[Struct]:
    if not isinstance(kind, str) or ".py:" in kind:
        return FunctionGroundSettings
    if kind not in KINDS:
        raise QuestError(f"{place}: unknown kind `{kind}`{nearest(kind, [*KINDS, 'FILE.py:NAME'])}")
    return KINDS[kind]


def _function(given: Any, files: QuestFiles) -> tuple[Callable[..., Any], int]:
    """Return the function, and how many arguments it takes."""
    function = files.lookup(given) if isinstance(given, str) else given
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        arguments = 2 if "item" in list(signature.parameters)[1:] else 1
        signature.bind(*range(arguments))
    except TypeError, ValueError:
        raise QuestError("expected a function of (value) or of (value, item)") from None
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise QuestError("a ground is a plain function that returns what it found")
    files.note_code(function)
    return function, arguments
