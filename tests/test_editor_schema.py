"""The JSON Schema of `quest.toml`. `UPDATE_DOCS=1` rewrites the copy that is shipped."""

import json
import os
import shutil
import subprocess
import tomllib

import jsonschema_rs
import pytest
from support import CONTACTS, ROOT
from test_docs import PAGES, blocks

from reins.drivers.starting import SHIPPED_SCHEMA
from reins.quest.json_schema import schema_text

SCHEMA = json.loads(schema_text())
editor = jsonschema_rs.validator_for(SCHEMA)
RULE = CONTACTS + '[[rules]]\nid = "more"\n'
BAD = {
    "unknown key": "trys = 2" + CONTACTS,
    "out of range": "tries = 0" + CONTACTS,
    "no text": CONTACTS.replace('task = "Find the address: {{ text }}"', "task = 3"),
    "key of a table": CONTACTS.replace("from =", "form ="),
    "unknown format": CONTACTS.replace("[answer]", '[answer]\nformat = "yaml"'),
    "unknown check": RULE + 'check = "match"\npattern = "a"',
    "another check's key": RULE + 'check = "matches"\npattern = "a"\nmax = 3',
    "missing key": RULE + 'check = "matches"',
    "wrong type": RULE + 'check = "quoted"\nmin_length = "3"',
    "unknown level": RULE + 'check = "unique"\nlevel = "warn"',
    "bad reference": RULE + 'check = "equals"\nvalue = { items = "text" }',
    "check and when": RULE + 'check = "unique"\nwhen = "`email` is empty"',
    "neither": RULE,
    "a function's key": RULE + 'check = "a.py:b"\npattern = "a"',
    "another ground's key": CONTACTS + '[grounds.site]\nkind = "page"\nport = 53',
    "rung without a model": CONTACTS + "[[escalate]]\nafter = 2",
}


def test_the_shipped_schema_is_the_printed_one(folder):
    printed = folder.run("schema", code=0).out
    if os.environ.get("UPDATE_DOCS"):
        SHIPPED_SCHEMA.write_text(printed)
    assert SHIPPED_SCHEMA.read_text() == printed, "run this test with UPDATE_DOCS=1"
    jsonschema_rs.meta.validate(SCHEMA)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*/quest.toml")), ids=lambda p: p.parent.name
)
def test_an_example_fits_the_schema_that_init_names(folder, path):
    folder.run("init", path.parent.name, folder.path, code=0)
    written = (folder.path / "quest.toml").read_text()
    directive, named = written.splitlines()[0].split()
    assert (directive, tomllib.loads(written)) == ("#:schema", tomllib.loads(path.read_text()))
    jsonschema_rs.validate(json.loads((folder.path / named).read_text()), tomllib.loads(written))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_the_docs_fit_it(page):
    for table in map(tomllib.loads, blocks(page, "toml")):
        if table.keys() & SCHEMA["properties"].keys():  # not another program's settings
            editor.validate(table)


@pytest.mark.parametrize("text", BAD.values(), ids=BAD)
def test_it_refuses_what_reins_refuses(folder, text):
    folder.write("quest.toml", text)
    folder.run("rules", code=2)
    assert editor.is_valid(tomllib.loads(CONTACTS))
    assert not editor.is_valid(tomllib.loads(text))


def test_its_copy_is_not_taken_for_an_item(folder):
    folder.run("init", "contacts", folder.path, code=0)
    assert folder.run("scan", folder.path, "--json", code=0).json["total"] == 8


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("taplo"), reason="taplo is not installed")
def test_taplo_finds_it(folder):
    folder.run("init", "contacts", folder.path, code=0)
    lint = ["taplo", "lint", "--no-auto-config", folder.path / "quest.toml"]
    assert subprocess.run(lint).returncode == 0
    with (folder.path / "quest.toml").open("a") as file:
        file.write('\n[[rules]]\nid = "more"\ncheck = "matches"\npatern = "a"\n')
    assert subprocess.run(lint).returncode == 1
