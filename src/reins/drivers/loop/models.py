"""The backends that a run may call."""

from reins.backends.backend import Backend
from reins.backends.registry import DEFAULT_MODEL, Model, backend_for
from reins.errors import QuestError
from reins.quest.definition import Definition


def backends_of(quest: Definition, model: Model | None) -> list[Backend]:
    """Return one for `model`, or else the quest's own, and then one for each rung of the ladder."""
    models = [model or quest.model or DEFAULT_MODEL, *(rung.model for rung in quest.ladder)]
    backends = [backend_for(quest.resolve(each), quest.folder) for each in models]
    for backend in backends:
        if quest.gate.shape.edits_trees and not backend.can_edit:
            raise QuestError(
                f"{backend.label} cannot edit files; name a coding agent with --model, or have it"
                ' return whole files with format = "files" under [answer]'
            )
    return backends
