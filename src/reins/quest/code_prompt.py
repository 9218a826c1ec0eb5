"""A code quest's prompt: the task, and then the files that the item may change."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from reins.errors import ReinsError
from reins.gate.shape import Shape
from reins.text import one_line
from reins.turn.compose import CannotCompose, Composer, Task
from reins.turn.log import Log, Request
from reins.workspace.workspace import Workspace

_MAY_CHANGE = "\n\nYou may change only: "


class CodeComposer(Composer):
    def __init__(
        self,
        task: Task,
        manual: str,
        shape: Shape,
        coaching: Mapping[str, str],
        workspace: Workspace,
    ) -> None:
        super().__init__(task, manual, shape, (), coaching)
        self._workspace = workspace

    def compose(self, item: str, log: Log) -> Request:
        request = super().compose(item, log)
        # Older ledgers hold rounds that were asked without the line, and those must still audit.
        if any(each.request and _MAY_CHANGE not in each.request.task for each in log):
            return request
        try:
            globs = self._workspace.editable(msgspec.json.decode(item))
        except ReinsError as error:
            raise CannotCompose(f"workspace.editable: {error}") from None
        return replace(request, task=request.task + _MAY_CHANGE + one_line(", ".join(globs)))

    def as_first_worded(self, composed: Request, log: Log) -> Request:
        task = composed.task.rsplit(_MAY_CHANGE, 1)[0]
        return replace(super().as_first_worded(composed, log), task=task)
