"""Reading a program's wording, which is often all that it gives, as a service's complaint."""

import re

from msgspec.structs import replace

from reins.backends.backend import BackendError, Trouble
from reins.backends.failures import classify, read_complaint
from reins.processes import Ending, readable
from reins.redact import HIDDEN, redact
from reins.text import clip
from reins.turn.log import Usage

LAST_LINES = 5
LAST_CHARACTERS = 2000

_STATUS = re.compile(r"\b(?:status|error|http|code)\W{1,3}([45]\d\d)\b")
_WAIT = re.compile(r"(?:retry|try again) (?:in|after) (\d{1,5}(?:\.\d+)?) ?s")
# A key from a program's own login is in no variable, so it can be known only by its form.
_KEY = re.compile(r"\b(?:sk-|xai-|AIza|ya29\.|eyJ|(?<=Bearer ))[\w.-]{16,}")
# The programs put services' errors in words of their own. The first row that fits gives the status.
_STATUS_MEANT = {
    402: r"insufficient_quota|out of credits|quota exceeded\. check|daily quota"
    r"|(usage|spend|spending).limit|hit your \w* ?limit",
    429: r"rate.limit|too many requests",
    413: r"context window|input exceeds the maximum|reason: content_filter|usage polic",
    401: r"not (logged|signed) in|(log|sign) ?in again|invalid api key",
    404: r"unknown model|model.{0,80}(does not exist|is not supported)",
}
_UNREACHABLE = (
    r"unable to connect|connection refused|econnrefused|fetch failed|error sending request"
)
_MISUSED = r"(unknown|unexpected) (option|argument|variant)"


class Failed(Exception):
    """A run brought no answer. `status` is the service's HTTP status, if the program gave it."""

    def __init__(self, said: str, status: int | None = None, usage: Usage | None = None) -> None:
        self.said = without_keys(said)
        super().__init__(self.said)
        self.status = status
        self.usage = usage

    def classified(self, asked: str) -> BackendError:
        """Words count only if the request does not hold them too, since a program may quote it."""
        said, asked = self.said.lower(), asked.lower()

        def says(words: str | re.Pattern[str]) -> re.Match[str] | None:
            return next((each for each in re.finditer(words, said) if each[0] not in asked), None)

        stated = self.status or (int(found[1]) if (found := says(_STATUS)) else None)
        meant = next((status for status, words in _STATUS_MEANT.items() if says(words)), None)
        status = meant if meant == 402 else stated or meant
        complaint = read_complaint(status or 500, {}, self.said.encode())
        if wait := says(_WAIT):
            complaint = replace(complaint, retry_after=float(wait[1]))
        trouble, advice = classify(
            complaint, asked, "the program's login or key", "check the model's name"
        )
        if trouble is Trouble.PASSING and says(_UNREACHABLE):
            trouble = Trouble.UNREACHABLE
        elif trouble is Trouble.PASSING and says(_MISUSED):
            trouble, advice = Trouble.FATAL, "check the options, and update the program"
        message = "; ".join(filter(None, (clip(" ".join(complaint.message.split()), 500), advice)))
        return BackendError(trouble, message, complaint.retry_after, self.usage)


def without_keys(text: str) -> str:
    return _KEY.sub(HIDDEN, redact(text))


def no_answer(ending: Ending) -> Exception:
    """Explain a run by the last thing that the program said."""
    lines = redact(readable(ending.stderr.strip() or ending.stdout.strip())).splitlines()
    said = " ".join(lines[-LAST_LINES:])[-LAST_CHARACTERS:]
    failed = Failed(f"{ending}: {said or 'it said nothing'}")
    if ending.code in (126, 127):  # a shell, or `env`, could not run what it was asked to
        fix = "make it executable (chmod +x)" if ending.code == 126 else "install what is missing"
        return BackendError(Trouble.FATAL, f"{failed.said}; {fix}")
    return failed


def refusal(usage: Usage) -> BackendError:
    return BackendError(Trouble.ITEM, "the model refused", usage=usage)
