"""What the writer of a quest is shown of how it meets a model."""

import json

from support import CONTACTS, Response, completion, contacts, right

from reins import Quest

TICKETS = """
manual = "Sort the ticket. {manual}"
task = "{{{{ text }}}}"
items = {{ from = "items.jsonl", key = "id" }}
rules = [{{ id = "kind", check = "one_of", values = ["refund", "late", "other"] }}]
"""
READER = """
def listed(item, answer):
    open("data/hosts.txt").close()
"""


def test_check_names_the_choices_that_no_prompt_does(folder):
    def notes(manual):
        folder.write("quest.toml", TICKETS.format(manual=manual))
        return folder.run("check", "--json", code=0).json["notes"]

    folder.write("items.jsonl", [{"id": "a", "text": "It is late."}, {"id": "b", "text": "Hi."}])
    [note] = notes("Say refund if they want one.")
    assert note.startswith("`kind` allows 'other', which a model is not told")
    assert notes("Say Refund, Late or Other.") == []


def test_the_log_holds_the_schema_that_the_backend_was_given(folder, server):
    optional = CONTACTS.replace('field = "email"', 'field = "email"\noptional = true')
    folder.write("quest.toml", optional.replace('"string"', '["string", "null"]'))
    folder.write("items.jsonl", contacts(1))
    replies = iter([right(0).replace("user0", "usr0"), right(0)])
    server.respond = lambda received: Response(body=completion(next(replies)))
    folder.run("loop", "--model", "openai:fake?narrow=true", code=0)
    plain, narrowed = (turn["schema"] for turn in folder.log("k0"))
    assert narrowed["properties"]["email"]["enum"] == ["user0@mill.example", None]
    assert "enum" not in json.dumps(plain)
    assert Quest.load(folder.path).log("k0")[1].schema == narrowed


def test_a_rule_that_looks_for_its_file_in_the_working_directory_is_told_so(folder):
    folder.write("quest.toml", CONTACTS + '[[rules]]\nid = "listed"\ncheck = "rules.py:listed"')
    folder.write("rules.py", READER)
    folder.write("items.jsonl", contacts(1))

    def said():
        return folder.run("try", "--in", "-", stdin=right(0), code=5).err

    assert "FileNotFoundError" in said()
    assert "__file__" not in said()
    folder.write("data/hosts.txt", "mill.example")
    assert "(rules.py:3); that path starts at the working directory" in said()
    assert "Path(__file__).parent / 'data/hosts.txt'" in said()
