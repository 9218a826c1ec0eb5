"""Scans, revisions, rounds and an operator's decisions."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import CONTACTS, WRONG, contacts, right

import reins
from reins.user_code import is_user_code


def run_out_of_tries(quest, key):
    for _ in range(3):
        quest.submit(key, WRONG, code=1)


@pytest.mark.parametrize("command", ["next", "status", "list", "export", "amend", "retry"])
def test_a_wrong_folder_or_missing_ledger_is_never_finished(folder, command):
    assert "no quest.toml" in folder.run(command, code=2).err
    folder.write("quest.toml", CONTACTS)
    assert "reins scan" in folder.run(command, code=2).err
    folder.write("items.jsonl", "")
    folder.run("scan", code=2)
    assert "reins scan" in folder.run(command, code=2).err


def test_the_nearest_quest_above_is_found(quest):
    deeper = quest.write("a/b/file", "").parent
    command = [sys.executable, "-m", "reins", "status"]
    assert "3 of 3" in subprocess.run(command, cwd=deeper, capture_output=True, text=True).stdout


def test_a_changed_item_is_refused_until_update_opens_a_round(quest, server):
    quest.submit("k0", right(0), code=0)
    quest.write(
        "items.jsonl", [{"id": "k0", "text": "Write to user9@mill.example."}, *contacts(4)[1:]]
    )
    for command in ("scan", "loop"):
        assert "'k0' (items.jsonl:1)" in quest.run(command, code=2).err
    assert quest.status()["total"] == 3
    scanned = quest.run("scan", "--update", "--json", code=0).json
    assert scanned == {"added": 1, "updated": 1, "unchanged": 2, "total": 4}
    quest.submit("k0", right(9), "--round", 1, code=2)
    quest.submit("k0", right(9), "--round", 2, "--turn", 1, code=0)
    assert [(row["round"], row["answer"]["email"][4]) for row in quest.results()] == [
        (1, "0"),
        (2, "9"),
    ]
    assert quest.states() == {"PASS": 1, "TODO": 3}
    assert quest.run("export", "--json", code=0).json[0]["round"] == 2


def test_the_same_item_written_another_way_is_unchanged(quest):
    quest.write("items.jsonl", '{ "text":"Write to \\u0075ser0@mill.example.", "id":"k0" }')
    assert quest.run("scan", "--json", code=0).json["unchanged"] == 1


def test_a_known_key_twice_in_one_scan_names_both_lines(quest):
    quest.write("items.jsonl", contacts(3) + contacts(1))
    assert "items.jsonl:1 and items.jsonl:4" in quest.run("scan", code=2).err


def test_editing_a_source_cannot_change_a_verdict(quest):
    quest.write("items.jsonl", [{"id": "k0", "text": "made@up.example"}])
    quest.submit("k0", {"email": "made@up.example"}, code=1)


EDITS = {
    "quest.toml": lambda text: text.replace("gmail", "yahoo"),
    "schema.json": lambda text: '{"type": "object"}',
    "checks.py": lambda text: text + "\n    return None",
    "quest_helper.py": lambda text: "LIMIT = 2",
    "list.txt": lambda text: "b",
}


@pytest.mark.parametrize("file", EDITS)
def test_any_edited_file_of_the_quest_stops_work_until_it_is_amended(quest, server, file):
    config = 'files = ["list.txt"]' + CONTACTS.replace("schema = {", 'schema = "schema.json" # {')
    quest.write("quest.toml", config + '[[rules]]\nid = "own"\ncheck = "checks.py:own"')
    quest.write("schema.json", "{}")
    quest.write("checks.py", "import quest_helper\ndef own(item, answer):\n    pass")
    quest.write("quest_helper.py", "LIMIT = 1")
    quest.write("list.txt", "a")
    quest.submit("k0", right(0), code=0)
    quest.write(file, EDITS[file]((quest.path / file).read_text()))
    sys.modules.pop("quest_helper", None)  # as a new process would not have it
    for ran in (quest.run("next"), quest.run("loop"), quest.submit("k1", right(1))):
        assert (ran.code, f"({file})" in ran.err, "reins amend" in ran.err) == (2, True, True)
    assert file in quest.run("check", code=0).out
    assert quest.run("amend", "--why", "stricter", "--by", "ana", "--json").json == {
        "changed": [file]
    }
    quest.submit("k1", right(1), code=0)
    assert quest.log("k1")[0]["revision"] == quest.log("k0")[0]["revision"] + 1
    assert quest.sql("SELECT kind, who, why FROM decisions") == [("amend", "ana", "stricter")]


def test_rules_in_a_folder_named_like_pythons_own_are_the_users(quest, monkeypatch):
    source = "def strict(item, answer):\n    yield from [] if item['id'] == 'k0' else 1 / 0\n"
    rules = quest.write("../lib/python/house_rules.py", source)
    monkeypatch.setenv("PYTHONPATH", str(rules.parent))
    declared = "import house_rules, reins\nquest = reins.Quest()\nquest.rule(house_rules.strict)\n"
    quest.write("quest.py", declared)

    def submit(number):
        return "".join(quest.spawn("submit", "--key", f"k{number}").communicate(right(number)))

    assert submit(0) == "PASS\n"
    assert "(house_rules.py:2)" in submit(1)
    rules.write_text("def strict(item, answer):\n    yield from []\n")
    assert "reins amend" in submit(2)


def test_only_installed_code_is_not_the_users(tmp_path):
    installed = [module.__file__ for module in (subprocess, pytest, reins)]
    assert not any(map(is_user_code, [*installed, "<frozen os>"]))
    beside = f"{Path(subprocess.__file__).parent}-rules/rules.py"
    assert all(map(is_user_code, [__file__, beside, f"{tmp_path}/site-packages/a.py", "<cell 1>"]))


def test_line_endings_are_no_change(quest):
    quest.submit("k0", right(0), code=0)
    quest.write("quest.toml", CONTACTS.replace("\n", "\r\n").encode("utf-8-sig"))
    quest.submit("k1", right(1), code=0)


def test_lowering_the_tries_leaves_no_item_stuck(quest):
    quest.submit("k0", WRONG, code=1)
    quest.submit("k0", WRONG, code=1)
    quest.write("quest.toml", "tries = 1" + CONTACTS)
    quest.run("amend", code=0)
    assert quest.submit("k0", WRONG, "--json").json["state"] == "DONE"


def test_retry_opens_a_fresh_round_for_done_items_only(quest):
    first_prompt = quest.run("next", "--json").json["prompt"]
    run_out_of_tries(quest, "k0")
    quest.submit("k1", right(1), code=0)
    quest.run("retry", "k0", "k1", code=2)
    assert quest.run("retry", "--cause", "freemail", "--json").json == {"opened": 0}
    assert quest.run("retry", "--json").json == {"opened": 1}
    shown = quest.run("next", "--json").json
    assert (shown["round"], shown["turn"], shown["prompt"]) == (2, 1, first_prompt)
    assert len(quest.run("log", "k0", "--round", 1, "--json").json) == 3
    assert quest.states() == {"TODO": 2, "PASS": 1}


def test_skip_is_all_or_none_and_keeps_the_last_answer(quest):
    quest.submit("k0", WRONG, code=1)
    quest.submit("k1", right(1), code=0)
    quest.run("skip", "k0", "k1", code=2)
    quest.run("skip", "k0", "--why", "a duplicate", code=0)
    row = quest.results()[-1]
    assert (row["state"], row["candidate"]) == ("SKIPPED", {"email": "kim at example"})
    assert row["facts"][0]["actual"] == "a duplicate"
    quest.run("skip", "k2", "--block", code=0)
    assert quest.run("status", "--check", "--json", code=1).json["unresolved"] == 1


def test_a_review_stands_beside_the_item_and_never_makes_it_pass(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", [{"id": "free", "text": "kim@gmail.com"}])
    folder.run("scan", code=0)
    folder.run("review", "free", "--accept", code=2)
    for decision, check in (("--reject", 1), ("--accept", 0)):
        folder.run("retry", code=0)
        folder.submit("free", {"email": "kim@gmail.com"}, code=3)
        folder.run("review", "free", decision, "--by", "ana", code=0)
        folder.run("review", "free", "--accept", code=2)
        folder.run("status", "--check", code=check)
    (row,) = folder.run("export", "--json").json
    assert (row["state"], row["answer"], row["round"]) == ("REVIEW", None, 2)
    assert row["review"] == {"decision": "accepted", "by": "ana", "why": ""}


def test_list_by_state_and_root_cause(quest):
    run_out_of_tries(quest, "k0")
    quest.submit("k2", {"email": "made@up.example"}, code=1)

    def keys(*options):
        return [row["key"] for row in quest.run("list", "--json", *options, code=0).json]

    assert keys() == ["k0", "k1", "k2"]
    assert keys("--state", "todo", "--limit", 1) == ["k1"]
    assert keys("--cause", "source-lacks-email") == ["k2"]
    assert keys("--state", "PASS") == []
    assert "DONE (out of tries)" in quest.run("list").out
    assert "`PASS`" in quest.run("list", "--state", "passed", code=2).err


def test_export_is_repeatable_and_overwrites_only_its_own(quest):
    out = quest.path / "out.json"
    for _ in range(2):
        quest.run("export", "--out", out, code=0)
    out.write_text("edited by hand")
    for path in (out, quest.path / "items.jsonl", quest.path / "results.jsonl"):
        quest.run("export", "--out", path, code=2)
    assert out.read_text() == "edited by hand"
    quest.run("export", "--out", out, "--force", code=0)
    assert out.read_text().count('"TODO"') == 3


def test_a_closed_pipe_ends_quietly(quest):
    quest.write("items.jsonl", contacts(3000))
    quest.run("scan", code=0)
    export = quest.spawn("export")
    export.stdout.readline()
    export.stdout.close()
    assert (export.stderr.read(), export.wait()) == ("", 141)


@pytest.mark.parametrize("command", [["status"], ["next"], ["submit", "--key", "k0"]])
def test_short_commands_import_nothing_heavy(quest, command):
    def imports():
        arguments = [sys.executable, "-X", "importtime", "-m", "reins", "-C", quest.path, *command]
        ran = subprocess.run(arguments, input="{}", capture_output=True, text=True)
        assert ran.returncode in (0, 1)
        return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}

    assert "click" in (imported := imports())
    assert not imported & {"aiohttp", "asyncio", "rich", "chardet", "importlib.metadata"}
