"""The modules beside a quest's code, which Python loads once and then keeps."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reins.errors import QuestError

_STAMP = "reins_stamp"  # kept on a module's spec, which a reload replaces


def _loaded() -> Iterator[tuple[str, Any]]:
    specs = (
        (name, getattr(module, "__spec__", None)) for name, module in sys.modules.copy().items()
    )
    return ((name, spec) for name, spec in specs if spec and spec.origin)


def prefer(folder: Path) -> None:
    """Let imports find this folder's modules, and not another quest's of the same name."""
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    for name, spec in _loaded():
        if hasattr(spec, _STAMP) and not Path(spec.origin).is_relative_to(folder):
            del sys.modules[name]


def refuse_if_outdated(path: Path, stamp: object) -> None:
    """Otherwise a revision would name the new text while the old code did the judging."""
    for _, spec in _loaded():
        if spec.origin == str(path) and vars(spec).setdefault(_STAMP, stamp) != stamp:
            raise QuestError(f"{path.name} has changed since it was imported; start Python again")


def files_imported_by(path: Path, root: Path) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except SyntaxError, ValueError:
        return  # importing it will report this
    for node in nodes:
        if isinstance(node, ast.Import):
            start, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = path.parents[min(node.level, len(path.parents)) - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            place = start
            for part in filter(None, name.split(".")):
                place /= part
                yield from (place.with_name(f"{part}.py"), place / "__init__.py")
