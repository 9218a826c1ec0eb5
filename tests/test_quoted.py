"""`quoted`: what it forgives, what it never does, and where it says that a quote lies."""

import json
import random
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reins.checks import Quoted, Ref
from reins.checks.quoting import resemblance
from reins.checks.quoting.passages import Passages
from reins.checks.quoting.quotable import Quotable, at_a_glance
from reins.gate.facts import Finding, Span
from reins.gate.rules import Ground, NeedsTime, Trial

NEAREST = "the nearest passage is: "


def run(item, answer, hurried=False, grounds=None, **options):
    trial = Trial(item, answer, json.dumps(answer), hurried, grounds or {})
    return list(Quoted(**options).test(trial)), trial.spans


def passage(source, quote, **options):
    """Return the part of the source that the quote was found to be, if it was found."""
    facts, spans = run({"text": source}, quote, **options)
    assert len(facts) + len(spans) == 1
    return source[spans[0].start : spans[0].end] if spans else None


def nfd(text):
    return unicodedata.normalize("NFD", text)


# The span that must be reported lies between the two bars.
@pytest.mark.parametrize(
    ("marked", "quote"),
    [
        ("The |mill\u2019s sign read \u201cshut\u201d|.", 'mill\'s sign read "shut"'),
        ("It |holds 40\u00a0litres| of oil.", "holds 40 litres"),
        ("The |ware-\nhouse has a well-\nlit dock|.", "warehouse has a well-lit dock"),
        ("图书馆|周一上午|闭馆。", "周一上午"),
        # Typography and spacing
        ('It read |"don\'t"| twice', "\u201cdon\u2019t\u201d"),
        ("so |late \u2014 too late\u2026| then", "late--too late..."),
        ("pages |10\u201315| are lost", "10-15"),
        ("it fell to |\u22125| overnight", "-5"),
        ("it fell to |\u2212 5| overnight", "-5"),
        ("so |9 \u2212 5| is 4", "9 - 5"),
        ("Il dit |«\u202foui\u202f» !| Puis", '"oui"!'),
        ("a |long\r\n\t  way| off", "  long way\n"),
        ("|about 1\u202f500 crates|", "about 1 500 crates"),
        ("row |5\n100 crates|", "5 100 crates"),
        ("at |1.5\u00a0\u00d7\u00a010³| rpm", "1.5 x 10³"),
        ("共|\uff14\uff10人|参加", "40人"),
        ("图书|馆周一\n上午|闭馆", "馆周一上午"),
        ("发布|Varrow 3系列|", "Varrow 3 系列"),
        # Composition, ligatures and what cannot be seen
        (f"é then |{nfd('café')}| shut", "café"),
        ("the |café| shut", nfd("café")),
        (f"어제 |{nfd('서울')}|{nfd('에서')} 열렸다", "서울"),
        ("an o\ufb03ce, an |o\ufb03ce \ufb01le| here", "office file"),
        ("a\u00adb the |ware\u00adhouse| door", "warehouse"),
        ("the |ware\u00ad\nhouse| door", "warehouse"),
        ("\ufeff|Night ferry|\u200b.", "Night fer\u200dry"),
        ("新しい|ｶﾞｲﾄﾞ|です", "ガイド"),
        # Line-end hyphens
        ("The |ware-\r\n  house| door", "warehouse"),
        ("The |ware-\nhouse| door", "ware-\nhouse"),
        ("The |ware-\nhouse| door", "ware- house"),
        ("a |ware-\nhouse-\nman| came", "warehouseman"),
        ("both |pre-\nand post-war| mills", "pre- and post-war"),
        ("his mother-\nin-law, her |mother-in-\nlaw came|", "mother-in-law came"),
        ("|" + "well-\nlit " * 12 + "dock|", "well-lit " * 12 + "dock"),
        # Edges that are real
        ("LIMITED by the |MIT| licence", "MIT"),
        ("an |MIT|-licensed tool", "MIT"),
        ("the |mill|'s wheel", "mill"),
        ("15 or 2.5 or -5 or |5|.", "5"),
        ("pages 10-|15|", "15"),
        ("it cost $|40|, or 5%", "40"),
        ("write to <|lee@quay.example|>.", "lee@quay.example"),
        ("(see |https://quay.example/a_(b)?c=1|).", "https://quay.example/a_(b)?c=1"),
        ("请发到|lee@quay.example|谢谢", "lee@quay.example"),
        ("It closed.|The mill| stood", "The mill"),
        ("_|shut|_", "shut"),
        # Particles, and scripts without spaces
        ("|김민수|가 왔다", "김민수"),
        ("그는 |부산 항구|에서는 쉬었다", "부산 항구"),
        ("회의는 |3월 5일|이었다", "3월 5일"),
        ("|Varrow|는 문을 닫았다", "Varrow"),
        ("הוא גר ב|ירושלים| היום", "ירושלים"),
        ("ذهب و|الميناء| مغلق", "الميناء"),
        ("dün |Ankara|'da", "Ankara"),
        ("ห้องสมุด|ปิดวันจันทร์|นี้", "ปิดวันจันทร์"),
        ("図書館は|月曜日|に閉まる", "月曜日"),
    ],
)
def test_a_true_quote_is_found_with_its_span(marked, quote):
    before, there, after = marked.split("|")
    facts, spans = run({"text": before + there + after}, quote)
    assert (facts, spans) == ([], [Span("answer", "text", len(before), len(before + there))])


@pytest.mark.parametrize(
    ("source", "quotes"),
    [
        ("It holds 40\u00a0litres of oil.", ["holds 4 litres", "holds 4", "0 litres", "4 0"]),
        ("图书馆周一上午闭馆。", ["周一全天免费开放", "。"]),
        ("Ferries leave at noon.", ["", " ", "e", ".", "\u200b", "ferries", "Ferries at noon"]),
        ("NOT LIMITED TO", ["MIT", "NOT LIMIT", "NOTLIMITED", "NOT LIM ITED"]),
        ("mail lee@quay.example.org", ["lee@quay.example", "quay.example.org", "lee", "mail lee"]),
        ("to ann.o'lee+x@old-quay.example", ["lee+x@old-quay.example", "x@old-quay.example"]),
        ("see old-quay.example now", ["quay.example", "old-quay", "example now"]),
        ("at https://q.example/a/b?c=1 now", ["https://q.example/a", "q.example", "c=1 now"]),
        ("at q.example:8080/a-b", ["q.example", "q.example:8080/a"]),
        # Digits, signs, points, groups and exponents
        ("about 10² cells", ["102", "10", "10 2", "about 10", "² cells"]),
        ("about 102 cells", ["10²"]),
        ("10⁻³ of H₂O in 4 m²", ["10³", "10-3", "H2O", "4 m", "4 m2"]),
        ("was -5 then", ["5", "was 5", "5 then", "+5", "was - 5"]),
        ("was \u22125, (\u20136), +7, ±8, -$9, \u2014.4", ["5", "6", "7", "8", "9", "$9", ".4"]),
        ("was -\u200e5 or -$ 6 then", ["5", "6"]),
        ("to \u2212 5 degrees, \u2212\u00a0$6", ["5 degrees", "5", "$6", "6"]),
        ("气温-5度", ["5度"]),
        ("from 10-5", ["-5"]),
        ("paid 1,500 each", ["5", "500", "1", "paid 1", "1500", "1.500", "1, 500", "1 500"]),
        ("paid 1 500 or 2\u202f600 or 3'700", ["500", "paid 1", "600", "2600", "700"]),
        ("by 2.5 or .7", ["5", "2", "25", "2,5", "2. 5", ".5", "7"]),
        ("1e-5 and 2E+6 and 3^4 and 7**8", ["5", "1", "1e", "2E", "6", "3", "4", "7", "1e5"]),
        ("at 1.5 \u00d7 10³ or 2 x 10^6 rpm", ["at 1.5", "10³", "or 2", "10^6 rpm"]),
        ("1½ or 2 ¾ or 3 5/8 cups", ["1", "11/2", "2", "3", "5/8", "8 cups"]),
        ("at 7:15 on 2024-03-05", ["7", "15", "03-05", "2024-03"]),
        ("10-\n15 crates", ["1015"]),
        ("三十五人と3万5000円", ["十五人", "三十", "5000円", "と3"]),
        ("٣٫٥ and ๑๒๓", ["٥", "๒๓"]),  # noqa: RUF001
        # Words
        ("they can't re-sign", ["they can", "resign", "t re-sign"]),
        ("they resign", ["re-sign", "re-\nsign"]),
        ("they re-\nsign, we resign", ["we re-sign"]),
        ("the ware-\nhouse door", ["house door", "the ware", "ware house"]),
        ("the ware\u00adhouse door", ["house door", "the ware", "ware-house"]),
        ("O'Brien's C++ max_size", ["Brien", "s", "C", "size"]),
        (nfd("a café"), ["cafe", "a cafe"]),
        ("a mill", ["a mi\u0301ll", "a m\u0456ll", "a \u202emill"]),
        ("किताब पढ़ो", ["कि", "ताब"]),
        ("서울대학교에서", ["서울", "대학교", "서울대학", "서울대학교를"]),
        ("서울에서 왔다", ["서울 왔다", "울에서"]),
        ("ไม่เปิด", ["ไม", "ปิด", "เป"]),
        (nfd("ガス"), ["カ"]),
    ],
)
def test_a_false_quote_is_not_found(source, quotes):
    assert {quote: found for quote in quotes if (found := passage(source, quote))} == {}


def test_case_can_be_ignored_but_nothing_else_with_it():
    assert passage("İ die Straße 5", "STRASSE", ignore_case=True) == "Straße"
    assert passage("NOT LIMITED TO", "mit", ignore_case=True) is None


def test_a_number_is_quoted_by_its_digits_and_other_types_fail():
    check = Quoted(field="n")
    trial = Trial({"text": "It cost 1.50, true"}, {"n": 1.5}, '{"n":1.50}')
    assert list(check.test(trial)) == []
    for value in (1.5, 1, True, ["It"], {"It": "cost"}, None):
        assert [fact.where for fact in check(trial.item, {"n": value})] == ["n"]


def test_length_is_capped_and_padding_does_not_count():
    document = "The mill is shut. " * 50
    [fact], _ = run({"text": document}, document, max_length=100)
    assert fact.expected == "a quote of at most 100 characters, not 899"
    assert passage(document, "mill is", min_length=7, max_length=7) == "mill is"
    assert passage(document, "mill \u200b\u200b     ", min_length=5) is None
    assert passage("图书馆周一上午闭馆", "周 一 上 午", min_length=6) is None


def test_a_value_lies_inside_its_own_quote():
    item = {"text": "Ana wrote. Then Bo met Ana at the quay."}
    people = [
        {"name": "Ana", "quote": "Bo met Ana"},
        {"name": "Bo", "quote": "Ana wrote"},
        {"name": "Ana", "quote": "Ana resigned"},
        {"name": "Ana"},
    ]
    facts, spans = run(item, people, field="[*].name", inside="[*].quote")
    assert spans == [Span("[0].name", "text", 23, 26)]
    assert [fact.where for fact in facts] == ["[1].name", "[2].name", "[3].quote"]


def test_an_outer_quote_cannot_make_a_sign_of_a_dash():
    answer = {"quote": "- 10 crates", "n": -10}
    assert Quoted(field="n", inside="quote")({"text": "about 5-10 crates"}, answer)


def test_a_heap_of_combining_marks_is_judged():
    heap = "a" + "\u0301\u0316" * 100_000
    assert passage("a mill", heap, max_length=len(heap)) is None


def test_a_source_may_be_several_texts_but_a_quote_stays_in_one():
    item = {"pages": [{"body": "The mill"}, {"body": None}, {"body": "is shut today"}]}
    quotes = ["shut today", "mill is", "mill\n\0\nis", "null", "body"]
    facts, spans = run(item, quotes, field="[*]", source="pages[*].body")
    assert spans == [Span("[0]", "pages[2].body", 3, 13)]
    assert len(facts) == 4
    assert passage(None, "null") is None


def test_a_source_may_be_a_ground():
    pages = {"a": Finding("The mill is shut."), "b": Finding(problem="404")}
    ground = Ground(of="[*].url", fetch=lambda url, item: pages[url], expected="a page")
    answer = [{"url": "a", "quote": "is shut"}, {"url": "b", "quote": "is shut"}]
    options = {"field": "[*].quote", "source": Ref(ground="page")}
    [fact], spans = run({}, answer, grounds={"page": ground}, **options)
    assert (fact.where, fact.actual) == ("[1].url", "404")
    assert spans == [Span("[0].quote", "ground:page", 9, 16)]


def prose(words, seed=1):
    chance = random.Random(seed)
    known = ["".join(chance.choices("aeioubdklmnrst", k=chance.randint(2, 8))) for _ in range(900)]
    return " ".join(chance.choices(known, k=words))


@pytest.mark.parametrize("padding", [0, 20_000])
@pytest.mark.parametrize(
    ("real", "quote", "wanted"),
    [
        ("The tank holds 40\u00a0litres of oil.", "tank holds 4 litres", "holds 40\u00a0litres"),
        ("Write to lee@quay.example.org today.", "lee@quay.example", "lee@quay.example.org"),
        ("Ask in Greyharbour.", "Greyharbor", "Greyharbour"),
        ("The ware-\nhouse door stuck.", "house door stuck", "ware-\nhouse door stuck"),
        ("图书馆周一上午闭馆。", "周一下午闭馆", "周一上午闭馆"),
    ],
)
def test_a_failure_shows_the_nearest_real_passage(real, quote, wanted, padding):
    source = f"{prose(padding)}. {real} {prose(padding, 2)}"
    [fact], _ = run({"text": source}, quote, expected="a real quote")
    shown = fact.expected.removeprefix(f"a real quote; {NEAREST}")
    assert wanted in shown and len(shown) < len(real) + 15
    assert passage(source, shown) == shown


def test_many_quotes_in_a_long_source_agree_across_threads():
    source = prose(40_000)
    words = source.split()
    true = [" ".join(words[at : at + 1 + at % 7]) for at in range(0, 39_000, 131)]
    false = [" ".join([*words[at : at + 3], "zzz", *words[at + 4 : at + 8]]) for at in range(99)]
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(run, {"text": source}, true + false, field="[*]") for _ in range(3)]
    facts, spans = runs[0].result()
    assert all(other.result() == (facts, spans) for other in runs)
    assert [span.start for span in spans] == [f" {source} ".find(f" {each} ") for each in true]
    assert [fact.actual for fact in facts] == false
    assert all(" ".join(words[n + 4 : n + 7]) in fact.expected for n, fact in enumerate(facts))


def test_much_work_is_not_done_in_a_hurry():
    source = prose(20_000)
    assert run({"text": "The mill is shut."}, "mill is open", hurried=True)[0]
    with pytest.raises(NeedsTime):
        run({"text": source}, "no such words", hurried=True)


def test_a_passing_quote_needs_no_heavy_import():
    program = (
        "import sys; from reins.checks import Quoted;"
        "assert not Quoted()({'text': 'The mill is shut.'}, 'mill is');"
        "assert 'regex' not in sys.modules;"
        "assert not Quoted()({'text': 'The mill\\n\\nis shut.'}, 'mill is');"
        "assert 'rapidfuzz' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_spans_reach_the_results_and_the_nearest_passage_the_next_prompt(quest):
    quest.submit("k0", {"email": "user9@mill.example"}, code=1)
    assert f"{NEAREST}user0@mill.example" in quest.run("next", "--key", "k0").out
    quest.submit("k0", {"email": "user0@mill.example"}, code=0)
    assert quest.results()[0]["spans"] == [
        {"where": "email", "source": "text", "start": 9, "end": 27}
    ]


# Each word as a model would write it, with the ways in which a source may print it.
PRINTINGS = {
    "office": ["office", "o\ufb03ce", "of-\nfice", "of\u00adfice"],
    "café": ["café", nfd("café")],
    "well-lit": ["well-lit", "well\u2011lit", "well-\nlit"],
    "mill's": ["mill's", "mill\u2019s"],
    "-2.5": ["-2.5", "\u22122.5"],
    "10²": ["10²"],
    "闭馆": ["闭馆", "闭\u200b馆"],
    "서울": ["서울", nfd("서울")],
}
printed_words = st.sampled_from([(word, way) for word in PRINTINGS for way in PRINTINGS[word]])
gaps = st.sampled_from([" ", "\u00a0", "\r\n", " \u200b ", "\t\t"])
runs = st.lists(st.tuples(printed_words, gaps), max_size=6)


@given(runs, runs, runs)
def test_a_span_is_exact_however_the_source_is_printed(before, middle, after):
    def typeset(run):
        return "".join(way + gap for (_, way), gap in run)

    head, body = typeset(before), f"Start {typeset(middle)}End"
    quote = " ".join(["Start", *(word for (word, _), _ in middle), "End"])
    _, spans = run({"text": f"{head}{body} {typeset(after)}"}, quote)
    assert spans == [Span("answer", "text", len(head), len(head + body))]


@given(st.from_regex(r"-?[1-9](,[0-9]{3})?(\.[0-9]{1,2})?(e-?[1-9]|²)?", fullmatch=True))
def test_no_part_of_a_number_can_be_dropped(number):
    source = f"It was {number} then"
    assert passage(source, number) == number
    cuts = [(a, b) for a in range(len(number)) for b in range(a + 1, len(number) + 1)]
    for damaged in {number[:a] + number[b:] for a, b in cuts} | {number[a:b] for a, b in cuts}:
        if damaged not in (number, ""):
            assert not passage(source, damaged) and not passage(source, f"was {damaged}")


def test_a_glance_never_finds_what_a_close_look_would_not():
    chance = random.Random(3)
    pieces = [*"aBxe1.,:?-'@/\u00ad½   \n", "500", "10^2", "1/2", "http://", "a.bc"]
    glimpsed = 0
    for _ in range(4000):
        source = "".join(chance.choices(pieces, k=9))
        close = Passages(source, ignore_case=False)
        for quote in {source[a:b] for b in range(len(source) + 1) for a in range(b)}:
            if at_a_glance(source, quote):
                glimpsed += 1
                assert close.find(quote), (source, quote)
    assert glimpsed > 1000


def test_shortcuts_in_a_short_text_agree_with_cutting_all_of_it(monkeypatch):
    chance = random.Random(4)
    pieces = [*"Bx*.,-'@\u00ad    ", "the", "cat", "-\n", "1 500", "2", "10^2", "http://", "a.bc"]
    for _ in range(3000):
        source = "".join(chance.choices(pieces, k=20))
        quote = source[chance.randrange(20) :][:12].replace(chance.choice(["-\n", "*", "a"]), "")
        quote = chance.choice([quote, quote.upper(), quote.replace("2", "2x")])
        quick, whole = (Quotable(source, Ref(item="text"), True, False) for _ in range(2))
        assert bool(quick.find(quote)) == bool(Passages(source, True).find(quote)), (source, quote)
        with monkeypatch.context() as without_gaps:
            without_gaps.setattr(resemblance, "_UP_TO_A_GAP", lambda *_: None)
            without_gaps.setattr(resemblance, "_NEXT_GAP", lambda *_: None)
            nearest = whole.nearest(quote)
        assert quick.nearest(quote) == nearest, (source, quote)


@settings(max_examples=300)
@given(st.text(max_size=30), st.text(max_size=8))
def test_any_text_is_judged_and_stands_in_itself(source, quote):
    passage(source, quote)
    assert passage(f"a {source} b", f"a {source} b", ignore_case=True) == f"a {source} b"
