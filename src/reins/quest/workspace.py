"""The `[workspace]` table, which makes a quest a code quest."""

from collections.abc import Mapping, Sequence
from typing import Any

from reins.errors import QuestError
from reins.gate.shape import Shape
from reins.quest.files import QuestFiles
from reins.quest.task import Template
from reins.settings import read_table
from reins.text import one_line
from reins.turn.compose import Task
from reins.workspace.workspace import Workspace, WorkspaceSettings


def workspace_of(table: Any, files: QuestFiles, name: str, file: str) -> Workspace:
    place = f"{file}: [workspace]"
    settings = read_table(table, WorkspaceSettings, place)
    globs = [settings.editable] if isinstance(settings.editable, str) else settings.editable
    workspace = Workspace(settings, files.folder, name, [Template(glob, place) for glob in globs])
    # An agent can write through the link, and the gate's programs live there.
    for shared in settings.share:
        files.note_folder(f"the shared folder {shared}", workspace.origin.folder / shared)
    return workspace


def shape_for_code(answer: Mapping[str, Any], examples: Sequence[Any], file: str) -> Shape:
    if answer.get("format", "patch") not in ("patch", "files") or "schema" in answer or examples:
        raise QuestError(
            f"{file}: with a [workspace] the answer is a patch, so it has no schema or worked"
            ' examples, and its format is "patch" or "files"'
        )
    return Shape(answer.get("format", "patch"))


def naming_files(task: Task, workspace: Workspace) -> Task:
    """Have a task end with the files that may change, which a FAIL would otherwise have to tell."""

    def named(item: dict[str, Any]) -> str:
        globs = one_line(", ".join(workspace.editable(item)))
        return task(item) + f"\n\nYou may change only: {globs}"

    return named
