"""The `[cluster]` table: what a quest asks of Ray."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from reins.errors import QuestError
from reins.redact import hide_real_keys, is_secret

# By Ray's own names: CPU, GPU, memory, or that of a custom resource.
Resources = dict[str, Annotated[float, Meta(ge=0.001, le=1e15)]]


class ClusterSettings(Struct, frozen=True, kw_only=True):
    gate: Resources = {}  # for each answer that is being judged
    model: Resources = {}  # for each worker that generates
    leave: list[str] = []  # globs of what the workers do not need from the quest's folder
    send: list[str] = []  # files, folders and globs that they do need, and would not get
    runtime_env: dict[str, Any] = {}

    def __post_init__(self) -> None:
        for name, amount in (*self.gate.items(), *self.model.items()):
            if name not in ("CPU", "GPU") and name.upper().rstrip("S") in ("CPU", "GPU"):
                raise QuestError(f"Ray writes `{name}` as `{name.upper()[:3]}`")
            if amount > 1 and amount % 1:
                raise QuestError(f"`{name}` must be a whole number, or less than 1")
        variables = self.runtime_env.get("env_vars", {})
        if not isinstance(variables, Mapping):
            raise QuestError("`runtime_env.env_vars` is a table of names and texts")
        for name, value in variables.items():
            if is_secret(name, str(value)):
                raise QuestError(
                    f"`{name}` may hold a key, and Ray logs a runtime_env; set it on the nodes"
                )
        for name, value in self.runtime_env.items():
            if is_secret("", text := str(value)) or hide_real_keys(text) != text:
                raise QuestError(f"`runtime_env.{name}` holds a key, and Ray logs a runtime_env")
