"""`init`: a new quest from one of the examples."""

import shutil
from pathlib import Path

from reins.errors import ReinsError, nearest
from reins.ledger.database import STATE_FOLDER, storage_errors
from reins.ledger.results import RESULTS_FILE
from reins.quest.folder import CONFIG, is_quest
from reins.workspace.git import Git

_PACKAGE = Path(__file__).parents[1]
SHIPPED_SCHEMA = _PACKAGE / "quest" / "quest.schema.json"
# Hidden, so that no folder or glob of items takes it for one.
_SCHEMA_COPY = ".quest.schema.json"
_RUN_OUTPUT = (STATE_FOLDER, RESULTS_FILE, "__pycache__", ".git", ".mypy_cache", ".pytest_cache")


def templates() -> dict[str, Path]:
    """Find the examples: inside an installed package, or beside `src` in a checkout."""
    shipped = _PACKAGE / "templates"
    home = shipped if shipped.is_dir() else _PACKAGE.parents[1] / "examples"
    return {path.name: path for path in sorted(home.iterdir()) if is_quest(path)}


def init(template: str, target: Path) -> list[str]:
    """Copy a template into a folder, and return the names of what the user will see there."""
    if not (source := templates().get(template)):
        raise ReinsError(
            "name one of the templates, and after it a folder if you like"
            f"{nearest(template, templates())}"
        )
    names = sorted(path.name for path in source.iterdir() if path.name not in _RUN_OUTPUT)
    taken = any((target / name).exists() for name in [*names, _SCHEMA_COPY])
    if taken or target.is_file() or is_quest(target):
        raise ReinsError(f"{target} has a quest or one of its files already; name a new folder")
    with storage_errors(target):
        shutil.copytree(
            source, target, ignore=shutil.ignore_patterns(*_RUN_OUTPUT), dirs_exist_ok=True
        )
        if CONFIG in names:
            shutil.copyfile(SHIPPED_SCHEMA, target / _SCHEMA_COPY)
            directive = f"#:schema ./{_SCHEMA_COPY}\n".encode()
            (target / CONFIG).write_bytes(directive + (source / CONFIG).read_bytes())
    if "repo" in names:
        _commit_all(target / "repo")
    return names


def _commit_all(folder: Path) -> None:
    """Make a repository with one commit, whatever the user's git is or is not set up to do."""
    git = Git(folder, {})
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--message=Start", settings=("user.name=reins", "user.email=reins@localhost"))
