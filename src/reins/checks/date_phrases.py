"""Reading the dates that a passage names: in digits, with a month's name, or relative to a day."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal, NamedTuple

Order = Literal["dmy", "mdy", "ymd"]

# How far from today a date without a year may lie. Beyond three months, it has two readings.
_WITHOUT_A_YEAR = timedelta(days=275)
_MONTHS = "january february march april may june july august september october november december"
_ALSO_WORDS = {"may", "march", "mar", "august"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ORDINALS = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
"""
_DAYS = {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
_DAYS |= {f"twenty-{word}": 20 + number for word, number in _DAYS.items() if number < 10}
_DAYS |= {"thirtieth": 30, "thirty-first": 31}
_DAYS |= {word.replace("-", " "): number for word, number in _DAYS.items()}
_COUNTED = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_COUNTS = {word: number for number, word in enumerate(_COUNTED.split(), 1)} | {"a": 1, "the": 1}
_UNITS = {"day": 1, "night": 1, "week": 7, "fortnight": 14}
_SHIFTS = {"last": -1, "this": 0, "next": 1}
_NAMED_DAYS = {"today": 0, "tonight": 0, "yesterday": -1, "tomorrow": 1, "last night": -1}
_NAMED_DAYS |= {f"this {part}": 0 for part in ("morning", "afternoon", "evening")}
_LARGER = "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy"
_NUMBERS = f"{_COUNTED} {_LARGER} eighty ninety hundred thousand half"
_NEARBY = 40  # characters
_THE = re.compile(r"\bthe\s+\Z", re.I)
_ANCHOR = re.compile(r"\s+(?:after|before|following|preceding|prior|of)\b", re.I)
_PLAIN = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212\uff0f\uff0e\u2019", "------/.'")


class Mention(NamedTuple):
    """A phrase, and the ISO dates that it may name. With none, `problem` says why."""

    start: int
    end: int
    dates: tuple[str, ...]
    problem: str | None = None


class _Unsettled(Exception):
    pass


def _either(words: Iterable[str]) -> str:
    return "|".join(re.escape(w).replace(r"\ ", r"\s+") for w in sorted(words, key=len)[::-1])


def _forms(months: Iterable[str]) -> list[tuple[str, str]]:
    """Pair each way of writing a date with the name of its reader, the most specific first."""
    first, last = r"(?<![0-9a-z])(?<!\d[.,:/])", r"(?![.,:/]?\d|%|(?!T\d)[a-z])"
    day = rf"(?:\d\d?(?:st|nd|rd|th|er|º)?|{_either(_DAYS)})"
    weekday = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
    month = rf"(?P<month>{_either(months)})(?![^\W\d_])"
    days = rf"(?P<day>{day})(?:\s?(?:-|to|and|&)\s?(?P<until>{day}))?"
    which = "(?P<which>last|this|next)"
    before_year = r"(?:\.?,?\s+(?:(?:of|de|del|in)\s+)?|[-/,])"
    year = rf"(?:{before_year}(?:'?(?P<year>[12]\d{{3}}|(?<=')\d\d)|{which}\s+year))"
    # In "28 February to 3 March 1998", the first date takes its year from the second.
    onward = (
        rf"(?=\s?(?:-|to|and|until|through)\s?(?:{day}\s)?(?P<later>{_either(months)})"
        rf"(?:\s{day})?{before_year}(?P<year>[12]\d{{3}}))"
    )
    on = rf"(?:{weekday},?\s+(?:the\s+)?)?"
    count = (
        rf"(?<![a-z]-)(?<!ty )(?<!for )(?P<count>\d{{1,3}}|{_either(_COUNTS)})"
        rf"\s+(?P<unit>{_either(_UNITS)})s?"
    )
    by, again = "(?P<by>[-/.]) ?", "(?P=by) ?"
    single_days = [
        ("numbers", rf"{on}(?P<year>\d{{4}}){by}(?P<month>\d\d?){again}(?P<day>\d\d?)"),
        ("digits", rf"{on}(?P<a>\d\d?){by}(?P<b>\d\d?){again}(?P<c>\d{{4}}|\d\d)"),
        ("numbers", rf"{on}(?P<day>\d\d?)-{month}-(?P<year>\d{{4}}|\d\d)"),
        ("numbers", rf"{on}{month}\.?\s+(?:the\s+)?{days}{year}"),
        ("numbers", rf"{on}{days}\s{month}{onward}"),
        ("numbers", rf"{on}{month}\s{days}{onward}"),
        ("numbers", rf"{on}{days}\.?\s?(?:(?:day\s+)?of\s+|de\s+|\s+)?{month}{year}?"),
        ("numbers", rf"{on}{month}\.?\s+(?:the\s+)?{days}"),
        ("weekday", rf"{weekday}\s+(?:of\s+)?{which}\s+(?P<week>week)"),
        ("weekday", rf"(?:{which}\s+)?{weekday}"),
        ("named", rf"(?P<named>{_either(_NAMED_DAYS)})"),
    ]
    offset = rf"(?:{count}\s+(?P<way>before|ago|after|from)\s+)?"
    # After a year that is not read, such as one of an era, the day must not pass for this year's.
    fresh = r"(?<!\d)(?<![^今][年년])(?<![年년] )"
    asian = fresh + r"(?:(?P<year>\d{4})\s?[年년]\s?)?(?P<month>\d\d?)\s?[月월]"
    return [
        *((reader, f"{first}{offset}{form}{last}") for reader, form in single_days),
        ("numbers", rf"{asian}\s?(?P<day>\d\d?)\s?[日号일]"),
        ("named", rf"{first}{count}\s+(?P<way>ago|from\s+now){last}"),
        ("named", rf"{first}(?P<way>in)\s+{count}{last}"),
        ("period", asian),
        ("period", rf"{first}{month}{year}{last}"),
        ("period", rf"{first}{which}\s+(?P<period>month|year){last}"),
        ("period", rf"{first}(?<![$£€])(?P<year>[12]\d{{3}}){last}"),
    ]


class _Neighbours:
    """The words that make a yearless or relative date a mere part of a longer phrase."""

    def __init__(self, months: Iterable[str]) -> None:
        number = rf"(?:\d+|{_either(_NUMBERS.split())})"
        ordinal = rf"(?:\d+(?:st|nd|rd|th)|{_either(_DAYS)})"
        unit = r"(?:day|week|fortnight|month|year|decade)s?"
        month = rf"(?!(?-i:{_either(_ALSO_WORDS)})\b)(?:{_either(months)})"
        other = "(?:previous|preceding|following|same|that|last|next)"
        amount = rf"(?:{number}|a|half\s+a)[-\s]+(?:\w+\s+)?{unit}"
        no_time = r"(?![.:]\d|\s*(?:[ap]\.?m|o'clock)\b)"
        moved = (
            rf"{unit}(?:\s+(?:ago|back|earlier|later))?"
            r"(?:,?\s+(?:on|and)|\s+(?:from|after|before|prior\s+to))?"
        )
        before = {
            "named": [moved],
            "counted": [moved, rf"{unit},", rf"{number}(?:\s+(?:and|or|to)|\s?-)?"],
            "dated": [moved, number, ordinal, month, other, r"[12]\d{3}[,:)]?(?:\s+on)?"],
        }
        shift = [
            r"\s+(?:week|fortnight)",
            rf",?\s+{amount}\s+(?:ago|back|earlier|later)",
            rf",?\s+(?:(?:in|of)\s+)?(?:the\s+)?{other}\s+{unit}",
        ]
        after = {
            "named": shift,
            "counted": [
                *shift,
                rf"(?:,|\s+and)?\s+(?:{amount}|a\s+half)",
                r"(?<!ago)\s+(?:from|after|before)",
            ],
            "dated": [
                *shift,
                rf"[\s,(\[]+(?:(?:in|of)\s+)?(?:{month}|[12]\d{{3}})",
                rf"(?:[\s(\[/-]+|(?<=\b[a-z]{{3}})\.\s(?=\d)){number}{no_time}",
                rf",\s*{number}{no_time}(?!\s+(?!{month}\b)[a-z])",
                rf",?\s+(?:the\s+)?{ordinal}",
                r"\s+(?:after|before)\s+(?:next|last)",
                rf"\s+(?:in|of)\s+(?:the|each|every)\s+{unit}",
            ],
        }
        self._before = {
            kind: re.compile(rf"(?<![\w:])(?<!\d\.)(?:{'|'.join(each)})\s+(?:the\s+)?\Z", re.I)
            for kind, each in before.items()
        }
        self._after = {
            kind: re.compile(rf"(?:{'|'.join(each)})\b", re.I) for kind, each in after.items()
        }

    def of(self, found: re.Match[str], parts: dict[str, str]) -> re.Match[str] | None:
        if "year" in parts or "c" in parts:
            return None
        text, (start, end) = found.string, found.span()
        kind = "counted" if "count" in parts else "named" if "named" in parts else "dated"
        before = self._before[kind].search(text, max(0, start - _NEARBY), start)
        if "weekday" in parts and _THE.search(text, max(0, start - _NEARBY), start):
            before = before or _ANCHOR.match(text, end)  # "the Friday after Easter"
        beside = filter(None, (before, self._after[kind].match(text, end)))
        # A blank line ends a phrase.
        return next((words for words in beside if words[0].count("\n") < 2), None)


class DateReader:
    def __init__(self, order: Order | None = None, months: Sequence[Sequence[str]] = ()) -> None:
        self._order = order
        self._months = {"sept": 9}
        for number, name in enumerate(_MONTHS.split(), 1):
            self._months |= {name: number, name[:3]: number}
        for number, names in enumerate(months, 1):
            self._months |= {name.lower(): number for name in names}
        self._forms = [(kind, re.compile(form, re.I)) for kind, form in _forms(self._months)]
        self._neighbours = _Neighbours(self._months)

    def mentions(self, text: str, today: date | None) -> list[Mention]:
        """Read each phrase once, so that "yesterday" is not found in "the day before yesterday"."""
        text = text.translate(_PLAIN)
        taken = bytearray(len(text))
        mentions = []
        for kind, form in self._forms:
            for found in form.finditer(text):
                start, end = found.span()
                if not any(taken[start:end]) and (mention := self._mention(kind, found, today)):
                    taken[start:end] = b"\1" * (end - start)
                    mentions.append(mention)
        return sorted(mentions, key=lambda mention: mention.start)

    def _mention(self, kind: str, found: re.Match[str], today: date | None) -> Mention | None:
        parts = {k: " ".join(part.lower().split()) for k, part in found.groupdict().items() if part}
        if found.groupdict().get("month") in _ALSO_WORDS and "year" not in parts:
            return None  # "5 may be enough"
        if unread := self._neighbours.of(found, parts):
            words = " ".join(unread[0].split())
            return Mention(*found.span(), (), f"is not settled, since `{words}` may change it")
        try:
            if kind == "period":
                return Mention(*found.span(), (self._period(parts, today),))
            read = {
                "numbers": self._numbers,
                "digits": self._digits,
                "weekday": _weekday,
                "named": _named,
            }[kind]
            days = {day + _offset(parts) for day in read(parts, today)}
        except _Unsettled as unsettled:
            return Mention(*found.span(), (), str(unsettled))
        except ValueError, OverflowError, KeyError:
            days = set()
        dates = tuple(sorted(day.isoformat() for day in days))
        return Mention(*found.span(), dates, None if dates else "is no date in the calendar")

    def _numbers(self, parts: dict[str, str], today: date | None) -> Iterator[date]:
        month = self._months.get(parts["month"]) or int(parts["month"])
        days = [
            _DAYS.get(parts[name]) or int(re.sub(r"\D", "", parts[name]))
            for name in ("day", "until")
            if name in parts
        ]
        if "year" in parts or "which" in parts:
            year = _year(parts, today) - (month > self._months.get(parts.get("later", ""), 12))
            yield from (date(year, month, day) for day in days)
            return
        today = _known(today, "gives no year")
        for year in range(today.year - 1, today.year + 2):
            with suppress(ValueError):
                dates = [date(year, month, day) for day in days]
                weekday = _WEEKDAYS[dates[0].weekday()]
                if "weekday" in parts and abs(dates[0] - today).days <= 366:
                    yield from dates if weekday == parts["weekday"] else ()
                elif abs(dates[0] - today) <= _WITHOUT_A_YEAR:
                    yield from dates

    def _digits(self, parts: dict[str, str], today: date | None) -> Iterator[date]:
        readings = set()
        orders = ["dmy", "mdy", "ymd"] if len(parts["c"]) == 2 else ["dmy", "mdy"]
        for order in [self._order] if self._order in orders else orders:
            named = dict(zip(str(order), (parts["a"], parts["b"], parts["c"]), strict=True))
            with suppress(ValueError):
                year = _year({"year": named["y"]}, today)
                readings.add(date(year, int(named["m"]), int(named["d"])))
        if len(readings) > 1:
            either = " or ".join(sorted(map(str, readings)))
            raise _Unsettled(f"is ambiguous, since it may be {either}")
        yield from readings

    def _period(self, parts: dict[str, str], today: date | None) -> str:
        if parts.get("period") == "month":
            today = _known(today)
            year, month = divmod(today.year * 12 + today.month - 1 + _SHIFTS[parts["which"]], 12)
            return f"{year:04}-{month + 1:02}"
        if "year" not in parts and "which" not in parts:
            raise _Unsettled("gives no day and no year")
        if "month" not in parts:
            return f"{_year(parts, today):04}"
        month = self._months.get(parts["month"]) or int(parts["month"])
        return date(_year(parts, today), month, 1).isoformat()[:7]


def _known(today: date | None, lack: str = "is relative") -> date:
    if today is None:
        raise _Unsettled(f"{lack}, and there is no date to count from")
    return today


def _year(parts: dict[str, str], today: date | None) -> int:
    if "year" not in parts:
        return _known(today).year + _SHIFTS[parts["which"]]
    if len(parts["year"]) == 4:
        return int(parts["year"])
    earliest = _known(today, "gives no century").year - 79
    return earliest + (int(parts["year"]) - earliest) % 100


def _weekday(parts: dict[str, str], today: date | None) -> list[date]:
    """Return each day that people mean by it: "on Friday" may be the last or the next."""
    today = _known(today)
    ahead = _WEEKDAYS.index(parts["weekday"]) - today.weekday()
    before, after = -(-ahead % 7), ahead % 7
    shift = _SHIFTS[parts.get("which", "this")]
    if "week" in parts:
        distances = [ahead + 7 * shift]
    elif shift:
        distances = [ahead + 7 * shift, (before if shift < 0 else after) or 7 * shift]
    else:
        distances = [before, after]
    return [today + timedelta(distance) for distance in distances]


def _named(parts: dict[str, str], today: date | None) -> list[date]:
    return [_known(today) + timedelta(_NAMED_DAYS[parts.get("named", "today")])]


def _offset(parts: dict[str, str]) -> timedelta:
    if "count" not in parts:
        return timedelta()
    days = (_COUNTS.get(parts["count"]) or int(parts["count"])) * _UNITS[parts["unit"]]
    return timedelta(-days if parts["way"] in ("before", "ago") else days)
