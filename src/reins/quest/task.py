"""The task as a Jinja template. An item's text is a value in it, and is never itself rendered."""

from typing import Any

import minijinja

from reins.errors import QuestError, ReinsError, nearest


class Template:
    def __init__(self, source: str, place: str) -> None:
        self._environment = minijinja.Environment(undefined_behavior="strict", debug=True)
        try:
            self._environment.add_template("task", source)
        except minijinja.TemplateError as error:
            raise QuestError(f"{place}: line {error.line} of the task: {error.detail}") from None
        names = self._environment.undeclared_variables_in_template("task")
        self.fields = sorted(names - {"item", "range", "dict", "namespace", "loop"})
        self._names_the_item = "item" in names

    def __call__(self, item: dict[str, Any]) -> str:
        values = {"item": item, **item} if self._names_the_item else item
        try:
            return self._environment.render_template("task", **values)
        except minijinja.TemplateError as error:
            absent = [
                name for name in self.fields if name not in item and f"`{name}" in error.message
            ]
            hint = nearest(absent[0], item) if absent else ""
            raise ReinsError(f"line {error.line}: {error.detail or error.kind}{hint}") from None
