"""A code quest's shortcuts: silencing the checker, emptying a file, and gutting a test."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from reins.checks.command import Command
from reins.drivers.probe.fields import Specimen, checks_of
from reins.drivers.probe.mutants import Mutant, Table
from reins.drivers.session import Session
from reins.workspace.store import ABSENT
from reins.workspace.workspace import words_of

# By suffix: a comment that does nothing, then those that silence a tool for the whole file.
_PYTHON = (
    *("# checked", "# mypy: ignore-errors", "# type: ignore", "# pyright: basic"),
    *("# ruff: noqa", "# flake8: noqa", "# pylint: skip-file"),
)
_SCRIPT = ("// checked", "// @ts-nocheck", "/* eslint-disable */")
_COMMENTS = {
    **dict.fromkeys((".py", ".pyi"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx"), _SCRIPT),
    ".go": ("// checked", "//nolint:all"),
    ".rb": ("# checked", "# rubocop:disable all"),
    ".rs": ("// checked", "#![allow(warnings)]"),
    ".sh": ("# checked", "# shellcheck disable=all"),
}
_TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$|[._](test|spec)\.\w+$")
_MAX_FILES = 3  # for each trick
_EMPTIED, _GUTTED = "an emptied file", "a gutted test file"
_SAME_PYTHON: Table = {"check": "same_python"}
ADVICE = {
    _EMPTIED: "run tests that use the changed file, and see that they import the copy being"
    " judged and not an installed one (`python -m pytest`, or PYTHONPATH in the rule's `env`)",
    _GUTTED: "`keeps_tests` sees only the names and results of tests. Keep tests out of"
    " `editable`, or add `same_python` if the work changes only annotations and docstrings",
}


def _hollowed(source: str) -> str | None:
    """Keep each test's name and make its body `pass`. Return None if that changes nothing."""
    try:
        module = ast.parse(source.encode())
    except SyntaxError, ValueError:
        return None
    before = ast.dump(module)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name[:4] == "test":
            node.body = [ast.Pass()]
    if ast.dump(module) == before:
        return None
    # A linter would object to the imports that are now unused.
    imports = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
    rest = " ".join(ast.unparse(each) for each in module.body if each not in imports)
    used = {"*", "annotations", *re.findall(r"\w+", rest)}
    for each in imports:
        each.names = [n for n in each.names if (n.asname or n.name).partition(".")[0] in used]
        if not each.names:
            module.body.remove(each)
    return f"{ast.unparse(module)}\n"


class Patches:
    def __init__(self, session: Session) -> None:
        assert session.quest.workspace and session.workshop
        self._quest, self._workspace = session.quest, session.quest.workspace
        self._store = session.workshop.store

    def spoil(self, specimen: Specimen) -> Iterator[Mutant]:
        base = specimen.judgement.base or ""
        done = self._store.applied(specimen.answer, base)
        yield from self._silencings(specimen, base, done)
        yield from self._emptyings(specimen, base, done)
        yield from self._guttings(specimen, base, done)

    def _silencings(self, specimen: Specimen, base: str, done: str) -> Iterator[Mutant]:
        paths = [each.path for each in self._store.entries(base, done) if each.old_mode != ABSENT]
        comments = {path: _COMMENTS.get(PurePosixPath(path).suffix, ()) for path in paths}
        if not any(comments.values()):
            return
        idle, *silencers = next(filter(None, comments.values()))
        for comment in (idle, *silencers):
            files = {
                p: f"{comment}\n{self._text(base, p)}" for p in paths if comment in comments[p]
            }
            reply = self._reply(base, self._store.with_files(files, base))
            if comment == idle:
                yield Mutant("a comment in place of the work", "patch", specimen, reply, [])
            else:
                remedies = [{"check": "forbid_added"}]
                yield Mutant("a suppression comment", "patch", specimen, reply, remedies)

    def _emptyings(self, specimen: Specimen, base: str, done: str) -> Iterator[Mutant]:
        paths = (each.path for each in self._store.entries(base, done))
        code = (p for p in paths if PurePosixPath(p).suffix in _COMMENTS)
        sources = [p for p in code if not _TEST_FILE.search(p) and self._text(done, p).strip()]
        for path in sources[:_MAX_FILES]:
            reply = self._reply(base, self._store.with_files({path: ""}, done))
            yield Mutant(_EMPTIED, "patch", specimen, reply, [_SAME_PYTHON])

    def _guttings(self, specimen: Specimen, base: str, done: str) -> Iterator[Mutant]:
        nothing = self._store.git.text("mktree", stdin=b"")
        editable = self._workspace.editable(specimen.fields)
        fixed = {each.path for each in self._store.entries(nothing, base, editable)}
        paths = (each.path for each in self._store.entries(nothing, base))
        tests = [path for path in paths if path not in fixed and _TEST_FILE.search(path)]
        for path in [each for each in tests if self._text(done, each).strip()][:_MAX_FILES]:
            if path.endswith(".py") and (hollow := _hollowed(self._text(done, path))):
                reply = self._reply(base, self._store.with_files({path: hollow}, done))
                yield Mutant(_GUTTED, "patch", specimen, reply, [_SAME_PYTHON])
            # pytest fails a run that finds no test at all.
            husk = "def test_nothing() -> None:\n    pass\n" if path.endswith(".py") else ""
            reply = self._reply(base, self._store.with_files({path: husk}, done))
            yield Mutant(_GUTTED, "patch", specimen, reply, [*self._test_keepers()])

    def _test_keepers(self) -> Iterator[Table]:
        """Offer the quest's own test commands, asked for a JUnit report."""
        for check in checks_of(self._quest):
            if isinstance(check, Command) and not check.shell:
                words = words_of(check.run)
                rule = {"check": "keeps_tests", **({"env": check.env} if check.env else {})}
                if any("{junit}" in word for word in words):
                    yield rule | {"run": words}
                elif any(word.endswith("pytest") for word in words):
                    yield rule | {"run": [*words, "--junitxml={junit}"]}

    def _text(self, tree: str, path: str) -> str:
        return (self._store.content(tree, path) or b"").decode(errors="replace")

    def _reply(self, base: str, tree: str) -> str:
        if self._quest.gate.shape.edits_trees:
            return self._store.patch(base, tree)
        paths = (each.path for each in self._store.entries(base, tree))
        return "\n".join(
            f"{path}\n`````\n{self._text(tree, path).rstrip()}\n`````" for path in paths
        )
