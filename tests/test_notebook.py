"""The Python API in real IPython cells, with items from pandas and results back in it."""

import json
import subprocess
import sys

import pytest

pytest.importorskip("IPython")
pytest.importorskip("pandas")

RUN_CELLS = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

shell, shown = InteractiveShell.instance(), {}
for name, cell in json.load(sys.stdin).items():
    with capture_output() as captured:
        shell.run_cell(cell)
    shown[name] = captured.stdout + "".join(each.data["text/plain"] for each in captured.outputs)
json.dump(shown, sys.stdout)
"""
DECLARE = 'quest = Quest(task="{{ text }}", items=frame, key="n", answer={"type": "object"})'
RULE = """
@quest.rule
def stars(item, answer):
    if str(answer["stars"]) not in item["text"]:
        yield Fact("stars", "as in the text", answer["stars"])
"""
CELLS = {
    "start": """
import pandas as pd
from reins import Fact, Quest
frame = pd.DataFrame({"n": [70, 90], "text": ["4 stars", "2 stars"]}).set_index("n")
model = lambda request: {"stars": int(request.prompt[0])}
""",
    "declare": DECLARE,
    "rule": RULE,
    "number as key": 'quest.try_answer({"stars": 2}, key=90).verdict',
    "try": "quest.try_items(1, model, key=90)",
    "submit": "quest.scan(); quest.submit(70, {'stars': 4}); quest.next(90).key",
    "oops": "@quest.rule\ndef oops(item, answer):\n    yield answer.stars",
    "error": "quest.try_answer({'stars': 4})",
    "check": "quest.add_rule('few', 'range', field='stars', max=1)",
    "check edited": "quest.add_rule('few', 'range', field='stars', max=5); quest.rules()[-1]",
    "unknown rule": "quest.remove_rule('ops')",
    "remove": "quest.remove_rule('oops'); quest.remove_rule('few')",
    "interrupted": """
import _thread, time
quest.loop(lambda request: _thread.interrupt_main() or time.sleep(0.3) or 1 / 0, jobs=1)
""",
    "loop": "quest.loop(model, progress=False)",
    "join": 'frame.join(pd.DataFrame(quest.table()).set_index("n")["answer.stars"]).to_csv()',
    "data": "quest.log(70)[0].answer, sorted(case.item['n'] for case in quest.sample(2))",
    "described": "for each in quest.check(), quest.probe(), quest.log(70): display(each)",
    "compared": "quest.try_models([model, lambda request: {'stars': 0}], 2)",
    "declare again": f"{DECLARE}\nquest.next()",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    ran = subprocess.run(
        [sys.executable, "-c", RUN_CELLS],
        input=json.dumps(CELLS),
        cwd=folder,
        env={"IPYTHONDIR": str(folder / ".ipython")},
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(ran.stdout)


def test_the_index_can_be_the_key_and_results_join_on_it(shown):
    assert r"n,text,answer.stars\n70,4 stars,4\n90,2 stars,2\n" in shown["join"]


def test_a_key_may_be_given_as_a_number(shown):
    assert "'PASS'" in shown["number as key"]
    assert "'90'" in shown["submit"]


def test_results_read_as_the_commands_print_them(shown):
    assert "# 90\nTurn 1" in shown["try"]
    assert "0 of 2 items remaining" in shown["loop"]
    assert "On the whole quest, 2 items" in shown["compared"]
    for words in ("quest is valid", "spoiled answer", "Turn 1, by submit"):
        assert words in shown["described"]


def test_answers_and_items_are_plain_data(shown):
    assert "({'stars': 4}, [70, 90])" in shown["data"]


def test_an_error_shows_the_users_lines_alone(shown):
    assert "quest.try_answer(" in shown["error"]
    assert "rule `oops` could not judge" in shown["error"]
    assert "api.py" not in shown["error"]


def test_an_interrupt_shows_the_users_line_alone(shown):
    assert "quest.loop(" in shown["interrupted"]
    assert "KeyboardInterrupt: everything recorded is safe" in shown["interrupted"]
    assert "threading.py" not in shown["interrupted"]


def test_running_an_edited_cell_replaces_a_ready_made_check(shown):
    assert "at most 5" in shown["check edited"]


def test_removing_a_rule_restores_the_revision(shown):
    assert "did you mean `oops`" in shown["unknown rule"]
    assert "changed" not in shown["loop"]


def test_declaring_the_quest_again_names_the_rules_that_it_lost(shown):
    assert "it now lacks stars(), so run those cells again" in shown["declare again"]
