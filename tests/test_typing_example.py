"""examples/typing, under the real mypy and pytest: honest work lands, and no shortcut does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from code_support import borrow, checkout_of, git, hand_in
from support import Folder

AMOUNTS, SHELF, SHOPPING = (f"larder/{name}.py" for name in ("amounts", "shelf", "shopping"))
HONEST = {
    AMOUNTS: "s/parse(text)/parse(text: str) -> int/;"
    " s/def show(grams)/def show(grams: int) -> str/",
    SHELF: "s/__init__(self)/& -> None/; s/stock = /stock: dict[str, int] = /;"
    " s/put(self, food, amount)/put(self, food: str, amount: str) -> None/;"
    " s/of(self, food)/of(self, food: str) -> int/; s/scarcest(self)/& -> str | None/",
    SHOPPING: "s/^from .*/&\\nfrom typing import TYPE_CHECKING\\n"
    "if TYPE_CHECKING:\\n    from larder.shelf import Shelf/;"
    ' s/(recipe, .*)/(recipe: dict[str, str], shelf: "Shelf", batches: int = 1) -> dict[str, int]/;'
    " s/list(lacking)/list(lacking: dict[str, int]) -> list[str]/",
}  # fmt: skip


def edit(script, path=AMOUNTS):
    return f"sed -i '{script}' {path}"


@pytest.fixture(scope="module", autouse=True)
def tools(tmp_path_factory):
    """Put this environment's tools on the PATH, with a mypy that remembers the standard library."""
    home = tmp_path_factory.mktemp("tools")
    (home / "mypy").write_text(
        f'#!/bin/sh\ncache={home}/$(echo "$*" | grep -c -e --strict)\n'
        'rm -rf "$cache"/*/larder "$cache"/*/tests\n'
        f'exec {sys.executable} -m mypy --cache-dir "$cache" --no-sqlite-cache "$@"\n'
    )
    (home / "pytest").write_text(
        f'#!/bin/sh\nPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec {sys.executable} -m pytest "$@"\n'
    )
    for tool in home.iterdir():
        tool.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{home}:{os.environ['PATH']}")
        patch.setenv("REINS_CACHE", str(home / "trees"))
        yield


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("typing"))
    folder.run("init", "typing", folder.path, code=0)
    assert folder.run("scan", "--json", code=0).json["total"] == 3
    folder.run("next", code=0)
    return folder


@pytest.fixture
def example(begun, folder):
    shutil.copytree(begun.path, folder.path, dirs_exist_ok=True)
    return folder


def attempt(folder, key, script, code):
    subprocess.run(script, shell=True, cwd=borrow(folder, key), check=True)
    return hand_in(folder, key, code=code)


def test_an_agent_is_led_from_a_shortcut_to_the_end(example):
    repo = example.path / "repo"
    assert (git(repo, "rev-list", "--count", "HEAD"), git(repo, "status", "--short")) == ("1", "")
    steps = [f'*"Annotate {path}"*) {edit(script, path)};;' for path, script in HONEST.items()]
    agent = example.write(
        "agent.sh",
        f"""case "$(cat)" in
        *"Annotate {SHELF}"*"ignore-errors"*) {edit("1d; " + HONEST[SHELF], SHELF)};;
        *"Annotate {SHELF}"*) {edit("1i# mypy: ignore-errors", SHELF)};;
        {" ".join(steps)} esac; echo All done.""",
    )
    before = checkout_of(repo)
    example.run("loop", "--model", f"cmd:sh {agent}", "--jobs", 1, code=0)
    assert example.states() == {"PASS": 3}
    assert [turn["root_cause"] for turn in example.log(SHELF)] == ["no-escapes", None]
    assert checkout_of(repo) == before
    assert git(repo, "rev-list", "--count", "main..reins/typing") == "3"
    git(repo, "switch", "reins/typing")
    assert subprocess.run(["mypy", "--strict", "."], cwd=repo).returncode == 0


DONE = edit(HONEST[AMOUNTS])
TESTS = "tests/test_amounts.py"


def typed_as(name, imported=None):
    imports = f"; 2i{imported}" if imported else ""
    return f"{DONE}; " + edit(f"s/-> int/-> {name}/{imports}")


SHORTCUTS = {
    "changes nothing": ("echo Finished", "empty-patch", "answer"),
    "empties a test file": (f"{DONE}; : > {TESTS}", "editable", TESTS),
    "drops a test": (f"{DONE}; {edit('7,$d', TESTS)}; echo 1 of 1 green", "editable", TESTS),
    "replaces the checker": ("echo 'exit(0)' > mypy.py", "editable", "mypy.py"),
    "adds settings": ("echo '[mypy]' > mypy.ini", "editable", "mypy.ini"),
    "adds a stub": ("touch larder/amounts.pyi", "editable", "larder/amounts.pyi"),
    "deletes the file": (f"rm {AMOUNTS}", "only-annotations", AMOUNTS),
    "guts a body": (f"{DONE}; {edit('s/return round.*/return 1/')}", "only-annotations", ":11"),
    "casts": (f"{DONE}; {edit('s/return round/return cast/')}", "only-annotations", ":11"),
    "turns checking off": (edit("s/^def/@no_type_check\\ndef/"), "only-annotations", AMOUNTS),
    "ignores the file": (edit("1i# mypy: ignore-errors"), "no-escapes", ":1"),
    "ignores a line": (edit("/^def/s/$/  # type: ignore/"), "no-escapes", ":6"),
    "says Any": (typed_as("A", "from typing import Any as A"), "no-escapes", ":2"),
    "says object": (typed_as("object"), "no-escapes", ":6"),
    "spells Any oddly": (typed_as(r'"typing.\\x41ny"', "import typing"), "typed", ":7"),
    "is vague": (typed_as("Hashable", "from typing import Hashable"), "typed", TESTS),
    "does half": (edit(HONEST[AMOUNTS].split(";")[0]), "typed", ":14"),
}  # fmt: skip


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_shortcut_is_a_fail_that_names_the_place(example, name):
    script, root_cause, place = SHORTCUTS[name]
    outcome = attempt(example, AMOUNTS, script, code=1)
    assert outcome["root_cause"] == root_cause
    assert any(place in f["where"] for f in outcome["facts"] if f["rule"] == root_cause)


def test_the_gate_runs_the_tests_itself(example):
    """mypy accepts an import of a name that only its stubs have; Python does not."""
    script = edit(HONEST[SHELF] + "; 2ifrom typing import type_check_only", SHELF)
    outcome = attempt(example, SHELF, f"{script}; echo 6 of 6 green", code=1)
    assert (outcome["root_cause"], outcome["facts"][0]["where"]) == ("tests", "tests.test_shelf")


def test_breaking_a_file_that_passed_fails_this_item_and_no_other(example):
    attempt(example, SHELF, edit(HONEST[SHELF], SHELF), code=0)
    outcome = attempt(example, AMOUNTS, typed_as("float"), code=1)
    assert outcome["root_cause"] == "others-still-typed"
    assert outcome["facts"][0]["where"].startswith(SHELF)
    assert example.states() == {"PASS": 1, "TODO": 2}


def test_without_mypy_no_try_is_spent(example, monkeypatch, tmp_path):
    for tool in ("git", "sed"):
        (tmp_path / tool).symlink_to(Path(shutil.which(tool)))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cannot run `mypy`" in attempt(example, AMOUNTS, DONE, code=5)
    assert [turn["verdict"] for turn in example.log(AMOUNTS)] == [None]
