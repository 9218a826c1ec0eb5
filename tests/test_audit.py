"""`audit` is silent on an honest ledger, and names whatever was changed by hand."""

import json

import pytest
from support import CONTACTS, WRONG, Response, completion, contacts, number_in, right, solve

from reins.checks import CHECKS
from reins.drivers.audit import past

NO_MILL = '\n[[rules]]\nid = "no-one"\ncheck = "avoids"\nfield = "email"\npattern = "user1@"\n'
BY_PYTHON = '\n[[rules]]\nid = "own"\ncheck = "checks.py:own"\n'


def audit(folder, *options, code):
    return folder.run("audit", "--json", *options, code=code).json


def named(report):
    return {finding["key"] for finding in report["findings"]}


def problems(report):
    return "\n".join(finding["problem"] for finding in report["findings"])


def tamper(folder, *statements):
    for (trigger,) in folder.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'"):
        folder.sql(f"DROP TRIGGER {trigger}")
    for statement in statements:
        folder.sql(statement)


def start(folder, toml, items):
    folder.write("quest.toml", toml)
    folder.write("items.jsonl", items)
    folder.run("scan", code=0)
    return folder


@pytest.fixture
def worked(quest):
    """k0 passes on its third turn (attempt 3), k1 on its first (4), and k2 is out of tries."""
    for key, answers in {
        "k0": [WRONG, "no", right(0)],
        "k1": [right(1)],
        "k2": [WRONG] * 3,
    }.items():
        for answer in answers:
            quest.submit(key, answer)
    return quest


def test_every_kind_of_honest_turn_is_verified_with_no_model(folder, server):
    skipping = '\n[[rules]]\nid = "old"\nlevel = "skip"\nwhen = \'`id` equals "k5"\'\n'
    free = {"id": "free", "text": "Write to ana@gmail.example."}
    start(folder, CONTACTS + skipping, [*contacts(6), free])
    folder.submit("free", {"email": "ana@gmail.example"}, code=3)
    folder.run("review", "free", "--accept", "--by", "ana", "--why", "a known firm", code=0)
    folder.run("skip", "k4", code=0)
    cut = Response(body=completion('{"email": "us', "length"))
    script = {0: [Response(500), WRONG], 1: [cut], 2: [WRONG] * 3}
    server.answer = lambda p: (script.get(number_in(p)) or [solve(p)]).pop()
    folder.run("loop", "--backoff", "0.01", code=0)
    folder.run("retry", code=0)
    folder.run("loop", code=0)
    folder.run("review", "k3", "--wrong", code=0)
    calls = len(server.received)

    report = audit(folder, code=0)
    assert (report["verified"], report["judged"]) == (True, folder.status()["turns"])
    assert report["decided"] == {"accepted": 1, "skip": 1, "retry": 1, "rejected": 1}
    assert "accepted free, by ana: a known firm" in folder.run("audit").out
    assert len(server.received) == calls


def test_an_answer_that_was_recalled_after_an_error_is_verified(folder, server):
    folder.write(
        "checks.py", "import os\ndef own(item, answer):\n    os.stat(__file__ + '.tool')\n"
    )
    start(folder, CONTACTS + BY_PYTHON, contacts(1))
    folder.submit("k0", right(0), code=5)
    folder.write("checks.py.tool", "")
    folder.run("loop", code=0)
    assert server.received == []
    assert audit(folder, code=0)["judged"] == 2
    (folder.path / "checks.py.tool").unlink()
    assert "cannot be judged again" in problems(audit(folder, code=1))


@pytest.mark.parametrize("table", ['format = "text"', 'format = "json"', 'format = "code"'])
def test_odd_replies_are_verified(folder, server, table):
    replies = [
        "",
        " ",
        "a\0b",
        '"\\ud800"',
        '"\ud800"',
        "1e999",
        "[7000000000000000003]",
        '"a\r\n"',
    ]
    rule = '[[rules]]\nid = "short"\ncheck = "avoids"\npattern = "x"\n'
    head = CONTACTS.partition("[answer]")[0]
    start(folder, f"tries = 1{head}[answer]\n{table}\n{rule}", contacts(len(replies)))
    server.answer = lambda prompt: replies[number_in(prompt)]
    folder.run("loop", "--backoff", "0.001")
    assert audit(folder, code=0)["judged"] >= len(replies)
    assert folder.run("probe").code in (0, 1)


@pytest.mark.parametrize(
    ("reply", "state"), [("a\ud800b", "DONE"), ("a\\ud800b", "PASS"), ("\udfff\\ud800", "DONE")]
)
def test_a_reply_that_is_not_unicode_is_verified(folder, reply, state):
    rule = '[[rules]]\nid = "short"\ncheck = "avoids"\npattern = "x"\n'
    folder.write("model.py", f"def answer(request):\n    return {reply!a}\n")
    start(folder, f"tries = 2{CONTACTS.partition('[answer]')[0]}{rule}", contacts(1))
    folder.run("loop", "--model", "python:model.py:answer")
    assert folder.states() == {state: 1}
    assert audit(folder, code=0)["verified"]


def test_what_a_fact_hides_may_differ_with_the_environment(folder, monkeypatch):
    rule = '\n[[rules]]\nid = "own"\ncheck = "command"\nrun = "sh fail.sh"\n'
    folder.write("fail.sh", "echo '[cache] disabled*'; exit 1")
    start(folder, CONTACTS + rule, contacts(2)).submit("k0", right(0), code=1)
    with monkeypatch.context() as patch:
        patch.setenv("SERVICE_AUTH", "disabled")
        assert "[hidden]" in folder.submit("k1", right(1), code=1).out
        assert audit(folder, code=0)["verified"]
    assert audit(folder, code=0)["verified"]
    tamper(folder, "UPDATE attempts SET facts = replace(facts, 'cache', 'disk')")
    assert named(audit(folder, code=1)) == {"k0", "k1"}


def test_grounds_are_read_from_the_record(folder):
    folder.write("look.py", "def up(value):\n    return open(__file__ + '.site').read()\n")
    ground = '\n[grounds.site]\nkind = "look.py:up"\nof = "email"\n'
    rule = '[[rules]]\nid = "known"\ncheck = "exists"\nground = "site"\n'
    site = folder.write("look.py.site", "there")
    start(folder, CONTACTS + ground + rule, contacts(1)).submit("k0", right(0), code=0)
    site.unlink()
    assert audit(folder, code=0)["verified"]


@pytest.mark.parametrize(
    ("edit", "key", "said"),
    [
        ("standing SET state = 'PASS' WHERE item_id = 3", "k2", "Log says DONE"),
        ("standing SET review = 'accepted' WHERE item_id = 3", "k2", "accepted"),
        ("attempts SET state = 'PASS', verdict = 'PASS' WHERE id = 7", "k2", "replayed FAIL"),
        ("attempts SET state = 'TODO' WHERE id = 7", "k2", "replayed DONE"),
        ("attempts SET tries = 0 WHERE id = 3", "k0", "tries"),
        ("""attempts SET answer = '{"email":"x@y.example"}' WHERE id = 4""", "k1", "answer:"),
        ("attempts SET raw = replace(raw, 'user1', 'user9') WHERE id = 4", "k1", "verdict"),
        ("attempts SET facts = replace(facts, 'kim', 'lee') WHERE id = 7", "k2", "facts"),
        ("attempts SET facts = '[{' WHERE id = 7", "k2", "cannot be read"),
        ("attempts SET tail = '' WHERE id = 2", "k0", "prompt"),
        ("attempts SET driver = 'operator' WHERE id = 4", "k1", "operator"),
        ("attempts SET raw = NULL WHERE id = 4", "k1", "no answer"),
        ("attempts SET raw = x'ff' WHERE id = 4", "k1", "not text"),
        ("revisions SET parts = 'x'", None, "revision 1 cannot be read"),
        ("revisions SET parts = '[1]'", None, "revision 1 cannot be read"),
        ("rounds SET item = replace(item, 'user1', 'user7') WHERE id = 2", "k1", "prompt"),
        ("rounds SET item = '{' WHERE id = 2", "k1", "prompt"),
        ("tally SET count = 3 WHERE name = 'PASS'", None, "tally of PASS"),
        ("spend SET passes = 9", None, "spend"),
    ],
)
def test_a_hand_edit_is_named(worked, edit, key, said):
    tamper(worked, f"UPDATE {edit}")
    report = audit(worked, code=1)
    assert named(report) - {None} == {key} - {None}
    assert said in problems(report)
    assert not report["verified"]


@pytest.mark.parametrize(
    ("deleted", "key", "said"),
    [
        ("attempts WHERE id = 2", "k0", "missing from the Log"),
        ("attempts WHERE id = 7", "k2", "Log says TODO"),
        ("standing WHERE item_id = 3", "k2", "not listed"),
        ("rounds WHERE id = 2", "k1", "deleted from rounds"),
        ("revisions", None, "not on record"),
    ],
)
def test_a_deleted_row_is_named(worked, deleted, key, said):
    tamper(worked, f"DELETE FROM {deleted}")
    report = audit(worked, code=1)
    assert key in named(report)
    assert said in problems(report)


@pytest.mark.parametrize(
    ("edit", "keys"),
    [
        (lambda a, b, c: [a, b.replace("user1@", "user9@", 1), c], {"k1"}),
        (lambda a, b, c: [a, b, c.replace('"DONE"', '"PASS"')], {"k2"}),
        (lambda a, b, c: [a, b, c.replace('"DONE"', '"PASS"').rstrip()], {"k2"}),
        (lambda a, b, c: [a, b, c, '{"key":"k9","state":"PASS"}'], {None}),
        (lambda a, b, c: [a, b, '{"key":"k2","state":"PASS"}'], {None}),
        (lambda a, b, c: [b, c], {"k0"}),
        (lambda a, b, c: [a, a, b, c], {"k0"}),
        (lambda a, b, c: [a, b, c, a.replace('"k0"', '"k9"')], {"k9"}),
        (lambda a, b, c: [a, "\n", b, c], {None}),
    ],
)
def test_an_edited_result_line_is_named_and_left_alone(worked, edit, keys):
    path = worked.path / "results.jsonl"
    path.write_text(edited := "".join(edit(*path.read_text().splitlines(keepends=True))))
    assert named(audit(worked, code=1)) == keys
    assert path.read_text() == edited


def test_results_cut_short_by_a_kill_are_no_finding_and_nothing_is_written(worked):
    path = worked.path / "results.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    files = {each: each.read_bytes() for each in worked.path.rglob("*") if each.is_file()}
    assert "lacks the last 1 result" in audit(worked, code=0)["notes"][0]
    assert {each: each.read_bytes() for each in worked.path.rglob("*") if each.is_file()} == files


def test_a_rule_that_uses_randomness_is_exposed(folder, server):
    folder.write(
        "checks.py",
        "import os\nfrom reins import Fact\ndef own(item, answer):\n"
        "    if os.urandom(1)[0] % 2:\n        yield Fact('email', 'luck', 'none')\n",
    )
    start(folder, CONTACTS + BY_PYTHON, contacts(40)).run("loop", code=0)
    report = audit(folder, "--limit", "2", code=1)
    assert report["found"] > len(report["findings"]) == 2
    assert "verdict: recorded" in problems(report)


def test_it_is_silent_while_a_loop_runs(folder, server):
    start(folder, CONTACTS, contacts(600))
    seen = set()
    with folder.spawn("loop") as loop:
        while loop.poll() is None:
            seen.add(audit(folder, code=0)["judged"])
    assert seen - {0, 600}


def test_several_cores_find_what_one_does(folder, server, monkeypatch):
    monkeypatch.setattr("reins.drivers.audit.sharing.BATCH_ROUNDS", 2)
    start(folder, CONTACTS, contacts(17)).run("loop", code=0)
    tamper(folder, "UPDATE attempts SET tail = 'a hint' WHERE round_id IN (1, 4, 17)")
    report = audit(folder, "--jobs", "2", code=1)
    assert (report["judged"], named(report)) == (17, {"k0", "k3", "k16"})
    assert report == audit(folder, "--jobs", "1", code=1)


def test_old_turns_are_judged_under_their_own_revision(worked):
    worked.write("quest.toml", CONTACTS.replace("Find the", "Give the") + NO_MILL)
    assert "`reins amend`" in problems(audit(worked, code=1))
    worked.run("amend", "--why", "stricter", code=0)
    report = audit(worked, code=0)
    assert (report["verified"], report["decisions"][0]["why"]) == (True, "stricter")
    tamper(worked, "UPDATE attempts SET raw = 'no' WHERE id = 4", "DELETE FROM decisions")
    report = audit(worked, code=1)
    assert named(report) == {"k1", None}
    assert "never recorded with `amend`" in problems(report)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE texts SET text = text || ' ' WHERE text LIKE '%[items]%'",
        "UPDATE texts SET text = text || '# [hidden]' WHERE text LIKE '%[items]%'",
        "UPDATE texts SET text = x'ff' WHERE text LIKE '%[items]%'",
        "DELETE FROM texts WHERE text LIKE '%[items]%'",
        """UPDATE revisions SET parts = json_set(parts, '$."quest.toml"[1]', NULL)""",
    ],
)
def test_a_kept_text_that_is_gone_or_edited_is_a_finding(worked, edit):
    worked.write("quest.toml", CONTACTS + NO_MILL)
    worked.run("amend", code=0)
    tamper(worked, edit)
    assert "revision 1 has lost its true text of quest.toml" in problems(audit(worked, code=1))


def test_a_text_that_was_kept_with_a_password_hidden_is_no_finding(folder):
    start(folder, f"{CONTACTS}\n# https://ana:sesame@mill.example\n", contacts(1))
    folder.submit("k0", right(0), code=0)
    assert audit(folder, code=0)["verified"]
    folder.write("quest.toml", CONTACTS)
    folder.run("amend", code=0)
    assert audit(folder, code=0)["unjudged"] == 1


def test_only_a_changed_item_gets_a_new_round_without_a_decision(worked):
    worked.run("retry", code=0)
    worked.write("items.jsonl", [{**contacts(1)[0], "note": "new"}])
    worked.run("scan", "--update", code=0)
    assert audit(worked, code=0)["verified"]
    tamper(worked, "DELETE FROM decisions")
    report = audit(worked, code=1)
    assert (named(report), "no decision says who" in problems(report)) == ({"k2"}, True)


@pytest.mark.parametrize("kind", ["accepted", "rejected", "skip", "retry"])
def test_a_decision_must_apply_to_its_round(worked, kind):
    tamper(worked, f"INSERT INTO decisions VALUES (1, '{kind}', 3, 1, 'ana', '', 1)")
    assert f"the decision `{kind}` does not apply" in problems(audit(worked, code=1))


MARKING = "def own(item, answer):\n    open(__file__ + '.ran', 'w').close()\n"
BY_COMMAND = '\n[[rules]]\nid = "own"\ncheck = "command"\nrun = "touch checks.py.ran"\n'


@pytest.mark.parametrize("rule", [BY_PYTHON, BY_COMMAND])
@pytest.mark.parametrize("kept", [True, False])
def test_only_code_that_the_quest_still_has_is_run(folder, rule, kept):
    folder.write("checks.py", MARKING)
    start(folder, CONTACTS + rule, contacts(1)).submit("k0", right(0), code=0)
    (mark := folder.path / "checks.py.ran").unlink()
    folder.write("quest.toml", CONTACTS + NO_MILL + rule * kept)
    folder.run("amend", code=0)
    report = audit(folder, code=0)
    assert (mark.exists(), report["verified"], len(report["notes"])) == (kept, kept, 1 - kept)
    assert ("Not verified" in folder.run("audit", "--strict", code=1 - kept).out) != kept


def test_a_rule_that_runs_nothing_is_replayed_after_it_has_changed(folder):
    toml = f'{CONTACTS.partition("[answer]")[0]}[[rules]]\nid = "said"\ncheck = "number"\n'
    start(folder, toml, [{"id": "k0", "text": "4 crates"}]).submit("k0", "4", code=0)
    folder.write("quest.toml", f'{toml}decimal = "."\n')
    folder.run("amend", code=0)
    assert audit(folder, code=0)["verified"]


def test_only_checks_that_run_a_program_put_a_revision_out_of_reach():
    assert CHECKS.keys() - set(past._RUN_NOTHING) == {"command", "keeps_tests", "measure"}


def test_turns_under_changed_code_are_still_held_to_their_own_facts(folder):
    folder.write("checks.py", MARKING)
    start(folder, CONTACTS + BY_PYTHON, contacts(1)).submit("k0", WRONG, code=1)
    folder.write("checks.py", f"{MARKING}# changed\n")
    folder.run("amend", code=0)
    assert "checks.py has changed" in audit(folder, code=0)["notes"][0]
    tamper(folder, "UPDATE attempts SET verdict = 'PASS', state = 'PASS'")
    assert "facts do not give the verdict" in problems(audit(folder, code=1))


def test_stale_results_are_shown_and_then_retried(worked):
    assert audit(worked, "--current", code=0)["judged"] == 2
    worked.write("quest.toml", CONTACTS + NO_MILL)
    report = audit(worked, "--current", code=1)
    assert (named(report), "no-one" in problems(report)) == ({"k1"}, True)
    assert "amend" in worked.run("retry", "--stale", code=2).err
    worked.run("amend", code=0)
    worked.run("retry", "--stale", "k0", "k1", code=2)
    assert worked.run("retry", "--stale", "--cause", "freemail", "--json").json == {"opened": 0}
    assert worked.run("retry", "--stale", "--json").json == {"opened": 1}
    assert worked.states() == {"TODO": 1, "PASS": 1, "DONE": 1}
    assert [line["state"] for line in worked.results() if line["key"] == "k1"] == ["PASS"]
    assert audit(worked, "--current", code=0)["verified"]
    assert audit(worked, code=0)["verified"]


def test_findings_are_inert_on_a_terminal(folder):
    key = "k\x1b[2J\nVerified"
    start(folder, CONTACTS, [{**contacts(1)[0], "id": key}]).submit(key, WRONG, code=1)
    tamper(folder, "UPDATE attempts SET tries = 0")
    assert json.dumps(key)[1:-1] in folder.run("audit", code=1).out


@pytest.mark.parametrize("command", [["audit"], ["audit", "--current"], ["probe"]])
def test_long_work_shows_signs_of_life(folder, monkeypatch, command):
    folder.write("checks.py", "import time\ndef own(item, answer):\n    time.sleep(0.05)\n")
    start(folder, CONTACTS + BY_PYTHON, contacts(1)).submit("k0", right(0), code=0)
    assert folder.run(*command).err == ""
    monkeypatch.setattr("reins.cli.progress.LINE_SECONDS", 0.005)
    ran = folder.run(*command, "--json")
    assert "still working after 0:00:0" in ran.err
    assert ran.json


def test_another_pythons_words_for_broken_json_are_no_finding(quest):
    quest.submit("k0", '{"email": "user0@mill.example",}', code=1)
    tamper(quest, "UPDATE attempts SET facts = json_set(facts, '$[0].actual', 'Expecting a name')")
    assert not named(audit(quest, code=None))
    tamper(quest, "UPDATE attempts SET facts = json_set(facts, '$[0].where', 'email')")
    assert named(audit(quest, code=1)) == {"k0"}
