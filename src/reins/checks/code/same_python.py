"""`same_python`: the same syntax tree, but for annotations, their imports and docstrings."""

import ast
import io
import tokenize
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice, zip_longest
from typing import Any

from reins.checks.check import Check, change_of
from reins.checks.code.annotations import Stripped, is_inert
from reins.checks.code.declarations import drop_declarations, unbound_names
from reins.checks.command.output import MAX_FACTS
from reins.checks.references import Place
from reins.gate.facts import Fact
from reins.gate.rules import Trial
from reins.text import clip

Difference = tuple[int, str, str]  # a line, what was expected there, and what is there


class SamePython(Check, kw_only=True):
    """No file may come or go, and only Python's may change, unless a glob in `allow` fits it."""

    allow: list[str] = []  # noqa: RUF012

    coaching = (
        "Change only annotations and docstrings, and put all other code back as it was. Import what"
        " only annotations need under `if TYPE_CHECKING:`. In a class that may have fields, mark a"
        " newly annotated attribute as a ClassVar."
    )
    needs_change = True

    def wants(self) -> str:
        return "the same code, apart from annotations, their imports and docstrings"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        change = change_of(trial)
        for file in change.files:
            if any(fnmatchcase(file.path, glob) for glob in self.allow):
                continue
            if file.added or file.deleted or not file.path.endswith((".py", ".pyi")):
                how = "added" if file.added else "deleted" if file.deleted else "changed"
                yield Fact(file.path, self.expected or "edits to existing Python files only", how)
                continue
            found = _differences(change.before(file.path) or b"", change.after(file.path) or b"")
            for line, expected, actual in islice(found, MAX_FACTS):
                yield Fact(f"{file.path}:{line}", self.expected or expected, actual)


def _differences(before: bytes, after: bytes) -> Iterator[Difference]:
    expected = "a file that was valid Python before the patch"
    try:
        old = Stripped(ast.parse(before))
        expected = "valid Python"
        new = Stripped(ast.parse(after))
        # In an encoding such as UTF-7, a comment can be hidden from whatever reads the lines.
        if _encoding(before) != _encoding(after):
            yield 1, f"the encoding {_encoding(before)}", _encoding(after)
        known = set(map(ast.dump, old.annotations))
        for annotation in new.annotations:
            if not is_inert(annotation) and ast.dump(annotation) not in known:
                yield annotation.lineno, "an annotation that runs no code", _shown(annotation)
        already = unbound_names(old)
        for name, line in unbound_names(new).items():
            if name not in already:
                yield line, f"an import of {name} above this line", "none that runs"
        drop_declarations(old, new)
        yield from _changed(old.tree.body, new.tree.body, 1)
    except SyntaxError as error:
        yield error.lineno or 1, expected, error.msg
    except (ValueError, RecursionError, MemoryError) as error:
        yield 1, expected, type(error).__name__


def _changed(old: list[Any], new: list[Any], line: int) -> Iterator[Difference]:
    """Report the first difference in a block, and in each block within it that still lines up."""
    for was, now in zip_longest(old, new):
        line = now.lineno if now else line
        if was and now and ast.dump(was) == ast.dump(now):
            continue
        if was and now and hasattr(was, "body") and _heading(was) == _heading(now):
            yield from _changed(was.body, now.body, line)
            continue
        if was and now and _shown(was) == _shown(now):
            yield line, "the same code in this statement as before", _shown(now)
        else:
            yield line, _shown(was) if was else "no more code", _shown(now) if now else "nothing"
        return


def _heading(node: Any) -> str:
    """Describe a statement without its body."""
    fields: dict[str, Any] = {
        name: [] if name == "body" else value for name, value in ast.iter_fields(node)
    }
    return ast.dump(type(node)(**fields))


def _shown(node: ast.AST) -> str:
    return clip(ast.unparse(node).partition("\n")[0], 200)


def _encoding(source: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(source).readline)[0].removesuffix("-sig")
