"""Completion as bash itself asks for it."""

import shlex
import subprocess

import pytest
from support import CONTACTS, WRONG, contacts


def offered(line, where):
    words = [*shlex.split(line), *([""] if line.endswith(" ") else [])]
    script = f"""
        eval "$(_REINS_COMPLETE=bash_source reins)"
        compopt() {{ echo "$2"; }}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _reins_completion reins
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    ran = subprocess.run(["bash", "-c", script], cwd=where, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("reins su", ["submit"]),
        ("reins loop --max-c", ["--max-cost"]),
        ("reins init l", ["licenses"]),
        ("reins list --state ", ["TODO", "PASS", "REVIEW", "DONE", "SKIPPED", "BLOCKED"]),
        ("reins export --state p", ["pass"]),
        ("reins export --format js", ["jsonl", "json"]),
        ("reins scan ", ["default"]),  # which is bash's own completion of files
        ("reins -C ", ["dirnames"]),
        ("reins log ", []),
    ],
)
def test_outside_a_quest(tmp_path, line, expected):
    assert offered(line, tmp_path) == expected


def test_keys_and_root_causes_come_from_the_ledger_alone(folder):
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", [*contacts(12), {"id": "k1$(touch x)", "text": ""}])
    folder.run("scan", code=0)
    folder.submit("k0", WRONG, code=1)
    folder.write("quest.py", "open('ran', 'w')")
    assert offered("reins submit --key k1", folder.path) == ["k1", "k10", "k11"]
    assert offered("reins -C quest retry --cause ", folder.path.parent) == ["email-format"]
    assert not (folder.path / "ran").exists()
