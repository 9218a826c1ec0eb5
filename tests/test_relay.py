"""A busy loop makes its calls from a second process, and nothing else about it differs."""

import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support import CONTACTS, WRONG, Folder, Response, contacts, number_in, solve, wait_until

from reins import Quest
from reins.drivers.loop import relay

ITEMS = 60
ALWAYS_BUSY = """
import os
from reins.__main__ import main
from reins.drivers.loop import relay
relay.BUSY_CALLS, relay.BUSY_SECONDS, os.process_cpu_count = 1, 600, lambda: 2
main()
"""


def callers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child] if child.cmdline()[-1:] == [relay.CALLER[-1]] else []
        except psutil.NoSuchProcess:
            continue
    return found


def is_connected(process):
    return any(each.raddr for each in process.net_connections("tcp"))


def stall_until_relayed(server, answer, parent=lambda: None):
    """Answer slowly until the second process calls, and from then on with `answer`."""

    def answer_once_relayed(prompt):
        if relayed.is_set() or any(map(is_connected, callers(parent()))):
            relayed.set()
            return answer(prompt)
        wait_until(lambda: any(each.num_threads() > 1 for each in callers(parent())))
        time.sleep(0.1)
        return slip_once(prompt)

    server.answer, relayed = answer_once_relayed, threading.Event()
    return relayed


def slip_once(prompt):
    return WRONG if number_in(prompt) % 5 == 0 and "refused" not in prompt else solve(prompt)


def judged(folder):
    return folder.sql(
        "SELECT item_id, tries, raw, verdict, facts, tail, model, sampling, tokens_in, cost"
        " FROM attempts WHERE verdict NOT NULL ORDER BY 1, turn"
    )


def many_contacts(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", contacts(ITEMS))
    return folder


@pytest.fixture
def busy(folder, monkeypatch):
    monkeypatch.setattr(relay, "BUSY_CALLS", 1)
    monkeypatch.setattr(relay, "BUSY_SECONDS", 600)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    return many_contacts(folder)


def test_the_requests_and_the_record_are_those_of_a_plain_loop(busy, server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-mock")
    loop = ("loop", "--model", "openai:fake?temperature=0.5&price_in=1&price_out=2")
    busy.write("uvloop.py", "raise SystemExit")
    monkeypatch.chdir(busy.path)
    was_relayed = stall_until_relayed(server, slip_once)
    busy.run(*loop, "--jobs", 2, code=0)
    assert was_relayed.is_set()
    assert not callers()
    relayed, server.received, server.answer = server.received, [], slip_once
    monkeypatch.setattr(relay, "BUSY_CALLS", 10**9)
    plain = many_contacts(Folder(tmp_path / "plain"))
    plain.run(*loop, code=0)
    assert judged(busy) == judged(plain)
    assert len(judged(busy)) == ITEMS * 1.2
    assert {str((each.body, each.headers.items())) for each in relayed} == {
        str((each.body, each.headers.items())) for each in server.received
    }
    busy.run("audit", "--strict", code=0)


def test_errors_keep_their_kind_and_hide_the_key(busy, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-a-key-that-is-echoed-back")
    stall_until_relayed(server, lambda _: Response(401, {"error": {"message": f"bad key {key}"}}))
    stopped = busy.run("loop", "--jobs", 1, code=5).err
    assert "HTTP 401: bad key [hidden]" in stopped
    assert "breaker" not in stopped
    assert busy.status()["errors"] == 1


def test_a_call_that_times_out_costs_no_try(busy, server):
    late = threading.Lock()

    def answer_the_first_late(prompt):
        if late.acquire(blocking=False):
            time.sleep(1.5)
        return slip_once(prompt)

    stall_until_relayed(server, answer_the_first_late)
    busy.run("loop", "--jobs", 1, "--timeout", 1, "--backoff", 0.01, code=0)
    assert busy.sql("SELECT 1 FROM attempts WHERE error LIKE '%no answer within 1 s%'")
    assert sum(result["tries"] for result in busy.results()) == ITEMS // 5


def test_the_loop_takes_over_from_a_process_that_dies(busy, server):
    def kill_the_caller(prompt):
        for process in callers():
            process.kill()
            wait_until(lambda: not callers())
        return slip_once(prompt)

    stall_until_relayed(server, kill_the_caller)
    busy.run("loop", "--jobs", 1, "--backoff", 0.01, code=0)
    assert busy.sql("SELECT count(*) FROM attempts WHERE error LIKE '%has died'") == [(1,)]
    assert sum(result["tries"] for result in busy.results()) == ITEMS // 5


@pytest.mark.parametrize("program", [["/no/such/python"], [sys.executable, "-c", "exit(1)"]])
def test_a_process_that_cannot_start_is_done_without(busy, server, monkeypatch, program):
    monkeypatch.setattr(relay, "CALLER", program)
    server.answer = lambda prompt: time.sleep(0.005) or solve(prompt)
    status = busy.run("loop", "--jobs", 1, "--json", code=0).json
    assert (status["states"]["PASS"], status["errors"]) == (ITEMS, 0)


def test_a_loop_that_is_not_busy_starts_none(busy, server, monkeypatch, tmp_path):
    monkeypatch.setattr(relay, "BUSY_SECONDS", 0)
    monkeypatch.setattr(relay, "CALLER", ["touch", tmp_path / "started"])
    busy.run("loop", code=0)
    assert not (tmp_path / "started").exists()


def test_a_key_that_is_set_midway_is_not_taken_up(busy, server, monkeypatch):
    def items():
        monkeypatch.setenv("OPENAI_API_KEY", "the-second")
        return contacts(ITEMS)

    monkeypatch.setenv("OPENAI_API_KEY", "the-first")
    server.answer = lambda prompt: time.sleep(0.03) or solve(prompt)
    Quest(folder=busy.path, items=items).loop(jobs=1, progress=False)
    assert {each.headers["Authorization"] for each in server.received} == {"Bearer the-first"}


@pytest.mark.parametrize(("ending", "lost"), [(signal.SIGINT, 0), (signal.SIGKILL, 1)])
def test_it_ends_with_the_loop_and_ctrl_c_lets_its_call_finish(busy, server, ending, lost):
    called, ended = threading.Event(), threading.Event()
    command = [sys.executable, "-c", ALWAYS_BUSY, "-C", busy.path, "loop", "--jobs", "1"]
    stall_until_relayed(
        server, lambda prompt: called.set() or (ended.wait(30) and solve(prompt)), lambda: loop.pid
    )
    with psutil.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as loop:
        assert called.wait(60)
        (caller,) = callers(loop.pid)
        wait_until(lambda: busy.status()["turns"] == len(server.received) - 1)
        os.killpg(loop.pid, ending)
        if not lost:
            assert any("waiting a moment" in line for line in loop.stderr)
            ended.set()
        loop.wait()
        wait_until(lambda: not caller.is_running() or caller.status() == psutil.STATUS_ZOMBIE)
    ended.set()
    assert (len(judged(busy)), busy.status()["errors"]) == (len(server.received) - lost, 0)
