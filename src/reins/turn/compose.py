"""From an item and its Log to a request, and to the model that should get it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from reins.errors import ReinsError, explain
from reins.gate.files import INSTRUCTION
from reins.gate.shape import Shape
from reins.turn.examples import shown_already
from reins.turn.feedback import render
from reins.turn.log import Log, Request, last_judgement, tries_spent

Task = Callable[[dict[str, Any]], str]


class CannotCompose(ReinsError):
    """The task cannot be written for this item."""


class Example(Struct, frozen=True):
    item: str  # as JSON
    reply: str


class Rung(Struct, frozen=True):
    """Move to `model` after so many FAILs whose root cause is in `on`; any, if that is empty."""

    model: Any
    on: frozenset[str]
    after: int


class Composer:
    """What is the same for all items goes in `system`, so that providers' prefix caches hit."""

    def __init__(
        self,
        task: Task,
        manual: str,
        shape: Shape,
        examples: Sequence[Example],
        coaching: Mapping[str, str],
    ) -> None:
        self._task = task
        self._manual = manual.strip()
        self._shape = shape
        self._coaching = coaching
        self.examples = examples
        schema = shape.schema
        self._schema = None if schema is None else msgspec.json.encode(schema).decode()

    @cached_property
    def system(self) -> str:
        replies = [example.reply for example in self.examples]
        with_schema = not shown_already(self._shape, self._manual, replies)
        parts = [self._manual]
        if self._shape.format == "code":
            parts.append("Reply with the code in one fenced block.")
        elif self._shape.edits_trees:
            parts.append("Do the task by editing the files in the checkout that you are given.")
        elif self._shape.format == "files":
            parts.append(INSTRUCTION)
        elif self._shape.format == "json" and self._schema and with_schema:
            parts.append(f"Reply with JSON alone, fitting this JSON Schema:\n{self._schema}")
        elif self._shape.format == "json":
            parts.append("Reply with JSON alone.")
        for example in self.examples:
            parts += [
                f"Example task:\n{self.task(example.item)}",
                f"Example answer:\n{example.reply}",
            ]
        return "\n\n".join(filter(None, parts))

    def task(self, item: str) -> str:
        try:
            text = self._task(msgspec.json.decode(item))
            if not isinstance(text, str):
                raise ReinsError(f"expected text, got {type(text).__name__}")
            text.encode()
        except Exception as error:
            raise CannotCompose(f"the task cannot be written: {explain(error)}") from error
        return text

    def compose(self, item: str, log: Log) -> Request:
        tries = tries_spent(log)
        return Request(self.system, self.task(item), self._tail(log, tries), self._schema, tries)

    def _tail(self, log: Log, refusals: int) -> str:
        if not (failure := last_judgement(log)):
            return ""
        coaching = self._coaching.get(failure.root_cause or "", "").strip()
        preface = f"{refusal(refusals)} {coaching}".strip()
        return f"{preface}\n{render(failure)}"


def refusal(count: int) -> str:
    """The count keeps each prompt unlike all before it, even when the facts are the same."""
    return f"Your last {f'{count} answers were' if count > 1 else 'answer was'} refused."


def climb(ladder: Sequence[Rung], log: Log) -> Rung | None:
    """Return the highest rung that the Log has earned."""
    causes = [a.judgement.root_cause for a in log if a.judgement and a.judgement.root_cause]
    for rung in reversed(ladder):
        if sum(not rung.on or cause in rung.on for cause in causes) >= rung.after:
            return rung
    return None
