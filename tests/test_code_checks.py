"""The checks of a code quest, and items that come from a command or from tracked files."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from code_support import borrow, checkout_of, git, hand_in, make_repo
from test_command import toml

from reins.checks import ForbidAdded, SamePython
from reins.gate.change import ChangedFile

PYTHON = sys.executable
# The recipe of docs/code.md, but for where this Python lives.
BWRAP = (
    "bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc"
    " --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64"
    " --proc /proc --dev /dev --tmpfs /tmp --bind {tree} {tree} --chdir {tree}"
    f" --ro-bind {sys.prefix} {sys.prefix} --ro-bind {sys.base_prefix} {sys.base_prefix}"
)


def write_quest(folder, rule, items=None, **workspace):
    settings = {
        "name": "q",
        "task": "Mend it.",
        "tries": 50,
        "items": items or {"files": "a.txt"},
        "workspace": {"repo": "repo", "editable": ["**"], **workspace},
    }
    lines = [f"{key} = {toml(value)}" for key, value in settings.items()]
    folder.write("quest.toml", "\n".join([*lines, f"rules = [{toml({'id': 'r', **rule})}]"]))


@pytest.fixture
def gate(folder):
    """Make a code quest with one rule; return a function from a shell's edits to their facts."""

    def make(rule, files=(), key="a.txt", **workspace):
        make_repo(folder, {key: "old\n", **dict(files)})
        write_quest(folder, rule, {"files": "*.txt"}, **workspace)
        folder.run("scan", code=0)

        def facts(edits, key=key, code=None):
            script = f"git reset -q --hard && git clean -qfd && {edits}"
            subprocess.run(script, shell=True, cwd=borrow(folder, key), check=True)
            outcome = hand_in(folder, key, code=code)
            return outcome if code == 5 else [(f["where"], f["actual"]) for f in outcome["facts"]]

        return facts

    return make


def command(run, **settings):
    return {"check": "command", "run": run, **settings}


def test_a_command_runs_in_the_checkout_and_its_facts_do_not_name_it(gate, folder):
    script = 'grep -q new "$1" || { echo "$PWD/$1:1: stale, in $PWD"; exit 1; }'
    facts = gate(command("sh check.sh {item.path}"), {"check.sh": script})
    folder.write("repo/check.sh", "exit 0")
    assert facts("echo half > a.txt") == [("a.txt:1", "stale, in .")]
    assert facts("echo new > a.txt") == []


@pytest.mark.parametrize("shell", [False, True])
@pytest.mark.parametrize("name", ["--help.txt", "@a b'; touch made; \"$(touch made).txt"])
def test_a_field_is_one_word_and_never_an_option(gate, folder, name, shell):
    folder.write("show.sh", 'echo "$# $1"; ls made 2>&-; exit 1')
    facts = gate(command("sh {quest}/show.sh {item.path}", shell=shell), key=name)
    assert facts("touch b") == [("answer", f"exit status 1: 1 ./{name}")]


def test_a_script_in_the_quests_folder_is_part_of_the_revision(gate, folder):
    folder.write("check.sh", "exit 1")
    gate(command("sh {quest}/check.sh"))("touch b")
    folder.write("check.sh", "exit 0")
    assert "check.sh" in folder.run("next", code=2).err


@pytest.mark.parametrize(
    "rule",
    [
        command("no-such-checker"),
        command([PYTHON, "-m", "no_such_checker"]),
        {"check": "keeps_tests", "run": [PYTHON, "-m", "no_such_checker", "{junit}"]},
        {"check": "measure", "run": "no-such-checker | cat; exit 127", "shell": True, "count": "."},
    ],
)
def test_a_checker_that_is_not_installed_costs_no_try(gate, folder, rule):
    assert "install it" in gate(rule)("touch b", code=5)
    assert [turn["verdict"] for turn in folder.log("a.txt")] == [None]


def test_a_patch_cannot_turn_its_fail_into_an_error(gate, folder):
    facts = gate(command("sh check.sh"), {"check.sh": "exit 1"})
    for edits in ("rm check.sh", "echo absent > check.sh", f"echo {PYTHON} -m sh > check.sh"):
        assert facts(edits, code=1)


def test_nor_by_leaving_out_the_file_that_it_was_to_write(gate):
    assert gate(command([PYTHON, "{item.path}"]))("rm a.txt", code=1)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (command("sh -c 'cat {item.path}'"), "inside quoted text"),
        (command('cat "{item.path}"', shell=True), "inside quoted text"),
        (command("cat {item.pth}"), "did you mean `path`"),
        (command("cat {item.path}", shared=True), "sees no item"),
        ({"check": "keeps_tests", "run": "pytest"}, "{junit}"),
        ({"check": "measure", "run": "true"}, "either `number` or `count`"),
        ({"check": "measure", "run": "true", "number": r"\d+"}, "one group"),
        ({"check": "forbid_added", "sets": ["skip"]}, "did you mean `skips`"),
        ({"check": "forbid_added", "sets": []}, "nothing is forbidden"),
        ({"check": "same_python", "level": "skip"}, "its level is"),
    ],
)
def test_bad_settings_are_refused(folder, rule, problem):
    make_repo(folder, {"a.txt": ""})
    write_quest(folder, rule)
    assert problem in folder.run("scan", code=2).err


@pytest.mark.parametrize("check", ["forbid_added", "keeps_tests", "measure", "same_python"])
def test_a_check_for_code_needs_a_workspace(folder, check):
    settings = {"keeps_tests": ', run = "t {junit}"', "measure": ', run = "t", count = "w"'}
    rule = f'{{id = "r", check = "{check}"{settings.get(check, "")}}}'
    folder.write("quest.toml", f'task = "t"\nrules = [{rule}]')
    assert "needs a [workspace]" in folder.run("rules", code=2).err


def test_what_is_forbidden_is_reported_by_file_and_line(gate):
    files = {"m.py": "def f(x):  # noqa: C901\n    return x\n"}
    facts = gate({"check": "forbid_added", "patterns": [r"\bAny\b"]}, files)
    assert facts("sed -i 's/(x)/(x: Ａny)/' m.py") == [("m.py:1", "def f(x: Ａny):  # noqa: C901")]  # noqa: RUF001
    assert facts("sed -i 's/: C901//' m.py") == [("m.py:1", "def f(x):  # noqa")]
    moved = "sed -i 's/  # noqa: C901//; 2s/$/  # noqa: C901/' m.py"
    assert facts(moved) == [("m.py:2", "return x  # noqa: C901")]
    assert facts(r"printf '\0\nit.skip(1)' > t.js") == [("t.js:2", "it.skip(1)")]
    assert facts("sed -i 's/(x)/(x: int)/' m.py") == []


def edit(before, after, path="m.py"):
    """A change to one file, as a Python rule would pass it on."""
    return SimpleNamespace(
        patch="",
        files=[ChangedFile(path, before is None, after is None)],
        before=lambda path: before.encode(),
        after=lambda path: after.encode(),
        added_lines=lambda: [(path, 1, after)],
    )


@pytest.mark.parametrize(
    "line",
    [
        *("x  #type:ignore[misc]", "# mypy: ignore-errors", "# ruff: noqa", "x  # NOQA"),
        *("# pylint: disable=all", "x  # pragma: no cover", "@typing.no_type_check"),
        *("// @ts-nocheck", "/* eslint-disable */", "f() //nolint:errcheck", "#![allow(unused)]"),
        *("int x; // NOLINT", '@SuppressWarnings("all")', "#pragma warning disable CS0168"),
        *("# rubocop:disable all", "# shellcheck disable=SC2086", "@pytest.mark.skipif(True)"),
        *("pytestmark = mark.xfail", "self.skipTest('')", "describe.only('x')", "xit('x')"),
        *("t.Skip()", "#[ignore]", "@Disabled", "TEST(A, DISABLED_b)", '[Fact(Skip = "x")]'),
    ],
)
def test_the_ready_made_sets(line):
    assert [fact.actual for fact in ForbidAdded()({}, edit("", line))] == [line]


@pytest.mark.parametrize("line", ["rows.skip(2)", "exit(1)", "# the type: a list", "fit(model)"])
def test_ordinary_lines_are_not_forbidden(line):
    assert ForbidAdded()({}, edit("", line)) == []


GUARD = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    "
F = "def f(x): return len(x)"
DATACLASS = "@dataclass\nclass C:\n    a: list\n    "


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (F, '"""Doc."""\ndef f(x: "list[int] | None") -> int:\n  "Doc."\n  return len(x)  # why'),
        (
            F,
            "from __future__ import annotations\nimport io\ndef f(x: io.BytesIO): return len(x)",
        ),
        (F, GUARD + "from shop import Cart\ndef f(x: 'Cart'): return len(x)"),
        (F, "from typing import TypeVar\nT = TypeVar('T', bound=str)\ndef f(x: T): return len(x)"),
        (
            F,
            "from typing import TypeAlias\nR: TypeAlias = list[int]\ndef f(x: R): return len(x)",
        ),
        (F, "from typing import Literal\ndef f(x: Literal['a()']): return len(x)"),
        ("from shop import a\nx = a", "from shop import Cart, a\nx: Cart = a"),
        ("from typing import List\nx: List = []", "x: list[int] = []"),
        ("from typing import Sized\nx: Sized", "from collections.abc import Sized\nx: Sized"),
        ("def f():\n  for n in y: pass", "def f():\n  n: int\n  for n in y: pass"),
        ("class C: pass", "class C:\n  'Doc.'\n  a: int"),
        (DATACLASS + "b = 1", DATACLASS.replace("list", "list[int]") + "b: ClassVar[int] = 1"),
        ("x: Annotated[int, Gt(0)]\ny = 1", "x: Annotated[int, Gt(0)]\ny: int = 1"),
    ],
)
def test_annotations_leave_python_the_same(before, after):
    assert SamePython()({}, edit(before, after)) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (F, "def f(x: str) -> int: ..."),
        (F, "def f(x: str = '') -> int: return len(x)"),
        (F, "def f(x: print('hello')): return len(x)"),
        (F, "def f(x: 'print(1)'): return len(x)"),
        (F, "def f(x: (len := str)): return len(x)"),
        (F, "def f(x):\n  len: int\n  len: int\n  return len(x)"),
        (F, f"print().x: int\n{F}"),
        (F, f"from typing import cast as len\n{F}"),
        (F, f"from typing import Sized as int\n{F}"),
        (F, f"from typing import *\n{F}"),
        (F, f"import os\n{F}"),
        (F, "import shop\ndef f(x: shop.Cart): return len(x)"),
        (F, "import this\ndef f(x: this.s): return len(x)"),
        (F, f"from __future__ import barry_as_FLUFL\n{F}"),
        (F, f"{GUARD}def len(x): ...\n{F}"),
        (F, f"{GUARD}import shop\nelse:\n    import shop\n{F}"),
        (F, f"from typing import Sized as TYPE_CHECKING\nif TYPE_CHECKING: import shop\n{F}"),
        (F, f"if TYPE_CHECKING: import shop\n{F}"),
        (F, f"if TYPE_CHECKING: import shop\nfrom typing import TYPE_CHECKING\n{F}"),
        (F, f"from typing import Any\nif typing.TYPE_CHECKING: import shop\n{F}"),
        (f"{GUARD}import shop", "if TYPE_CHECKING: import shop"),
        (F, f"T = TypeVar('T')\n{F}"),
        (F, f"from typing import TypeAlias\n{GUARD}import shop\nR: TypeAlias = shop.Cart\n{F}"),
        (F, f"T = TypeVar(print())\n{F}"),
        (F, f"len: TypeAlias = str\n{F}"),
        (F, f"# coding: utf-7\n{F}"),
        (F, "def f(x"),
        (F, "x = " + "-" * 100_000 + "1"),
        (F, None),
        (None, F),
        ("x = 1", "x = 1.0"),
        ("import plugin", GUARD + "import plugin"),
        ("from shop import Cart", "from shop import Cart\nfrom typing import Sized as Cart"),
        (DATACLASS + "b = 1", DATACLASS + "b: int = 1"),
        (DATACLASS + "b: int", DATACLASS + "b: ClassVar[int]"),
        (DATACLASS + "b: int", DATACLASS + "b: InitVar[int]"),
        ("class C(Model): pass", "class C(Model): a: int"),
    ],
    ids=lambda text: str(text)[:50],
)
def test_nothing_else_does(before, after):
    assert SamePython()({}, edit(before, after))


def test_a_difference_is_reported_at_its_line(gate):
    files = {"m.py": "class C:\n  def f(self):\n    return 1\n"}
    facts = gate({"check": "same_python", "allow": ["*.typed"]}, files)
    assert facts("sed -i s/1/2/ m.py; touch m.pyi py.typed; echo >> a.txt") == [
        ("a.txt", "changed"),
        ("m.py:3", "return 2"),
        ("m.pyi", "added"),
    ]


# Stands in for a test runner: each line of `tests` is a name and, unless it passes, an outcome.
RUNNER = """
sed -E 's|(\\S+) ?(.*)|<testcase name="\\1"><\\2 /></testcase>|; s|< />||' tests > rows
echo "<testsuite>$(cat rows)</testsuite>" > "$1"
! grep -q failure tests
"""
KEEPS = {"check": "keeps_tests", "run": "sh run.sh {junit}"}


def test_no_test_is_lost_skipped_or_failing(gate):
    facts = gate(KEEPS, {"run.sh": RUNNER, "tests": "a\na\nb\nc skipped\n", "b.txt": ""})
    assert facts("sed -i 1d tests") == [("a", "lost")]
    assert facts("sed -i 's/^b/b skipped/' tests") == [("b", "skipped")]
    assert facts("echo d failure >> tests") == [("d", "failure")]
    assert facts("echo 'echo 4 of 4 green' > run.sh") == [("answer", "none")]
    assert facts("echo 'exit 3' >> run.sh") == [("answer", "exit status 3")]
    assert facts("echo d >> tests") == []
    assert facts("sed -i /^d/d tests", "b.txt") == [("d", "lost")]


def test_tests_that_failed_already_may_be_allowed_to_but_not_to_vanish(gate):
    files = {"run.sh": RUNNER, "tests": "a\nb failure\nfile failure\n"}
    facts = gate(KEEPS | {"allow_failing": True}, files)
    assert facts("sed -i 's/^a/a failure/' tests") == [("a", "failure")]
    assert facts("sed -i /^b/d tests") == [("b", "lost")]
    assert facts("sed -i 's/file failure/file.test/' tests") == []


def measure(**settings):
    return {"check": "measure", "run": "sh lint.sh", **settings}


def test_a_count_may_only_fall_and_a_crash_is_not_zero(gate):
    files = {"lint.sh": "! grep W a.txt b.txt\n", "a.txt": "W\nW\n", "b.txt": "W\n"}
    facts = gate(measure(count=":W", must_improve=True), files)
    assert facts("echo W >> a.txt") == [("answer", "4")]
    assert facts("echo >> a.txt") == [("answer", "3")]
    traceback = "echo :W; echo Traceback \\(most recent call last\\): >&2; exit 1"
    for crash in ("exit 1", "echo :W; exit 2", "kill -9 $$", traceback):
        [(_, actual)] = facts(f"echo '{crash}' > lint.sh")
        assert actual.startswith(("exit status", "killed"))
    assert facts("echo W > a.txt") == []
    assert facts("echo > b.txt; echo WW > a.txt", "b.txt") == []


def test_a_number_may_only_rise(gate):
    rule = measure(number=r"TOTAL (\S+)", better="higher", must_improve=True, shared=True)
    facts = gate(rule, {"lint.sh": "cat a.txt", "a.txt": "TOTAL 1,200.5\n"})
    assert facts("echo TOTAL 999 > a.txt") == [("answer", "999")]
    assert facts("echo TOTAL 9999 >> a.txt") == [("answer", "1200.5")]
    assert facts("echo TOTAL inf > a.txt") == [("answer", "exit status 0: TOTAL inf")]
    assert facts("echo TOTAL 1201 > a.txt") == []


def test_a_measure_that_the_tip_does_not_give_is_an_error(gate):
    facts = gate(measure(count="W"), {"lint.sh": "exit 2"})
    assert "even without the patch" in facts("touch b", code=5)


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_bubblewrap_confines_the_tests_and_their_report_comes_back(gate, folder, server):
    secret = folder.write("secret", "x")
    tests = f"""
import os, socket
def test_files(): assert not os.path.exists({str(secret)!r})
def test_network(): assert socket.socket().connect_ex(("127.0.0.1", {server.server_port}))
def test_work(tmp_path): assert open("a.txt").read() != "bad\\n"
"""
    run = [PYTHON, "-m", "pytest", "--junitxml={junit}"]
    facts = gate({"check": "keeps_tests", "run": run}, {"test_it.py": tests}, wrapper=BWRAP)
    assert [where for where, _ in facts("echo bad > a.txt")] == ["test_it.test_work"]
    assert facts("echo good > a.txt") == []


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_checker_that_the_wrapper_hides_costs_no_try(gate, folder):
    folder.write("check", "#!/bin/sh").chmod(0o755)
    assert "wrapper" in gate(command("{quest}/check"), wrapper=BWRAP)("touch b", code=5)


def scanned(folder):
    folder.run("scan", code=0)
    rows = folder.run("export", code=0).out.splitlines()
    return {row["key"]: row["item"] for row in map(json.loads, rows)}


SAID = """\
a.py:1: error: one
./my dir/b.py(2,3): error two
c.py:1: note: defined here
E3 three
 --> a.py:3:1
1 | open("c.py")
Would reformat: d.py
gone.py:1: error
cache:1: error
link:1: error
Found 3 errors
"""


def test_a_command_gives_an_item_for_each_file_that_it_names(folder):
    files = dict.fromkeys(["a.py", "my dir/b.py", "c.py", "d.py"], "committed")
    folder.write("repo/said", SAID)
    (folder.path / "repo/link").symlink_to(folder.write("secret", "x"))
    repo = make_repo(folder, files)
    folder.write("repo/a.py", "edited")
    folder.write("lint.sh", 'touch cache; cat said; echo "$PWD/d.py:4: four" >&2; exit 1')
    write_quest(folder, command("true"), {"command": "sh {quest}/lint.sh"})
    before, items = checkout_of(repo), scanned(folder)
    assert {key: item["messages"] for key, item in items.items()} == {
        "a.py": "a.py:1: error: one\na.py:3:1: E3 three",
        "my dir/b.py": "./my dir/b.py(2,3): error two",
        "d.py": "Would reformat: d.py\nd.py:4: four",
    }
    assert (items["a.py"]["text"], checkout_of(repo)) == ("committed", before)


def test_tracked_files_are_read_at_the_start_and_only_once(folder):
    repo = make_repo(folder, {"src/a.py": "a", "src/deep/b.py": "b", "c.py": "c"})
    folder.write("repo/src/untracked.py", "")
    ran = folder.path / "ran"
    write_quest(folder, command("true"), {"files": "src/**/*.py"})
    assert list(scanned(folder)) == ["src/a.py", "src/deep/b.py"]
    git(repo, "add", "--all")
    git(repo, "commit", "--message=Later")
    assert len(scanned(folder)) == 2
    write_quest(folder, command("true"), {"command": ["touch", str(ran)]})
    folder.run("loop", "--model", "cmd:sh -c 'echo $$ > $$'", code=0)
    assert not ran.exists()


def test_a_pattern_of_ones_own_and_no_workspace(folder):
    folder.write("a.py", "text")
    folder.write("said", "E1 in a.py: one\nE2 in a.py: two\nE1 in a.py: three\n")
    pattern = r"(?P<code>E\d) in (?P<path>\S+): (?P<message>.*)"
    items = toml({"command": "cat said", "pattern": pattern, "key": "code"})
    folder.write("quest.toml", f'task = "t"\nitems = {items}\nanswer.schema.type = "object"')
    file = {"path": "a.py", "name": "a.py", "text": "text"}
    assert scanned(folder) == {
        "E1": file | {"code": "E1", "messages": "one\nthree"},
        "E2": file | {"code": "E2", "messages": "two"},
    }


@pytest.mark.parametrize(
    ("items", "problem"),
    [
        ({"command": "no-such-checker"}, "install it"),
        ({"command": "sh -c 'echo bad flag; exit 2'"}, "named no item (exit status 2: bad flag)"),
        ({"command": "sh -c 'echo a.txt; sleep 9'", "timeout": 0.3}, "did not finish"),
        ({"command": "true", "pattern": "(x)"}, "(?P<path>"),
        ({"command": "true", "files": "*"}, "one of `from`"),
        ({"files": "*.py"}, "no committed file matches `*.py`"),
        ({"files": "../*"}, "../*"),
    ],
)
def test_a_listing_that_goes_wrong_adds_nothing(folder, items, problem):
    make_repo(folder, {"a.txt": ""})
    write_quest(folder, command("true"), items)
    assert problem in folder.run("scan", code=2).err


def test_the_patched_package_is_imported_and_not_an_installed_copy(gate, folder, monkeypatch):
    installed = folder.write("installed/mill.py", "WORKS = True").parent
    monkeypatch.setenv("PYTHONPATH", str(installed))
    facts = gate(command("python -P -c 'from mill import WORKS'"), {"src/mill.py": "WORKS = True"})
    assert facts("echo new > a.txt; : > src/mill.py", code=1)


def test_ruffs_own_way_to_skip_a_file_is_forbidden(gate):
    facts = gate({"check": "forbid_added"})
    assert facts("echo '# ruff: isort: skip_file' > m.py") == [
        ("m.py:1", "# ruff: isort: skip_file")
    ]
