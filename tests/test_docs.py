"""The docs' examples run, their links lead somewhere, and their generated parts are current.

`UPDATE_DOCS=1 pytest tests/test_docs.py` rewrites the generated parts.
"""

import os
import re
import subprocess
import sys
import textwrap
import tomllib

import click
import pytest
from support import ROOT

from reins import Quest
from reins.cli import reins

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *DOCS]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_with("console")
def test_console_sessions(page, tmp_path):
    """`$` starts a command and `>` continues it. In its output, `...` stands for anything."""
    steps = re.findall(
        r"^\$ (.*\n(?:>.*\n)*)((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M
    )
    script = "".join(re.sub(r"(?m)^> ?", "", command) + "printf '\\0'\n" for command, _ in steps)
    ran = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    for (command, shown), printed in zip(steps, ran.stdout.split("\0")[:-1], strict=True):
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
        assert re.fullmatch(pattern, printed, re.S), f"$ {command}{printed}"


@pages_with("python")
def test_python_examples(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")))
    ran = subprocess.run(
        [sys.executable, script, "status"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr


@pages_with("toml")
def test_toml_examples(page, folder):
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)
        if block.startswith("name = "):
            folder.write("quest.toml", block)
            folder.run("rules", code=0)


@each_page
def test_links(page):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def usage(group, prefix=""):
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from usage(command, f"{name} ")
            continue
        context = click.Context(command)
        yield " ".join([prefix + name, *command.collect_usage_pieces(context)[1:]])
        yield textwrap.indent(textwrap.fill(command.help, 92), "    ")
        for flags, text in filter(None, (each.get_help_record(context) for each in command.params)):
            if flags != "--json" and text:
                flags = re.sub(r"(INTEGER|FLOAT)( RANGE)?", "N", flags)
                text = re.sub(r" +\[[^]]*[<>][^]]*]$", "", text)  # a range, which --help gives
                yield f"      {flags:<28}{text}"


@pytest.mark.parametrize(
    ("name", "marker"),
    [("commands.md", "commands"), ("architecture.md", "turn"), ("gate.md", "gate")],
)
def test_generated_parts(name, marker):
    drawn = Quest.load(ROOT / "examples/contacts").explain()
    current = {
        "commands": "\n".join(usage(reins)),
        "turn": drawn.turn_diagram,
        "gate": drawn.gate_diagram,
    }
    page = ROOT / "docs" / name
    part = re.compile(rf"(<!-- {marker} -->\n```\w+\n).*?^```$", re.M | re.S)
    updated, count = part.subn(lambda found: f"{found[1]}{current[marker]}\n```", page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(updated)
    assert (count, page.read_text()) == (1, updated)
