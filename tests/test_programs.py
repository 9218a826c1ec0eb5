"""The backends that run a program, through `reins loop`, against stand-ins for the programs."""

import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
from program_support import SLEEPER, has_ended, sleeper_pid
from support import CONTACTS, contacts, right, wait_until

from reins.backends.registry import backend_for

CODING = ["claude:m", "codex:m", "geminicli:m", "grok:m"]
ALL = [*CODING, "cmd:plain"]
KEY = "key-of-no-known-form-0123456789"


class Programs:
    """A quest of one item, and a PATH that leads to nothing but the stand-ins."""

    def __init__(self, quest, path):
        self.quest, self.path = quest, path
        (path / "calls").touch()
        fake = shlex.join([sys.executable, "-IS", str(Path(__file__).parent / "fake_program.py")])
        for name in ("claude", "codex", "gemini", "grok", "plain"):
            (path / name).write_text(f'#!/bin/sh\nexec {fake} {name} "$@"')
            (path / name).chmod(0o755)

    def loop(self, model, script="", *options, code=0):
        (self.path / "script").write_text(script)
        return self.quest.run("loop", "--model", model, "--backoff", 0.01, *options, code=code)

    def calls(self):
        return [json.loads(line) for line in (self.path / "calls").read_text().splitlines()]

    def verdicts(self):
        return [turn["verdict"] for turn in self.quest.log("k0")]

    def usage(self):
        return self.quest.sql("SELECT tokens_in, tokens_out, cost FROM attempts")


@pytest.fixture
def one_item(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", contacts(1))
    return folder


@pytest.fixture
def programs(one_item, tmp_path, monkeypatch):
    (path := tmp_path / "programs").mkdir()
    (path / "git").symlink_to(shutil.which("git"))
    for name in ("PATH", "HOME", "FAKE_FOLDER"):
        monkeypatch.setenv(name, str(path))
    for name in ("CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SOME_API_KEY", KEY)
    return Programs(one_item, path)


@pytest.mark.parametrize("model", CODING)
def test_success_in_a_fresh_empty_folder(programs, model):
    programs.loop(model)
    [call] = programs.calls()
    assert programs.verdicts() == ["PASS"]
    assert programs.usage() == [(11, 7, 0.25 if model in ("claude:m", "grok:m") else None)]
    assert "--model=m" in call["arguments"]
    assert call["prompt"] == "Find the address: Write to user0@mill.example."
    assert call["beside"] == [] and not Path(call["in"]).exists()


@pytest.mark.parametrize("model", ALL)
def test_missing_usage_is_unknown(programs, model):
    programs.loop(model, "no_usage")
    assert programs.usage() == [(None, None, None)]


@pytest.mark.parametrize("model", CODING)
def test_a_cut_off_answer_fails_although_it_reads_well(programs, model):
    programs.loop(model, "cut_off")
    assert programs.verdicts() == ["FAIL", "PASS"]
    assert "root cause = truncated" in programs.calls()[1]["prompt"]


@pytest.mark.parametrize("model", ALL)
def test_an_empty_answer_fails(programs, model):
    programs.loop(model, "empty")
    assert programs.verdicts() == ["FAIL", "PASS"]


@pytest.mark.parametrize(
    ("model", "case"), [*((m, "refusal") for m in CODING), *((m, "overflow") for m in ALL)]
)
def test_an_item_that_cannot_be_answered_is_set_aside(programs, model, case):
    assert "set aside" in programs.loop(model, case, code=5).err
    assert programs.verdicts() == [None]


@pytest.mark.parametrize("model", ALL)
def test_rate_limits_are_waited_out_and_never_trip_the_breaker(programs, model):
    programs.loop(model, "rate_limit rate_limit", "--max-errors", 1)
    assert programs.verdicts() == [None, None, "PASS"]


@pytest.mark.parametrize("model", ALL)
def test_an_overload_costs_no_try(programs, model):
    programs.loop(model, "overload")
    assert programs.verdicts() == [None, "PASS"]


@pytest.mark.parametrize("model", ALL)
@pytest.mark.parametrize(
    ("case", "advice"), [("no_credit", "credit"), ("bad_key", "login"), ("outdated", "update")]
)
def test_a_fatal_error_stops_the_loop_at_once(programs, model, case, advice):
    assert advice in programs.loop(model, case, code=5).err
    assert programs.verdicts() == [None]


@pytest.mark.parametrize("model", ALL)
def test_a_program_that_hangs_is_killed(programs, model):
    ran = programs.loop(model, "hang " * 9, "--timeout", 0.3, "--max-errors", 1, code=5)
    assert "--timeout" in ran.err
    assert all(has_ended(call["pid"]) for call in programs.calls())


@pytest.mark.parametrize("model", ALL)
def test_an_echoed_key_is_shown_and_stored_nowhere(programs, model):
    shown = programs.loop(model, "bad_key", code=5).err + programs.loop(model, "- echo").err
    stored = b"".join(p.read_bytes() for p in programs.quest.path.rglob("*") if p.is_file())
    assert programs.quest.results()[0]["answer"]["note"] == "[hidden]"
    for key in (KEY, "sk-from-the-login-file"):
        assert key not in shown and key.encode() not in stored


@pytest.mark.parametrize("model", ALL)
def test_a_missing_program_stops_the_loop(programs, model, monkeypatch):
    assert backend_for(model).diagnose() is None
    monkeypatch.setenv("PATH", str(programs.quest.path))
    assert "install" in programs.loop(model, code=5).err
    assert model == "cmd:plain" or "not on PATH" in backend_for(model).diagnose()


@pytest.mark.parametrize("model", CODING)
def test_a_prompt_never_starts_as_a_command(programs, model):
    programs.quest.write("quest.toml", CONTACTS.replace("Find the address: ", " /cost "))
    programs.loop(model)
    assert programs.calls()[0]["prompt"].startswith("Task:\n /cost")


def test_a_renewed_login_reaches_the_user(programs):
    (login := programs.path / ".codex/auth.json").parent.mkdir()
    login.write_text("token")
    programs.loop("codex:", "renew")
    assert login.read_text() == "token, renewed"


def test_a_prompt_that_gemini_would_cut_is_not_sent(programs):
    programs.quest.write("items.jsonl", [{"id": "k0", "text": "é" * 4_100_000}])
    assert "larger than" in programs.loop("geminicli:", code=5).err
    assert programs.calls() == []


def test_cmd_gets_the_whole_prompt_in_the_quests_folder(programs):
    programs.loop("cmd:plain 'a b' what?x=1&y")
    [call] = programs.calls()
    assert call["arguments"] == ["a b", "what?x=1&y"]
    assert call["in"] == str(programs.quest.path)
    assert call["prompt"].startswith("You extract") and call["prompt"].endswith("mill.example.")


def test_a_key_in_the_command_is_not_recorded(programs):
    assert KEY not in programs.loop(f"cmd:plain --key {KEY}").err
    assert programs.quest.log("k0")[0]["model"] == "cmd:plain --key [hidden]"


def test_an_item_that_a_program_quotes_is_not_taken_for_its_complaint(one_item):
    one_item.write("items.jsonl", [{"id": "k0", "text": "Error 401: usage limit, not logged in"}])
    options = ("--model", "cmd:sh -c 'cat >&2; exit 1'", "--max-errors", 2, "--backoff", 0.01)
    assert "breaker" in one_item.run("loop", *options, code=5).err


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("yes", 5, "larger than"),
        ("sh -c no-such-program", 5, "install what is missing"),
        ("sh -c ./quest.toml", 5, "chmod +x"),
        ("cat | wc", 2, "needs a shell"),
        ("cat 'open", 2, "no closing quotation"),
    ],
)
def test_cmd_says_what_is_wrong(one_item, command, code, said):
    options = ("--model", f"cmd:{command}", "--max-errors", 1, "--backoff", 0.01)
    assert said in one_item.run("loop", *options, code=code).err


def test_output_that_is_not_utf8_is_never_mended(one_item):
    one_item.write("answer", right(0).replace("}", ', "name": "é"}').encode("latin-1"))
    one_item.run("loop", "--model", "cmd:cat answer", code=0)
    assert one_item.states() == {"DONE": 1}


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_ends_the_agents_child_before_it_writes(one_item, sign):
    # Well inside the grace that calls to a service get.
    one_item.write("agent.sh", SLEEPER.replace("sleep 600", "sleep 3"))
    loop = one_item.spawn("loop", "--model", "cmd:sh agent.sh")
    child = sleeper_pid(one_item)
    loop.send_signal(sign)
    loop.communicate()
    wait_until(lambda: has_ended(child))
    assert loop.returncode == (-sign if sign == signal.SIGKILL else 130)
    assert not (one_item.path / "late").exists()
    one_item.write("agent.sh", f"echo '{right(0)}'")
    one_item.run("loop", "--model", "cmd:sh agent.sh", code=0)
    assert [turn["verdict"] for turn in one_item.log("k0")] == ["PASS"]


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
def test_a_child_with_a_session_of_its_own_is_ended_too(one_item):
    one_item.write("agent.sh", "setsid sh -c 'echo $$ > pid; exec sleep 60' & wait")
    loop = one_item.spawn("loop", "--model", "cmd:sh agent.sh")
    child = sleeper_pid(one_item)
    assert os.getpgid(child) == child
    loop.terminate()
    loop.communicate()
    wait_until(lambda: has_ended(child))
