"""What a turn asks for: a retry narrowed to a repair, its sampling, and never the same twice."""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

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


def retry_after(folder, *answers):
    for answer in answers:
        folder.submit("k0", answer, code=1)
    return asked(folder)["narrowed"]


def offered(folder, *values):
    retry = retry_after(folder, *({"v": value} for value in values))
    return retry and retry["schema"]["properties"]["v"].get("enum")


@pytest.mark.parametrize(
    ("pattern", "text", "refused", "meant"),
    [
        (ADDRESS, TWO_ADDRESSES, "benn@quay.example", "ben@quay.example"),
        (ADDRESS, "Use [ben@quay.example].", "[ben@quay.example]", "ben@quay.example"),
        (NAME, "Ask Ana Ruiz, or Ana Ruiz", "Ana Ruis", "Ana Ruiz"),
        (NAME, "ask Ana\n  Ruiz", "ana ruiz", "Ana Ruiz"),
        (NAME, "ask Ana O\u2019Neil", "Ana ONeil", "Ana O'Neil"),
        (NAME, "ask So\ufb01a Ru\xadiz", "Sofa Ruiz", "So\ufb01a Ruiz"),
        (r"[A-Z]+-\d+", "order AB - 12", "AB - 12", "AB-12"),
    ],
)
def test_a_near_miss_is_offered_the_passage_that_it_meant(folder, pattern, text, refused, meant):
    assert offered(write(folder, quoting(pattern), text), refused) == [meant, None]
    assert folder.judge({"v": meant})["verdict"] == "PASS"


DATE = r"\d{4}-\d\d-\d\d"


@pytest.mark.parametrize(
    ("pattern", "text", "refused"),
    [
        (DATE, "Issued 2024-03-01. Due 31 March 2024", "2024-03-31"),
        (DATE, "Due on 31 March 2024", "2024-03-31"),
        (r"\d+\.\d\d", "Deposit 250.00. Total EUR 1250", "1250.00"),
        (r"INV-\d+", "Invoice no. 10235 replaces INV-10234", "INV-10235"),
        (r"\+\d+", "Fax +442079460001, phone 020 7946 0958", "+442079460958"),
        (r"\d+円", "価格は500円です", "5000円"),
        (r"\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+", "ANA RUIZ", "Ana Ruiz"),
        (r"\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+", "ANA PETROV, copy to Ina Petrova", "Ana Petrov"),
        (ADDRESS, "ana at mill dot example", "ana@mill.example"),
    ],
)
def test_a_value_that_may_be_right_in_another_form_is_not_replaced(folder, pattern, text, refused):
    assert retry_after(write(folder, quoting(pattern), text), {"v": refused})["schema"] == (
        object_of(v=TEXT_OR_NULL)
    )


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        # It may be right, though it misses the pattern:
        ("Cher sings.", "Cher"),
        ("Ask Rinaldo", "Rinaldo"),
        ("by Jan Willem van Loon", "Jan Willem van Loon"),
        ("by Jan Willem van Loon", "Jan Willem van Lon"),
        ("by Ludwig van Beethoven", "Ludwig Beethoven"),
        # It is like no passage, or like two:
        ("at Old Mill", "Ben Ito"),
        ("Ana Ruiz or Ana Ruis", "Ana Ruix"),
        # The passages cannot all be listed:
        ("ask Ana Rodri-\nguez", "Ben Ito"),
        ("서울에서", "Ben Ito"),
        (["ask Ana Ruiz"], "Ben Ito"),
        (", ".join(f"Ana R{'u' * n}" for n in range(1, 102)), "Ana R"),
    ],
)
def test_where_a_repair_would_be_a_guess_the_model_draws_again(folder, text, refused):
    retry = retry_after(write(folder, quoting(NAME), text), {"v": refused})
    assert retry["schema"] == object_of(v=TEXT_OR_NULL)
    assert retry["sampling"]["temperature"] == 0.7


def test_what_other_rules_or_the_schema_refuse_is_not_offered(folder):
    rules = quoting(r"\w+") + rule("avoids", pattern="oaky")
    schema = object_of(v=TEXT_OR_NULL | {"maxLength": 4, "description": "A tree"})
    write(folder, rules, "oak, oaky, oaksy", schema)
    assert retry_after(folder, {"v": "oaks"})["schema"] == object_of(
        v={"description": "A tree", "enum": ["oak", None]}
    )


def contact(folder, text):
    name = rule("matches", "w", id="form", pattern=NAME) + rule("quoted", "w", id="source")
    return write(folder, quoting() + name, text, object_of(v=TEXT_OR_NULL, w=TEXT_OR_NULL))


def test_a_field_that_passed_is_held(folder):
    text = "ask Ben Ito at desk@quay.example."
    assert retry_after(contact(folder, text), {"v": "ito@quay.example", "w": "Ben Ito"}) == {
        "prompt": f"{text}\n\nYour last answer was refused.",
        "schema": object_of(v={"enum": ["desk@quay.example", None]}, w={"enum": ["Ben Ito", None]}),
        "sampling": {"temperature": 0, "seed": 1},
    }


@pytest.mark.parametrize(
    ("names", "name"), [("Ana Ruiz has left; ask Ben Ito", "Ana Ruiz"), ("ask Ben Ito", None)]
)
def test_an_answer_that_passed_over_another_name_is_not_helped_to_pass(folder, names, name):
    contact(folder, f"{names} at desk@quay.example.")
    retry = retry_after(folder, {"v": "dusk@quay.example", "w": name})
    assert retry["schema"] == object_of(v=TEXT_OR_NULL, w=TEXT_OR_NULL)
    assert retry["sampling"]["temperature"] == 0.7


def test_a_later_invention_does_not_hide_a_value_that_may_be_right(folder):
    assert offered(write(folder, quoting(NAME), "Cher sings."), "Cher", "Ana Ruiz") is None


def refusing(folder, value):
    test = f"    if answer['v'] == {value!r}:\n        yield Fact('v', 'another', answer['v'])\n"
    folder.write("rules.py", f"from reins import Fact\ndef other(item, answer):\n{test}")
    return write(folder, quoting() + '[[rules]]\nid = "other"\ncheck = "rules.py:other"\n')


@pytest.mark.parametrize("value", [None, "ben@quay.example"])
def test_the_facts_of_any_other_rule_are_told(folder, value):
    assert retry_after(refusing(folder, value), {"v": value}) is None


def test_there_is_no_list_once_null_has_been_refused(folder):
    assert retry_after(refusing(folder, None), {"v": None}, {"v": "benn@quay.example"}) is None


def test_a_model_that_is_escalated_to_gets_the_facts(folder):
    write(folder, quoting() + '[[escalate]]\nmodel = "ollama:large"\nafter = 2\n')
    assert [bool(offered(folder, "benn@quay.example")) for _ in range(2)] == [True, False]


def test_a_refused_passage_is_not_offered_again(folder):
    refusing(folder, "ben@quay.example")
    assert offered(folder, "ben@quay.example", "benn@quay.example") is None


def test_only_the_first_two_retries_are_narrowed(folder):
    write(folder, quoting(), head="tries = 9" + HEAD)
    assert asked(folder)["narrowed"] is None
    assert [bool(offered(folder, "benn@quay.example")) for _ in range(3)] == [True, True, False]


def test_a_field_within_an_object_is_narrowed(folder):
    rules = rule("matches", "to.v", pattern=ADDRESS) + rule("quoted", "to.v")
    write(folder, rules, schema=object_of(to=object_of(v=TEXT_OR_NULL)))
    retry = retry_after(folder, {"to": {"v": "benn@quay.example"}})
    assert retry["schema"] == object_of(to=object_of(v={"enum": ["ben@quay.example", None]}))


def test_a_field_within_a_list_is_not(folder):
    rules = rule("matches", "to[*].v", pattern=ADDRESS) + rule("quoted", "to[*].v")
    schema = object_of(to={"type": "array", "items": object_of(v=TEXT_OR_NULL)})
    write(folder, rules, schema=schema)
    assert retry_after(folder, {"to": [{"v": "benn@quay.example"}]}) is None


def test_a_class_is_narrowed(tmp_path):
    @dataclass
    class Contact:
        v: str | None

    items = [{"id": "k0", "text": TWO_ADDRESSES}]
    quest = Quest(task="{{ text }}", items=items, answer=Contact, folder=tmp_path)
    quest.add_rule("form", Matches(field="v", pattern=r"b\S+@\S+\w", optional=True))
    quest.add_rule("source", Quoted(field="v", optional=True))
    quest.scan()
    quest.submit("k0", {"v": "benn@quay.example"})
    schema = quest.next().narrowed.schema
    assert schema["properties"]["v"] == {"enum": ["ben@quay.example", None]}


@pytest.mark.parametrize(
    "setting",
    [
        # It has no way to say "not there":
        {"rules": quoting(), "schema": object_of(v={"type": "string"})},
        {"rules": quoting(optional=False)},
        # A value that is not listed could still be taken:
        {"rules": rule("matches", pattern=ADDRESS, level="review") + rule("quoted")},
        {"rules": quoting(unless='`v` equals "no@one"')},
        {"rules": quoting() + rule("avoids", pattern="z", level="review", supersedes="quoted")},
        {"rules": quoting(ignore_case=True)},
        {"rules": quoting(), "schema": object_of(v=TEXT_OR_NULL, w={"$ref": "#/properties/v"})},
        # Nothing is gained:
        {"rules": rule("one_of", values=["oak", "elm"])},
        # There are too many passages:
        {"rules": rule("quoted")},
        {"rules": quoting(), "text": "word " * 20_000},
    ],
)
def test_a_retry_is_left_as_it_is(folder, setting):
    write(folder, **setting)
    assert retry_after(folder, {"v": "benn@quay.example", "w": None}) is None


def slipping(service):
    """Miss an address by a letter, and then give null."""
    replies = iter(['{"v": "benn@quay.example"}', '{"v": null}'])
    service.answer = lambda prompt: next(replies)
    return service


def loop(folder, service, options="", code=0):
    folder.run("loop", "--model", f"{service.model}?{options}", code=code)
    return [received.body for received in service.received]


@pytest.mark.parametrize(
    ("scheme", "options", "narrowed"),
    [
        ("ollama", "", True),
        ("ollama", "narrow=false", False),
        ("ollama", "schema=false", False),
        ("openai", "", False),
        ("openai", "narrow=true", True),
        ("anthropic", "", False),
    ],
)
def test_who_is_sent_the_narrowed_retry(folder, serve, scheme, options, narrowed):
    service = slipping(serve(scheme))
    first, second = loop(write(folder, quoting()), service, options)
    assert "enum" not in json.dumps(first)
    assert ('"enum": ["ben@quay.example", null]' in json.dumps(second)) == narrowed
    assert ("Fact:" in service.wire.prompt(second)) != narrowed
    assert ("enum" in json.dumps(folder.log("k0")[1]["schema"])) == narrowed
    folder.run("audit", code=0)


@pytest.mark.parametrize(
    ("options", "refused", "more"),
    [("temperature=0", "nobody", {}), ("", "benn@quay.example", {"tags": {"type": "array"}})],
)
def test_the_facts_stay_where_a_narrowed_retry_would_not_arrive(
    folder, serve, options, refused, more
):
    service, replies = serve("ollama"), iter([refused, None])
    service.answer = lambda prompt: json.dumps({"v": next(replies), "tags": []})
    write(folder, quoting(), schema=object_of(v=TEXT_OR_NULL, **more))
    assert "Fact:" in service.wire.prompt(loop(folder, service, options)[1])
    folder.run("audit", code=0)


@pytest.mark.parametrize("refused", ["benn@quay.example", "nobody"])
def test_next_shows_what_the_loop_then_sends(folder, serve, refused):
    service, shown = serve("ollama"), retry_after(write(folder, quoting()), {"v": refused})
    service.answer = lambda prompt: '{"v": null}'
    (body,) = loop(folder, service)
    assert service.wire.prompt(body) == shown["prompt"]
    sent, listed = (
        each["properties"]["v"].get("enum") for each in (body["format"], shown["schema"])
    )
    assert sent == listed
    temperatures = [body["options"], shown["sampling"], folder.log("k0")[1]["sampling"]]
    assert {each["temperature"] for each in temperatures} == {0.7 if refused == "nobody" else 0}
    folder.run("audit", code=0)


def test_the_gate_alone_judges_a_server_that_ignores_the_schema(folder, serve):
    service = serve("ollama")
    replies = iter(['{"v": "benn@quay.example"}', '{"v": "ana@mill.example"}'])
    service.answer = lambda prompt: next(replies)
    loop(write(folder, quoting()), service)
    assert [turn["verdict"] for turn in folder.log("k0")] == ["FAIL", "PASS"]


def tamper(folder, statement, *values):
    with closing(sqlite3.connect(folder.path / ".reins/ledger.db", isolation_level=None)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type='trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        assert db.execute(statement, values).rowcount


def prompt_findings(folder):
    return folder.run("audit").out.count("the prompt is not")


def test_audit_finds_a_list_that_the_rules_do_not_give(folder, serve):
    service = slipping(serve("ollama"))
    loop(write(folder, quoting()), service)
    tamper(folder, "UPDATE texts SET text = replace(text, 'ben@', 'eve@') WHERE text LIKE '%enum%'")
    assert prompt_findings(folder) == 1


def test_audit_finds_the_list_again_on_a_slower_machine(folder, serve, monkeypatch):
    service = slipping(serve("ollama"))
    _, body = loop(write(folder, quoting()), service)
    assert "enum" in body["format"]["properties"]["v"]
    monkeypatch.setattr(narrowing, "_MOST_SECONDS", 0)
    folder.run("audit", code=0)


def test_a_field_that_runs_out_of_time_leaves_the_retry_as_it_is(folder, monkeypatch):
    monkeypatch.setattr(narrowing, "_MOST_SECONDS", 0.2)
    slow = rule("matches", "w", id="slow", pattern="(a|aa)+b") + rule("quoted", "w", id="source")
    schema = object_of(v=TEXT_OR_NULL, w=TEXT_OR_NULL)
    write(folder, quoting() + slow, f"{TWO_ADDRESSES} {'a' * 60}c", schema)
    assert retry_after(folder, {"v": "benn@quay.example", "w": None}) is None


def test_the_event_loop_is_not_held_up_by_narrowing(folder, serve, monkeypatch):
    service, passages, loops = serve("ollama"), narrowing.matching_passages, []

    def noting_the_loop(*arguments):
        with suppress(RuntimeError):
            loops.append(asyncio.get_running_loop())
        return passages(*arguments)

    monkeypatch.setattr(narrowing, "matching_passages", noting_the_loop)
    slipping(service)
    _, body = loop(write(folder, quoting()), service)
    assert "enum" in body["format"]["properties"]["v"]
    assert not loops


def test_no_list_is_recorded_for_a_cloud_model_that_was_sent_none(folder, serve):
    service = serve("ollama")
    service.model += "-cloud"
    slipping(service)
    _, body = loop(write(folder, quoting()), service)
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


def with_tries(quest, tries):
    quest.write("quest.toml", f"tries = {tries}\n" + (quest.path / "quest.toml").read_text())
    return quest


def test_a_stubborn_model_is_never_asked_the_same_twice(quest, service):
    service.answer = lambda prompt: WRONG
    bodies = loop(with_tries(quest, 6), service, "temperature=0")
    assert len({json.dumps(body) for body in bodies}) == len(bodies) == 3 * 6


@pytest.mark.parametrize("refused", ["benn@quay.example", "nobody"])
def test_nor_is_it_when_retries_are_narrowed(folder, serve, refused):
    service = serve("ollama")
    service.answer = lambda prompt: json.dumps({"v": refused})
    bodies = loop(write(folder, quoting(), head="tries = 5" + HEAD), service, "temperature=0")
    assert len({json.dumps(body) for body in bodies}) == len(bodies) == 5
    folder.run("audit", code=0)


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
