"""The `[answer]` table, or a class, as the shape that answers must have."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from reins.errors import QuestError, explain, nearest
from reins.gate.facts import Fact
from reins.gate.paths import WHOLE, parse_path, write_path
from reins.gate.shape import Format, Misfit, Shape
from reins.quest.files import QuestFiles


class AnswerSettings(Struct, frozen=True):
    schema: Any = None  # a table, the path of a JSON file, `file.py:Class`, or a class
    format: Format | None = None
    free: list[str] = []  # paths that `probe` leaves alone


def shape_of(settings: AnswerSettings, files: QuestFiles) -> Shape:
    schema = settings.schema
    if schema is None:
        return Shape(settings.format or "text")
    if isinstance(schema, str):
        schema = files.lookup(schema) if ".py:" in schema else _schema_file(schema, files)
    format = settings.format or "json"
    if isinstance(schema, dict | bool):
        return Shape(format, msgspec.to_builtins(schema))
    try:
        described, build = _pydantic(schema) if _is_pydantic(schema) else _plain_class(schema)
    except Exception as error:  # annotations are evaluated only now, and may raise anything
        raise QuestError(
            f"the answer's class cannot be described as JSON: {explain(error)}"
        ) from None
    if isinstance(schema, type):
        files.note_code(schema)
    return Shape(format, described, build)


def refuse_unknown_field(shape: Shape, path: str, setting: str) -> None:
    if unknown := shape.unknown_step(parse_path(path)):
        hint = nearest(*unknown) or f"; without a schema it is plain text, so drop `{setting}`"
        raise QuestError(f"the answer has no field `{unknown[0]}`{hint}")


def _schema_file(name: str, files: QuestFiles) -> Any:
    try:
        schema = json.loads(files.text(name))
    except (ValueError, RecursionError) as error:
        raise QuestError(f"{name} is not JSON: {error}") from None
    if not isinstance(schema, dict | bool):
        raise QuestError(f"{name} is not a JSON Schema; expected an object")
    return schema


def _is_pydantic(kind: Any) -> bool:
    return hasattr(kind, "model_json_schema") or any(
        map(_is_pydantic, getattr(kind, "__args__", ()))
    )


def _pydantic(kind: Any) -> tuple[dict[str, Any], Callable[[str], Any]]:
    import pydantic

    adapter = pydantic.TypeAdapter(kind)

    def build(answer: str) -> Any:
        try:
            return adapter.validate_json(answer)
        except pydantic.ValidationError as error:
            faults = error.errors()
            raise Misfit(
                [Fact(write_path(f["loc"]), f["msg"], f["input"]) for f in faults]
            ) from None

    return adapter.json_schema(), build


def _plain_class(kind: Any) -> tuple[dict[str, Any], Callable[[str], Any]]:
    decoder = msgspec.json.Decoder(kind)

    def build(answer: str) -> Any:
        try:
            return decoder.decode(answer)
        except msgspec.ValidationError as error:
            problem, where = re.fullmatch(r"(.*?)(?: - at `\$\.?(.*)`)?", str(error), re.S).groups()  # type: ignore[union-attr]
            raise Misfit([Fact(where or WHOLE, problem, json.loads(answer))]) from None

    schema = msgspec.json.schema(kind)
    # Services want the object itself at the root, not a reference to it.
    if reference := schema.pop("$ref", None):
        definitions = schema.pop("$defs")
        name = reference.rpartition("/")[2]
        recursive = f'"{reference}"' in json.dumps(definitions)
        schema = dict(definitions[name] if recursive else definitions.pop(name))
        schema |= {"$defs": definitions} if definitions else {}
    return schema, build
