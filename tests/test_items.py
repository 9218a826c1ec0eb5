"""Items from JSON, Parquet, text files, folders and stdin; keys and limits."""

import datetime
import io
import json
import sys
import zipfile
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from items_support import (
    CLEAN,
    CSV,
    ROWS,
    declare,
    items,
    refusal,
    scanned,
    stored,
    workbook,
    written,
)
from support import DATA, Folder, needs_data

from reins.sources import json_cursor
from reins.sources.records import MAX_ITEM_CHARACTERS

LIST = json.dumps(CLEAN, ensure_ascii=False)
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in CLEAN)
PRETTY = json.dumps(CLEAN, indent=2, ensure_ascii=False)
JSON_FILES = {
    "list": LIST,
    "indented": PRETTY,
    "windows": PRETTY.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": PRETTY.encode("utf-16"),
    "ansi": LINES.encode("cp1252"),
    "lines": LINES,
    "lines with gaps": "\n\n" + LINES.replace("\n", " \r\n\r\n").strip(),
    "joined files": "".join(f"\ufeff{line}\n" for line in LINES.splitlines()),
    "indented objects": "\n".join(json.dumps(item, indent=1) for item in CLEAN),
    "wrapper": json.dumps({"data": CLEAN}, indent=1),
    "wrapper with more": json.dumps(
        {"id": "set-1", "links": [{"id": 1}], "tickets": CLEAN, "errors": []}, indent=1
    ),
    "deep wrapper": json.dumps({"meta": {"page": [1]}, "data": {"hits": CLEAN}}, indent=1),
}


@pytest.mark.parametrize("name", ["items.json", "items.jsonl", "ITEMS.JSON"])
@pytest.mark.parametrize("content", JSON_FILES.values(), ids=JSON_FILES)
def test_json_reads_the_same_however_it_was_saved(folder, name, content):
    assert scanned(folder, name, content) == CLEAN


@pytest.mark.parametrize(
    "item",
    [
        {"id": "k1", "text": "oak"},
        {"id": "k1", "text": "oak", "comments": [{"id": "c1", "text": "elm"}]},
        {"text": ["oak", "elm"]},
    ],
)
def test_an_object_with_the_quests_fields_is_one_item(folder, item):
    assert scanned(folder, "one.json", json.dumps(item)) == [item]


def test_of_two_likely_lists_neither_is_guessed(folder):
    content = json.dumps({"train": CLEAN[:1], "more": {"test": CLEAN[1:]}})
    assert "`train` or in `more.test`; set `within`" in refusal(folder, "a.json", content)
    assert "did you mean `train`" in refusal(folder, "a.json", content, within="trian")
    assert scanned(folder, "a.json", content, within="more.test") == CLEAN[1:]


def test_bare_texts_are_items(folder):
    assert scanned(folder, "a.json", '["oak", "elm"]') == [{"text": "oak"}, {"text": "elm"}]
    assert list(items(folder)) == ["a.json:1", "a.json:2"]


@pytest.mark.parametrize("shape", ["%s", "[%s]", '{"data": [%s]}'])
@pytest.mark.parametrize("gap", [" ", "\n"])
@pytest.mark.parametrize(
    "number", ["7000000000000000003", "1" * 40, "1.10", "0.12345678901234567890123", "1E5"]
)
def test_numbers_and_keys_keep_their_digits(folder, shape, gap, number):
    scanned(folder, "a.json", shape % f'{{"id": {number},{gap}"text": "oak"}}')
    assert stored(folder) == {number: f'{{"id": {number}, "text": "oak"}}'}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[\n{"text": "a"},\n{"text": "b"}', "a.json:3: not valid JSON"),
        ('[\n{"text": "a"},\n{"text": "b', "a.json:3: not valid JSON"),
        ('[{"text": "a"},]', "a.json:1: not valid JSON"),
        ('[{"text": "a"} {"text": "b"}]', "Expecting ',' or ']'"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "a.json:2"),
        ('{"data": [{"text": "a"}], "next"', "cut off"),
        ('{"data": [{"text": "a"}], "data": [{"text": "b"}]}', "second `data`"),
        ("{'text': 'a'}", "double quotes"),
        ('[{"text": "a"}, {"text": NaN}]', "at 'NaN}'; write null"),
        ('[{"text": "a"}, {"text": "\\ud800"}]', "a.json, item 2"),
        ('[{"text": "a"}, 5]', "item 2: expected an object or text"),
        ('[{"text": ' + "[" * 100_000, "too deeply"),
        ('{"a":' * 100_000, "too deeply"),
        ('[{"text": ' + "[" * 500 + "]" * 500 + "}]", "an item may have 500 levels"),
        ("[]", "holds no items"),
        ("", "holds no items"),
    ],
    ids=lambda value: value[:30],
)
def test_broken_json_is_refused_by_place(folder, content, said):
    assert said in refusal(folder, "a.json", content)


def test_json_that_is_cut_off_anywhere_is_refused(folder):
    whole = '{"data": [{"text": "é", "n": -1.5e3}, {"text": true}]}'.encode()
    for end in range(1, len(whole)):
        assert "a.json" in refusal(folder, "a.json", whole[:end])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=25)
@given(st.lists(VALUES, min_size=1, max_size=4), st.integers(1, 20), st.sampled_from([None, 1]))
def test_json_reads_the_same_wherever_the_buffer_ends(tmp_path_factory, values, window, indent):
    wrapped = {"total": 12345.5e-20, "data": [{"text": value} for value in values]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_cursor, "_WINDOW", window)
        folder = Folder(tmp_path_factory.mktemp("quest"))
        assert scanned(folder, "a.json", json.dumps(wrapped, indent=indent)) == wrapped["data"]


@needs_data
def test_every_valid_json_text_can_be_a_field(folder):
    texts = [path.read_bytes() for path in sorted((DATA / "valid-json").glob("*.json"))]
    content = b"[%s]" % b",".join(b'{"text": %s}' % text for text in texts)
    assert len(texts) == 95
    assert scanned(folder, "a.json", content) == [{"text": json.loads(text)} for text in texts]


@pytest.mark.parametrize("bad", [b'{"text": "b', b'{"text": "caf\xe9"}', b"[1]"])
def test_a_bad_line_is_named(folder, bad):
    content = '{"text": "Ærø café"}\n'.encode() * 9000 + bad + b"\n"
    assert "a.jsonl:9001:" in refusal(folder, "a.jsonl", content)


def test_only_a_line_break_ends_a_line(folder):
    text = "a\u2028b\x85c\u2029"
    assert scanned(folder, "a.jsonl", f'{{"text": "{text}"}}') == [{"text": text}]


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.jsonl", [{"id": 58, "text": "oak"}, {"id": "58", "text": "elm"}], (":1", ":2")),
        (
            "a.json",
            '[{"id": 58, "text": "a"}, {"id": "58", "text": "a"}]',
            (", item 1", ", item 2"),
        ),
        ("a.csv", 'id,text\n58,"oak\ntree"\n\n58,elm\n', (":2", ":5")),
    ],
)
def test_one_key_twice_is_refused_naming_both_places(folder, name, content, places):
    assert f"both {name}{places[0]} and {name}{places[1]}" in refusal(folder, name, content)


@pytest.mark.parametrize("key", [None, "", " ", True, [1], "a\0", "k" * 10_001], ids=type)
def test_a_key_is_a_number_or_a_short_text(folder, key):
    assert "a.jsonl:1: the key `id`" in refusal(folder, "a.jsonl", [{"id": key, "text": "oak"}])


def test_two_keys_with_identical_text_give_two_results(folder):
    scanned(folder, "a.jsonl", [{"id": "a", "text": "oak"}, {"id": "b", "text": "oak"}])
    for key in "ab":
        folder.submit(key, "a tree", code=0)
    assert [row["key"] for row in folder.results()] == ["a", "b"]


PLAIN = "The parcel came late.\n"
WESTERN = [
    "Le colis est arrivé très tard à Besançon.\nCommande annulée, remboursée en février.\n",
    "Größe und Gewicht stimmen nicht überein.\nJürgen Müller, Köln\n",
    "It\u2019s late \u2013 again\nRefund of £12.50 please\nThe café was closed\n",
]
ELSEWHERE = [
    ("Да", "cp1251"),
    ("Посылка пришла поздно и промокла под дождём.", "cp1251"),
    ("Łódź", "cp1250"),
    ("Kraków, Gdańsk", "cp1250"),
    ("Győr", "cp1250"),
    ("Paket geç geldi ve \u0131slakt\u0131.", "cp1254"),
    ("Klaipėda", "cp1257"),
    ("荷物が遅れて届きました。髙橋①", "cp932"),
    ("图书馆周一上午闭馆。", "gbk"),
    ("Größe der Lieferung", "mac_roman"),
    ("Größe der Lieferung", "cp850"),
]


@pytest.mark.parametrize("lines_before", [0, 20_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("text", ["Crème, 图书馆", "\x1b[31mfailed\x1b[0m a +AGE- b"])
def test_unicode_is_read_in_each_of_its_forms(folder, text, encoding, lines_before):
    text = PLAIN * lines_before + text
    [item] = scanned(folder, "a.txt", text.replace("\n", "\r\n").encode(encoding))
    assert item["text"][-200:] == text[-200:]


@pytest.mark.parametrize("copies", [1, 5000])
@pytest.mark.parametrize("text", WESTERN)
def test_western_windows_text_is_read(folder, text, copies):
    [item] = scanned(folder, "a.txt", (text * copies).encode("cp1252"))
    assert item["text"][-200:] == (text * copies)[-200:]


@pytest.mark.parametrize("lines_before", [0, 30])
@pytest.mark.parametrize(("text", "encoding"), ELSEWHERE)
def test_any_other_code_page_is_asked_for(folder, text, encoding, lines_before):
    text = PLAIN * lines_before + text
    message = refusal(folder, "a.txt", text.encode(encoding))
    assert f"a.txt:{lines_before + 1}: not utf-8 text" in message
    assert "set `encoding`" in message
    assert scanned(folder, "a.txt", text.encode(encoding), encoding=encoding)[0]["text"] == text


def test_a_late_sign_that_may_be_of_any_code_page_is_not_guessed(folder):
    content = (PLAIN * 20_000 + "price £5").encode("cp1252")
    assert "a.txt:20001: not utf-8 text" in refusal(folder, "a.txt", content)
    assert "unknown encoding `latin-99`" in refusal(folder, "a.txt", content, encoding="latin-99")


@pytest.mark.parametrize("text", WESTERN)
def test_utf8_with_a_stray_byte_is_refused_with_its_line(folder, text):
    line = text.count("\n") * 20 + 1
    content = text.encode() * 20 + "café au lait\n".encode("cp1252")
    assert f"a.txt:{line}: not utf-8 text" in refusal(folder, "a.txt", content)


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<w:t>oak</w:t>")
    return data.getvalue()


@pytest.mark.parametrize("name", ["a.bin", "a.csv", "a.json"])
@pytest.mark.parametrize(
    "content",
    [b"%PDF-1.4\n1 0 obj\n", zipped(), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"],
    ids=["pdf", "docx", "png"],
)
def test_a_binary_file_is_refused(folder, name, content):
    assert f"{name}: not text, but " in refusal(folder, name, content)
    assert "not utf-8 text" in refusal(folder, name, bytes(range(256)) * 4)


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("in", ["in/a.md", "in/b [1].txt", "in/c.csv:1", "in/deep/d.md"]),
        ("in/*.md", ["in/a.md"]),
        ("**/*.md", ["in/a.md", "in/deep/d.md"]),
        (["in/b [1].txt", "in/*.txt", "in/.hidden"], ["in/b [1].txt", "in/.hidden"]),
    ],
)
def test_folders_and_globs(folder, source, keys):
    for name in ("a.md", "b [1].txt", "c.csv", "deep/d.md", ".hidden", "~$a.xlsx", "Thumbs.db"):
        folder.write(f"in/{name}", "text\noak")
    declare(folder, **{"from": source})
    folder.run("scan", code=0)
    assert list(items(folder)) == keys


def test_a_link_to_a_folder_repeats_no_item(folder):
    inbox = folder.write("in/a.txt", "oak").parent
    (inbox / "latest").symlink_to(inbox)
    declare(folder, **{"from": "in"})
    folder.run("scan", code=0)
    assert list(items(folder)) == ["in/a.txt"]


def test_a_missing_file_gets_the_nearest_name(folder):
    folder.write("tickets.csv", "text\noak")
    declare(folder, **{"from": "ticket.csv"})
    assert "did you mean `tickets.csv`" in folder.run("scan", code=2).err


def parquet(table):
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("format", [None, "json", "csv", "tsv", "xlsx", "parquet"])
def test_stdin_takes_any_format(folder, format):
    if format == "parquet":
        content = parquet(pytest.importorskip("pyarrow").Table.from_pylist(CLEAN))
    else:
        tsv = written(ROWS, delimiter="\t")
        others = {"json": LIST, "csv": CSV, "tsv": tsv, "xlsx": workbook(data=ROWS)}
        content = others.get(format, LINES)
    declare(folder, **{"format": format} if format else {})
    folder.run("scan", "-", stdin=content, code=0)
    assert list(items(folder).values()) == CLEAN


def test_parquet_values_keep_their_types_and_digits(folder):
    pyarrow = pytest.importorskip("pyarrow")
    row = {
        "id": 7000000000000000003,
        "text": "oak",
        "price": Decimal("1.10"),
        "day": datetime.date(2024, 2, 1),
        "kg": float("nan"),
        "parts": [{"n": 1}],
    }
    scanned(folder, "a.parquet", parquet(pyarrow.Table.from_pylist([row])))
    assert stored(folder) == {
        "7000000000000000003": '{"id":7000000000000000003,"text":"oak","price":1.10,'
        '"day":"2024-02-01","kg":null,"parts":[{"n":1}]}'
    }


def test_broken_parquet_is_refused(folder):
    pyarrow = pytest.importorskip("pyarrow")
    twice = parquet(pyarrow.table([["a"], ["b"]], names=["text", "text"]))
    assert "2 columns are named `text`" in refusal(folder, "a.parquet", twice)
    assert "cannot be read as Parquet" in refusal(folder, "a.parquet", twice[:-9])


def test_parquet_without_its_extra_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert ".[parquet]" in refusal(folder, "a.parquet", b"PAR1")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("a.txt", "%s"), ("a.jsonl", '{"text": "%s"}'), ("a.json", '["%s"]'), ("a.csv", "text\n%s")],
)
def test_an_item_past_the_limit_is_refused(folder, name, shape):
    said = refusal(folder, name, shape % ("x" * (MAX_ITEM_CHARACTERS + 1)))
    (folder.path / name).unlink()
    assert "may have 50,000,000 characters" in said
