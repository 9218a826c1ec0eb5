import re

from reins import Fact


def as_told(item, answer):
    """The old word is gone and the new one is there, or there was nothing to change."""
    edited, old, new = answer["edited"], item["old"], item["new"]
    if not has(item["text"], old):
        if edited is not None:
            yield Fact("edited", f"null, as the message lacks the word {old}", edited, must_be=None)
    elif edited is None:
        yield Fact("edited", "the edited message", edited)
    elif has(edited, old):
        yield Fact("edited", f"the message without the word {old}", edited)
    elif new and not has(edited, new):
        yield Fact("edited", f"the message with the word {new}", edited)


def has(text, word):
    return re.search(rf"\b{word}\b", text, re.IGNORECASE)
