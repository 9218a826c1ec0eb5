"""reins works outside its checkout, installed from a wheel or from a git URL."""

import json
import shutil
import subprocess
import sys
import venv

import pytest
from support import ROOT

pytestmark = pytest.mark.real


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_and_loop(tmp_path, server, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    venv.create(tmp_path / "env", with_pip=True)
    run(tmp_path / "env/bin/pip", "install", "--quiet", requirement)
    reins = tmp_path / "env/bin/reins"
    (package,) = tmp_path.glob("env/lib/*/site-packages/reins")
    assert (package / "py.typed").is_file()
    assert (package / "quest/quest.schema.json").read_text() == run(reins, "schema")
    for name in ("contacts", "licenses"):
        run(reins, "init", name, cwd=tmp_path)
        assert not (tmp_path / name / ".reins").exists()
        run(reins, "check", cwd=tmp_path / name)
    server.answer = lambda prompt: '{"email": "orders@oldmill.example"}'
    status = json.loads(
        run(reins, "loop", "--model", "openai:fake", "--json", cwd=tmp_path / "contacts")
    )
    assert (status["remaining"], status["states"]["PASS"], status["states"]["DONE"]) == (0, 1, 7)
