"""The form that an answer must have before any of the quest's own rules sees it."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from reins.gate.facts import Fact
from reins.gate.paths import EACH, Step
from reins.gate.reading import Answer, read_code, read_json, read_text

if TYPE_CHECKING:
    from reins.gate.schema import Validator

Format = Literal["text", "code", "json", "patch", "files"]
Schema = dict[str, Any] | bool

_KEYWORD = re.compile(
    r"type|enum|const|required|format|pattern|multipleOf|not|if|then|else|(all|any|one)Of|contains"
    r"|(min|max|exclusiveM)\w+|\w*([pP]roperties|[iI]tems)|propertyNames|(dependen|content)\w+"
    r"|\$(ref|dynamicRef)"
)
_COMBINING = {"$ref", "allOf", "anyOf", "oneOf", "then", "else", "patternProperties"}


class Misfit(Exception):
    """An answer meets the schema, but the class that the schema came from refuses it."""

    def __init__(self, facts: list[Fact]) -> None:
        self.facts = facts


class Shape:
    """A format, perhaps a JSON Schema, and perhaps a class that Python rules get the answer as."""

    def __init__(
        self,
        format: Format,
        schema: Schema | None = None,
        build: Callable[[str], Any] | None = None,
    ) -> None:
        self.format = format
        self.schema = schema
        self.build = build
        self.is_patch = format in ("patch", "files")
        self.edits_trees = format == "patch"  # rather than replying with whole files
        self._wants_object = isinstance(schema, dict) and schema.get("type") == "object"

    @cached_property
    def validator(self) -> Validator:
        from reins.gate.schema import Validator

        return Validator(self.schema)

    @property
    def asserts_something(self) -> bool:
        """False with no schema, an empty one, or one whose keywords are all misspelt."""
        if not isinstance(self.schema, dict):
            return self.schema is False
        return any(map(_KEYWORD.fullmatch, self.schema))

    def read(self, raw: str) -> Answer:
        if self.format == "json":
            return read_json(raw, self._wants_object)
        return read_code(raw) if self.format == "code" else read_text(raw)

    def breaches(self, value: Any) -> list[Fact]:
        return [] if self.schema is None else self.validator.breaches(value)

    def unknown_step(self, steps: tuple[Step, ...]) -> tuple[str, list[str]] | None:
        """Find a name in a path that the schema does not list, with the names that it does."""
        if self.format != "json":
            return (str(steps[0]), []) if steps else None
        schema: Any = self.schema
        for step in steps:
            if not isinstance(schema, dict) or _COMBINING & schema.keys():
                return None
            if step is EACH or isinstance(step, int):
                schema = schema.get("items")
            elif not (names := schema.get("properties")) or schema.get("additionalProperties"):
                return None
            elif step not in names:
                return None if step in schema.get("required", ()) else (str(step), list(names))
            else:
                schema = names[step]
        return None
