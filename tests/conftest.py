import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support import CONTACTS, Folder, Server, contacts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    """A test must never reach a real service with the developer's own key."""
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL", "OLLAMA_HOST")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(autouse=True)
def own_programs(monkeypatch):
    """Quests that run `python`, `mypy` or `reins` get this environment's, active or not."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("REINS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "quest")


@pytest.fixture
def quest(folder):
    """The contacts quest with three items, scanned."""
    folder.write("quest.toml", CONTACTS)
    folder.write("items.jsonl", contacts(3))
    folder.run("scan", code=0)
    return folder


@pytest.fixture
def server(monkeypatch):
    started = Server()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{started.url}/v1")
    yield started
    started.stop()
