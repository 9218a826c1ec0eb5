"""A quest's settings, checked and turned into everything that a turn needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from reins.errors import QuestError, ReinsError, SourceError, nearest
from reins.gate.gate import Gate
from reins.gate.paths import MISSING, parse_path, select, write_path
from reins.gate.shape import Shape
from reins.ledger.results import RESULTS_FILE
from reins.ledger.revisions import Fingerprint
from reins.ledger.rounds import Row
from reins.plain import encode
from reins.quest.answer import AnswerSettings, shape_of
from reins.quest.cluster import ClusterSettings
from reins.quest.files import QuestFiles
from reins.quest.grounds import grounds_of
from reins.quest.rules import gate_of
from reins.quest.task import Template
from reins.settings import read_table
from reins.sources.items import ItemSettings, Source
from reins.sources.records import record_of
from reins.turn.compose import CannotCompose, Composer, Example, Rung, Task
from reins.turn.log import Request, known_values
from reins.turn.turn import Turn

if TYPE_CHECKING:
    from reins.quest.narrowing import Narrowing
    from reins.workspace.workspace import Workspace


class QuestSettings(Struct, frozen=True, kw_only=True):
    """The top level of `quest.toml`."""

    name: str | None = None
    task: Any
    manual: str = ""
    model: Any = None
    tries: Annotated[int, Meta(ge=1, le=1000)] = 3
    files: list[str] = []
    items: Any = {}
    answer: Any = {}
    examples: list[Any] = []
    rules: list[Any] = []
    escalate: list[Any] = []
    workspace: Any = None
    grounds: dict[str, Any] = {}
    cluster: Any = {}


class ExampleSettings(Struct, frozen=True):
    item: Any
    answer: Any


class RungSettings(Struct, frozen=True):
    model: Any
    on: list[str] = []
    after: Annotated[int, Meta(ge=1)] = 1


class Definition:
    def __init__(
        self,
        table: Mapping[str, Any],
        files: QuestFiles,
        file: str,
        declared: Mapping[str, Any] = {},
    ) -> None:
        self.settings = settings = read_table(table, QuestSettings, file)
        self.declared = declared  # the part of the table that was given in Python
        self.cluster = read_table(settings.cluster, ClusterSettings, f"{file}: [cluster]")
        self.file = file
        self.files = files
        self.folder = files.folder
        self.name = settings.name or "quest"
        self.tries = settings.tries
        self.model = settings.model
        for name in settings.files:
            files.note(name)
        task = self._task(settings.task)
        self._task_fields = task.fields if isinstance(task, Template) else []
        answer = read_table(settings.answer, AnswerSettings, f"{file}: [answer]")
        shape, self.free = shape_of(answer, files), answer.free
        self.workspace: Workspace | None = None
        start = None
        if settings.workspace is not None:
            from reins.quest.start import checkout_of_start
            from reins.quest.workspace import naming_files, shape_for_code, workspace_of

            self.workspace = workspace_of(settings.workspace, files, self.name, file)
            start = partial(checkout_of_start, self.workspace, self.folder)
            shape = shape_for_code(settings.answer, settings.examples, file)
            task = naming_files(task, self.workspace)
        elif shape.is_patch:
            raise QuestError(f"{file}: the format `{shape.format}` needs a [workspace]")
        grounds = grounds_of(settings.grounds, shape, files, file) if settings.grounds else {}
        self.gate: Gate = gate_of(settings.rules, shape, grounds, files, file)
        self.ladder = [self._rung(each, n) for n, each in enumerate(settings.escalate, 1)]
        examples = [self._example(each, n, shape) for n, each in enumerate(settings.examples, 1)]
        coaching = {rule.id: rule.coaching for rule in self.gate.rules.values()}
        self.composer = Composer(task, settings.manual, shape, examples, coaching)
        self._rule_fields = {
            path: rule.id for rule in self.gate.rules.values() for path in rule.item_fields
        }
        self._presumed = self.gate.screening.argument.presumed | self.gate.judging.argument.presumed
        tops = (parse_path(path)[0] for path in self._rule_fields)
        self.source = Source(
            read_table(settings.items, ItemSettings, f"{file}: [items]"),
            self.folder,
            [
                *self._task_fields,
                *(top for top in tops if isinstance(top, str)),
                *sorted(self._presumed),
            ],
            {*files.paths, self.folder / RESULTS_FILE},
            start,
        )
        if shape.build:
            files.parts["the answer's class"] = encode(shape.schema)
        self.fingerprint = Fingerprint(self.name, dict(files.parts))

    def rows(self, given: Sequence[Any] = ()) -> Iterator[Row]:
        """Read items, refusing any that the task or a rule could not work with."""
        task_fields = set(self._task_fields)
        key_of = self.source.key_of
        unseen = set(self._presumed)
        record = None
        for record in self.source.records(given):
            if unseen:
                unseen.difference_update(record.fields)
            key = key_of(record)
            # A template may do without a field, so only rendering can tell.
            if not task_fields <= record.fields.keys():
                try:
                    self.composer.task(record.json)
                except CannotCompose as error:
                    raise SourceError(f"{record.origin}: {error}") from None
            for path, rule in self._rule_fields.items():
                if path not in record.fields:
                    _require(record.fields, path, rule, record.origin)
            if self.workspace:
                _require_editable(self.workspace, record.json, record.origin)
            yield key, record.origin, record.json
        if unseen and record and not given:
            # Left alone, such a condition would come out the same for every item.
            name = min(unseen)
            raise QuestError(
                f"{self.file}: a condition reads `{name}`, which no item has and no schema lists;"
                f" write `item.{name}` or `answer.{name}` if that is meant"
                f"{nearest(name, record.fields)}"
            )

    def resolve(self, model: Any) -> Any:
        """Turn `python:FILE.py:NAME` into its function; the generator is no part of a revision."""
        if isinstance(model, str) and model.startswith("python:"):
            return QuestFiles(self.folder).lookup(model.removeprefix("python:"))
        if not isinstance(model, str) and not callable(model):
            raise QuestError(f"{self.file}: a model is BACKEND:NAME or a function, not {model!r}")
        return model

    def narrowed(self, request: Request, turn: Turn, patient: bool = False) -> Request:
        """Return a retry for a backend that can be held to a schema, or the request itself."""
        if turn.log and self._narrowing:
            request = self._narrowing(request, turn.item.json, turn.log, patient)
        if known := known_values(turn.log, turn.terms.revision):
            from reins.quest.known_values import with_known_values

            request = with_known_values(request, self.gate.shape.schema, known)
        return request

    @cached_property
    def _narrowing(self) -> Narrowing | None:
        # Only an optional check can narrow, and other quests are spared the imports.
        if not any(getattr(rule.check, "optional", False) for rule in self.gate.rules.values()):
            return None
        from reins.quest.narrowing import Narrowing

        return Narrowing(self.gate, self.ladder)

    def _task(self, task: Any) -> Task:
        if isinstance(task, str) and task.strip():
            return Template(task, self.file)
        if not callable(task):
            raise QuestError(
                f"{self.file}: `task` is a template, or in Python a function of the item"
            )
        self.files.note_code(task)
        function: Task = task
        return function

    def _rung(self, table: Any, number: int) -> Rung:
        place = f"{self.file}: escalate {number}"
        rung = read_table(table, RungSettings, place)
        for cause in rung.on:
            if cause not in self.gate.rules:
                raise QuestError(
                    f"{place}: unknown rule `{cause}`{nearest(cause, self.gate.rules)}"
                )
        return Rung(rung.model, frozenset(rung.on), rung.after)

    def _example(self, table: Any, number: int, shape: Shape) -> Example:
        place = f"{self.file}: example {number}"
        example = read_table(table, ExampleSettings, place)
        return Example(record_of(example.item, place, "").json, as_reply(example.answer, shape))


def as_reply(answer: Any, shape: Shape) -> str:
    """Write an answer as a model should. Text is taken as it is, so TOML can give JSON's null."""
    if not isinstance(answer, str):
        return msgspec.json.format(encode(answer), indent=0).decode()
    if shape.format == "code" and not answer.lstrip().startswith("```"):
        return f"```\n{answer.rstrip()}\n```"
    if (
        shape.format == "json"
        and isinstance(shape.schema, dict)
        and shape.schema.get("type") == "string"
    ):
        return json.dumps(answer, ensure_ascii=False)
    return answer.strip()


def _require_editable(workspace: Workspace, item: str, origin: str) -> None:
    """No patch could pass for an item that may change nothing, so no model is paid for one."""
    try:
        globs = workspace.editable(msgspec.json.decode(item))
    except ReinsError as error:
        raise SourceError(f"{origin}: workspace.editable: {error}") from None
    if not globs:
        raise SourceError(
            f"{origin}: workspace.editable names no file of the repository for this item;"
            " give paths from the repository's top folder, neither absolute nor through `..`"
        )


def _require(fields: dict[str, Any], path: str, rule: str, origin: str) -> None:
    for place, value in select(fields, path):
        if value is MISSING:
            name = write_path(place)
            raise SourceError(
                f"{origin}: no field `{name}` for rule `{rule}`{nearest(name, fields)}"
            )
