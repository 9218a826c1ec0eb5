"""`install`: the hook, the skill and the MCP entry, in one project's settings."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from reins.drivers.agents.settings_file import SettingsFile, write_whole
from reins.errors import ReinsError, needs_extra

SKILL = Path(__file__).with_name("SKILL.md")
# Both may have to prepare a tree or run a test suite, and the programs' own limits are shorter.
SECONDS = 1800
NO_SDK = needs_extra("the MCP server", "mcp")


class Program(Struct, frozen=True):
    """Where a coding program keeps a project's settings."""

    hooks_file: str
    event: str
    hook_timeout: int
    servers_file: str
    servers_key: str
    server_defaults: dict[str, Any]
    skills_folder: str
    last_step: str  # consent, which is the user's to give


PROGRAMS = {
    "claude": Program(
        hooks_file=".claude/settings.json",
        event="Stop",
        hook_timeout=SECONDS,
        servers_file=".mcp.json",
        servers_key="mcpServers",
        server_defaults={},
        skills_folder=".claude/skills",
        last_step="Start `claude` in the project, and approve the server and its tools when asked.",
    ),
    "codex": Program(
        hooks_file=".codex/hooks.json",
        event="Stop",
        hook_timeout=SECONDS,
        servers_file=".codex/config.toml",
        servers_key="mcp_servers",
        server_defaults={"tool_timeout_sec": SECONDS},
        skills_folder=".agents/skills",
        last_step="Start `codex` in the project, trust it, and trust the hook under /hooks:"
        " until then Codex skips the hook without a word.",
    ),
    "gemini": Program(
        hooks_file=".gemini/settings.json",
        event="AfterAgent",
        hook_timeout=SECONDS * 1000,
        servers_file=".gemini/settings.json",
        servers_key="mcpServers",
        server_defaults={"timeout": SECONDS * 1000},
        skills_folder=".agents/skills",
        last_step="Start `gemini` in the project, and trust the folder when asked.",
    ),
}


class Installed(Struct):
    written: list[str]
    notes: list[str]


def install(name: str, project: Path, command: list[str]) -> Installed:
    """Point a program at the quest that `command` runs. A refusal comes before any write."""
    program = PROGRAMS[name]
    if not project.is_dir():
        raise ReinsError(f"{project} is not a folder; give the project's with --project DIR")
    if project == Path.home().resolve():
        raise ReinsError(
            "settings in your home folder would bind every project to this quest;"
            " give the project's folder with --project DIR"
        )
    files = {f: SettingsFile(project / f) for f in (program.hooks_file, program.servers_file)}
    notes = []
    # With `exec` the hook is the agent's own child, which is how it knows that agent's server.
    _add_hook(files[program.hooks_file], program, shlex.join(["exec", *command, "hook", "stop"]))
    if find_spec("mcp"):
        _add_server(files[program.servers_file], program, [*command, "mcp"])
    else:
        notes.append(f"No MCP entry was added: {NO_SDK} and install again.")
    texts = {name: text for name, file in files.items() if (text := file.changed_text())}
    skill = f"{program.skills_folder}/reins/SKILL.md"
    if not (project / skill).exists():
        texts[skill] = SKILL.read_text(encoding="utf-8")
    elif (project / skill).read_bytes() != SKILL.read_bytes():
        notes.append(f"{skill} differs from reins's own, and was kept; delete it to get that one.")
    for file, text in texts.items():
        write_whole(project / file, text)
    return Installed(list(texts), [*notes, program.last_step])


def _add_hook(file: SettingsFile, program: Program, command: str) -> None:
    groups, place = file.at("hooks", program.event, kind=list), f"`hooks.{program.event}`"
    for group in groups:
        hooks = file.checked(group, dict, f"an entry of {place}").get("hooks", [])
        for hook in file.checked(hooks, list, f"a `hooks` in {place}"):
            known = str(file.checked(hook, dict, f"a hook in {place}").get("command"))
            if known == command or _is_reins_hook(known):
                hook["command"] = command
                return
    hook = {"type": "command", "command": command, "timeout": program.hook_timeout}
    groups.append({"hooks": [hook]})


def _is_reins_hook(command: str) -> bool:
    """Know the hook of an earlier install, for another quest or from another environment."""
    return " -m reins -C " in command and command.endswith(" hook stop")


def _add_server(file: SettingsFile, program: Program, words: list[str]) -> None:
    entry = file.at(program.servers_key, "reins", kind=dict)
    if not entry.keys() & {"url", "httpUrl"}:  # or the user serves the quest from elsewhere
        entry.update(command=words[0], args=words[1:])
        entry.update(program.server_defaults | entry)
