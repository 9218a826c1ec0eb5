"""Code quests: what commands say of the next step, and taking the work that did not land."""

import shlex
import subprocess
import sys

import pytest
from code_support import AGENT, CODE_QUEST, as_agent, borrow, code_quest, git, hand_in, make_repo

from reins import Quest

DOUBTFUL = (
    f'{CODE_QUEST}[[rules]]\nid = "unsure"\nlevel = "review"\ncheck = "forbid_added"\n'
    'sets = []\npatterns = ["MAYBE"]\n'
)


def write_and_submit(folder, key, text, code):
    (borrow(folder, key) / key).write_text(text)
    return folder.run("submit", "--key", key, "--claim", "ana", code=code)


def test_accepted_patches_are_pointed_out_and_apply_after_the_merge(folder):
    repo = code_quest(folder, DOUBTFUL, paths=["a.txt", "b.txt", "c.txt", "d.txt"])
    assert "Committed to reins/shout" in write_and_submit(folder, "a.txt", "LOUD\n", 0).err
    for key in ("b.txt", "c.txt", "d.txt"):
        assert "Not committed" in write_and_submit(folder, key, f"MAYBE\r\n{key[0].upper()}", 3).err
    assert folder.run("patch", code=0).out == ""
    assert "lacks" not in folder.run("review", "d.txt", "--reject", code=0).err
    for command in (["review", "b.txt", "c.txt", "--accept"], ["status"], ["next"]):
        said = folder.run(*command).err
        assert "the branch lacks 2 accepted items" in said
        assert "patch | git apply --3way" in said

    git(repo, "merge", "reins/shout")
    patch = folder.run("patch", code=0).out.encode()
    subprocess.run(["git", "-C", repo, "apply", "--3way"], input=patch, check=True)
    texts = [path.read_bytes() for path in sorted(repo.glob("*.txt"))]
    assert texts == [b"LOUD\n", b"MAYBE\r\nB", b"MAYBE\r\nC", b"quiet\n"]
    assert git(repo, "show", "reins/shout:b.txt") == "quiet"


def test_a_named_item_gives_its_last_judged_patch(folder):
    code_quest(folder)
    assert "no judged patch" in folder.run("patch", "a.txt", code=2).err
    write_and_submit(folder, "a.txt", "First\n", 1)
    write_and_submit(folder, "a.txt", "Second\n", 1)
    [found] = folder.run("patch", "a.txt", "--json", code=0).json
    assert (found["key"], found["round"]) == ("a.txt", 1)
    assert found["patch"].endswith("-quiet\n+Second\n")
    assert [each.patch for each in Quest.load(folder.path).patches("a.txt")] == [found["patch"]]


def test_other_quests_have_no_patches(folder):
    folder.write("quest.toml", 'task = "{{ id }}"\nrules = [{id = "a", check = "length", max = 9}]')
    folder.run("scan", folder.write("items.jsonl", [{"id": "a"}]), code=0)
    assert "[workspace]" in folder.run("patch", code=2).err


def test_a_fail_gives_the_command_for_the_next_turn(folder):
    code_quest(folder)
    shown = folder.run("next", "--claim", "ana", code=0).out
    assert shown.count("You may change only: a.txt\n") == 1
    failed = folder.run(*shlex.split(shown.splitlines()[-1])[3:], code=1)
    assert "Tries left: 2" in failed.err
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD\n")
    assert folder.run(*shlex.split(failed.err.splitlines()[-1])[3:], code=0).out == "PASS\n"
    assert "# Send a patch on stdin" in folder.run("next", code=0).out


def test_a_loop_tells_the_model_which_files_may_change(folder, server):
    config = CODE_QUEST.replace('"{{ path }}"]', '"{{ path }}", "notes/*"]')
    code_quest(folder, f'{config}[answer]\nformat = "files"\n', paths=["a.txt"])
    prompts = []
    server.answer = lambda prompt: prompts.append(prompt) or "No."
    folder.run("loop", "--model", "openai:fake", code=0)
    assert [each.count("You may change only: a.txt, notes/*") for each in prompts] == [1, 1, 1]
    assert folder.run("audit", "--json", code=0).json["verified"]


def test_a_finished_loop_gives_the_command_that_takes_the_work(folder):
    repo = code_quest(folder)
    said = folder.run("loop", *as_agent(folder, AGENT), code=0).err.splitlines()[-1]
    assert said.startswith("2 commits on reins/shout")
    subprocess.run(shlex.split(said.split(": ", 1)[1]), check=True, capture_output=True)
    assert (repo / "b.txt").read_text() == "QUIET\n"


def test_a_lent_checkout_leads_to_its_quest(folder):
    copy, other = f"{folder.path.name}/quest.toml", 'name = "other"\ntask = "Go."'
    code_quest(folder, files={copy: CODE_QUEST, "other/quest.toml": other, "deep/c.txt": ""})
    tree = borrow(folder, "a.txt")
    for place, total in ((".", "2"), ("deep", "2"), (folder.path.name, "2"), ("other", "no")):
        command = [sys.executable, "-m", "reins", "status"]
        ran = subprocess.run(command, cwd=tree / place, capture_output=True, text=True)
        assert f" {total} items" in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("editable", "path", "problem"),
    [
        ("{{ file }}", "a.txt", "`file` is undefined"),
        ("{{ path }}", "/home/ana/repo/a.txt", "names no file of the repository"),
    ],
)
def test_an_item_that_may_change_nothing_is_refused_at_once(folder, editable, path, problem):
    make_repo(folder, {"a.txt": "quiet\n"})
    config = CODE_QUEST.replace('["{{ path }}"]', f'["{editable}"]')
    folder.write("quest.toml", config.replace("checks.py:capitals", "forbid_added"))
    folder.write("items.jsonl", [{"path": path}])
    for command in ("check", "scan"):
        said = folder.run(command, code=2).err
        assert all(part in said for part in ("items.jsonl", "workspace.editable", problem))


def test_a_script_of_the_quest_that_is_sought_in_the_checkout(folder):
    folder.write("loud.py", "")
    rule = f'[[rules]]\nid = "loud"\ncheck = "command"\nrun = "{sys.executable} loud.py"\n'
    code_quest(folder, CODE_QUEST + rule)
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD\n")
    assert "write `{quest}/loud.py`" in hand_in(folder, "a.txt", code=5)


def test_gits_remedy_for_another_owners_repository_can_be_copied(folder, monkeypatch):
    remedy = "git config --global --add safe.directory /repo"
    fake = folder.write("bin/git", f"#!/bin/sh\necho 'dubious ownership: {remedy}' >&2\nexit 128\n")
    fake.chmod(0o755)
    folder.write("quest.toml", CODE_QUEST.replace("checks.py:capitals", "forbid_added"))
    folder.write("items.jsonl", [{"path": "a.txt"}])
    monkeypatch.setenv("PATH", str(fake.parent))
    assert folder.run("scan", code=2).err.endswith(f"{remedy}\n")


def test_the_log_marks_every_line_of_a_patch(folder):
    code_quest(folder, files={"a.txt": "A\n\nquiet\n"})
    write_and_submit(folder, "a.txt", "A\n\nLOUD\n", 0)
    assert "  <  A\n  <  \n  < -quiet\n" in folder.run("log", "a.txt", code=0).out
