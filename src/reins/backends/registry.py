"""From `scheme:name?option=value`, or a Python function, to a backend."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from reins.backends.backend import Backend
from reins.backends.function import FunctionBackend
from reins.errors import QuestError, explain, nearest
from reins.lazy import load
from reins.settings import read_table

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Model = str | Callable[..., Any]
DEFAULT_MODEL = "local:"
PLUG_IN_GROUP = "reins.backends"
# Imported on first use: most of them bring a library that is slow to load.
BACKENDS = {
    "local": "local.Local",
    "ollama": "ollama.Ollama",
    "openai": "openai.OpenAI",
    "xai": "openai.Xai",
    "gemini": "gemini.Gemini",
    "anthropic": "anthropic.Anthropic",
    "claude": "programs.claude.Claude",
    "codex": "programs.codex.Codex",
    "geminicli": "programs.gemini.GeminiCli",
    "grok": "programs.grok.Grok",
    "cmd": "programs.cmd.Cmd",
}


def backend_for(model: Model, folder: Path = Path()) -> Backend:
    """Make a backend without touching the network, so that `check` can call this too."""
    backend = _named(model) if isinstance(model, str) else FunctionBackend(model)
    backend.folder = folder
    return backend


def schemes() -> list[str]:
    return [*BACKENDS, *sorted(_plug_ins().keys() - BACKENDS.keys())]


def backend_class(scheme: str) -> type[Backend]:
    """A built-in scheme always wins, so that no installed package can come by its keys."""
    if scheme in BACKENDS:
        kind: type[Backend] = load("reins.backends", BACKENDS[scheme])
        return kind
    if plug_in := _plug_ins().get(scheme):
        return _load(plug_in)
    hint = nearest(scheme, [*schemes(), "python"])
    raise QuestError(f"a model is written BACKEND:NAME, and `{scheme}` is no backend{hint}")


def _named(model: str) -> Backend:
    scheme, _, rest = model.partition(":")
    kind = backend_class(scheme)
    name, _, query = rest.partition("?") if kind.takes_options else (rest, "", "")
    if not (name := name or kind.default_name) and kind.needs_name:
        raise QuestError(f"`{scheme}:` needs the name of a model after the colon")
    place = f"the options of `{scheme}:`"
    options: dict[str, str] = {}
    for key, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        if key in options:
            raise QuestError(f"{place}: `{key}` is given twice; keep one")
        options[key] = unquote(value)
    backend = kind(name, read_table(options, kind.options_type, place))
    backend.label = f"{scheme}:{name}"
    return backend


def _plug_ins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=PLUG_IN_GROUP)}


def _load(plug_in: EntryPoint) -> type[Backend]:
    try:
        kind = plug_in.load()
        if isinstance(kind, type) and issubclass(kind, Backend):
            return kind
        problem = "it is not a subclass of Backend"
    except Exception as error:
        problem = explain(error)
    raise QuestError(
        f"the plug-in backend `{plug_in.name}` ({plug_in.value}) cannot be loaded: {problem};"
        " upgrade or remove its package"
    )
