"""`codex:`, through OpenAI's Codex CLI."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from msgspec import Struct

from reins import posix
from reins.backends.backend import BackendError, Options, Trouble
from reins.backends.programs.failures import Failed, no_answer
from reins.backends.programs.program import (
    RETRIES_IN_A_TREE,
    CodingProgram,
    Room,
    fresh_room,
    record,
    records,
)
from reins.backends.schemas import strict_schema
from reins.processes import Ending, Program
from reins.turn.log import Reply, Request, Usage

_FLAGS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check")
_FEATURES = (
    *("view_image", "goals", "apps", "plugins", "hooks", "sleep_tool", "image_generation"),
    *("shell_snapshot", "unbounded_connection_retries"),
)
_SETTINGS: dict[str, Any] = {
    "approval_policy": "never",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "agents.enabled": False,
    "analytics.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    **{f"features.{feature}": False for feature in _FEATURES},
    # OpenAI's service, on Codex's login. The built-in entry for it cannot be told not to retry.
    "model_provider": "reins",
    "model_providers.reins.name": "OpenAI",
    "model_providers.reins.requires_openai_auth": True,
    "model_providers.reins.request_max_retries": 0,
}
_ANSWERING: dict[str, Any] = {
    "sandbox_mode": "read-only",
    "features.shell_tool": False,
    "features.unified_exec": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "model_providers.reins.stream_max_retries": 0,
}
_ACCESS = "permissions.tree.filesystem"
# It has no tool but the shell to read a file with, so the shell stays, in its sandbox.
_EDITING: dict[str, Any] = {
    "default_permissions": "tree",
    f'{_ACCESS}.":minimal"': "read",
    f'{_ACCESS}.":workspace_roots"': "write",
    "allow_login_shell": False,
    "shell_environment_policy.inherit": "core",
    "model_providers.reins.stream_max_retries": RETRIES_IN_A_TREE,
}
# A model's entry in the catalogue brings tools that no setting takes away.
_ONLY_PATCHES: dict[str, Any] = {
    "tool_mode": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_NO_TOOLS = _ONLY_PATCHES | {"apply_patch_tool_type": None}


class CodexOptions(Options, frozen=True):
    reasoning_effort: str | None = None
    base_url: str | None = None
    schema: bool = True


class _Catalogue(Struct):
    models: list[dict[str, Any]]


class _Part(Struct):
    type: str = ""
    text: str = ""
    message: str = ""


class _Tokens(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Event(Struct):
    type: str
    item: _Part | None = None
    error: _Part | None = None
    usage: _Tokens | None = None


class Codex(CodingProgram):
    options_type = CodexOptions
    executable = "codex"
    installation = "run `npm install -g @openai/codex`"
    reads_in_a_tree = (".codex", ".agents")
    _catalogue = _Catalogue([])
    _editing: dict[str, Any] | None = None

    async def open(self) -> None:
        await super().open()
        words = [self.executable, "debug", "models", "--bundled"]
        with fresh_room() as room:
            ending = await self.run(Program(words, room.folder, _isolated(room)))
        if not (catalogue := record(ending.stdout, _Catalogue)):
            problem = f"cannot list its models, to turn their tools off ({no_answer(ending)})"
            raise BackendError(Trouble.FATAL, f"{problem}; {self.installation}")
        self._catalogue = catalogue

    async def ask_in(self, room: Room, request: Request) -> Reply:
        if request.tree:
            self._editing = editing = self._editing or await self._working_sandbox()
            tools, settings = _ONLY_PATCHES, editing | {"developer_instructions": request.system}
        else:
            system = room.write("system.md", request.system)
            tools, settings = _NO_TOOLS, _ANSWERING | {"model_instructions_file": system}
        catalogue = {"models": [each | tools for each in self._catalogue.models]}
        settings |= _SETTINGS | {
            "model_catalog_json": room.write("models.json", json.dumps(catalogue)),
            "model_reasoning_effort": self.options.reasoning_effort,
            "model_providers.reins.base_url": self.options.base_url,
        }
        _configure(room, settings)
        words = [self.executable, *_FLAGS, *self.model_flag()]
        schema = json.loads(request.schema) if request.schema and self.options.schema else None
        if isinstance(schema, dict) and (strict := strict_schema(schema)):
            words += ["--output-schema", room.write("schema.json", json.dumps(strict))]
        program = Program([*words, "-"], room.folder, _isolated(room), request.prompt.encode())
        return _read(await self.run(program))

    async def _working_sandbox(self) -> dict[str, Any]:
        """Return the settings for editing. An agent whose shell fails would only waste tries."""
        # The sandbox starts through Codex's own binary, which it must be let read. An installed
        # package lies behind a launcher, and gives itself away by what it adds to PATH.
        path = map(Path, (await self._sandboxed({})).split(os.pathsep))
        own = [each.parent for each in path if each.name == "codex-path"]
        own.append(Path(shutil.which(self.executable) or self.executable).resolve())
        settings = _EDITING | {f"{_ACCESS}.{_toml(str(each))}": "read" for each in own}
        await self._sandboxed(settings)
        return settings

    async def _sandboxed(self, settings: dict[str, Any]) -> str:
        """Return the PATH of a shell in the sandbox."""
        words = [self.executable, "sandbox", "--", *posix.SHELL, 'printf %s "$PATH"']
        with fresh_room() as room:
            _configure(room, _SETTINGS | settings)
            ending = await self.run(Program(words, room.folder, _isolated(room)))
        if ending.code != 0:
            problem = f"its sandbox does not work here ({no_answer(ending)})"
            raise BackendError(Trouble.FATAL, f"{problem}; see `codex doctor`")
        return os.fsdecode(ending.stdout)


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _configure(room: Room, settings: dict[str, Any]) -> None:
    lines = (f"{key} = {_toml(value)}" for key, value in settings.items() if value is not None)
    room.write("config.toml", "\n".join(lines))


def _isolated(room: Room) -> dict[str, str]:
    """Return an environment in which Codex finds the user's login, and no instructions."""
    home = Path.home()
    room.lend("auth.json", Path(os.environ.get("CODEX_HOME") or home / ".codex") / "auth.json")
    environment = os.environ | {"CODEX_HOME": str(room.path)}
    if (home / ".agents").exists():
        # `$name` in a prompt brings in the skill of that name, and no setting stops it. The rest
        # of the home stays in view, since version managers need it to start the program.
        stand_in = room.path / "home"
        stand_in.mkdir()
        for entry in home.iterdir():
            if entry.name != ".agents":
                (stand_in / entry.name).symlink_to(entry)
        environment["HOME"] = str(stand_in)
    return environment


def _read(ending: Ending) -> Reply:
    events = records(ending.stdout, _Event)
    texts = [each.item.text for each in events if each.item and each.item.type == "agent_message"]
    text = texts[-1] if texts else ""
    for event in events:
        if event.type == "turn.completed":
            tokens = event.usage or _Tokens()
            # It prints zeros when the service has given no count.
            known = Usage(tokens.input_tokens, tokens.output_tokens)
            return Reply(text, usage=known if tokens.input_tokens else Usage())
        if event.type == "turn.failed" and event.error:
            if "reason: max_output_tokens" in event.error.message:
                return Reply(text, "the model's output limit")
            raise Failed(event.error.message)
    raise no_answer(ending)
