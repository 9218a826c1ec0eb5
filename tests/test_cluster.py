"""`loop --ray` on a real cluster of three nodes, and on the one that `--ray local` starts."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
from cluster_support import (
    KEY,
    Cluster,
    finished,
    is_alive,
    results_of,
    sealed,
    sealed_home,
    stumble,
    turns_of,
)
from code_support import CODE_QUEST, SHARED_RULE, code_quest, git
from support import CONTACTS, Folder, contacts, wait_until

pytestmark = pytest.mark.real

# Notes who runs it, in a folder that the nodes can see, and waits while `hold` says so.
NOTING = """
import os, pathlib, sys, time

def note(what):
    if "ray" in sys.modules:
        notes = pathlib.Path({notes!r})
        node = sys.modules["ray"].get_runtime_context().get_node_id()
        with (notes / what).open("a") as file:
            print(node, os.getpid(), file=file)
        while (notes / ("hold " + what)).exists() or (notes / ("hold " + what + node)).exists():
            time.sleep(0.05)
"""
RULES = """
[[rules]]
id = "banned"
check = "checks.py:banned"

[[rules]]
id = "no-key-in-sight"
check = "command"
run = "./look.sh"
keep_env = ["HOUSE_STYLE"]

[[rules]]
id = "retired"
level = "skip"
check = "checks.py:retired"
"""
LOOK = """#!/bin/sh
[ "$HOUSE_STYLE" = strict ] && grep -q user0 && exit 1
! env | grep sk-dummy
"""
CHECKS = """
from pathlib import Path
from noting import note
from reins import Fact

def banned(item, answer):
    note("judged")
    if item["id"] in [f"k{n}" for n in range(20, 40)]:
        note("judged late")
    listed = Path(__file__).with_name("banned.txt")
    if listed.exists() and answer["email"] in listed.read_text().split():
        yield Fact("email", "an address that is not banned", answer["email"])

def retired(item):
    if item["id"] == "k7":
        yield Fact("id", "an item in use", "k7")
"""
# Leaves the work half done at first, so that the second turn must start from the first's patch.
AGENT = """
import pathlib, sys
path = pathlib.Path(sys.stdin.read().split("Write ")[1].split()[0])
text = path.read_text()
path.write_text(text.upper() if text.istitle() else text.title())
"""
RUNS_THE_PATCH = """
from pathlib import Path

def capitals(item, change):
    code = Path(change.checkout.folder, item["path"]).read_text()
    exec(code, {"wanted": Path(__file__).with_name("wanted.txt")})
"""
GENERATING = """
from noting import note

note("loaded")

def answer(request):
    note("generated")
    return {"email": request.prompt.split("Write to ")[1].split()[0].rstrip(".")}
"""
DECLARED = """
import dataclasses, json, sys
from reins import Fact, Quest

@dataclasses.dataclass
class Word:
    word: str

def model(request):
    return {"word": request.prompt[:3].upper() if request.tries else request.prompt[:3]}

quest = Quest("words", task="{{ id }}", items=({"id": w} for w in ("ash", "elm")), answer=Word,
              model=model, folder=FOLDER)

@quest.rule
def loud(item, answer):
    if not answer.word.isupper():
        yield Fact("word", "capitals", answer.word)

if __name__ == "__main__":
    print(quest.loop(ray=sys.argv[1]).turns)
"""


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        started.start()
        yield started


@pytest.fixture
def far(cluster, tmp_path):
    """A quest's folder that the nodes cannot see."""
    return Folder(cluster.quests / tmp_path.name)


@pytest.fixture
def notes(tmp_path):
    return Folder(tmp_path / "notes")


def noted(notes, what):
    path = notes.path / what
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def hold(notes, what, node=""):
    """Hold up such steps, on one node or on all, until the file that is returned is removed."""
    return notes.write(f"hold {what}{node}", "")


def data_quest(folder, notes, count):
    folder.write("quest.toml", CONTACTS + RULES)
    folder.write("checks.py", CHECKS)
    folder.write("noting.py", NOTING.format(notes=str(notes.path)))
    folder.write("generating.py", GENERATING)
    folder.write("banned.txt", "user4@mill.example\n")
    folder.write(".env", f"OPENAI_API_KEY={KEY}")
    folder.write("run.sh", f"OPENAI_API_KEY={KEY} reins loop")
    folder.write("look.sh", LOOK).chmod(0o755)
    folder.write("items.jsonl", contacts(count))


def files_holding(text, folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert any(path.name == "raylet.out" for path in files)
    return [path for path in files if text.encode() in path.read_bytes()]


def test_a_data_quest_comes_out_as_in_a_plain_loop(
    cluster, far, folder, notes, server, monkeypatch
):
    server.answer = stumble
    monkeypatch.setenv("HOUSE_STYLE", "strict")
    monkeypatch.setitem(cluster.variables, "HOUSE_STYLE", "strict")
    for each in (folder, far):
        data_quest(each, notes, 12)
    folder.run("loop", code=0)
    cluster.loop(far)
    assert far.states() == {"PASS": 7, "DONE": 4, "SKIPPED": 1}
    assert (results_of(far), turns_of(far)) == (results_of(folder), turns_of(folder))
    keys, bodies = zip(*cluster.ask("received"), strict=True)
    assert sorted(map(json.dumps, bodies)) == sorted(json.dumps(r.body) for r in server.received)
    assert {node for node, _ in noted(notes, "judged")} == {cluster.ask(f"id {n}") for n in "ab"}
    far.run("audit", code=0)
    assert set(keys) == {f"Bearer {KEY}"}
    assert set(files_holding(KEY, cluster.home)) == {far.path / ".env", far.path / "run.sh"}


def test_a_code_quest_comes_out_as_in_a_plain_loop(cluster, far, folder):
    trees = []
    for each in (folder, far):
        config = f'model = "cmd:python agent.py"\n{CODE_QUEST}{SHARED_RULE}'
        repo = code_quest(each, config, paths=("a.txt", "b.txt", "c.txt", "d.txt"))
        each.write("agent.py", AGENT)
        cluster.loop(far) if each is far else folder.run("loop", code=0)
        assert git(repo, "rev-list", "--count", "reins/shout") == "5"
        trees.append(git(repo, "rev-parse", "reins/shout^{tree}"))
    assert (far.states(), far.status()["turns"], trees[1]) == ({"PASS": 4}, 8, trees[0])
    assert (results_of(far), turns_of(far)) == (results_of(folder), turns_of(folder))
    far.run("audit", code=0)


@pytest.mark.parametrize("home", ["quest.py", "script.py", "a notebook"])
def test_a_quest_declared_in_python(cluster, far, home):
    if home == "a notebook":
        start = ["-c", DECLARED.replace("FOLDER", repr(str(far.path)))]
    else:
        start = [far.write(home, DECLARED.replace("FOLDER", "None"))]
    assert finished(cluster.spawn(*start, cluster.address)).out == "4\n"
    assert sorted(row["answer"]["word"] for row in far.results()) == ["ASH", "ELM"]


def test_work_goes_where_its_resources_are_and_a_model_loads_once(cluster, far, notes):
    data_quest(far, notes, 4)
    far.write("quest.toml", f"{CONTACTS}{RULES}[cluster]\ngate.a = 1\nmodel.b = 1\n")
    cluster.loop(far, "--model", "python:generating.py:answer")
    assert {node for node, _ in noted(notes, "judged")} == {cluster.ask("id a")}
    (loaded,) = noted(notes, "loaded")
    assert (noted(notes, "generated"), loaded[0]) == ([loaded] * 4, cluster.ask("id b"))


def test_an_unfit_cluster_is_refused_before_any_work(cluster, far, notes):
    def refusal(table):
        far.write("quest.toml", f"{CONTACTS}[cluster]\n{table}")
        return cluster.loop(far, code=2).err

    far.write("items.jsonl", contacts(1))
    assert "room for the model (GPU = 1)" in refusal("model.GPU = 1")
    notes.write("reins_quest-0.0.1.dist-info/METADATA", "Name: reins-quest\nVersion: 0.0.1\n")
    assert "it has reins 0.0.1" in refusal(f"runtime_env.env_vars.PYTHONPATH = '{notes.path}'")
    far.write(
        "quest.py",
        "import os, reins\nquest = reins.Quest()\n"
        "quest.add_rule('long', 'avoids', pattern=os.getenv('PATTERN', '.{99}'), field='email')",
    )
    assert "not the recorded ones (the settings" in refusal("runtime_env.env_vars.PATTERN = 'x'")
    assert far.status()["turns"] == 0


def test_a_file_that_stayed_behind_gives_no_verdict(cluster, far):
    rule = "[[rules]]\nid = 'own'\ncheck = 'command'\nshell = true\nrun = '! grep -qf .banned'\n"
    far.write("items.jsonl", contacts(1))
    far.write(".banned", "user0\n")
    far.write("quest.toml", CONTACTS + rule)
    assert "the quest reads .banned" in cluster.loop(far, code=5).err
    assert [turn["verdict"] for turn in far.log("k0")] == [None]
    far.write("quest.toml", f"{CONTACTS}{rule}[cluster]\nsend = ['.banned']")
    far.run("amend", "--why", "send the list")
    cluster.loop(far)
    assert far.states() == {"DONE": 1}


def test_a_patch_that_rewrites_a_workers_copy_of_the_quest_does_not_land(cluster, far):
    config = f'model = "cmd:python agent.py"\nfiles = ["wanted.txt"]\n{CODE_QUEST}'
    far.write("wanted.txt", "LOUD\n")
    code_quest(far, config, paths=["a.txt"])
    far.write("agent.py", "open('a.txt', 'w').write('open(wanted, \"w\")')")
    far.write("checks.py", RUNS_THE_PATCH)
    assert "its gate was judging (wanted.txt)" in cluster.loop(far, code=5).err
    assert far.states() == {"TODO": 1}


def test_a_node_that_joins_late_is_vetted_too(cluster, far, notes):
    data_quest(far, notes, 1)
    example = (
        "[[examples]]\nitem = { id = 'e', text = 'e@m.example' }\nanswer.email = 'e@m.example'\n"
    )
    far.write("quest.toml", f"{CONTACTS}{RULES}{example}[cluster]\ngate.b = 1\nmodel.a = 1\n")
    far.write("look.sh", f"#!/bin/sh\ntest ! -e {notes.path}/unfit\n")
    held = hold(notes, "generated")
    loop = cluster.start_loop(far, "--model", "python:generating.py:answer")
    wait_until(lambda: noted(notes, "generated") or loop.poll() is not None, 120)
    cluster.ask("kill b")
    cluster.ask("add b")
    notes.write("unfit", "")
    held.unlink()
    assert "is refused: quest.toml: example 1" in finished(loop, 5).err
    assert {turn["verdict"] for turn in far.log("k0")} == {None}


def test_mistakes_are_named_without_waiting_for_ray(cluster, far):
    repo = code_quest(far)

    def refusal(config, address=cluster.address):
        far.write("quest.toml", f'model = "cmd:true"\n{config}')
        return cluster.loop(far, "--ray", address, code=2).err

    assert "Connection refused" in refusal(CODE_QUEST, "127.0.0.1:9")
    (repo / "tools").mkdir()
    sharing = CODE_QUEST.replace("[workspace]", "[workspace]\nshare = ['tools']")
    assert "neither `share` nor {repo}" in refusal(sharing)
    os.truncate(far.write("films/one.mp4", b""), 10**9)
    assert 'leave = ["films"]' in refusal(CODE_QUEST)
    assert "Connection refused" in refusal(
        f'{CODE_QUEST}[cluster]\nleave = ["films"]', "127.0.0.1:9"
    )


def test_killing_a_node_and_then_the_loop_loses_and_doubles_nothing(cluster, far, notes):
    data_quest(far, notes, 40)
    options = ("--model", "python:generating.py:answer", "--jobs", 4)
    doomed = cluster.ask("id b")
    hold(notes, "generated", doomed)
    head_start = hold(notes, "generated")  # or the other node might do it all
    judging = hold(notes, "judged late")  # or the loop might finish before it is killed
    loop = cluster.start_loop(far, *options)
    wait_until(lambda: doomed in dict(noted(notes, "loaded")), 120)
    head_start.unlink()
    # It may hold every call in flight, so nothing else need happen until it is killed.
    wait_until(lambda: doomed in dict(noted(notes, "generated")), 120)
    cluster.ask("kill b")
    # A worker outlives its node by a moment, in which it could still answer.
    wait_until(lambda: not is_alive(int(dict(noted(notes, "generated"))[doomed])), 120)
    wait_until(lambda: far.sql("SELECT 1 FROM attempts WHERE error LIKE '%worker was lost%'"), 120)
    wait_until(lambda: "PASS" in far.states(), 120)

    cluster.ask("add b")
    loop.send_signal(signal.SIGKILL)
    loop.communicate()
    workers = {int(pid) for what in ("judged", "generated") for _, pid in noted(notes, what)}
    wait_until(lambda: not any(map(is_alive, workers)), 120)
    assert far.states()["TODO"] > 4

    doomed = cluster.ask("id b")
    loop = cluster.start_loop(far, *options)
    wait_until(lambda: doomed in dict(noted(notes, "judged late")), 120)
    cluster.ask("kill b")
    judging.unlink()
    finished(loop)
    assert Counter(row["key"] for row in far.results()) == {f"k{n}": 1 for n in range(40)}
    tries = {row["key"]: row["tries"] for row in far.results() if row["tries"]}
    assert (far.states(), tries) == ({"PASS": 38, "DONE": 1, "SKIPPED": 1}, {"k4": 3})
    far.run("audit", code=0)


def test_a_local_cluster_is_private_and_dies_with_the_loop(folder, notes):
    data_quest(folder, notes, 2)
    hold(notes, "judged")
    # An interface that leads nowhere, but which Ray would take for the machine's own.
    outward = (
        "ip link add out type bridge && ip address add 192.0.2.1/24 dev out"
        " && ip link set out up && ip route add default dev out"
    )
    command = [sys.executable, "-m", "reins", "-C", folder.path, "loop", "--ray", "local"]
    command += ["--model", "python:generating.py:answer"]
    with sealed_home() as (home, variables):
        variables |= {"OPENAI_API_KEY": KEY}
        with subprocess.Popen(sealed(command, outward), env=variables) as loop:
            try:
                wait_until(lambda: noted(notes, "judged") or loop.poll() is not None, 180)
                wait_until(lambda: files_holding("Usage reporting is disabled", home), 60)
                started = psutil.Process(loop.pid).children(recursive=True)
                commands = {each: " ".join(each.cmdline()) for each in started}
                listing = ["nsenter", "-t", str(loop.pid), "-U", "-n", "--preserve-credentials"]
                sockets = subprocess.check_output([*listing, "ss", "-Hlntu"], env=variables)
            finally:
                loop.kill()
        for agent in (each for each in started if commands[each].strip().endswith("Agent")):
            agent.kill()  # Ray's two agents, which do no work, would take a minute to notice
        wait_until(lambda: not any(is_alive(each.pid) for each in started))
        hosts = [line.split()[4].rpartition(":")[0] for line in sockets.decode().splitlines()]
        assert len(hosts) > 3
        assert set(hosts) <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
        assert "--disable-frontend" in " ".join(commands.values())
        assert not files_holding(KEY, home)
