"""One classification of what HTTP services say when a call fails.

Statuses and error codes are believed first. Words in the message count only if the request does
not hold them too, because services quote the request, and an item may be about anything.
"""

import re
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec
from msgspec import Struct

from reins.backends.backend import SAMPLING, Trouble

LONGEST_MESSAGE = 100_000
LONGEST_BELIEVABLE_WAIT_SECONDS = 7 * 86_400


class Complaint(Struct, frozen=True):
    """An error, whichever service's form it came in."""

    status: int
    message: str
    codes: list[str]
    retry_after: float | None


class _Sign:
    """How one cause shows: in an HTTP status, a whole error code, or words of the message."""

    def __init__(self, *statuses: int, codes: str = "(?!)", words: str = "(?!)") -> None:
        self._statuses = statuses
        self._codes = re.compile(codes, re.IGNORECASE)
        self._words = re.compile(words)

    def is_in(self, complaint: Complaint, asked: str) -> bool:
        return (
            complaint.status in self._statuses
            or any(map(self._codes.fullmatch, complaint.codes))
            or any(said not in asked for said in {*self._words.findall(complaint.message.lower())})
        )


_NO_CREDIT = _Sign(
    402,
    codes=r"insufficient_quota|credit_balance_exhausted|billing_\w+"
    r"|\w+_(usage|spend)_limit_(exceeded|reached)",
    words="credit balance is too low|specified api usage limits|used all available credits",
)
_DAILY_QUOTA = _Sign(codes=r"[\w-]*(PerDay|Daily)[\w-]*")
_BAD_KEY = _Sign(
    401, codes="invalid_api_key|API_KEY_INVALID", words="incorrect api key|api key not valid"
)
_OVER_THE_RATE_ALONE = _Sign(words="^request too large for")
_TOO_LONG = _Sign(
    413,
    codes="context_length_exceeded|exceed_context_size_error|string_above_max_length",
    words="maximum (?:context|prompt) length|prompt is (?:too long|longer than)"
    "|exceeds? (?:the )?(?:available )?context|input token count",
)
_REFUSED = _Sign(codes="content_filter|content_policy_violation|invalid_prompt|flagged_input")
_FORBIDDEN = _Sign(403, codes="FAILED_PRECONDITION|organization_on_hold")
_NOT_THERE = _Sign(
    *range(300, 400),
    404,
    405,
    codes="model_not_found",
    words="model not found|not a valid model|invalid model name",
)
_BAD_SCHEMA = _Sign(
    words=r"response_format|json_schema|invalid (?:json )?schema|output_config\.format"
)
_BAD_OPTION = _Sign(
    codes="|".join([*SAMPLING, "max_completion_tokens", "unsupported_(value|parameter)"]),
    words="does not support|temperature|top_p|max_(?:completion_|output_)?tokens|effort|thinking",
)
# An error inside a 200 has no status of its own.
_STATUS_MEANT = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def classify(
    complaint: Complaint, asked: str, key_name: str, if_not_found: str
) -> tuple[Trouble, str]:
    """Return what kind of trouble it is, and the way out if the user has to take one."""
    asked = asked.lower()

    def shows(sign: _Sign) -> bool:
        return sign.is_in(complaint, asked)

    if shows(_NO_CREDIT):
        return Trouble.FATAL, "add credit or raise the spending limit"
    if shows(_DAILY_QUOTA):
        return Trouble.FATAL, "the day's quota is spent; raise it, or run again tomorrow"
    if complaint.status == 429:
        return Trouble.ITEM if shows(_OVER_THE_RATE_ALONE) else Trouble.RATE_LIMIT, ""
    if shows(_BAD_KEY):
        return Trouble.FATAL, f"check {key_name}"
    if shows(_TOO_LONG) or shows(_REFUSED):
        return Trouble.ITEM, ""
    if shows(_FORBIDDEN):
        return Trouble.FATAL, "check what the key and the account may use"
    if shows(_NOT_THERE):
        return Trouble.FATAL, if_not_found
    if complaint.status == 407:
        return Trouble.FATAL, "check the proxy's user name and password"
    if complaint.status in (400, 422) and shows(_BAD_SCHEMA):
        return Trouble.FATAL, "add the option `schema=false` to the model"
    if complaint.status in (400, 422) and shows(_BAD_OPTION):
        return Trouble.FATAL, "change the model's options"
    return Trouble.PASSING, ""


def read_complaint(status: int, headers: Mapping[str, str], data: bytes) -> Complaint:
    error = _error_in(data)
    message = error.get("message")
    if not isinstance(message, str):
        message = data[:LONGEST_MESSAGE].decode(errors="replace")
    codes = [code[:200] for code in _codes(error) if isinstance(code, str)]
    if status == 200:
        stated = error.get("code")
        meant = (_STATUS_MEANT[code] for code in codes if code in _STATUS_MEANT)
        status = stated if type(stated) is int and 400 <= stated < 600 else max(meant, default=500)
    waits = (wait for wait in _waits(headers, error) if wait is not None)
    wait = next((wait for wait in waits if 0 <= wait <= LONGEST_BELIEVABLE_WAIT_SECONDS), None)
    return Complaint(status, message[:LONGEST_MESSAGE], codes, wait)


def _error_in(data: bytes) -> dict[str, Any]:
    try:
        body = msgspec.json.decode(data)
    except ValueError, RecursionError:
        return {}
    # Gemini may wrap its error in a list, and OpenRouter may put its own in the choice.
    body = next(_tables(body), {})
    choice = next(_tables(body.get("choices")), {})
    error = body.get("error") or choice.get("error")
    if isinstance(error, str) and not isinstance(body.get("message"), str):
        return body | {"message": error}
    return error if isinstance(error, dict) else body


def _tables(value: Any) -> Iterator[dict[str, Any]]:
    return (each for each in (value if type(value) is list else [value]) if type(each) is dict)


def _codes(error: dict[str, Any]) -> Iterator[Any]:
    yield from map(error.get, ("code", "type", "status", "param"))
    for metadata in _tables(error.get("metadata")):
        yield from metadata.keys() & {"flagged_input"}
    for detail in _tables(error.get("details")):
        yield from (detail.get("error_code"), detail.get("reason"))
        yield from (violation.get("quotaId") for violation in _tables(detail.get("violations")))


def _waits(headers: Mapping[str, str], error: dict[str, Any]) -> Iterator[float | None]:
    yield _seconds(_header(headers, "retry-after-ms"), per_second=1000)
    yield _seconds(_header(headers, "retry-after"))
    if until := _moment(_header(headers, "retry-after")):
        # Counted from the server's own clock, which may differ from ours.
        yield until - (_moment(_header(headers, "date")) or time.time())
    for detail in _tables(error.get("details")):
        yield _seconds(str(detail.get("retryDelay")).removesuffix("s"))


def _header(headers: Mapping[str, str], name: str) -> str:
    try:
        return headers.get(name, "")
    except ValueError:  # it is not ASCII, as a date in the server's own language may not be
        return ""


def _seconds(text: str, per_second: int = 1) -> float | None:
    try:
        return float(text) / per_second
    except ValueError:
        return None


def _moment(text: str) -> float | None:
    try:
        return mktime_tz(date) if (date := parsedate_tz(text)) else None
    except ValueError, OverflowError:
        return None
