"""The Python API, in a script and in a notebook."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import msgspec
import pydantic
import pytest
from support import WRONG, Folder, contacts, right, solve

from reins import AllClaimed, Fact, Quest, ReinsError, Stopped
from reins.checks import Avoids, Matches


@dataclass
class Contact:
    email: str


class PydanticContact(pydantic.BaseModel):
    email: str

    @pydantic.field_validator("email")
    @classmethod
    def is_lower_case(cls, email):
        assert email.islower(), "write it in lower case"
        return email


class StructContact(msgspec.Struct):
    email: str


def declare(folder, items=None, answer=Contact, **settings):
    items = contacts(3) if items is None else items
    quest = Quest(
        "contacts",
        task="Find: {{ text }}",
        items=items,
        answer=answer,
        folder=folder.path,
        **settings,
    )

    @quest.rule(coaching="Copy it.")
    def in_source(item, answer):
        """The address is in the text."""
        if answer.email not in item["text"]:
            yield Fact("email", expected="an address in the text", actual=answer.email)

    return quest


@pytest.mark.parametrize("kind", [Contact, PydanticContact, StructContact])
def test_a_whole_quest_by_hand(folder, kind):
    quest = declare(folder, answer=kind)
    assert quest.scan().added == 3
    assert quest.submit("k0", {"email": 5}).root_cause == "schema"
    outcome = quest.submit("k0", WRONG)
    assert outcome.root_cause == "in-source"
    assert quest.next().prompt.endswith(f"Copy it.\n{outcome.feedback}")
    while turn := quest.next():
        quest.submit(turn.key, kind(email=f"user{turn.key[1]}@mill.example"), turn=turn.turn)
    assert [row["answer"]["email"][4] for row in quest.results("PASS")] == ["0", "1", "2"]
    assert [row.turns for row in quest.list()] == [3, 1, 1]
    assert quest.rules()[-1].description == "The address is in the text."
    assert folder.states() == {"PASS": 3}


def test_a_pydantic_validator_gives_a_fact(folder):
    (fact,) = declare(folder, answer=PydanticContact).try_answer({"email": "A@B"}).facts
    assert (fact.rule, fact.where, "lower case" in fact.expected) == ("schema", "email", True)


async def solve_later(request):
    await asyncio.sleep(0)
    return solve(request.prompt)


@pytest.mark.parametrize(
    "model",
    [lambda r: solve(str(r)), solve_later, lambda r: Contact(r.prompt.split()[-1].rstrip("."))],
)
def test_any_function_is_a_model_even_inside_a_running_event_loop(folder, model):
    async def cell():
        return declare(folder).loop(model, progress=False)

    assert asyncio.run(cell()).states["PASS"] == 3


def test_a_loop_that_stops_short_raises(folder):
    with pytest.raises(Stopped, match="ZeroDivisionError") as raised:
        declare(folder).loop(lambda request: 1 / 0, backoff=0.001, progress=False)
    assert raised.value.status.remaining == 3


def test_next_tells_claimed_from_finished(folder):
    quest = declare(folder, contacts(1))
    quest.scan()
    quest.next(claim="ana")
    with pytest.raises(AllClaimed):
        quest.next()


def test_a_generator_loses_no_item_to_a_try_or_a_check(folder):
    quest = declare(folder, (item for item in contacts(200)))
    assert quest.check().items_sampled == 100
    assert quest.try_items(2, solve_later).status.states["PASS"] == 2
    assert quest.loop(solve_later, progress=False).states["PASS"] == 200


def test_a_generator_that_breaks_off_is_never_taken_for_whole(folder):
    def items():
        yield from contacts(2)
        raise OSError("the database went away")

    quest = declare(folder, items())
    for _ in range(2):
        with pytest.raises(ReinsError, match="went away"):
            quest.loop(solve_later)


def test_a_function_gets_the_arguments_of_scan(folder):
    quest = declare(folder, lambda count="9": contacts(int(count)))
    quest.scan("2")
    assert quest.loop(solve_later, progress=False).total == 2


def test_two_quests_cannot_share_a_folder(folder):
    first = declare(folder)
    first.scan()
    second = Quest("other", task="t", items=[{"id": "x"}], answer=Contact, folder=folder.path)
    with pytest.raises(ReinsError, match="belongs to the quest 'contacts'"):
        second.scan()
    assert first.status().total == 3


CELL = """
import re
from reins import Fact
PATTERN = re.compile({pattern!r})

@quest.rule
def shaped(item, answer):
    if not PATTERN.search(answer):
        yield Fact("answer", "a match", answer)
"""


def test_a_notebooks_rules_are_part_of_the_revision(folder):
    def notebook(*patterns):
        names = {"quest": Quest("n", task="{{ text }}", items=contacts(3), folder=folder.path)}
        for pattern in patterns:
            exec(CELL.format(pattern=pattern), names)
        return names["quest"]

    notebook("a").scan()
    notebook("a").submit("k0", "a")
    assert notebook("b", "a").submit("k1", "a").verdict == "PASS"
    with pytest.raises(ReinsError, match=r"changed .*shaped"):
        notebook("b").submit("k2", "b")


LIMITED_CELL = """
from datetime import date
from decimal import Decimal
from reins import Fact
LIMIT = {limit}

@quest.rule
def limited(item: OnlyForTypeCheckers, answer):
    if answer[:{cut}] == str(LIMIT):
        yield Fact("answer", "something else", answer)
"""


@pytest.mark.parametrize(
    ("limit", "edit"),
    [
        ("1", {"cut": 6}),
        ("Decimal('1.5')", {"limit": "Decimal('2.5')"}),
        ("date(2024, 3, 1)", {"limit": "date(2024, 3, 2)"}),
        ("range(3)", {"limit": "range(4)"}),
    ],
)
def test_a_notebooks_constants_are_part_of_the_revision(folder, limit, edit):
    def notebook(**edited):
        names = {"quest": Quest("n", task="{{ text }}", items=contacts(3), folder=folder.path)}
        exec(LIMITED_CELL.format_map({"limit": limit, "cut": 5} | edited), names)
        return names["quest"]

    notebook().scan()
    notebook().submit("k0", "a")
    assert notebook().submit("k1", "a").verdict == "PASS"
    with pytest.raises(ReinsError, match=r"changed .*limited"):
        notebook(**edit).submit("k2", "a")


SCRIPT = """
from dataclasses import dataclass
from reins import Fact, Quest

@dataclass
class Contact:
    email: str

quest = Quest("contacts", task=lambda item: item["text"], items="items.jsonl", answer=Contact)

@quest.rule
def email_format(item, answer):
    if "@" not in answer.email:
        yield Fact("email", expected="valid email format", actual=answer.email)

@quest.command()
def count():
    print("passed:", quest.status().states["PASS"])

if __name__ == "__main__":
    quest.main()
"""


def test_a_script_is_its_own_program_with_the_same_revision_as_the_command_line(folder, tmp_path):
    script = folder.write("quest.py", SCRIPT)
    folder.write("items.jsonl", contacts(3))

    def run(*arguments, stdin=""):
        command = [sys.executable, script, *arguments]
        return subprocess.run(command, input=stdin, cwd=tmp_path, capture_output=True, text=True)

    assert run("scan").returncode == 0
    assert run("submit", "--key", "k0", stdin=WRONG).stdout.startswith(
        "FAIL. root cause = email-format"
    )
    folder.submit("k0", right(0), code=0)
    assert Quest.load(folder.path).submit("k1", right(1)).verdict == "PASS"
    assert run("count").stdout == "passed: 2\n"
    assert f"{script} submit --key k2" in run("next").stdout


def test_a_quest_file_that_runs_itself_on_loading_is_refused(folder):
    folder.write("quest.py", SCRIPT + "quest.loop()")
    assert "__main__" in folder.run("check", code=2).err


def test_a_loaded_quest_notices_edits(quest):
    loaded = Quest.load(quest.path)
    loaded.submit("k0", right(0))
    quest.write("quest.toml", (quest.path / "quest.toml").read_text().replace("gmail", "mill"))
    with pytest.raises(ReinsError, match="amend"):
        loaded.next()
    assert loaded.amend("stricter") == ["quest.toml"]
    assert loaded.submit("k1", right(1)).verdict == "REVIEW"


def test_edited_code_is_never_amended_while_the_old_code_runs(folder):
    folder.write("quest.py", SCRIPT)
    folder.write("items.jsonl", contacts(1))
    loaded = Quest.load(folder.path)
    loaded.scan()
    folder.write("quest.py", SCRIPT + "# edited")
    with pytest.raises(ReinsError, match="run it again"):
        loaded.amend()


def test_a_function_from_a_file_is_a_model_on_the_command_line(quest):
    quest.write(
        "models.py",
        "def last_word(request):\n    return {'email': request.prompt.split()[-1][:-1]}",
    )
    quest.run("loop", "--model", "python:models.py:last_word", code=0)
    assert quest.states() == {"PASS": 3}


def test_an_imported_module_is_never_amended_while_the_old_one_runs(folder):
    folder.write("limits_of_mine.py", "LONGEST = 100")
    folder.write("quest.py", "import limits_of_mine" + SCRIPT)
    folder.write("items.jsonl", contacts(1))
    Quest.load(folder.path).scan()
    folder.write("limits_of_mine.py", "LONGEST = 2")
    with pytest.raises(ReinsError, match="start Python again"):
        Quest.load(folder.path).amend()


def test_two_quests_keep_their_own_modules_of_one_name(tmp_path):
    def load(name):
        folder = Folder(tmp_path / name)
        folder.write("words.py", f"WANTED = {name!r}")
        folder.write(
            "quest.py",
            "from words import WANTED\nfrom reins import Quest\n"
            "quest = Quest(task='t', items=[{}])\nquest.add_rule('r', 'matches', pattern=WANTED)",
        )
        return Quest.load(folder.path).try_answer(name).verdict

    assert [load("oak"), load("elm")] == ["PASS", "PASS"]


def shorter_than(item, answer, limit):
    if len(answer) >= limit:
        yield Fact("answer")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Matches(pattern="a"), Avoids(pattern="a")),
        (partial(shorter_than, limit=1), partial(shorter_than, limit=9)),
    ],
)
def test_a_rule_made_another_way_is_another_revision(folder, before, after):
    def declared(check):
        rules = [{"id": "r", "check": check}]
        return Quest("q", task="t", items=contacts(1), rules=rules, folder=folder.path)

    declared(before).scan()
    assert declared(before).submit("k0", "b").verdict == "FAIL"
    with pytest.raises(ReinsError, match="amend"):
        declared(after).submit("k0", "b")


def test_a_rule_that_changes_the_answer_blinds_no_other(folder):
    quest = Quest("q", task="t", items=contacts(1), answer="json", folder=folder.path)
    quest.add_rule("greedy", lambda item, answer: answer["tags"].clear())
    quest.add_rule("lower", "matches", field="tags[*]", pattern="[a-z]+")
    assert quest.try_answer({"tags": ["BAD"]}).root_cause == "lower"


def test_a_check_is_no_exception(folder):
    quest = Quest("q", task="t", items=contacts(1), folder=folder.path)
    quest.add_rule(
        "digits", "matches", pattern=r"\d+", unless=lambda i, a: Matches(pattern="n/a")(i, a)
    )
    with pytest.raises(Stopped, match="true or false"):
        quest.try_answer("junk")


def test_a_key_in_a_fact_is_hidden(folder, monkeypatch):
    monkeypatch.setenv("MILL_TOKEN", "t-0123456789abcdefgh")
    quest = Quest("q", task="t", items=contacts(1), folder=folder.path)
    quest.add_rule("leaks", lambda item, answer: Fact("url", "200", "?key=t-0123456789abcdefgh"))
    assert quest.try_answer("x").facts[0].actual == "?key=[hidden]"


def test_a_check_among_the_rules_is_told_where_it_belongs(tmp_path):
    with pytest.raises(ReinsError, match="add_rule"):
        Quest(task="t", rules=[Matches(pattern="a")], folder=tmp_path)


NEWEST_CELL = """
lazy import colorsys, not_installed
from reins import Fact
BANNED = frozendict(word={word!r})

@quest.rule
def unbanned(item, answer):
    if colorsys.ONE_THIRD and answer == BANNED["word"]:
        yield Fact("answer", "another word", not_installed.shown(answer))
"""


@pytest.mark.skipif(sys.version_info < (3, 15), reason="it needs the syntax of Python 3.15")
def test_a_notebook_may_use_lazy_imports_and_frozen_dicts(folder):
    def notebook(word):
        names = {"quest": Quest("n", task="{{ text }}", items=contacts(3), folder=folder.path)}
        exec(NEWEST_CELL.format(word=word), names)
        return names["quest"]

    (quest := notebook("x")).scan()
    assert [quest.submit(key, "a").verdict for key in ("k0", "k1")] == ["PASS"] * 2
    with pytest.raises(ReinsError, match=r"changed .*unbanned"):
        notebook("y").submit("k2", "a")


def test_an_annotation_that_raises_is_an_error_of_the_quest(folder):
    type Missing = msgspec.no_such_name

    @dataclass
    class Broken:
        email: Missing

    with pytest.raises(ReinsError, match="cannot be described as JSON"):
        Quest("n", task="t", items=contacts(1), answer=Broken, folder=folder.path).scan()
