"""A gettext catalogue: one item for each message, with all that is needed to write it back."""

import codecs
import gettext
import hashlib
import re
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polib

from reins.errors import SourceError
from reins.sources.records import Reading, Record, record_of
from reins.text import decode_unicode

MAX_CATALOGUE_BYTES = 200_000_000
MAX_FORMS = 10
SAMPLE_COUNTS = 5
_ENGLISH_COUNTS = [[1], [0, 2, 3, 4, 5]]
_RULE = re.compile(r"nplurals\s*=\s*(\d{1,3})\s*;\s*plural\s*=([^;]+)")
_STATEMENT = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?|)\s*("(?:[^"\\]|\\.)*+")')
_COMMENT = re.compile(r"^(#[.:,]|#+) ?")
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(a)|.)")
# What may come next, where "#" is a comment. polib would fold a broken entry into its neighbour.
_BETWEEN_ENTRIES = ("#", "msgctxt", "msgid")
_FOLLOWERS = {
    "#": _BETWEEN_ENTRIES,
    "msgctxt": ("", "msgid"),
    "msgid": ("", "msgid_plural", "msgstr"),
    "msgid_plural": ("", "msgstr["),
    "msgstr": ("", *_BETWEEN_ENTRIES),
    "msgstr[": ("", "msgstr[", *_BETWEEN_ENTRIES),
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_catalogue(reading: Reading) -> Iterator[Record]:
    lines = _lines(reading)
    catalogue = _parse(lines, reading.name)
    header = {name.lower(): value for name, value in catalogue.metadata.items()}
    language, rule = header.get("language", ""), header.get("plural-forms", "")
    counts = _counts_by_form(rule)
    starts = [max((entry.linenum or 0) - 1, 0) for entry in catalogue]
    texts = [_joined(lines[start:stop]) for start, stop in pairwise([0, *starts, len(lines)])]
    entries = list(zip(catalogue, starts, texts[1:], strict=True))
    # This goes on the first item only, or a new date in the header would change them all.
    frame: dict[str, Any] | None = {
        "header": texts[0],
        "obsolete": {_key(entry): text for entry, _, text in entries if entry.obsolete},
    }
    for entry, start, text in entries:
        if entry.obsolete:
            continue
        if not language and "language" in reading.wanted:
            raise _header_lacks(reading, "Language: de")
        if entry.msgid_plural and not counts and {"forms", "counts"} & {*reading.wanted}:
            raise _header_lacks(reading, "Plural-Forms: nplurals=2; plural=(n != 1);")
        fields = _fields(entry, counts or _ENGLISH_COUNTS)
        fields["language"] = language
        fields["po"] = {"entry": text, "plural_forms": rule if counts else "", "frame": frame}
        yield record_of(fields, f"{reading.name}:{start + 1}", _key(entry))
        frame = None


def _joined(lines: list[str]) -> str:
    text = "\n".join(lines).strip()
    return text and f"{text}\n"


def _fields(entry: polib.POEntry, counts: list[list[int]]) -> dict[str, Any]:
    if entry.msgid_plural:
        sources = [entry.msgid if served == [1] else entry.msgid_plural for served in counts]
        existing = [text for _, text in sorted(entry.msgstr_plural.items())]
    else:
        sources, existing, counts = [entry.msgid], [entry.msgstr], []
    finished = len(existing) == len(sources) and all(existing) and not entry.fuzzy
    return {
        "source": entry.msgid,
        "plural": entry.msgid_plural or None,
        "originals": [entry.msgid, entry.msgid_plural] if entry.msgid_plural else [entry.msgid],
        "context": entry.msgctxt,
        "notes": "\n".join(filter(None, (entry.comment, entry.tcomment))),
        "flags": entry.flags,
        "forms": len(sources),
        "sources": sources,
        "counts": counts,
        "existing": existing if any(existing) else [],
        "status": "translated" if finished else "fuzzy" if any(existing) else "untranslated",
    }


def _key(entry: polib.POEntry) -> str:
    """Make a key that needs no quoting in a shell, and that stays when the entry moves."""
    words = re.findall("[a-z0-9]+", entry.msgid[:200].lower())
    identity = ascii((entry.msgctxt, entry.msgid)).encode()
    return f"{'-'.join(words[:4])[:32] or 'message'}-{hashlib.sha256(identity).hexdigest()[:8]}"


def _counts_by_form(rule: str) -> list[list[int]]:
    """List the first numbers that each plural form serves; no forms if the rule is unusable."""
    found = _RULE.search(rule)
    if not found or int(found[1]) > MAX_FORMS:
        return []
    forms: list[list[int]] = [[] for _ in range(int(found[1]))]
    try:
        form_of = gettext.c2py(found[2].strip())
        for number in (*range(1001), 1_000_000):
            forms[form_of(number)].append(number)
    except ValueError, IndexError, ArithmeticError:
        return []
    return [numbers[:SAMPLE_COUNTS] for numbers in forms]


def _header_lacks(reading: Reading, line: str) -> SourceError:
    return SourceError(
        f"{reading.name}: the header has no usable {line.partition(':')[0]}; add one for the target"
        f' language, such as "{line}\\n", or start from a template with msginit'
    )


def _lines(reading: Reading) -> list[str]:
    data = reading.file.read(MAX_CATALOGUE_BYTES + 1)
    if len(data) > MAX_CATALOGUE_BYTES:
        limit = f"{MAX_CATALOGUE_BYTES:,} bytes"
        raise SourceError(f"{reading.name}: a catalogue may have {limit}; split it")
    # An editor that saves as Unicode leaves the header's charset as it was.
    declared = "utf-8" if data.startswith(_MARKS) else polib.detect_encoding(data)
    encoding = codecs.lookup(reading.encoding or declared).name
    try:
        text = decode_unicode(data) if encoding in ("utf-8", "ascii") else data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SourceError(
            f"{reading.name}:{line}: not {encoding} text; correct the header's charset,"
            " or set `encoding` under [items]"
        ) from None
    return re.split(r"\r*\n|\r", text.rstrip())


def _parse(lines: list[str], name: str) -> polib.POFile:
    # Given text, polib would also break lines at a form feed or U+2028 inside a message.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in _for_polib(lines, name))
        file.write('msgid "end"\nmsgstr ""\n')  # it drops a last entry that a comment follows
        file.flush()
        try:
            catalogue = polib.pofile(file.name, encoding="utf-8")
        except OSError as error:
            found = re.search(r"\(line (\d+)\)", str(error))
            raise _malformed(name, min(int(found[1]), len(lines)) if found else 1) from None
    catalogue.pop()
    return catalogue


def _for_polib(lines: list[str], name: str) -> Iterator[str]:
    """Respell what gettext allows and polib misreads, and refuse what polib would let pass."""
    last, entries, nameless = "#", 0, False
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            yield line
            continue
        statement = _STATEMENT.fullmatch(line)
        keyword = statement[1].rstrip("0123456789]") if statement else line[0]
        if keyword not in _FOLLOWERS[last]:
            raise _malformed(name, number)
        if statement:
            if keyword == "msgstr" and nameless and entries > 1:
                raise SourceError(f"{name}:{number}: a header that is not at the top; use msgcat")
            entries += keyword == "msgid"
            nameless = statement[2] == '""' and (
                last != "msgctxt" if keyword == "msgid" else nameless and not keyword
            )
            yield f"{statement[1]} {_ESCAPE.sub(_respelt, statement[2])}"
        else:
            yield line if line.startswith(("#~", "#|")) else _COMMENT.sub(r"\1 ", line)
        last = keyword or last
    if "#" not in _FOLLOWERS[last]:
        raise _malformed(name, len(lines))


def _respelt(escape: re.Match[str]) -> str:
    octal, hexadecimal, bell = escape.groups()
    code = int(octal, 8) if octal else int(hexadecimal, 16) if hexadecimal else 7 if bell else None
    return escape[0] if code is None else polib.escape(chr(code))


def _malformed(name: str, line: int) -> SourceError:
    return SourceError(
        f'{name}:{line}: not gettext syntax; an entry is msgid "…" and then msgstr "…",'
        ' with \\" for a quotation mark'
    )
