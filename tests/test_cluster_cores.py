"""`loop --cores`, and what can be said of `--ray` without starting it."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from cluster_support import is_alive, results_of, stumble, turns_of
from code_support import AGENT, as_agent, code_quest, git
from support import CONTACTS, Folder, contacts, wait_until

from reins import Quest, ReinsError

RULE = '[[rules]]\nid = "own"\ncheck = "checks.py:own"\ntimeout = {seconds}\n'
CHECKS = """
import os, pathlib, time
from reins import Fact

def own(item, answer):
    pathlib.Path(__file__).with_name(f"{{os.getpid()}}.pid").touch()
    {then}
"""
INTERRUPT_AT_START = """
import os, pathlib, signal, sys

if any("popen_loky" in word for word in sys.orig_argv):
    pathlib.Path(__file__).with_name("interrupted").touch()
    os.kill(os.getpid(), signal.SIGINT)
"""
SCRIPT = """
import dataclasses, enum, os, pydantic
from reins import Fact, Quest

class Tone(enum.Enum):
    LOUD = "loud"

{heading}
    tone: Tone

quest = Quest("tones", task="{{{{ id }}}}", items=[{{"id": "a"}}], answer=Said)

@quest.rule(level="review")
def where(item: OnlyForTypeCheckers, answer):
    yield Fact(answer.tone.name, os.getpid())

quest.loop(lambda request: {{"tone": "loud"}}, cores=1)
(fact,) = next(quest.results())["facts"]
print(fact["where"], fact["expected"] != os.getpid())
"""


def with_rule(folder, then, count=6, seconds=60):
    folder.write("quest.toml", CONTACTS + RULE.format(seconds=seconds))
    folder.write("checks.py", CHECKS.format(then=then))
    folder.write("items.jsonl", contacts(count))


def judges(folder):
    return {int(path.stem) for path in folder.path.glob("*.pid")}


def test_other_processes_give_the_same_results(folder, server, tmp_path):
    server.answer, plain = stumble, Folder(tmp_path / "plain")
    for each, options in ((plain, ()), (folder, ("--cores", 2))):
        with_rule(each, 'if item["id"] == "k1": yield Fact("email", "another", answer)')
        each.run("loop", *options, code=0)
    assert (results_of(folder), turns_of(folder)) == (results_of(plain), turns_of(plain))
    assert (judges(plain), len(judges(folder) - {os.getpid()})) == ({os.getpid()}, 2)
    assert not any(map(is_alive, judges(folder)))
    folder.run("audit", code=0)


def test_a_code_quest_lands_what_other_processes_judged(folder):
    repo = code_quest(folder)
    folder.run("loop", "--cores", 1, *as_agent(folder, AGENT), code=0)
    assert [git(repo, "show", f"reins/shout:{name}.txt") for name in "ab"] == ["QUIET"] * 2
    folder.run("audit", code=0)


@pytest.mark.parametrize(
    "heading",
    [
        "@dataclasses.dataclass\nclass Said:",
        "class Said(pydantic.BaseModel):",
        "type Word = str\n@dataclasses.dataclass(kw_only=True)\nclass Said:\n    a: Word = ''",
    ],
)
def test_a_script_is_not_run_again_and_its_classes_arrive(folder, heading):
    script = folder.write("tones.py", SCRIPT.format(heading=heading))
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert ran.stdout == "LOUD True\n", ran.stderr


def test_a_struct_that_would_not_arrive_whole_is_refused(folder):
    script = SCRIPT.format(heading="import msgspec\nclass Said(msgspec.Struct):")
    ran = subprocess.run([sys.executable, folder.write("t.py", script)], capture_output=True)
    assert b"the Struct `Said` would lose its fields" in ran.stderr


def test_a_rule_that_holds_the_gil_is_ended_and_costs_no_try(folder, server):
    with_rule(folder, 'if item["id"] == "k0": sum(range(10**15))', count=2, seconds=0.5)
    said = folder.run("loop", "--cores", 2, "--max-errors", 1, code=5).err
    assert "a rule would not stop at its `timeout`" in said
    assert folder.states() == {"PASS": 1, "TODO": 1}
    assert [turn["verdict"] for turn in folder.log("k0")] == [None]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_processes_end_with_the_loop(folder, server, how):
    with_rule(folder, "time.sleep(60)")
    with folder.spawn("loop", "--cores", 1, start_new_session=True) as loop:
        wait_until(lambda: judges(folder))
        loop.kill() if how == signal.SIGKILL else os.killpg(loop.pid, how)
        wait_until(lambda: not any(map(is_alive, judges(folder))))
        assert "Traceback" not in loop.communicate()[1]


def test_ctrl_c_does_not_reach_a_process_that_is_still_starting(folder, server, tmp_path):
    with_rule(folder, "pass", count=1)
    early = Folder(tmp_path / "early")
    early.write("sitecustomize.py", INTERRUPT_AT_START)
    with folder.spawn("loop", "--cores", 1, env=os.environ | {"PYTHONPATH": early.path}) as loop:
        assert "KeyboardInterrupt" not in loop.communicate()[1]
    assert (early.path / "interrupted").exists()
    assert [turn["verdict"] for turn in folder.log("k0")] == ["PASS"]


def test_what_cannot_be_pickled_is_named(folder):
    lock = threading.Lock()
    quest = Quest("q", task="{{ id }}", items=[{"id": "a"}], folder=folder.path)
    quest.add_rule("locked", lambda item, answer: lock.locked() or None)
    with pytest.raises(ReinsError, match=r"cannot be sent .*_thread\.lock"):
        quest.loop(str, cores=1)


@pytest.mark.parametrize(
    ("options", "table", "said"),
    [
        (["--cores", "many"], "", "a number from 1, or `all`"),
        (["--cores", "0"], "", "a number from 1"),
        (["--cores", "2", "--ray", "local"], "", "give one"),
        ([], "gate.gpus = 1", "Ray writes `gpus` as `GPU`"),
        ([], "gate.CPU = 1.5", "a whole number"),
        ([], "gates.CPU = 1", "did you mean `gate`"),
        ([], "runtime_env.env_vars.HF_TOKEN = 'x'", "may hold a key"),
    ],
)
def test_bad_settings(quest, options, table, said):
    quest.write("quest.toml", f"{CONTACTS}[cluster]\n{table}")
    assert said in quest.run("loop", *options, code=2).err
