"""Kills, races, torn files and full disks lose nothing and double nothing."""

import asyncio
import json
import multiprocessing
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter

import pytest
from support import CONTACTS, WRONG, contacts, number_in, right, solve, wait_until

from reins import Quest
from reins.cli import App, reins


def assert_each_result_once(quest, count):
    assert Counter(row["key"] for row in quest.results()) == {f"k{n}": 1 for n in range(count)}
    assert all(json.dumps(row["answer"]) == right(row["key"][1:]) for row in quest.results())
    assert quest.sql("PRAGMA integrity_check") == [("ok",)]
    assert quest.states() == {"PASS": count}


def one_in_five_fails_first(prompt):
    return WRONG if number_in(prompt) % 5 == 0 and "FAIL" not in prompt else solve(prompt)


def loop_in_child(folder, url):
    os.environ["OPENAI_BASE_URL"] = url
    from reins.drivers.loop import run

    run.PUBLISH_SECONDS = 0  # so that kills fall within the writing of results as well
    reins.main(["-C", folder, "loop", "--jobs", "4"], obj=App())


def test_a_hundred_kills(quest, server):
    quest.write("items.jsonl", contacts(2500))
    shutil.rmtree(quest.path / ".reins")  # so that the first kills hit the first scan
    server.answer = one_in_five_fails_first
    # Children forked from a warm process spend their short lives on the ledger, not on imports.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        [__name__, "reins.drivers.loop.start", "reins.backends.openai"]
    )
    chance, published = random.Random(1), b""
    for kill in range(100):
        child = processes.Process(target=loop_in_child, args=(str(quest.path), f"{server.url}/v1"))
        calls = len(server.received) + (chance.randint(1, 20) if kill >= 15 else 0)
        child.start()
        wait_until(lambda: len(server.received) >= calls or not child.is_alive())  # noqa: B023
        time.sleep(chance.uniform(0, 0.003 if kill >= 15 else 0.1))
        child.kill()
        child.join()
        assert child.exitcode in (-9, 0)
        if (results := quest.path / "results.jsonl").exists():
            now = results.read_bytes()
            assert now.startswith(published)
            published = now[: now.rfind(b"\n") + 1]
    assert published
    quest.run("loop", code=0)
    assert_each_result_once(quest, 2500)
    assert quest.status()["turns"] == 3000


def test_items_skipped_in_flight_cost_the_others_of_their_commit_nothing(quest):
    quest.write("items.jsonl", contacts(300))
    everyone, asked = asyncio.Barrier(300), []

    async def model(request):
        asked.append(request)
        if len(asked) == 300:
            quest.spawn("skip", "k7", "k250", "--why", "duplicates").communicate()
        await everyone.wait()
        return solve(request.prompt)

    Quest(folder=quest.path).loop(model=model, jobs=300)
    assert (quest.states(), len(asked)) == ({"PASS": 298, "SKIPPED": 2}, 300)
    assert {row["key"] for row in quest.results() if not row["answer"]} == {"k7", "k250"}
    quest.run("audit", code=0)


def test_eight_racing_submits_lose_no_pass(quest):
    quest.write("items.jsonl", contacts(24))
    quest.run("scan", code=0)
    for batch in range(0, 24, 8):
        racers = {n: quest.spawn("submit", "--key", f"k{n}") for n in range(batch, batch + 8)}
        assert set(race(racers, right)) == {0}
    assert_each_result_once(quest, 24)


def race(racers, answer_of):
    for number, racer in racers.items():
        racer.stdin.write(answer_of(number))
        racer.stdin.flush()
    for racer in racers.values():
        racer.stdin.close()
        racer.stdin = None
    return [(racer.communicate(), racer.returncode)[1] for racer in racers.values()]


def test_of_racers_for_one_turn_one_wins_and_the_rest_are_told(quest):
    racers = {n: quest.spawn("submit", "--key", "k0", "--turn", 1) for n in range(6)}
    assert sorted(race(racers, lambda _: right(0))) == [0, 2, 2, 2, 2, 2]
    assert len(quest.log("k0")) == len(quest.results()) == 1


def test_six_processes_claim_one_item(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", contacts(1))
    folder.run("scan", code=0)
    racers = {n: folder.spawn("next", "--claim", f"worker-{n}") for n in range(6)}
    codes = race(racers, lambda _: "")
    assert sorted(codes) == [0, 4, 4, 4, 4, 4]
    winner, loser = f"worker-{codes.index(0)}", f"worker-{codes.index(4)}"
    folder.submit("k0", WRONG, "--claim", loser, code=2)
    folder.submit("k0", right(0), "--claim", winner, code=0)
    folder.submit("k0", WRONG, "--claim", winner, code=2)
    assert_each_result_once(folder, 1)


DAMAGE = {
    "half a line": lambda data: data[:-40],
    "no last newline": lambda data: data[:-1],
    "half of the first line": lambda data: data[:20],
    "half a line too many": lambda data: data + b'{"key": "k9", "sta',
    "zeros after a power cut": lambda data: data[:-40] + bytes(40),
    "whole lines lost": lambda data: data.splitlines(keepends=True)[0],
    "emptied": lambda data: b"",
    "deleted": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("command", ["loop", "status"])
def test_a_damaged_results_file_is_mended_without_a_call(quest, server, damage, command):
    quest.run("loop", code=0)
    path = quest.path / "results.jsonl"
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[damage](whole)) if DAMAGE[damage] else path.unlink()
    quest.run(command, code=0)
    assert (path.read_bytes(), len(server.received)) == (whole, 3)


@pytest.mark.parametrize("content", ['{"mine": 1}\n', "my notes", '{"key":"other"'])
def test_somebody_elses_results_file_is_left_alone(quest, server, content):
    path = quest.write("results.jsonl", content)
    assert "move it away" in quest.run("loop", code=2).err
    quest.submit("k0", right(0), code=2)
    assert (path.read_text(), quest.status()["turns"]) == (content, 0)


def test_results_of_an_earlier_ledger_or_in_another_order_are_left_alone(quest, server):
    quest.run("loop", code=0)
    path = quest.path / "results.jsonl"
    reordered = b"".join(reversed(path.read_bytes().splitlines(keepends=True)))
    path.write_bytes(reordered)
    quest.run("loop", code=2)
    shutil.rmtree(quest.path / ".reins")
    quest.run("loop", code=2)
    assert path.read_bytes() == reordered


def test_a_file_size_limit_stops_cleanly_and_the_run_resumes(quest, server):
    quest.write("items.jsonl", contacts(600))
    quest.run("scan", code=0)
    loop = quest.spawn(
        "loop", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2)
    )
    error = loop.communicate()[1]
    assert (loop.returncode, "Traceback" in error, "free some space" in error) == (5, False, True)
    assert 0 < quest.states()["PASS"] < 600
    quest.run("loop", code=0)
    assert_each_result_once(quest, 600)


FULL_DISK = """
set -e
mkdir disk; mount -t tmpfs -o size=1m none disk
cp -r quest disk/quest
"$0" -m reins -C disk/quest loop || echo "exit $?"
mount -o remount,size=64m disk
"$0" -m reins -C disk/quest loop >&2
rm -r quest; cp -r disk/quest quest
"""


def test_a_full_disk_stops_cleanly_and_the_run_resumes(quest, server):
    private_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private_mounts, "true"]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    quest.write("items.jsonl", contacts(1000))
    quest.run("scan", code=0)
    command = [*private_mounts, FULL_DISK, sys.executable]
    ran = subprocess.run(command, cwd=quest.path.parent, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "exit 5\n"), ran.stderr
    assert "free some space" in ran.stderr
    assert "Traceback" not in ran.stderr
    assert_each_result_once(quest, 1000)


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE attempts SET state = 'TODO'",
        "DELETE FROM attempts",
        "UPDATE rounds SET item = '{}'",
        "UPDATE standing SET state = 'TODO'",
        "INSERT INTO attempts (item_id, round_id, turn, state, tries, driver, revision, at,"
        " recalled, verdict) VALUES (1, 1, 2, 'TODO', 1, 'loop', 1, 0, 0, 'FAIL')",
        "INSERT INTO attempts (item_id, round_id, turn, state, tries, driver, revision, at,"
        " recalled, verdict) VALUES (2, 2, 1, 'PASS', 1, 'loop', 1, 0, 0, 'FAIL')",
    ],
)
def test_the_database_itself_holds_the_ratchet(quest, tampering):
    quest.submit("k0", right(0), code=0)
    with pytest.raises(sqlite3.IntegrityError):
        quest.sql(tampering)


def test_a_newer_ledger_is_refused_untouched(quest):
    quest.sql("PRAGMA user_version = 99")
    before = (quest.path / ".reins/ledger.db").read_bytes()
    for command in ("status", "scan", "next"):
        assert "newer reins" in quest.run(command, code=2).err
    assert (quest.path / ".reins/ledger.db").read_bytes() == before


def test_a_damaged_ledger_is_named(quest):
    quest.write(".reins/ledger.db", b"not a database" * 100)
    assert "ledger.db is damaged" in quest.run("status", code=2).err


def test_a_damaged_record_is_named(quest):
    quest.submit("k0", WRONG, code=1)
    quest.sql("DROP TRIGGER attempts_never_change")
    quest.sql("UPDATE attempts SET facts = 'x'")
    assert "damaged record" in quest.run("log", "k0", code=2).err
