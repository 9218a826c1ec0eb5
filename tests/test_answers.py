"""How a reply is read: JSON, plain text and code, among reasoning, fences and prose."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, Folder, Response, completion, needs_data

from reins import Quest
from reins.gate.reading import read_json

QUEST = """
name = "answers"
model = "openai:fake"
task = "Count."
items = { from = "items.jsonl" }
answer = { format = "json" }
rules = [{ id = "any", check = "avoids", pattern = "(?!)", optional = true }]
"""
LIMIT = 10_000_000


def gate_for(answer, folder):
    """The gate by itself, for tests that put thousands of replies to it."""
    quest = Quest("answers", task="Count.", answer=answer, folder=folder)
    quest.add_rule("silent", lambda item, answer: None)
    return quest._defined().gate


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    gates = {name: gate_for(name, folder) for name in ("json", "text", "code")}
    gates["object"] = gate_for({"type": "object"}, folder)
    return lambda reply, format="json": gates[format].judge("{}", reply)


@pytest.fixture(scope="module")
def read(judge):
    def read(reply, format="json"):
        judgement = judge(reply, format)
        assert judgement.verdict == "PASS", judgement
        return json.loads(judgement.answer)

    return read


@pytest.fixture(scope="module")
def refusal(judge):
    def refusal(reply, format="json"):
        judgement = judge(reply, format)
        assert (judgement.root_cause, judgement.answer) == ("format", None), judgement
        [fact] = judgement.facts
        return fact

    return refusal


@pytest.fixture
def counting(tmp_path):
    folder = Folder(tmp_path / "quest")
    folder.write("quest.toml", QUEST)
    folder.write("items.jsonl", [{"id": "k"}])
    folder.run("scan", code=0)
    return folder


@pytest.mark.parametrize("format", ["json", "object"])
@pytest.mark.parametrize(
    "reply",
    [
        '\ufeff {"crates": 4}\r\n',
        '```json\n{"crates": 4}\n```',
        '~~~JSON\r\n{"crates": 4}\r\n~~~',
        '```json{"crates": 4}```',
        '```json\n{"crates": 4}',
        '<think>perhaps {"crates": 1}</think>\n{"crates": 4}',
        '<Thinking>{"crates": </Thinking><think>[[[</think>{"crates": 4}',
        '<think>is it {"tag": "</think>"}? no</think>{"crates": 4}',
        'perhaps {"crates": 1} or [2]</think>{"crates": 4}',
        'in [0, 1), so {"crates": ...}\n</think>\n```json\n{"crates": 4}\n```',
        'an open { and a ``` fence\n</think>\n{"crates": 4}',
        'Count for {depot}: {"crates": 4} Anything else :}',
        'The answer to "how many": {"crates": 4}',
        'In the form {...}, from bins[0] and [the list](x), [1](y): {"crates": 4}',
        'No `<think>` needed :[\n```\n{"crates": 4}\n```',
        '{"crates": 4}\n{ "crates":4 }',
        '{"crates": 4, "crates": 4}',
    ],
)
def test_the_one_value_is_read_out_of_its_wrapping(judge, reply, format):
    assert judge(reply, format).answer == '{"crates":4}'


def test_a_footnote_is_prose_only_where_a_list_cannot_be_the_answer(read, refusal):
    reply = 'From [1] and ["a", "b"]:\n- [ ] {"crates": 4}'
    assert read(reply, "object") == {"crates": 4}
    assert refusal(reply).actual == "4 values that differ"


@pytest.mark.parametrize("value", [4, -0.5, None, True, "see [1] or {}", "a </think> b", [1]])
@pytest.mark.parametrize(
    "form", ["<think>3</think> %s", "3</think>%s", "So:\n```json\n%s\n```\nOK"]
)
def test_any_value_may_follow_reasoning_or_fill_a_fence(read, form, value):
    assert read(form % json.dumps(value)) == value


@pytest.mark.parametrize(
    "reply",
    [
        '{"crates": 4} {"crates": 5}',
        'Not {"crates": 1} but\n```json\n{"crates": 4}\n```',
        '{"sealed": true} {"sealed": 1}',
        '{"kg": 0.10000000000000000001} {"kg": 0.1}',
        "```\n4\n```\n```\n5\n```",
        "As in [1]:\n```\n4\n```",
    ],
)
def test_it_never_guesses_between_two(refusal, reply):
    assert refusal(reply).actual == "2 values that differ"


@pytest.mark.parametrize("format", ["json", "object"])
@pytest.mark.parametrize(
    "reply",
    [
        '{"bins": [{"n": 1}, {"n": 2}',
        '[{"n": 1}, {"n": 1}',
        '{"n": 1,}',
        '{"n": 1}}',
        "{'box': {}}",
        '{box: {"n": 1}}',
        '{my box = {"n": 1} and more}',
        '{{"n": 1}}',
        '[first,\n{"n": 1}',
        '["a]", {"n": 1}',
        '{"n": 1 // one\n}',
        '{"n": 01}',
        '"box": {"n": 1}',
        '{"n": 1}, "m": 2}',
        '{"n": 1} or rather {"n": 2',
        '"see {} and',
        '{"note": "see\n```json\n{}\n```"}',
        '{"note": "a</think> {}',
        '["</think>", {"n": 1}',
        '{"a": 1,, "note": "</think> {} x"}',
        """{'note': 'x</think> {"n": 1} y'}""",
    ],
)
def test_a_broken_value_is_not_mended_nor_read_as_a_part_of_itself(refusal, reply, format):
    assert refusal(reply, format).expected == "complete, valid JSON"


@pytest.mark.parametrize("format", ["json", "text", "code"])
@pytest.mark.parametrize(
    "reply", ["", " \n", "\ufeff", "<think>{}", "<think>{}</think>\n", "{}</think>", "{} \ud83d"]
)
def test_no_answer_is_no_answer_in_any_format(refusal, reply, format):
    assert refusal(reply, format).where == "answer"


@pytest.mark.parametrize(
    ("reply", "where", "expected"),
    [
        ('{"kg": NaN}', "kg", "a finite number"),
        ('So: {"kg": [0, -Infinity]}', "kg[1]", "a finite number"),
        ('{"kg": 1e309}', "kg", "a finite number"),
        ('{"kg": NaN, "kg": NaN}', "kg", "a finite number"),
        ('{"kg": ' + "9" * 5000 + "}", "kg", "a finite number"),
        ('{"box": {"sealed": false, "sealed": true}}', "box.sealed", "this key once"),
        ('{"a": 1, "\\u0061": true, "a": 1}', "a", "this key once"),
        ('{"a": 0.10000000000000000001, "a": 0.1}', "a", "this key once"),
        ('{"a": ["\\ud83d"]}', "a[0]", "valid Unicode"),
        ('{"a": {"\\udc00": 1}}', "a", "valid Unicode"),
        ('{"a": "\\ud83d", "a": 1}', "a", "valid Unicode"),
        ("[" * 101 + "]" * 101, "answer", "at most 100 levels of nesting"),
    ],
    ids=lambda value: value[:30],
)
def test_what_programs_read_differently_fails_at_its_place(counting, reply, where, expected):
    outcome = counting.submit("k", reply, "--json", code=1).json
    assert outcome["root_cause"] == "format"
    assert [(fact["where"], fact["expected"]) for fact in outcome["facts"]] == [(where, expected)]


def test_numbers_keep_their_digits_in_the_ledger_the_results_and_exports(counting, server):
    numbers = (
        "[7000000000000000003,123456789012345678901234567890,0.10000000000000000001,1.50,-0,1E+2]"
    )
    server.answer = lambda _: f'```json\n{{"n": {numbers.replace(",", ", ")}, "a": 1, "a": 1}}\n```'
    counting.run("loop", code=0)
    assert len(server.received) == 1
    assert counting.sql("SELECT answer FROM attempts") == [(f'{{"n":{numbers},"a":1}}',)]
    for name in ("out.json", "out.jsonl"):
        counting.run("export", "--out", counting.path / name, code=0)
    for name in ("results.jsonl", "out.json", "out.jsonl"):
        assert numbers in "".join((counting.path / name).read_text().split())


@pytest.mark.parametrize("reply", ['{"bins": [{"n": 1}, {"n": 2}', '{"n": 1}'])
def test_a_reply_that_was_cut_off_fails_and_names_the_limit(counting, server, reply):
    server.answer = lambda _: Response(body=completion(reply, finish="length"))
    counting.run("loop", code=0)
    [row] = counting.results()
    assert (row["state"], row["answer"], row["facts"][0]["rule"]) == ("DONE", None, "truncated")
    assert "limit" in row["facts"][0]["expected"]


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Lyon?</think>\n\nParis\n",
        "<think>Lyon?</think><think>No.</think>Paris",
        "<think>not </reasoning> Lyon</think>Paris",
        "It isn't Lyon.\n</think>\n\nParis",
        "Lyon? no</think>Paris",
        "Lyon? no </think>\nParis",
        "Not Lyon. </think> Paris",
        "</think>Paris",
        "```\nan unclosed draft\n</think>\nParis",
    ],
)
def test_text_is_what_follows_the_reasoning(read, reply):
    assert read(reply, "text") == "Paris"


@pytest.mark.parametrize(
    "reply",
    [
        "Some models write <think>first</think> and then answer.",
        "The </think> tag ends the reasoning.",
        "Reasoning ends with </think>",
        "Split at `</think>`\nand keep the rest.",
        'He typed "so</think>yes" (</think>) twice.',
        "A reply looks like:\n```\nhmm\n</think>\nyes\n```\nThat is all.",
        "<doc>\n<reasoning>\nWhy.\n</reasoning>\n<verdict>Yes</verdict>\n</doc>",
        '```json\n{"a": 1}\n```',
    ],
)
def test_tags_and_fences_within_honest_text_stay(read, reply):
    assert read(reply, "text") == reply


@pytest.mark.parametrize(
    "code",
    [
        "if x:\n    go()\n",
        "    indented()\n",
        'rest = reply.split("</think>")[1]\n',
        "sample = 'a</think>b'  # up to </think> only\n",
        'SAMPLE = """\n<think>\nhmm\n</think>\n"""\n',
        'def f():\n    """Use:\n\n    ```\n    f()\n    ```\n    """\n',
        'HELP = """\n```sh\nrun\n```\n"""\n',
        '"""\nTitle\n~~~~~\n"""\n',
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "%s",
        "Here:\n```python\n%s```\nDone.",
        'Docstrings take `"""`:\n```python\n%s```',
        "<think>```\ndraft\n```</think>\n````\n%s````",
        "```\ndraft\n```\n</think>\n```py\n%s```",
    ],
)
def test_code_is_the_one_block_or_else_the_reply(read, form, code):
    assert read(form % code, "code") == code


def test_code_in_a_list_item_or_given_twice(read):
    assert read("1. Run:\n   ```\n   if x:\n       go()\n   ```", "code") == "if x:\n    go()\n"
    assert read("```py\r\ngo()\r\n```\r\nAgain:\r\n~~~\r\ngo()\r\n~~~", "code") == "go()\r\n"


@pytest.mark.parametrize(
    ("reply", "actual"),
    [
        ("```\na\n```\n```\nb\n```", "2 different blocks"),
        ("```python\ngo(", "a block that never ends"),
        ("```go()```", "a block that never ends"),
        ("Here:\n```\n```", ""),
    ],
)
def test_code_that_is_not_one_whole_block_fails(refusal, reply, actual):
    assert refusal(reply, "code").actual == actual


@needs_data
def test_all_valid_json_is_read_but_for_the_conflicting_key(judge):
    files = sorted((DATA / "valid-json").glob("*.json"))
    assert len(files) == 95
    for file in files:
        text = file.read_bytes().decode()
        for reply in (text, f"<think>[0]</think>\n```json\n{text}\n```"):
            judgement = judge(reply)
            if file.name == "y_object_duplicated_key.json":
                assert judgement.facts[0].expected == "this key once"
            else:
                assert as_written(judgement.answer) == as_written(text), file.name


def as_written(text):
    return json.loads(text, parse_int=lambda n: (n,), parse_float=lambda n: (n,))


PIECES = ["<think>", "</think>", "```", "```json\n", "~~~", "\n", '"', "\\", "'", " ", *"{}[]:,1a"]
awkward = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8")).map("".join)
values = st.recursive(
    awkward | st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward, inner, max_size=3),
    max_leaves=6,
)
FORMS = ["%s", "```json\n%s\n```", '<think>{"a": [</think>%s', "[0]\n</think>\nSo:\n```\n%s\n```"]


@given(values, st.sampled_from(FORMS), st.sampled_from([None, 2]), st.booleans())
def test_wrapping_never_changes_a_value(read, value, form, indent, escaped):
    assert read(form % json.dumps(value, indent=indent, ensure_ascii=escaped)) == value


@given(st.lists(values, max_size=2), awkward, st.sampled_from([None, 2]))
def test_no_beginning_of_a_value_is_an_answer(judge, members, key, indent):
    for whole in (members, {key: members}):
        text = json.dumps(whole, indent=indent)
        for end in range(len(text)):
            assert judge(f"So: {text[:end]}").verdict == "FAIL", text[:end]
            assert judge(text[:end], "object").verdict == "FAIL", text[:end]


@given(st.lists(awkward | st.sampled_from(['{"a": 1}', "NaN", "\ud800", '"\\ud800"'])).map("".join))
def test_any_reply_gets_a_verdict_that_can_be_stored(judge, reply):
    for format in ("json", "object", "text", "code"):
        judgement = judge(reply, format)
        assert (judgement.verdict == "PASS") == (not judgement.facts)
        json.loads((judgement.answer or "null").encode())


# At this size, anything that took quadratic time would not finish.
@pytest.mark.parametrize(
    "unit",
    ["[", "{", "]", "[a", '{"a":', "{}[]", "```\n", "~", "<think>", "{a:</think>", '\\"', "9", " "],
)
def test_a_flood_is_refused(judge, refusal, unit):
    reply = unit * (500_000 // len(unit))
    assert refusal(reply).where == "answer"
    for format in ("text", "code"):
        assert judge(f"{reply}`</think>", format).root_cause in (None, "format")


def test_the_limits_are_where_the_docs_say(read, refusal):
    assert len(read("a" * LIMIT, "text")) == LIMIT
    assert refusal("a" * (LIMIT + 1), "text").expected == "at most 10,000,000 characters"
    assert read("[" * 100 + "]" * 100)
    assert read("{" + '"a": [1], ' * 100_000 + '"b": 2}') == {"a": [1], "b": 2}
    assert "100,000 brackets" in refusal("{x} " * 50_000 + "[1]").expected


TRICKY = [
    *("0", "-0", "-0.0", "1.0", "1.50", "1e5", "1E5", "1e16", "1e999", "1e-999", "5e-324", "0.1"),
    *("9007199254740993", "18446744073709551616", "-9223372036854775809", "9" * 280, "01", "NaN"),
    *("true", "null", '""', '"a"', r'"\u0061"', r'"\ud800"', '"\ud800"', r'"\ud83d\ude00"', '"😀"'),
    *(r'"\u0000"', r'"\/"', '"\x7f"', '"\t"', '"\u2028"', '"<think>"', "\ufeff1", "1\xa0"),
]
NEARLY_JSON = st.recursive(
    st.sampled_from(TRICKY) | st.floats().map(repr) | st.text(max_size=5).map(json.dumps),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda each: f"[{', '.join(each)}]")
        | st.lists(st.tuples(st.sampled_from(['"a"', '"b"', r'"\u0061"']), inner), max_size=3).map(
            lambda pairs: "{" + ",\n".join(map(": ".join, pairs)) + "}"
        )
    ),
    max_leaves=5,
)


def assert_read_alike(judge, reply):
    """Padding changes no meaning, but makes a reply too long for the short cut."""
    short, long = judge(reply), judge(reply + " " * 1000)
    assert (short.verdict, short.answer) == (long.verdict, long.answer)
    if short.answer:
        assert repr(read_json(reply).value) == repr(read_json(reply + " " * 1000).value)


@given(NEARLY_JSON)
def test_a_short_reply_is_read_as_a_long_one_is(judge, reply):
    assert_read_alike(judge, reply)


def test_the_short_cut_agrees_at_each_edge(judge):
    for reply in (*TRICKY, *("[" * depth + "]" * depth for depth in (99, 100, 101))):
        assert_read_alike(judge, reply)
