"""`ui` and `report`, as a client without a script sees them."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from itertools import pairwise

import pytest
from code_support import borrow, code_quest, hand_in
from hypothesis import given
from hypothesis import strategies as st
from support import CONTACTS, ROOT, WRONG, Response, contacts, number_in, right, solve
from web_support import MARKUP, Page, Visitor, add_reviews, reviews, visiting

from reins.drivers import browsing
from reins.drivers.session import opened
from reins.web.excerpts import change

ANY_ANSWER = """
name = "any"
task = "{{ id }}"
items = { from = "items.jsonl", key = "id" }
answer.schema = %s
"""
QUOTES = (
    ANY_ANSWER % '{ type = "object" }'
    + """
rules = [
    { id = "quote", check = "quoted", field = "quote", source = "pages" },
    { id = "value", check = "quoted", field = "value", inside = "quote", source = "pages" },
]
"""
)


@pytest.fixture
def site(quest):
    with visiting(quest) as visitor:
        yield visitor


def scanned(folder, config, items):
    folder.write("quest.toml", config)
    folder.write("items.jsonl", items)
    folder.run("scan", code=0)
    return folder


def keys(page):
    return page.texts("//tbody[@id='rows']//a")


def every_key(site, **query):
    page = site.get("items", **query)
    found = keys(page)
    while further := page.all("//*[@id='further']/a/@href"):
        page = site.get(further[0])
        found += keys(page)
    return found


def test_the_overview_counts_tries_models_and_causes(quest, server, site):
    assert "No turns yet" in site.get().source
    outages = [Response(500, {})]

    def answer(prompt):
        if outages:
            return outages.pop()
        number = number_in(prompt)
        return solve(prompt) if number == 0 or (number == 1 and "FAIL" in prompt) else WRONG

    server.answer = answer
    quest.run("loop", "--backoff", "0.01", code=0)
    page = site.get()
    assert page.rows("tries") == ["Try 1 33.3% 1 of 3", "Try 2 50.0% 1 of 2", "Try 3 0% 0 of 1"]
    assert page.rows("causes") == ["email-format 4"]
    assert page.rows("tally")[:4] == ["TODO 0", "PASS 2", "REVIEW 0", "DONE (out of tries) 1"]
    cells = page.texts("//*[@id='models']//td")
    assert cells == ["openai:fake", "", "33.3%", "7", "1", "66", "42", "unknown", "unknown"]
    assert "$" not in page.source


def test_a_sampled_history_is_close_says_so_and_ends_exactly(folder, server, monkeypatch):
    scanned(folder, CONTACTS, contacts(600))
    server.answer = lambda p: solve(p) if number_in(p) % 2 or "FAIL" in p else WRONG
    folder.run("loop", "--max-items", 500, "--jobs", 1, code=0)
    monkeypatch.setattr("reins.ledger.history.SAMPLED_TURNS", 250)
    with opened(folder.path) as session:
        history = browsing.overview(session).history
    left = [count for _, count in history.remaining]
    assert (left[0], left[-1]) == (600, 100)
    assert all(earlier >= later for earlier, later in pairwise(left))
    assert abs(left[len(left) // 2] - 350) < 40
    first, second = history.tries
    assert 0.4 < first.passes / first.judged < 0.6
    assert second.passes == second.judged
    with visiting(folder) as site:
        assert "in a sample of 250 turns" in site.get().source


def test_an_item_with_a_new_round_counts_as_remaining_throughout(quest, site):
    quest.submit("k0", right(0), code=0)
    for _ in range(3):
        quest.submit("k1", WRONG, code=1)
    quest.run("retry", code=0)
    with opened(quest.path) as session:
        assert {n for _, n in browsing.overview(session).history.remaining[1:]} == {2}
    assert "No turns yet" in site.get("item", id=2).source
    earlier = site.get(site.get("item", id=2).all("//a[.='Earlier round']/@href")[0])
    assert len(earlier.all("//*[@class='turn']")) == 3
    assert "DONE (out of tries)" in earlier.source


@pytest.mark.parametrize("seconds", [0, 60])
def test_pages_of_a_list_hold_each_match_once(folder, monkeypatch, seconds):
    monkeypatch.setattr("reins.ledger.browsing.SEARCH_SECONDS", seconds)
    monkeypatch.setattr("reins.ledger.browsing.PAGE_ROWS", 4)
    monkeypatch.setattr("reins.ledger.browsing._WINDOW", 7)
    scanned(folder, CONTACTS, contacts(23)[::-1])
    folder.submit("k20", WRONG, code=1)
    folder.submit("k2", right(2), code=0)
    with visiting(folder) as site:
        assert every_key(site) == [f"k{n}" for n in range(22, -1, -1)]
        assert every_key(site, q="k2") == ["k2", "k22", "k21", "k20"]
        assert every_key(site, q="k2", state="TODO") == ["k22", "k21", "k20"]
        assert every_key(site, cause="email-format") == ["k20"]
        assert every_key(site, cause="email-format", state="PASS") == []
        assert every_key(site, q="KIM AT") == ["k20"]


def test_a_search_is_for_plain_text_however_the_source_spelled_it(folder):
    texts = ["Zo\u00eb's", "100% off", 'a "b" c', "\U0001f600"]
    scanned(folder, CONTACTS, [{"id": f"k{n}", "text": text} for n, text in enumerate(texts)])
    with visiting(folder) as site:
        for n, wanted in enumerate(["ZO\u00cb'", "%", '"b"', "\U0001f600"]):
            assert keys(site.get("items", q=wanted)) == [f"k{n}"]
        assert "No item matches" in site.get("items", q="' OR 1 --").source


def test_turns_show_prompt_answer_change_and_facts(quest, site):
    quest.submit("k0", WRONG, code=1)
    quest.submit("k0", WRONG, code=1)
    quest.submit("k0", f"Here: {right(0)}", code=0)
    page = site.get("item", id=1)
    first, second, third = page.texts("//*[@class='turn']")
    assert '"valid email format"' in first
    assert "FAIL. root cause = email-format" in second
    assert "it is the same answer" in second
    assert "Here: {" in third
    assert "".join(page.texts("//del")) == "kim at "
    assert "".join(page.texts("//ins")) == "user0@mill."
    assert page.texts("//*[@id='item']//mark") == ["user0@mill.example"]
    assert site.get("text", id=1, turn=3, part="reply").source == f"Here: {right(0)}"


def test_quotes_are_marked_by_code_point_and_may_overlap(folder):
    pages = ["Nothing here.", "\U0001f600\U0001f600\r\nThe mill\u2019s sign read shut today."]
    scanned(folder, QUOTES, [{"id": "a", "pages": pages}])
    folder.submit("a", {"quote": "mill's sign read shut", "value": "sign"}, code=0)
    with visiting(folder) as site:
        page = site.get("item", id=1)
    assert page.texts("//*[@id='item']//mark") == ["mill\u2019s ", "sign", " read shut"]
    assert page.all("//*[@id='item']//mark/@title") == ["quote", "quote, value", "quote"]


def test_numbers_keep_their_digits(folder):
    numbers = '"serial": 7000000000000000003, "kg": 0.10000000000000000010'
    scanned(folder, ANY_ANSWER % '{ required = ["x"] }', f'{{"id": "a", {numbers}}}\n')
    folder.submit("a", f'{{{numbers}, "by": "Zo\\u00eb"}}', code=1)
    with visiting(folder) as site:
        page = site.get("item", id=1)
        shown = [*page.texts("//*[@id='item']|//*[contains(@class, 'answer')]")]
        shown += site.get("items").rows("rows")
    assert len(shown) == 3
    assert all("7000000000000000003" in s and "0.10000000000000000010" in s for s in shown)
    assert "Zo\u00eb" in shown[1]


def test_huge_texts_make_a_small_page_that_still_shows_the_quote(folder):
    filler = "Nothing of note. " * 30_000
    item = {"id": "a", "pages": f"{filler}The sign read shut. {filler}", "many": [*range(5000)]}
    scanned(folder, QUOTES, [item])
    folder.submit("a", {"quote": "absent", "value": "x", "a": filler}, code=1)
    folder.submit("a", {"quote": "sign read shut", "value": "shut", "a": filler.upper()}, code=0)
    with visiting(folder) as site:
        page = site.get("item", id=1)
        assert json.loads(site.get("text", id=1).source) == item
    assert len(page.source) < 250_000
    assert "".join(page.texts("//*[@id='item']//mark")) == "sign read shut"
    assert "characters left out" in page.source


def test_a_long_log_is_shown_a_few_turns_at_a_time(folder):
    scanned(folder, "tries = 9" + CONTACTS, contacts(1))
    for _ in range(8):
        folder.submit("k0", WRONG, code=1)
    with visiting(folder) as site:
        last = site.get("item", id=1)
        first = site.get(last.all("//a[.='Earlier turns']/@href")[0])
    headings = [text for page in (first, last) for text in page.texts("//*[@class='turn']//h2")]
    assert headings == [f"Turn {n} FAIL" for n in range(1, 9)]


def test_a_code_quests_patch_is_shown_as_a_diff(folder):
    code_quest(folder, files={"a.txt": "-- quiet\n"})
    (borrow(folder, "a.txt") / "a.txt").write_text("LOUD\n")
    hand_in(folder, "a.txt", code=0)
    with visiting(folder) as site:
        page = site.get("item", id=1)
        assert "empty-patch" in site.get("gate").texts("//svg//title")
    assert (page.texts("//del"), page.texts("//ins")) == (["--- quiet\n"], ["+LOUD\n"])


def test_markup_and_direction_marks_stay_text_on_every_page(folder):
    scanned(
        folder, CONTACTS, [{"id": MARKUP, "text": f"{MARKUP} a@gmail.example \u202e", MARKUP: 1}]
    )
    folder.submit(MARKUP, {"email": MARKUP}, code=1)
    folder.submit(MARKUP, {"email": "a@gmail.example"}, code=3)
    with visiting(folder) as site:
        pages = [site.get("review"), site.get("items", q=MARKUP)]
        site.decide(1, "accept", why=MARKUP)
        pages += [site.get("item", id=1), site.get("items", 400, state=MARKUP)]
    for page in pages:
        assert MARKUP in page.texts("//main")[0]
        assert not page.all("//img|//body//script")
        assert "\u202e" not in page.source
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]


def test_a_decision_is_recorded_once_and_the_queue_moves_on(quest, site):
    add_reviews(quest, 2)
    assert site.get("review").texts("//h1") == ["g0"]
    assert site.get("review", before=4).texts("//h1") == ["g1"]
    onward = site.decide(5, "reject", why="caf\u00e9 & co").headers["Location"]
    assert site.get(onward).texts("//h1") == ["g0"]
    assert "awaits no review" in site.decide(5, "accept").source
    assert site.decide(1, "accept").code == 400
    assert "Nothing awaits" in site.get(site.decide(4, "accept").headers["Location"]).source
    assert reviews(quest) == [
        ("g1", "rejected", "ana", "caf\u00e9 & co"),
        ("g0", "accepted", "ana", ""),
    ]
    assert quest.states() == {"TODO": 3, "REVIEW": 2}


def test_an_old_page_cannot_decide_a_newer_round(quest, site):
    add_reviews(quest, 1)
    site.decide(4, "reject")
    quest.run("retry", code=0)
    quest.submit("g0", {"email": "p0@gmail.example"}, code=3)
    assert "has had a new round" in site.decide(4, "accept", round=1).source
    assert len(reviews(quest)) == 1


def test_an_old_page_cannot_decide_in_a_new_ledger(quest, site):
    shutil.rmtree(quest.path / ".reins")
    add_reviews(quest, 1)
    assert "ledger was replaced" in site.decide(1, "accept").source
    assert reviews(quest) == []


@given(
    *[st.lists(st.sampled_from(["a", "b ", "\n", "7", "long " * 50]), max_size=9).map("".join)] * 2
)
def test_a_change_is_marked_exactly_when_two_answers_differ(old, new):
    pieces = change(old, new)
    removed, added = ("".join(p.text for p in pieces if p.kind == k) for k in ("removed", "added"))
    assert bool(removed or added) == (old != new)
    assert len(added) - len(removed) == len(new) - len(old)


def test_only_its_own_pages_with_the_token_are_answered(quest, site):
    add_reviews(quest, 1)
    form = "id=4&round=1&decision=accept"
    refused = [
        site.ask("GET", "/"),
        site.ask("GET", "/items"),
        site.ask("GET", "/%C3%A9/items"),
        site.ask("GET", "items", Host="quay.example"),
        site.ask("GET", "items", Host="localhost.quay.example"),
        site.ask("GET", "items", Origin="http://quay.example"),
        site.ask("POST", "decide", form),
        site.ask("POST", "decide", form, Origin="null"),
        site.ask("POST", "decide", form, Origin="http://127.0.0.1:1"),
        site.ask("POST", "/wrong/decide", form, Origin=site.origin),
    ]
    assert {page.code for page in refused} == {403}
    assert not any("g0" in page.source or site.address.path in page.source for page in refused)
    site.get(f"decide?{form}", 404)
    assert site.decide(4, "accept", why="x" * 100_000).code == 413
    assert reviews(quest) == []
    assert site.ask("GET", "items", Host="localhost:8000").code == 200


@pytest.mark.parametrize(
    "path", ["item", "item?id=x", f"item?id={10**30}", "item?id=1&round=2", "text?id=1&part=reply"]
)
def test_a_bad_address_gets_a_message(site, path):
    assert site.get(path, 400).texts("//*[@class='notice' and not(@hidden)]")[0].strip()


def test_the_gate_is_drawn_with_its_relations(folder):
    shutil.copytree(ROOT / "examples/contacts", folder.path, dirs_exist_ok=True)
    folder.run("scan", code=0)
    with visiting(folder) as site:
        page = site.get("gate")
    assert {"freemail", "sole trader", "schema"} < {*page.texts("//svg//title")}
    arrows = page.all("//svg/path/@class")
    assert (arrows.count("arrow supersedes"), arrows.count("arrow excepts")) == (3, 1)
    places = page.all("//svg/g/@transform")
    assert len(set(places)) == len(places)


@pytest.mark.parametrize("code", [None, "raise SystemExit('no')", "import absent_library"])
def test_every_page_works_without_the_definition(quest, code):
    quest.submit("k0", WRONG, code=1)
    (quest.path / "quest.toml").unlink()
    if code:
        quest.write("quest.py", code)
    with visiting(quest) as site:
        for path in ("", "items", "item?id=1", "gate"):
            assert "email-format" in site.get(path).source
        assert "did not load" in site.get("gate").source
    quest.run("report", "--out", quest.path / "r.html", code=0)


def test_the_command_prints_its_address_and_ends_on_ctrl_c(quest):
    pytest.importorskip("uvicorn")
    with quest.spawn("ui", "--json") as process:
        try:
            site = Visitor(json.loads(process.stdout.readline())["url"])
            assert site.address.hostname == "127.0.0.1"
            assert keys(site.get("items")) == ["k0", "k1", "k2"]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert "Traceback" not in process.stderr.read()


def test_a_taken_port_and_a_missing_ledger_are_refused(quest):
    pytest.importorskip("uvicorn")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in quest.run("ui", "--port", taken.getsockname()[1], code=2).err
    shutil.rmtree(quest.path / ".reins")
    assert "reins scan" in quest.run("ui", code=2).err


def test_without_the_extra_ui_says_so_and_report_works(quest):
    script = "import sys; sys.modules.update(starlette=None, uvicorn=None)\n"
    script += "from reins.__main__ import main; main()"

    def run(command):
        words = [sys.executable, "-c", script, command]
        return subprocess.run(words, cwd=quest.path, capture_output=True, text=True)

    refused = run("ui")
    assert (refused.returncode, "'.[ui]'" in refused.stderr) == (2, True)
    assert run("report").returncode == 0
    assert (quest.path / "report.html").exists()


def test_a_report_is_the_overview_with_no_item_script_or_link(quest, site):
    quest.submit("k0", WRONG, code=1)
    quest.submit("k0", right(0), code=0)
    out = quest.path / "r.html"
    quest.run("report", "--out", out, code=0)
    report, live = Page(200, {}, out.read_text()), site.get()
    for part in ("tally", "tries", "causes"):
        assert report.rows(part) == live.rows(part) != []
    assert not report.all("//script|//*[@href or @src]")
    assert not any(text in report.source for text in ("mill.example", "kim at", "url("))


def test_a_report_replaces_only_an_untouched_report(quest):
    out = quest.path / "r.html"
    quest.run("report", "--out", out, code=0)
    quest.submit("k0", WRONG, code=1)
    quest.run("report", "--out", out, code=0)
    assert "email-format" in out.read_text()
    for content in (out.read_text() + "<p>My notes</p>", "<h1>Mine</h1>", ""):
        out.write_text(content)
        assert "left alone" in quest.run("report", "--out", out, code=2).err
        assert out.read_text() == content
    for name in ("absent/r.html", "export.jsonl"):
        assert "name an .html file" in quest.run("report", "--out", quest.path / name, code=2).err
