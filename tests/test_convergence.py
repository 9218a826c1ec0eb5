"""What a turn asks for: a schema narrowed to the item, its sampling, and never the same twice."""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import WRONG, Folder
from wires import serve as serve
from wires import service as service

from reins import Quest
from reins.checks import Matches, Quoted
from reins.quest import narrowing

HEAD = """
task = "{{ text }}"
items = { from = "items.jsonl", key = "id" }
answer.schema = "schema.json"
"""
TEXT_OR_NULL = {"type": ["string", "null"]}
ADDRESS = r"[\w.]+@[\w.]+\w"
NAME = r"\p{Lu}[\p{L}']+ \p{Lu}[\p{L}']+"
TWO_ADDRESSES = "Not ana@mill.example, but ben@quay.example."


def rule(check, field="v", **settings):
    lines = {"id": check, "check": check, "field": field, "optional": True, **settings}
    return "[[rules]]\n" + "".join(f"{key} = {json.dumps(each)}\n" for key, each in lines.items())


def quoting(pattern=ADDRESS, **settings):
    return rule("matches", pattern=pattern) + rule("quoted", **settings)


def object_of(**fields):
    return {"type": "object", "required": [*fields], "properties": fields}


def write(folder, rules, text=TWO_ADDRESSES, schema=None, head=HEAD, **fields):
    folder.write("quest.toml", head + rules)
    folder.write("schema.json", json.dumps(schema or object_of(v=TEXT_OR_NULL)))
    folder.write("items.jsonl", [{"id": "k0", "text": text, **fields}])
    folder.run("scan", code=0)
    return folder


def asked(folder):
    return folder.run("next", "--json", code=0).json


def offered(folder):
    return asked(folder)["narrowed_schema"]["properties"]["v"].get("enum")


@pytest.mark.parametrize(
    ("pattern", "text", "values"),
    [
        (ADDRESS, TWO_ADDRESSES, ["ana@mill.example", "ben@quay.example"]),
        (ADDRESS, "Ring the bell.", []),
        (NAME, "Ask Ana Ruiz, or Ana Ruiz", ["Ask Ana", "Ana Ruiz"]),
        (NAME, "ask Ana\n  Ruiz", ["Ana Ruiz"]),
        (NAME, "ask Ana O\u2019Neil", ["Ana O'Neil"]),
        (NAME, "ask So\ufb01a Ru\xadiz", ["So\ufb01a Ruiz"]),
        (r"[A-Z]+-\d+", "order AB - 12", ["AB-12"]),
        (r"\d+", "-5 or 1,500 or 7", ["7"]),
        (r"\d+円", "価格は500円です", ["500円"]),
    ],
)
def test_a_quote_with_a_pattern_is_narrowed_to_what_passes(folder, pattern, text, values):
    assert offered(write(folder, quoting(pattern), text)) == [*values, None]
    assert all(folder.judge({"v": value})["verdict"] == "PASS" for value in values)


@pytest.mark.parametrize("pattern", [r"[A-Z]\w+ \w+", r"\w+-\d+", r"\d+", r"\w+([.,] \w+)+"])
def test_no_passage_that_would_pass_is_left_out(tmp_path, pattern):
    random, pieces = Random(0), ["Ab", "cd", "12", "7", *"-.,  \n\u2013"]
    items = [{"id": f"k{n}", "text": "".join(random.choices(pieces, k=8))} for n in range(40)]
    quest = Quest(task="{{ text }}", items=items, answer=object_of(v=TEXT_OR_NULL), folder=tmp_path)
    checks = [Matches(field="v", pattern=pattern, optional=True), Quoted(field="v", optional=True)]
    for name, check in zip("ab", checks, strict=True):
        quest.add_rule(name, check)
    quest.scan()
    passing = 0
    for item in items:
        listed = json.loads(bytes(quest.next(item["id"]).narrowed_schema))["properties"]["v"][
            "enum"
        ][:-1]
        for start, end in combinations(range(len(item["text"]) + 1), 2):
            words = item["text"][start:end].replace("\u2013", "-").split()
            for value in (" ".join(words), "".join(words)):
                if not any(check(item, {"v": value}) for check in checks):
                    assert "".join(words) in ["".join(each.split()) for each in listed]
                    passing += 1
    assert passing


def test_what_other_rules_or_the_schema_refuse_is_not_offered(folder):
    rules = quoting(r"\w+") + rule("avoids", pattern="elm")
    schema = object_of(v=TEXT_OR_NULL | {"maxLength": 5, "description": "A tree"})
    write(folder, rules, "oak, elm, hornbeam", schema)
    assert asked(folder)["narrowed_schema"] == object_of(
        v={"description": "A tree", "enum": ["oak", None]}
    )


def test_a_field_within_a_list_is_narrowed(folder):
    schema = object_of(rows={"type": "array", "items": object_of(v=TEXT_OR_NULL)})
    rules = rule("matches", "rows[*].v", pattern="o..") + rule("quoted", "rows[*].v")
    write(folder, rules, "oak and elm", schema)
    rows = asked(folder)["narrowed_schema"]["properties"]["rows"]
    assert rows["items"] == object_of(v={"enum": ["oak", None]})


def test_a_class_is_narrowed(tmp_path):
    @dataclass
    class Contact:
        v: str | None

    items = [{"id": "k0", "text": TWO_ADDRESSES}]
    quest = Quest(task="{{ text }}", items=items, answer=Contact, folder=tmp_path)
    quest.add_rule("form", Matches(field="v", pattern=r"b\S+@\S+\w", optional=True))
    quest.add_rule("source", Quoted(field="v", optional=True))
    quest.scan()
    schema = json.loads(bytes(quest.next().narrowed_schema))
    assert schema["properties"]["v"] == {"enum": ["ben@quay.example", None]}


@pytest.mark.parametrize(
    "setting",
    [
        # It has no way to say "not there":
        {"rules": quoting(), "schema": object_of(v={"type": "string"})},
        {"rules": quoting(optional=False)},
        # A value that is not listed could still be taken:
        {"rules": quoting(level="review")},
        {"rules": quoting(unless='`v` equals "no@one"')},
        {"rules": quoting() + rule("avoids", pattern="x", level="review", supersedes="quoted")},
        {"rules": quoting(ignore_case=True)},
        {"rules": quoting(r"(?!Mr$)\w+( \w+)?"), "text": "Mr Sato"},
        {"rules": quoting(NAME), "text": "ask Ana Rodri-\nguez"},
        {"rules": quoting(r"\w\w"), "text": "서울에서"},
        {"rules": quoting(), "text": ["ana@mill.example"]},
        {"rules": quoting(), "schema": object_of(v=TEXT_OR_NULL, w={"$ref": "#/properties/v"})},
        # Nothing is gained:
        {"rules": rule("one_of", values=["oak", "elm"])},
        # The list would be too long, or take too long:
        {"rules": rule("quoted")},
        {"rules": quoting(".+"), "text": "a, b, c " * 500},
        {"rules": quoting(), "text": " ".join(f"a{n}@mill.example" for n in range(101))},
        {"rules": quoting(), "text": "word " * 20_000},
        {"rules": quoting("(a|aa)+b"), "text": "a" * 60 + "c"},
    ],
)
def test_a_field_is_left_open(folder, setting):
    assert offered(write(folder, **setting)) is None


def loop(folder, service, options="", code=0):
    folder.run("loop", "--model", f"{service.model}?{options}", code=code)
    return [received.body for received in service.received]


@pytest.mark.parametrize(
    ("scheme", "options", "narrowed"),
    [
        ("ollama", "", False),
        ("ollama", "narrow=true", True),
        ("openai", "", False),
        ("openai", "narrow=true", True),
        ("anthropic", "", False),
    ],
)
def test_who_is_sent_the_narrowed_schema(folder, serve, scheme, options, narrowed):
    service, shown = serve(scheme), asked(write(folder, quoting()))
    service.answer = lambda prompt: '{"v": null}'
    (body,) = loop(folder, service, options)
    sent = service.wire.schema(body)["properties"]["v"].get("enum")
    assert sent == (shown["narrowed_schema"]["properties"]["v"]["enum"] if narrowed else None)
    assert shown["schema"] == object_of(v=TEXT_OR_NULL)
    assert (service.wire.system(body), service.wire.prompt(body)) == (
        shown["system"],
        shown["prompt"],
    )
    assert folder.sql("SELECT count(*) FROM texts WHERE text LIKE '%ben@quay%'") == [(narrowed,)]
    folder.run("audit", code=0)


def test_the_gate_alone_judges_a_server_that_ignores_the_schema(folder, serve):
    service = serve("ollama")
    replies = iter(['{"v": "eve@dock.example"}', '{"v": "ben@quay.example", "more": 1}'])
    service.answer = lambda prompt: next(replies)
    loop(write(folder, quoting()), service, "narrow=true")
    assert [turn["verdict"] for turn in folder.log("k0")] == ["FAIL", "PASS"]


def tamper(folder, statement, *values):
    with closing(sqlite3.connect(folder.path / ".reins/ledger.db", isolation_level=None)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        assert db.execute(statement, values).rowcount


def prompt_findings(folder):
    return folder.run("audit").out.count("the prompt is not")


def test_audit_finds_a_list_that_the_rules_do_not_give(folder, serve):
    service = serve("ollama")
    service.answer = lambda prompt: '{"v": null}'
    loop(write(folder, quoting()), service, "narrow=true")
    tamper(folder, "UPDATE texts SET text = replace(text, 'ben@', 'eve@') WHERE text LIKE '%enum%'")
    assert prompt_findings(folder) == 1


def test_audit_finds_the_list_again_on_a_slower_machine(folder, serve, monkeypatch):
    service = serve("ollama")
    service.answer = lambda prompt: '{"v": null}'
    (body,) = loop(write(folder, quoting()), service, "narrow=true")
    assert "enum" in body["format"]["properties"]["v"]
    monkeypatch.setattr(narrowing, "_MOST_SECONDS", 0)
    folder.run("audit", code=0)


def test_a_field_that_runs_out_of_time_leaves_them_all_open(folder, monkeypatch):
    monkeypatch.setattr(narrowing, "_MOST_SECONDS", 0.2)
    slow = rule("matches", "w", id="slow", pattern="(a|aa)+b") + rule("quoted", "w", id="source")
    schema = object_of(v=TEXT_OR_NULL, w=TEXT_OR_NULL)
    write(folder, quoting() + slow, f"{TWO_ADDRESSES} {'a' * 60}c", schema)
    assert asked(folder)["narrowed_schema"] == schema


def test_the_event_loop_is_not_held_up_by_narrowing(folder, serve, monkeypatch):
    service, passages, loops = serve("ollama"), narrowing.matching_passages, []

    def noting_the_loop(*arguments):
        with suppress(RuntimeError):
            loops.append(asyncio.get_running_loop())
        return passages(*arguments)

    monkeypatch.setattr(narrowing, "matching_passages", noting_the_loop)
    service.answer = lambda prompt: '{"v": null}'
    (body,) = loop(write(folder, quoting()), service, "narrow=true")
    assert "enum" in body["format"]["properties"]["v"]
    assert not loops


def test_no_list_is_recorded_for_a_cloud_model_that_was_sent_none(folder, serve):
    service = serve("ollama")
    service.model += "-cloud"
    service.answer = lambda prompt: '{"v": null}'
    (body,) = loop(write(folder, quoting()), service, "narrow=true")
    assert "format" not in body
    assert folder.sql("SELECT count(*) FROM texts WHERE text LIKE '%enum%'") == [(0,)]


EXAMPLE = '[[examples]]\nitem = { text = "a@b.example" }\nanswer = { v = "a@b.example" }\n'
MAY_BE_NULL = 'manual = "Give null if there is none."'


@pytest.mark.parametrize(
    ("head", "field", "example", "is_written"),
    [
        ("", {"type": "string"}, EXAMPLE, False),
        (MAY_BE_NULL, TEXT_OR_NULL, EXAMPLE, False),
        ("", TEXT_OR_NULL, EXAMPLE, True),
        ('manual = "Skip annulled orders."', TEXT_OR_NULL, EXAMPLE, True),
        ("", {"type": "string", "maxLength": 20}, EXAMPLE, True),
        ("", {"type": "string", "description": "An address"}, EXAMPLE, True),
        ("", {"type": "string"}, "", True),
    ],
)
def test_the_prompt_has_the_schema_if_that_adds_anything(folder, head, field, example, is_written):
    write(folder, example + quoting(), schema=object_of(v=field), head=head + HEAD)
    assert ("JSON Schema" in asked(folder)["system"]) == is_written


def test_prompts_as_they_were_first_worded_still_audit(folder):
    schema = object_of(v={"type": "string"})
    write(folder, EXAMPLE + quoting(), schema=schema)
    for _ in range(3):
        folder.submit("k0", {"v": "nobody"}, code=1)
    fitting = f"alone, fitting this JSON Schema:\n{json.dumps(schema, separators=(',', ':'))}"
    tamper(folder, "UPDATE texts SET text = replace(text, 'alone.', ?)", fitting)
    assert prompt_findings(folder) == 1  # the third turn is now worded half in each way
    tamper(folder, "UPDATE attempts SET tail = replace(tail, '2 answers were', 'answer was')")
    assert prompt_findings(folder) == 0


def with_tries(quest, tries):
    quest.write("quest.toml", f"tries = {tries}\n" + (quest.path / "quest.toml").read_text())
    return quest


def test_a_stubborn_model_is_never_asked_the_same_twice(quest, service):
    service.answer = lambda prompt: WRONG
    bodies = loop(with_tries(quest, 6), service, "temperature=0")
    assert len({json.dumps(body) for body in bodies}) == len(bodies) == 3 * 6


@settings(max_examples=8)
@given(st.lists(st.sampled_from(["", "{", '{"v": 1}', '{"v": "x"}', '{"v": "x@y.z"}']), max_size=7))
def test_no_turn_repeats_a_judged_one(replies):
    with tempfile.TemporaryDirectory() as path:
        folder = write(Folder(Path(path)), quoting(), head="tries = 9" + HEAD)
        prompts = [asked(folder)["prompt"]]
        for reply in replies:
            feedback = folder.submit("k0", reply, code=1).out
            prompts.append(asked(folder)["prompt"])
            assert prompts[-1].endswith(feedback.rstrip("\n"))
    assert len(set(prompts)) == len(prompts)


@pytest.mark.parametrize(
    ("options", "temperatures"),
    [("", [0, 0, 0, 0.7]), ("temperature=0.2", [0.2] * 4), ("think=true", [None] * 4)],
)
def test_ollama_is_cold_for_three_tries_unless_told(quest, serve, options, temperatures):
    service = serve("ollama")
    service.answer = lambda prompt: WRONG
    loop(with_tries(quest, 4), service, options)
    sent = [each.body["options"] for each in service.received if "user0@" in each.prompt]
    assert [each.get("temperature") for each in sent] == temperatures
    assert [turn["sampling"].get("temperature") for turn in quest.log("k0")] == temperatures


def test_a_new_round_is_not_asked_for_the_same_cold_answers(quest, serve):
    service = serve("ollama")
    service.answer = lambda prompt: WRONG
    loop(quest, service)
    quest.run("retry", "k0", code=0)
    assert asked(quest)["sampling"] == {"temperature": 0.7, "seed": 1000}
    loop(quest, service)
    sent = [each.body["options"] for each in service.received if "user0@" in each.prompt]
    assert [each["temperature"] for each in sent] == [0, 0, 0, 0.7, 0.7, 0.7]
    quest.run("audit", code=0)


def test_next_shows_the_sampling_that_the_log_gives(quest):
    shown = []
    for _ in range(4):
        shown.append(asked(quest if shown else with_tries(quest, 4))["sampling"])
        quest.submit("k0", WRONG, code=1)
    assert shown == [{"temperature": t, "seed": n} for n, t in enumerate([0, 0, 0, 0.7])]
