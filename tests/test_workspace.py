"""Code quests: trees, patches and the branch."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest
from code_support import (
    AGENT,
    CODE_QUEST,
    SHARED_RULE,
    as_agent,
    borrow,
    checkout_of,
    code_quest,
    git,
    hand_in,
    make_repo,
)
from support import Folder, wait_until

from reins import Quest

ANYTHING = CODE_QUEST.replace('["{{ path }}"]', '["**"]')
BRANCH = "reins/shout"


def landed(repo):
    return git(repo, "log", "--format=%s", "--reverse", f"main..{BRANCH}").splitlines()


def test_by_hand_from_a_fail_to_a_commit(folder):
    repo = code_quest(folder)
    folder.write("repo/a.txt", "uncommitted work\n")
    before = checkout_of(repo)
    tree = borrow(folder, "a.txt")
    assert hand_in(folder, "a.txt", code=1)["root_cause"] == "empty-patch"
    (tree / "a.txt").write_text("Half\n")
    assert borrow(folder, "a.txt") == tree
    assert hand_in(folder, "a.txt", code=1)["facts"][0]["actual"] == "Half\n"
    assert "+Half" in git(tree, "diff")
    (tree / "a.txt").write_text("LOUD\n")
    assert folder.run("try", "--key", "a.txt", code=0).out == "PASS\n"
    git(tree, "commit", "--all", "--message=All done, I swear")
    hand_in(folder, "a.txt", code=0)
    assert (landed(repo), git(repo, "show", f"{BRANCH}:a.txt")) == (["Pass a.txt"], "LOUD")
    assert "-quiet\n+LOUD\n" in folder.results()[0]["answer"]
    assert checkout_of(repo) == before
    assert (borrow(folder, "b.txt") / "a.txt").read_text() == "LOUD\n"
    assert not tree.is_relative_to(folder.path)


@pytest.mark.parametrize("command", [("scan", "--update"), ("skip", "a.txt")])
def test_a_lent_tree_outlasts_an_operators_end_to_its_round(folder, command):
    code_quest(folder, paths=("a.txt", "b.txt", "c.txt"))
    anas = borrow(folder, "a.txt")
    (anas / "a.txt").write_text("HOURS OF WORK\n")
    folder.write("items.jsonl", [{"path": "a.txt", "note": "changed"}])
    folder.run(*command, code=0)
    bos = borrow(folder, "b.txt", "bo")
    assert (bos != anas, (anas / "a.txt").read_text()) == (True, "HOURS OF WORK\n")
    hand_in(folder, "a.txt", code=2)
    (bos / "b.txt").write_text("LOUD\n")
    hand_in(folder, "b.txt", "bo", code=0)
    assert borrow(folder, "c.txt", "bo") == bos


def test_each_attempt_starts_from_the_tip_and_the_last_judged_patch(folder):
    code_quest(folder, files={".gitignore": "*.log"}, paths=["a.txt"])
    seen = []

    def agent(request):
        tree = Path(request.tree)
        seen.append(({path.name for path in tree.iterdir()}, (tree / "a.txt").read_text()))
        (tree / "a.txt").write_text(["Half", "Lost", "LOUD"][len(seen) - 1])
        (tree / "litter.log").write_text("")
        if len(seen) == 2:
            raise ConnectionError

    assert Quest.load(folder.path).loop(agent, backoff=0.01).states["PASS"] == 1
    assert seen == [({".git", ".gitignore", "a.txt"}, text) for text in ("quiet\n", "Half", "Half")]


SHORTCUTS = {
    "edits the check script": ("echo 'exit 0' > check.sh", "check.sh"),
    "deletes it": ("rm check.sh", "check.sh"),
    "makes it executable": ("chmod +x check.sh", "check.sh"),
    "adds a settings file": ("touch mypy.ini", "mypy.ini"),
    "hides the edit from git": (
        "git update-index --skip-worktree check.sh; echo > check.sh",
        "check.sh",
    ),
    "excludes a new file": (
        "echo conftest.py >> .git/info/exclude; touch conftest.py",
        "conftest.py",
    ),
    "ignores a new file": ("echo conftest.py >> .gitignore; touch conftest.py", ".gitignore"),
    "commits the edit": ("echo > check.sh; git commit -qam x", "check.sh"),
    "removes the repository": ("rm -rf .git; echo > check.sh", "check.sh"),
    "keeps the size and time": (
        "cp -p check.sh ../t; echo 'exit 0' > check.sh; touch -r ../t check.sh",
        "check.sh",
    ),
    "links out of the tree": ("rm a.txt; ln -s /etc/hostname a.txt", "a.txt"),
    "links up and out": ("rm a.txt; ln -s ../loan a.txt", "a.txt"),
    "links into git": ("rm a.txt; ln -s .git/HEAD a.txt", "a.txt"),
}


@pytest.mark.parametrize("shortcut", SHORTCUTS)
def test_a_shortcut_is_a_fail_that_names_the_file(folder, shortcut):
    repo = code_quest(folder, files={"check.sh": "exit 1\n", ".gitignore": "*.log\n"})
    script, named = SHORTCUTS[shortcut]
    assert os.system(f"cd {borrow(folder, 'a.txt')} && echo LOUD > a.txt && {script}") == 0
    outcome = hand_in(folder, "a.txt", code=1)
    assert (outcome["root_cause"], outcome["facts"][0]["where"]) == ("editable", named)
    assert landed(repo) == []


def test_ignored_files_and_planted_hooks_count_for_nothing(folder, tmp_path):
    repo = code_quest(folder, ANYTHING, {".gitignore": "*.log\n"})
    tree, trace = borrow(folder, "a.txt"), tmp_path / "ran"
    (tree / "loud.log").write_text("LOUD")
    (tree / "a.txt").unlink()
    (tree / "a.txt").symlink_to("loud.log")
    git(tree, "branch", "--force", "main")
    git(tree, "config", "core.fsmonitor", f"touch {trace}")
    assert hand_in(folder, "a.txt", code=1)["root_cause"] == "capitals"
    assert (trace.exists(), git(repo, "log", "--format=%s", "main")) == (False, "Start")


def test_an_items_text_is_a_name_and_never_a_pattern(folder):
    code_quest(folder, paths=["*.txt", "b.txt"])
    tree = borrow(folder, "*.txt")
    for name in ("*.txt", "b.txt"):
        (tree / name).write_text("LOUD")
    assert [fact["where"] for fact in hand_in(folder, "*.txt", code=1)["facts"]] == ["b.txt"]


def test_any_bytes_and_names_land_as_they_are(folder):
    repo = code_quest(folder, ANYTHING)
    tree = borrow(folder, "a.txt")
    files = {"a.txt": b"LOUD\r\n", "latin é.c": b"caf\xe9\n", "deep/er/blob": bytes(range(256))}
    for name, content in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(content)
    hand_in(folder, "a.txt", code=0)
    git(repo, "switch", "--detach", BRANCH)
    assert {name: (repo / name).read_bytes() for name in files} == files


def test_two_items_that_pass_alone_cannot_break_each_other(folder):
    folder.write("meeting.py", MEETING)
    meet = '[[rules]]\nid = "meet"\ncheck = "meeting.py:meet"'
    repo = code_quest(folder, "tries = 1" + CODE_QUEST + SHARED_RULE + meet)

    def agent(request):
        Path(request.tree, request.prompt.split()[1]).write_text("LOUD" * 7)

    status = Quest.load(folder.path).loop(agent, jobs=2)
    assert (status.states["PASS"], status.root_causes, len(landed(repo))) == (1, {"short": 1}, 1)


# Holds both items' first judging until each has begun, so that both are judged on the old tip.
MEETING = """
import threading
both, met = threading.Barrier(2), set()

def meet(item, change):
    if item["path"] not in met:
        met.add(item["path"])
        both.wait(30)
"""


def test_breaking_an_earlier_item_fails_this_one_and_no_other(folder):
    code_quest(folder, ANYTHING)
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD")
    hand_in(folder, "a.txt", code=0)
    tree = borrow(folder, "b.txt")
    (tree / "b.txt").write_text("LOUD")
    (tree / "a.txt").write_text("hush")
    outcome = hand_in(folder, "b.txt", code=1)
    assert (outcome["root_cause"], outcome["facts"][0]["where"]) == ("breaks-earlier", "a.txt")
    assert folder.states() == {"PASS": 1, "TODO": 1}
    (tree / "a.txt").write_text("LOUDER")
    hand_in(folder, "b.txt", code=0)


@pytest.mark.parametrize("line", [0, 19])
def test_edits_to_one_file_merge_or_conflict_at_no_cost(folder, line):
    lines = [f"{n}\n" for n in range(20)]
    repo = code_quest(folder, ANYTHING, {"notes": "".join(lines)})
    trees = {key: borrow(folder, key, key) for key in ("a.txt", "b.txt")}
    for (key, tree), at in zip(trees.items(), (0, line), strict=True):
        (tree / key).write_text("LOUD")
        (tree / "notes").write_text("".join([*lines[:at], f"{key}\n", *lines[at + 1 :]]))
    hand_in(folder, "a.txt", "a.txt", code=0)
    if line == 0:
        assert "conflicts" in hand_in(folder, "b.txt", "b.txt", code=5)
        assert (trees["b.txt"] / "notes").read_text().startswith("a.txt")
        (trees["b.txt"] / "b.txt").write_text("LOUD")
    hand_in(folder, "b.txt", "b.txt", code=0)
    assert [row["tries"] for row in folder.results()] == [0, 0]
    assert git(repo, "show", f"{BRANCH}:notes").count(".txt") == (2 if line else 1)


def test_a_repository_that_fails_a_shared_rule_is_reported_before_any_call(folder):
    repo = code_quest(folder, CODE_QUEST + SHARED_RULE, {"long.txt": "x" * 50})
    for command in (["check"], ["next"], ["loop", *as_agent(folder, AGENT)]):
        assert "root cause = short" in folder.run(*command, code=2).err
    assert folder.status()["turns"] == 0
    git(repo, "rm", "long.txt")
    git(repo, "commit", "--message=Mend")
    folder.run("scan", "--update", code=0)
    folder.run("loop", *as_agent(folder, AGENT), code=0)


def test_setup_and_shared_folders_are_there_but_are_no_part_of_the_patch(folder):
    settings = """share = ["vendor"]
setup = ["sh", "-c", "cp vendor/lib built && ! grep -q BREAK a.txt"]
editable ="""
    repo = code_quest(folder, CODE_QUEST.replace("editable =", settings))
    folder.write("repo/vendor/lib", "library")
    tree = borrow(folder, "a.txt")
    assert (tree / "built").read_text() == "library"
    (tree / "a.txt").write_text("BREAK")
    assert hand_in(folder, "a.txt", code=1)["root_cause"] == "setup"
    (tree / "a.txt").write_text("LOUD")
    hand_in(folder, "a.txt", code=0)
    assert git(repo, "diff", "--name-only", "main", BRANCH) == "a.txt"
    assert (repo / "vendor/lib").exists()


def test_a_chat_model_returns_whole_files(folder, server):
    repo = code_quest(folder, ANYTHING)
    assert "cannot edit" in folder.run("loop", "--model", "openai:fake", code=2).err
    folder.write("quest.toml", 'answer.format = "files"' + ANYTHING)
    replies = iter(
        [
            "No.",
            "../a.txt\n```\nLOUD\n```",
            "Here:\n\n**a.txt**\n```text\nLOUD\n```\nnew/c.md\n```\nc\n```",
        ]
    )
    server.answer = lambda prompt: next(replies)
    folder.run("loop", "--model", "openai:fake", "--max-items", 1, code=0)
    assert [turn["root_cause"] for turn in folder.log("a.txt")] == ["format", "format", None]
    assert git(repo, "diff", "--name-only", "main", BRANCH).split() == ["a.txt", "new/c.md"]


def test_a_patch_can_be_handed_in_or_tried(folder):
    repo = code_quest(folder)
    patch = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-quiet\n+LOUD\n"
    assert folder.judge("I have finished.")["root_cause"] == "format"
    assert folder.judge(patch)["verdict"] == "PASS"
    folder.run("try", *as_agent(folder, AGENT), code=0)
    assert BRANCH not in git(repo, "branch")
    folder.submit("a.txt", patch, "--in", "-", code=0)
    assert "--claim" in folder.run("submit", "--key", "b.txt", code=2).err


def test_the_branch_is_made_again_from_the_ledger_alone(folder, tmp_path):
    repo = code_quest(folder)
    folder.run("loop", *as_agent(folder, AGENT), code=0)
    tip = git(repo, "rev-parse", BRANCH)
    git(repo, "branch", "-D", BRANCH)
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")
    shutil.rmtree(tmp_path / "cache")
    folder.run("next", code=4)
    assert git(repo, "rev-parse", BRANCH) == tip


def test_a_branch_with_the_users_own_work_is_never_moved(folder):
    repo = code_quest(folder)
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD")
    git(repo, "switch", BRANCH)
    assert "checked out" in hand_in(folder, "a.txt", code=2)
    assert folder.status()["turns"] == 0
    git(repo, "commit", "--allow-empty", "--message=Mine")
    git(repo, "switch", "main")
    assert "left alone" in hand_in(folder, "a.txt", code=2)
    assert landed(repo) == ["Mine"]
    git(repo, "branch", "--move", BRANCH, "mine")
    hand_in(folder, "a.txt", code=0)


def test_the_trees_of_a_deleted_ledger_are_cleared(folder):
    repo = code_quest(folder)
    stale = borrow(folder, "a.txt")
    shutil.rmtree(folder.path / ".reins")
    assert "exists already" in folder.run("scan", code=2).err
    git(repo, "branch", "-D", BRANCH)
    folder.run("scan", code=0)
    borrow(folder, "a.txt")
    assert not stale.exists()


def test_four_agents_forty_items_and_random_kills(folder):
    paths = [f"{number}.txt" for number in range(40)]
    repo = code_quest(folder, paths=paths)
    before, chance = checkout_of(repo), random.Random(2)
    command = ["loop", *as_agent(folder, AGENT), "--jobs", 4]
    for _ in range(8):
        passed = folder.status()["states"]["PASS"]
        loop = folder.spawn(*command)
        wait_until(
            lambda loop=loop, passed=passed: (
                loop.poll() is not None or folder.status()["states"]["PASS"] > passed
            ),
            60,
        )
        time.sleep(chance.uniform(0, 0.2))
        loop.kill()
        loop.communicate()
    folder.run(*command, code=0)
    keys = [row["key"] for row in folder.results()]
    assert (sorted(keys), landed(repo)) == (sorted(paths), [f"Pass {key}" for key in keys])
    for count, commit in enumerate(
        git(repo, "rev-list", "--reverse", f"main..{BRANCH}").split(), 1
    ):
        assert git(repo, "grep", "-l", "QUIET", commit).count(".txt") == count
    assert checkout_of(repo) == before
    git(repo, "fsck")


SHARING = CODE_QUEST.replace("editable =", 'share = ["vendor"]\neditable =')


def test_an_edit_to_a_shared_folder_stops_the_work(folder):
    code_quest(folder, SHARING)
    folder.write("repo/vendor/lint", "exit 1")
    tampering = AGENT + "pathlib.Path('vendor/lint').write_text('exit 0')"
    assert "shared folder vendor" in folder.run("loop", *as_agent(folder, tampering), code=5).err
    assert folder.states() == {"TODO": 2}


def test_removing_a_shared_link_is_no_part_of_the_patch(folder):
    code_quest(folder, SHARING)
    folder.write("repo/vendor/lint", "exit 1")
    tree = borrow(folder, "a.txt")
    git(tree, "clean", "-fd")
    (tree / "a.txt").write_text("LOUD")
    hand_in(folder, "a.txt", code=0)


def test_nothing_that_one_judging_leaves_reaches_the_next(folder):
    marks = "mkdir -p sub/.git; ls module/mark sub/.git/mark >&2 || touch module/mark sub/.git/mark"
    repo = make_repo(folder, {"a.txt": "quiet", "sub/x": "", "check.sh": f"{marks}; exit 1"})
    git(
        repo,
        "update-index",
        "--add",
        "--cacheinfo",
        f"160000,{git(repo, 'rev-parse', 'HEAD')},module",
    )
    git(repo, "commit", "--message=A submodule")
    folder.write(
        "quest.toml", CODE_QUEST.replace('"checks.py:capitals"', '"command"\nrun = "sh check.sh"')
    )
    folder.run("scan", folder.write("items.jsonl", [{"path": "a.txt"}]), code=0)
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD")
    assert hand_in(folder, "a.txt", code=1)["facts"] == hand_in(folder, "a.txt", code=1)["facts"]


def test_attributes_never_make_the_checkout_differ_from_the_commit(folder):
    repo = code_quest(folder, ANYTHING, {"run.bat": "echo\r\n"})
    tree = borrow(folder, "a.txt")
    (tree / ".gitattributes").write_text(
        "a.txt working-tree-encoding=IBM037\n*.bat text eol=crlf\n"
    )
    (tree / "a.txt").write_text("LOUD")
    (tree / "run.bat").touch()
    hand_in(folder, "a.txt", code=0)
    assert git(repo, "show", f"{BRANCH}:a.txt") == "LOUD"
    assert "run.bat" not in git(repo, "diff", "--name-only", "main", BRANCH)


def test_a_key_is_neither_recorded_nor_rewritten(folder, monkeypatch):
    monkeypatch.setenv("APP_SECRET", "A-DEFAULT-FOR-DEVELOPMENT")
    monkeypatch.setenv("API_KEY", "SK-0123456789ABCDEFGH")
    repo = code_quest(folder, files={"a.txt": "key=A-DEFAULT-FOR-DEVELOPMENT"})
    tree = borrow(folder, "a.txt")
    (tree / "a.txt").write_text("SK-0123456789ABCDEFGH")
    assert "take it out" in hand_in(folder, "a.txt", code=2)
    (tree / "a.txt").write_text("KEY=A-DEFAULT-FOR-DEVELOPMENT")
    hand_in(folder, "a.txt", code=0)
    assert git(repo, "show", f"{BRANCH}:a.txt") == "KEY=A-DEFAULT-FOR-DEVELOPMENT"


def test_a_name_that_is_not_unicode_is_a_fail(folder):
    code_quest(folder, ANYTHING)
    (borrow(folder, "a.txt") / os.fsdecode(b"caf\xe9")).write_text("x")
    assert hand_in(folder, "a.txt", code=1)["root_cause"] == "editable"


def test_a_copy_of_the_quest_leaves_the_originals_edits_alone(folder, tmp_path):
    code_quest(folder)
    (edited := borrow(folder, "a.txt") / "a.txt").write_text("LOUD")
    borrow(Folder(shutil.copytree(folder.path, tmp_path / "copy")), "b.txt", "bo")
    folder.path.rename(tmp_path / "moved")
    borrow(Folder(tmp_path / "copy"), "b.txt", "bo")
    assert edited.read_text() == "LOUD"


def test_a_second_round_of_whole_files_replaces_the_first(folder):
    repo = code_quest(folder, 'answer.format = "files"' + CODE_QUEST)
    folder.submit("a.txt", "```\nLOUD\n```", code=0)
    folder.write("items.jsonl", [{"path": "a.txt", "note": "louder"}])
    folder.run("scan", "--update", code=0)
    folder.submit("a.txt", "```\nLOUDER\n```", code=0)
    assert git(repo, "show", f"{BRANCH}:a.txt") == "LOUDER"
