"""Extracting amounts from a spreadsheet as people keep one: prices, blank cells, a review."""

import csv
import io
import json

import pytest

from reins.checks import Number, Range, Ref

INVOICES = """
task = "{{ notes }}"
items = { from = "invoices.csv", key = "ref" }
answer.schema = { type = "object", properties = { amount = { type = "number" } } }

[[rules]]
id = "no-note"
level = "skip"
when = "`notes` is empty"

[[rules]]
id = "amount"
check = "number"
field = "amount"
source = "notes"

[[rules]]
id = "over-limit"
level = "review"
check = "range"
field = "amount"
max = { item = "Limit (£)" }
"""
ROWS = """ref,notes,Limit (£)
a,"Total £1,105.70","£5,000.00"
b,"Total 335,86 €",
c,,
d,Total EUR90. DISPUTED,£100
e,Total £700,£100
"""
DISPUTED = """
[[rules]]
id = "disputed"
level = "review"
check = "avoids"
field = { item = "notes" }
pattern = "DISPUTED"
"""


def invoices(folder, config=INVOICES):
    folder.write("quest.toml", config)
    folder.write("invoices.csv", ROWS)
    return folder


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("total £1,105.70, due 12.08.24", [1105.7, "1105.70"], [1105, 105.7, 12.08, 24, "£1105.7"]),
        ("2.340,11 € et 335,86 €", [2340.11, 335.86], [2.34, 33586, 86]),
        ("1\u202f250,5 or 1 500 or 1'200 or 12,34,567", [1250.5, 1500, 1200, 1234567], [500, 1]),
        ("EUR138.40, 20USD, -EUR3, -GBP 4", [138.4, 20, -3, -4], [138, 3, 4]),
        ("a credit of -£5.50 and \u22127", [-5.5, -7], [5.5, 7]),
        ("0,125 and 1234.567", [0.125, 1234.567], [125, 1234567]),
        ("£5 million, 3k, 10², 7:15, 1/2, 2024-03-05", [], [5, 3, 10, 102, 7, 1, 2024]),
        (
            "a $5-million deal, 6\r\nmillion, 7 mln, 8 B, 9 Millionen, 2 dozen",
            [],
            [5, 6, 7, 8, 9, 2],
        ),
        ("3 to 5 million, £6-£7m, or £500 to £1 million", [500], [3, 5, 6, 7, 1]),
        ("(-EUR 5), net:-GBP 6, -US$7, -R$ 8, INV-USD 9", [-5, -6, -7, -8, 9], [5, 6, 7, 8, -9]),
        ("EUR-5.00, CHF-1'200.50, USD\u22127, €-8", [-5, -1200.5, -7, -8], [5, 1200.5, 7, 8]),
        ("EUR-5.00 EUR-6.00", [-5, -6], [5, 6]),
        ("INV-5, GPT-4, 6 EUR-7 EUR, AMATEUR-8", [5, 4, 6, 7, 8], [-5, -4, -7, -8]),
        ("1 millones, 2 Mio., 3 milioni, 4 bilhões, 5 miljard, 6 млн", [], [1, 2, 3, 4, 5, 6]),
        ("1 mil euros, 2 Tsd., 3 mila, 4 Mds €, $5 MM, 6 bis 7 Mrd.", [], [1, 2, 3, 4, 5, 6, 7]),
        ("4 boxes, 5 mills, 6 and 7 more", [4, 5, 6, 7], []),
        ("1 mile, 2 millimetres, 3 trilogies, 4 mm, 5 bios, 6 billets", [1, 2, 3, 4, 5, 6], []),
        ("£1,250 or 2.500", [], [1250, 1.25, 2500, 2.5]),
        ("£1,250, that is 1250.00", [1250], [1.25]),
        ("1 crate", [1, 1.0], [True, [1], "one"]),
    ],
)
def test_number_compares_by_value(text, good, bad):
    check = Number(field="n")
    assert [n for n in good + bad if not check({"text": text}, {"n": n})] == good


def test_decimal_settles_only_what_is_unclear():
    def stated(decimal):
        check, item = Number(decimal=decimal), {"text": "1,250 and 2.500 and 3,5"}
        return [n for n in (1250, 1.25, 2500, 2.5, 3.5, 35) if not check(item, n)]

    assert stated(".") == [1250, 2.5, 3.5]
    assert stated(",") == [1.25, 2500, 3.5]
    [fact] = Number()({"text": "£1,250"}, 1250)
    assert "`1,250` is 1250 or 1.250, and the rule sets no `decimal`" in fact.expected


def test_a_miss_is_shown_the_sign():
    [fact] = Number()({"text": "EUR-5.00 and -GBP 6"}, 5)
    assert fact.expected.endswith("it has -5.00; -6")


def test_a_number_has_a_span_and_a_miss_is_told_what_is_there(folder):
    outcome = invoices(folder).judge({"amount": 1105.7}, "a")
    assert outcome["spans"] == [{"where": "amount", "source": "notes", "start": 7, "end": 15}]
    assert "it has 1,105.70" in folder.judge({"amount": 1105}, "a")["feedback"]


@pytest.mark.parametrize("cell", ["£2,500.50", "2.500,50 €", "$ 2500.5", "2500,5"])
def test_a_bound_may_be_a_price(cell):
    check = Range(max=Ref(item="limit"))
    assert not check({"limit": cell}, 2500.5)
    assert check({"limit": cell}, 2500.51)


def test_check_foresees_a_blank_bound_and_its_way_out_works(folder):
    [note] = invoices(folder).run("check", "--json", code=0).json["notes"]
    assert "`over-limit` cannot judge 1 of the items sampled, such as 'b'" in note
    folder.run("try", "--key", "b", stdin='{"amount": 335.86}', code=5)
    invoices(folder, INVOICES + note[note.index("unless") :])
    assert folder.run("check", "--json", code=0).json["notes"] == []
    assert folder.judge({"amount": 335.86}, "b")["verdict"] == "PASS"
    assert folder.judge({"amount": 700}, "e")["verdict"] == "REVIEW"


def test_the_loop_buys_no_second_answer_for_an_item_with_a_blank_bound(folder, server):
    server.answer = lambda prompt: '{"amount": 335.86}'
    invoices(folder)
    for _ in range(2):
        ran = folder.run("loop", "--model", "openai:fake", "--backoff", 0.01, code=5)
        assert "1 item set aside" in ran.err
    assert [turn["model"] for turn in folder.log("b")] == ["openai:fake", None]


def test_an_exception_that_does_not_hold_hides_no_error(folder):
    invoices(folder, INVOICES + """unless = '`ref` equals "a"'""")
    folder.run("try", "--key", "b", stdin='{"amount": 335.86}', code=5)


def test_check_foresees_a_day_that_is_no_date(folder):
    rule = 'id = "due"\ncheck = "date"\nfield = "due"\nquote = "said"\ntoday = "Limit (£)"'
    invoices(
        folder, INVOICES.partition("answer.")[0] + f'answer.format = "json"\n[[rules]]\n{rule}'
    )
    assert "not one clear date" in folder.run("check", code=0).out


def test_check_points_from_quoted_to_number(folder):
    invoices(folder, INVOICES.replace('check = "number"', 'check = "quoted"'))
    assert "the check `number` compares by value" in folder.run("check", code=0).out


def test_a_field_of_the_item_can_send_an_answer_to_review(folder):
    invoices(folder, INVOICES + DISPUTED)
    verdicts = [("d", 90), ("d", 91), ("a", 1105.7)]
    assert [folder.judge({"amount": n}, key)["verdict"] for key, n in verdicts] == [
        "REVIEW",
        "FAIL",
        "PASS",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('level = "review"', "", "no answer can mend a field of the item"),
        ("item =", "answer =", "`field` is a path in the answer, or"),
        ('"notes"', '"nots"', "did you mean `notes`"),
    ],
)
def test_a_wrong_field_of_the_item_is_refused(folder, old, new, message):
    invoices(folder, INVOICES + DISPUTED.replace(old, new))
    assert message in folder.run("check", code=2).err


def test_a_reviewed_answer_is_spread_over_columns_of_its_own(folder):
    invoices(folder).run("scan", code=0)
    assert folder.run("review", code=0).err == "Nothing to review.\n"
    folder.submit("a", {"amount": 1}, code=1)
    folder.submit("e", {"amount": 700}, code=3)
    exported = folder.run("export", "--format", "csv", code=0).out
    rows = [*csv.DictReader(io.StringIO(exported))]
    assert [row["candidate.amount"] for row in rows] == ["", "", "", "", "700"]
    assert json.loads(rows[-1]["candidate"]) == {"amount": 700}


def test_a_row_of_totals_is_named_as_having_no_key(folder):
    invoices(folder).write("invoices.csv", ROWS + ",Total,£5200\n")
    assert "invoices.csv:7: the key `ref` is empty" in folder.run("scan", code=2).err
