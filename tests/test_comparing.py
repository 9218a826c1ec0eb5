import time

import pytest
from support import CONTACTS, WRONG, Response, completion, contacts, number_in, solve

from reins import Quest, ReinsError, Reply, Usage
from reins.drivers.estimates import chance_of_split, total_of


@pytest.fixture
def hundred(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", contacts(100))
    return folder


@pytest.fixture
def models(server):
    """`good` is always right, `slow` only after a FAIL, `bad` never, and `locked` has no key."""

    def respond(received):
        name = received.body["model"]
        if name == "locked":
            return Response(401, {"error": {"message": "bad key"}})
        is_right = name == "good" or (name == "slow" and "FAIL" in received.prompt)
        return Response(body=completion(solve(received.prompt) if is_right else WRONG))

    server.respond = respond
    return lambda *names: [word for name in names for word in ("--model", f"openai:{name}")]


def test_models_meet_the_same_items_and_nothing_is_recorded(hundred, models):
    compared = hundred.run("try", "--items", 25, *models("bad", "slow", "good"), "--json", code=0)
    bad, slow, good = trials = compared.json["trials"]
    assert (len(set(compared.json["keys"])), compared.json["total"]) == (25, 100)
    assert all(list(trial["logs"]) == compared.json["keys"] for trial in trials)
    assert [trial["passed_by_try"] for trial in trials] == [[0, 0, 0], [0, 25, 25], [25, 25, 25]]
    assert [trial["tokens"] for trial in trials] == [18 * 75, 18 * 50, 18 * 25]
    assert slow["projected"]["tokens"] == {"value": 3600, "low": 3600, "high": 3600}
    assert (bad["status"]["root_causes"], bad["status"]["stopped"]) == ({"email-format": 75}, None)
    assert good["pass_rate"] == pytest.approx({"value": 1, "low": 0.8668, "high": 1}, abs=1e-4)
    margin = {"behind": "openai:slow", "won": 0, "lost": 25, "chance": 2**-24, "differing": []}
    assert bad["margin"] == margin
    assert sorted(path.name for path in hundred.path.iterdir()) == ["items.jsonl", "quest.toml"]


def test_an_unknown_price_is_not_zero_and_a_small_sample_says_so(hundred, models):
    priced = "good?price_in=1000&price_out=2000"
    shown = hundred.run("try", "--items", 4, *models(priced, "bad"), code=0).out
    rows = [line.split() for line in shown.splitlines() if line.startswith("openai:")]
    assert ["$0.1000" in rows[0], "unknown" in rows[1]] == [True, True]
    assert [rows[2][1:3], rows[3][1:3]] == [["1,800", "$2.50"], ["5,400", "unknown"]]
    assert "100% (51% to 100%)" in shown
    assert "won 0 and lost 4, which may be chance" in shown


def test_a_model_that_stops_gets_no_figures_and_the_others_still_run(hundred, models):
    ran = hundred.run("try", *models("locked", "good"), "--json", code=5)
    locked, good = ran.json["trials"]
    assert [locked[name] for name in ("pass_rate", "projected", "cost", "margin")] == [None] * 4
    assert (good["passed_by_try"][0], "openai:locked did not finish" in ran.err) == (20, True)
    assert "stopped with 20 items left" in hundred.run("try", *models("locked", "good")).out


def test_mistakes_are_found_before_any_call(hundred, models, server):
    assert "did you mean `ollama`" in hundred.run("try", *models("good"), "--model", "olama:x").err
    assert "not --key" in hundred.run("try", "--key", "k1", *models("good", "bad"), code=2).err
    quest = Quest.load(hundred.path)
    for arguments in (["openai:good"], [[]], [["openai:good"], 0]):
        with pytest.raises(ReinsError):
            quest.try_models(*arguments)
    assert server.received == []


def test_a_sorted_source_does_not_bias_the_projection(hundred):
    def dearer_and_dearer(request):
        time.sleep(0.002)
        return Reply(solve(request.task), usage=Usage(cost=number_in(request.task)))

    quest = Quest.load(hundred.path)
    before = quest.try_models([dearer_and_dearer], jobs=1)
    projected = before.trials[0].projected
    assert projected.cost.low < sum(range(100)) < projected.cost.high < 2 * projected.cost.low
    assert (projected.tokens, projected.seconds.value >= 100 * 0.002) == (None, True)
    quest.scan()
    after = quest.try_models([dearer_and_dearer], 30)
    assert (after.keys[:20], after.total, quest.status().turns) == (before.keys, 100, 0)


def test_escalated_and_skipped_items_are_told_apart(hundred, models):
    more = """
[[rules]]
id = "first"
level = "skip"
when = '`item.id` equals "k0"'

[[escalate]]
model = "openai:good"
"""
    hundred.write("quest.toml", CONTACTS + more)
    hundred.write("items.jsonl", contacts(5))
    bad, good = hundred.run("try", *models("bad", "good"), "--json", code=0).json["trials"]
    assert (bad["judged"], bad["passed_by_try"], bad["escalated"]) == (4, [0, 4, 4], 4)
    assert (good["pass_rate"]["value"], good["escalated"]) == (1, 0)


def test_each_model_has_a_meter_of_its_own(hundred, models, monkeypatch):
    from reins.cli import progress

    seen = {}
    describe = progress._Meter.describe

    def note(meter, now):
        seen.setdefault(meter, []).append(now.turns)
        return describe(meter, now)

    monkeypatch.setattr(progress._Meter, "describe", note)
    hundred.run("try", "--items", 4, *models("bad", "good"), code=0)
    assert [turns[-1] for turns in seen.values()] == [12, 4]


def test_a_quest_tried_whole_is_not_projected(hundred, models):
    hundred.write("items.jsonl", contacts(3))
    shown = hundred.run("try", *models("good", "bad"), code=0).out
    assert shown.startswith("On the whole quest, 3 items:")
    assert "which may be chance\n" in shown
    assert "Projected" not in shown


def test_passes_with_different_answers_are_pointed_out(hundred, models, server):
    """A model that always answers null passes every optional check."""
    optional = CONTACTS.replace('field = "email"', 'field = "email"\noptional = true')
    hundred.write("quest.toml", optional.replace('"string"', '["string", "null"]'))
    hundred.write("items.jsonl", contacts(3))

    def respond(received):
        gives_up = received.body["model"] == "lazy" and number_in(received.prompt) == 1
        return Response(body=completion('{"email": null}' if gives_up else solve(received.prompt)))

    server.respond = respond
    trials = hundred.run("try", *models("good", "lazy", "twin"), "--json", code=0).json["trials"]
    assert [trial["margin"]["differing"] for trial in trials[1:]] == [["k1"], []]
    shown = hundred.run("try", *models("good", "lazy"), code=0).out
    assert "openai:good passed 1 item with different answers, such as 'k1'" in shown


def test_python_is_given_answers_as_data(hundred):
    compared = Quest.load(hundred.path).try_models([lambda request: WRONG], 1)
    assert compared.trials[0].logs[compared.keys[0]][0].answer == {"email": "kim at example"}


def test_a_loop_does_not_quietly_take_the_last_of_several_models(hundred, models, server):
    assert "`try` compares" in hundred.run("loop", *models("good", "bad"), code=2).err
    assert server.received == []


def test_the_statistics_agree_with_the_tables():
    ten = total_of([10] * 5 + [20] * 5, 100)  # t is 2.262 for nine degrees of freedom
    assert (ten.value, ten.high) == (1500, pytest.approx(1500 + 226.2 * 5 / 3, rel=1e-3))
    assert total_of([1, 3], 10).low is None
    assert [chance_of_split(*split) for split in [(0, 0), (3, 3), (9, 1)]] == [1, 1, 22 / 1024]
