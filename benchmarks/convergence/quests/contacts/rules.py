from reins import Fact


def email_missed(item, answer):
    """A note with an @ in it is not said to have no address."""
    if answer["email"] is None and "@" in item["text"]:
        yield Fact("email", "the address in the note", None)
