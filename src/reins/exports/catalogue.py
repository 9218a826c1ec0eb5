"""A gettext catalogue: each entry as it was scanned, but for the translations that it gained."""

import re
from typing import BinaryIO

import msgspec
import polib
from msgspec import Struct

from reins.errors import ReinsError
from reins.exports import Export
from reins.ledger.lines import Exported

_MSGSTR = re.compile(r'^[ \t]*msgstr.*\n(?:\s*(?:msgstr|").*\n)*', re.MULTILINE)
_MSGID = re.compile(r"^(?=[ \t]*(?:#\||msgctxt|msgid))", re.MULTILINE)
_FLAGS = re.compile(r"^[ \t]*#,.*\n", re.MULTILINE)
_EARLIER_MESSAGE = re.compile(r"^[ \t]*#\|.*\n", re.MULTILINE)
_CHARSET = re.compile(r'^([ \t]*(?:msgstr[ \t]*)?".*?charset=)[\w.:-]*', re.MULTILINE)
_CONTENT_TYPE = "Content-Type: text/plain; charset=UTF-8\n"


class _Frame(Struct):
    """What stands before and after the messages."""

    header: str
    obsolete: dict[str, str]  # by the key that each would have


class _Text(Struct):
    entry: str
    plural_forms: str
    frame: _Frame | None


class _Message(Struct):
    """The fields that the catalogue reader gives an item."""

    plural: str | None
    flags: list[str]
    forms: int
    existing: list[str]
    language: str
    po: _Text


def write_catalogue(export: Export, file: BinaryIO) -> None:
    """Write UTF-8, since the charset that came in may lack the letters of a translation."""
    frame, fields = _survey(export)
    file.write(_header(frame.header, fields).encode())
    for row in export.rows():
        # The ledger keeps a message that the catalogue has dropped since, but gettext takes one.
        if row.key not in frame.obsolete:
            file.write(f"\n{_entry(row, _message(row))}".encode())
    file.writelines(f"\n{entry}".encode() for entry in frame.obsolete.values())


def _message(row: Exported) -> _Message:
    try:
        return msgspec.json.decode(row.item, type=_Message)
    except msgspec.ValidationError:
        problem = "was not scanned from a catalogue; export as JSONL or CSV"
        raise ReinsError(f"item {row.key!r} {problem}") from None


def _survey(export: Export) -> tuple[_Frame, dict[str, str]]:
    """Return the newest frame, and the fields of a header for want of one."""
    frames: dict[str, _Frame] = {}
    fields: dict[str, str] = {}
    for row in export.rows():
        message = _message(row)
        if message.po.frame:
            frames[row.key] = message.po.frame
        if fields.get("Language", message.language) != message.language:
            raise ReinsError(
                f"a catalogue has one language, and the items have {fields['Language']!r} and"
                f" {message.language!r}; export as JSONL, or give each language its own quest"
            )
        fields = {"Language": message.language, "Plural-Forms": message.po.plural_forms}
    dropped = {key for frame in frames.values() for key in frame.obsolete}
    newest = [frames[key] for key in sorted(frames, key=lambda key: key not in dropped)]
    return newest[-1] if newest else _Frame("", {}), fields


def _header(header: str, fields: dict[str, str]) -> str:
    if _CHARSET.search(header):
        return _CHARSET.sub(r"\1UTF-8", header, count=1)
    if msgstr := _MSGSTR.search(header):
        line = f'"{polib.escape(_CONTENT_TYPE)}"\n'
        return header[: msgstr.end()] + line + header[msgstr.end() :]
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return f'{header}msgid ""\n{_statement("msgstr", lines + _CONTENT_TYPE)}'


def _entry(row: Exported, message: _Message) -> str:
    decision = (msgspec.json.decode(row.review) or {}).get("decision")
    if decision == "accepted" or (row.state == "PASS" and decision is None):
        texts = _translations(row)
        return _rewritten(message, texts, fuzzy=len(texts) != message.forms or not all(texts))
    if row.state == "REVIEW" and decision is None and not message.existing:
        return _rewritten(message, _translations(row), fuzzy=True)
    return message.po.entry


def _translations(row: Exported) -> list[str]:
    answer = msgspec.json.decode(row.answer if row.state == "PASS" else row.candidate)
    if isinstance(answer, dict):
        names = [name for name in answer if name in ("translation", "translations")] or [*answer]
        answer = answer[names[0]] if len(names) == 1 else None
    texts = answer if isinstance(answer, list) else [answer]
    if not all(isinstance(text, str) for text in texts):
        raise ReinsError(
            f"the answer to {row.key!r} holds no translation: expected a text or a list of texts,"
            " by itself or in a field `translations`; export as JSONL"
        )
    return texts


def _rewritten(message: _Message, texts: list[str], fuzzy: bool) -> str:
    entry = message.po.entry
    old = _MSGSTR.search(entry)
    assert old, "the reader refuses an entry without one"
    comments, msgid = _MSGID.split(_FLAGS.sub("", entry[: old.start()]), maxsplit=1)
    flags = ["fuzzy"] * fuzzy + [flag for flag in message.flags if flag != "fuzzy"]
    if flags:
        comments += f"#, {', '.join(flags)}\n"
    names = [f"msgstr[{n}]" for n in range(message.forms)] if message.plural else ["msgstr"]
    new = "".join(map(_statement, names, texts + [""] * len(names), strict=False))
    return comments + _EARLIER_MESSAGE.sub("", msgid) + new + entry[old.end() :]


def _statement(keyword: str, text: str) -> str:
    lines = re.findall(r".*\n|.+", text)
    strings = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + "".join(f'"{polib.escape(string)}"\n' for string in strings)
