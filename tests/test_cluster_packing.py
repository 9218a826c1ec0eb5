"""What `--ray` sends, and how it waits, as far as that can be seen without starting it."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from cluster_support import KEY
from support import CONTACTS, contacts, wait_until

import reins
from reins import ReinsError
from reins.drivers.cluster.parcel import Refused, pack, version
from reins.drivers.cluster.resources import Needs
from reins.quest.cluster import ClusterSettings
from reins.quest.draft import draft_in
from reins.threads import Abandoned, Job


def packed(folder, table=""):
    """Return the names of the files that go, and of those that get a stand-in."""
    folder.write("quest.toml", f"{CONTACTS}[cluster]\n{table}")
    folder.write("items.jsonl", contacts(1))
    parcel = pack(draft_in(folder.path).define(), None)
    sent = {str(Path(name).relative_to(folder.path)) for name in parcel.files}
    return sent - {"quest.toml"}, set(parcel.withheld) - {"items.jsonl", "results.jsonl"}


def test_files_with_keys_stay_behind(folder, monkeypatch):
    monkeypatch.setenv("MILL_TOKEN", "of-no-known-shape-7731")
    harmless = ["banned.txt", "secretary.txt", "answer_key.json", ".flake8", "web/.eslintrc.json"]
    keys = dict.fromkeys(["credentials.json", "secrets/mill", "token.txt", ".netrc"], "") | {
        "run.sh": f"export OPENAI_API_KEY={KEY}",
        "notes.md": "of-no-known-shape-7731",
        "account.json": "-----BEGIN PRIVATE KEY-----",
    }
    unseen = [".env", "prod.env", ".aws/config", "tools/pyvenv.cfg"]
    for name, text in (
        dict.fromkeys([*harmless, *unseen], "risk-of-a-long-word-99999") | keys
    ).items():
        folder.write(name, text)
    assert packed(folder) == (set(harmless), set(keys))
    assert packed(folder, 'send = [".aws", "*.md"]')[0] == {*harmless, ".aws/config", "notes.md"}
    with pytest.raises(ReinsError, match=r"`send`: no file matches 'note\.md'"):
        packed(folder, 'send = ["note.md"]')


def test_links_take_nothing_that_would_not_go(folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "diary.txt").touch()
    folder.write("words.txt", "")
    folder.write(".env", "")
    links = {"same.txt": "words.txt", "env.txt": ".env", "far.txt": outside / "diary.txt"}
    for name, target in (links | {"again": ".", "once-more": "."}).items():
        (folder.path / name).symlink_to(target)
    assert packed(folder) == ({"words.txt", "same.txt"}, {"env.txt", "far.txt"})
    (folder.path / "data").symlink_to(outside)
    with pytest.raises(ReinsError, match="data is a link out of it"):
        packed(folder)
    assert "data/diary.txt" in packed(folder, 'send = ["data"]')[0]
    assert "data/diary.txt" not in packed(folder, 'leave = ["data"]')[0]


def test_a_clone_with_other_checks_is_another_version(tmp_path):
    def version_there():
        code = "from reins.drivers.cluster.parcel import version; print(version())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)

    clone = shutil.copytree(Path(reins.__file__).parent, tmp_path / "reins")
    assert version_there().strip() == version()
    with (clone / "checks/dates.py").open("a") as file:
        file.write("LENIENT = True\n")
    assert version_there().strip() != version()


def test_a_judge_that_is_broken_off_does_not_keep_the_loop_from_leaving():
    connection = pytest.importorskip("reins.drivers.cluster.connection").Connection()
    job = Job(lambda: connection.call(int), print)
    judge = threading.Thread(target=pytest.raises, args=(Abandoned, job.run), daemon=True)

    def break_off_as_it_waits():
        judge.start()
        wait_until(lambda: sys._current_frames()[judge.ident].f_code.co_name == "__enter__")
        job.abandon()

    connection.call(break_off_as_it_waits)
    judge.join()
    leaving = threading.Thread(target=connection.close, daemon=True)
    leaving.start()
    wait_until(lambda: not leaving.is_alive())
    with pytest.raises(ReinsError, match="has left"):
        connection.call(int)


def test_a_password_in_a_packages_address_is_kept_from_ray(folder):
    with pytest.raises(ReinsError, match=r"`runtime_env\.pip` holds a key"):
        packed(folder, "runtime_env.pip = ['git+https://ana:sesame@git.example/a']")


def test_the_wait_for_a_node_ends(monkeypatch):
    census = pytest.importorskip("reins.drivers.cluster.census")
    monkeypatch.setattr(census, "FRESH_SECONDS", 0)
    living = {"a": {"CPU": 1}}
    watch = census.Census(SimpleNamespace(nodes=living.copy), Needs(ClusterSettings(), True))
    living.clear()
    assert watch.nodes() == {}
    monkeypatch.setattr(census, "LACK_SECONDS", 0)
    with pytest.raises(Refused, match="the cluster is lost"):
        watch.nodes()
