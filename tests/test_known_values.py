"""A rule that knows the one right value holds the retry's schema to it."""

import json

import pytest
from test_convergence import TEXT_OR_NULL, asked, loop, object_of, quoting, retry_after, write
from wires import serve as serve

RULE = '[[rules]]\nid = "own"\ncheck = "rules.py:own"\n'
TEXT = {"type": "string"}


def quest_with(folder, *lines, schema=None):
    body = "".join(f"    {line}\n" for line in lines)
    folder.write("rules.py", f"from reins import Fact\ndef own(item, answer):\n{body}")
    return write(folder, RULE, schema=schema)


def wants(value, where="v"):
    fact = f"Fact({where!r}, 'another', must_be={value!r})"
    return f"if answer.get({where!r}) != {value!r}: yield {fact}"


@pytest.mark.parametrize(
    ("part", "value", "allowed"),
    [
        (TEXT_OR_NULL, None, [None]),
        (TEXT_OR_NULL, "oak", ["oak", None]),
        ({"anyOf": [TEXT, {"type": "null"}]}, "oak", ["oak", None]),
        ({"enum": ["oak", "elm", None]}, "oak", ["oak", None]),
        ({}, 0, [0, None]),
        (TEXT, "oak", ["oak"]),
    ],
)
def test_the_retry_keeps_its_facts_and_is_held_to_the_value(folder, part, value, allowed):
    quest_with(folder, wants(value), schema=object_of(v=part, w=TEXT))
    retry = retry_after(folder, {"v": "elm", "w": ""})
    assert retry["schema"] == object_of(v={"enum": allowed}, w=TEXT)
    assert retry["prompt"] == asked(folder)["prompt"]


@pytest.mark.parametrize("where", ["", "answer", "line [3", "v[0]", "v[*]", "v.deeper", "unknown"])
def test_a_place_that_the_schema_cannot_hold_gets_the_plain_retry(folder, where):
    schema = object_of(v={"type": "array", "items": TEXT})
    assert not retry_after(quest_with(folder, wants("oak", where), schema=schema), {"v": ["elm"]})


@pytest.mark.parametrize(("part", "value"), [(TEXT, None), (TEXT, 5), ({}, []), ({}, {"a": 1})])
def test_a_value_that_cannot_be_held_leaves_the_others_held(folder, part, value):
    quest_with(folder, wants(value), wants("oak", "w"), schema=object_of(v=part, w=TEXT))
    retry = retry_after(folder, {"v": "elm", "w": "elm"})
    assert retry["schema"] == object_of(v=part, w={"enum": ["oak"]})


def test_it_holds_while_another_field_fails_and_not_once_it_has_failed_itself(folder):
    spoilt = "if answer['w'] in ('v', 'w'): yield Fact(answer['w'], 'another')"
    quest_with(folder, wants("oak"), spoilt, schema=object_of(v=TEXT, w=TEXT))
    folder.write("quest.toml", "tries = 5\n" + (folder.path / "quest.toml").read_text())
    folder.run("scan", code=0)
    retry = retry_after(folder, {"v": "elm", "w": ""}, {"v": "oak", "w": "w"})
    assert retry["schema"]["properties"]["v"] == {"enum": ["oak"]}
    assert not retry_after(folder, {"v": "oak", "w": "v"})


def test_another_fields_quote_is_still_repaired(folder):
    folder.write(
        "rules.py", f"from reins import Fact\ndef own(item, answer):\n {wants('oak', 'w')}"
    )
    write(folder, quoting() + RULE, schema=object_of(v=TEXT_OR_NULL, w=TEXT))
    near_miss = {"v": "benn@quay.example"}
    retry = retry_after(folder, near_miss | {"w": "elm"}, near_miss | {"w": "oak"})
    assert retry["schema"] == object_of(v={"enum": ["ben@quay.example", None]}, w={"enum": ["oak"]})


def test_a_rule_that_has_been_mended_forces_nothing(folder):
    assert retry_after(quest_with(folder, wants(None)), {"v": "elm"})
    folder.write("rules.py", "def own(item, answer):\n    return []\n")
    folder.run("amend", "--why", "it was wrong", code=0)
    assert asked(folder)["narrowed"] is None


def test_a_key_is_neither_recorded_nor_asked_for(folder, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-a-key-of-some-length")
    quest_with(folder, f"yield Fact('v', 'another', must_be={key!r})")
    assert not retry_after(folder, {"v": "elm"})
    assert key not in json.dumps(folder.log("k0"))
    monkeypatch.delenv("SOME_API_KEY")
    folder.run("audit", code=0)


def test_the_loop_sends_it_and_the_audit_derives_it_again(folder, serve):
    service, replies = serve("ollama"), iter(['{"v": "elm"}', '{"v": "ash"}', '{"v": null}'])
    service.answer = lambda prompt: next(replies)
    bodies = loop(quest_with(folder, wants(None)), service)
    assert [each["format"]["properties"]["v"].get("enum") for each in bodies] == [
        None,
        [None],
        [None],
    ]
    assert [turn["verdict"] for turn in folder.log("k0")] == ["FAIL", "FAIL", "PASS"]
    folder.run("audit", "--strict", code=0)
