"""A real Ray cluster with no way out, whose nodes cannot see the quests' folders.

Run as a program, this file is that cluster: it obeys one line of stdin at a time.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from support import WRONG, Ran, Server, number_in, solve

from reins import posix

KEY = "sk-dummy-4f9a1c7e2b8d6035aa17"
TOOLS = f"{Path(sys.executable).parent}:{os.defpath}:/usr/sbin:/sbin"


def stumble(prompt):
    """Every third item is wrong at first, and every sixth for good."""
    number = number_in(prompt)
    is_wrong = number % 6 == 5 or (number % 3 == 0 and "FAIL" not in prompt)
    return WRONG if is_wrong else solve(prompt)


def turns_of(folder):
    kept = ("system", "prompt", "raw", "verdict", "root_cause", "facts", "error", "model")
    keys = sorted(row["key"] for row in folder.results())
    return {key: [[turn[name] for name in kept] for turn in folder.log(key)] for key in keys}


def results_of(folder):
    kept = ("state", "answer", "candidate", "tries", "facts")
    return sorted([row["key"], *(row[name] for name in kept)] for row in folder.results())


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def sealed_home():
    """Yield a folder and an environment for Ray. The path is short, since sockets lie under it."""
    can_seal = all(shutil.which(tool, path=TOOLS) for tool in ("ip", "nsenter", "unshare"))
    if not find_spec("ray") or not can_seal or subprocess.call(["unshare", "-rnm", "true"]):
        pytest.skip("needs the `ray` extra, ip, nsenter, and the right to make namespaces")
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        variables = {"PATH": TOOLS, "HOME": home, "RAY_TMPDIR": home}
        variables |= {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": os.getenv("PYTHONPATH", "")}
        variables["RAY_raylet_start_wait_time_s"] = "120"  # for a busy machine
        yield Path(home), variables


def sealed(command, before="true"):
    script = f'ip link set lo up && {before} && exec "$@"'
    return ["unshare", "-rnm", "sh", "-c", script, "sh", *map(str, command)]


class Cluster(ExitStack):
    """A head that takes no work, and the nodes `a` and `b`, which have a core each."""

    def start(self):
        self.home, variables = self.enter_context(sealed_home())
        self.quests = self.home / "quests"
        self.quests.mkdir()
        command = sealed([sys.executable, __file__], f"mount -t tmpfs none {self.quests}")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = self.enter_context(posix.process_group(command, env=variables, **pipes))
        self.address, url = self.ask("hello")
        # Only the loop is given these.
        self.variables = variables | {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}

    def ask(self, line):
        print(line, file=self._process.stdin, flush=True)
        answers = (said for said in self._process.stdout if said.startswith("= "))
        answer = next(answers, None)
        assert answer, "the cluster died; see its stderr"
        return json.loads(answer[2:])

    def spawn(self, *arguments):
        """Start Python on the cluster's network, with our own view of the disk."""
        enter = ["nsenter", "-t", self._process.pid, "-U", "-n", "--preserve-credentials"]
        variables = self.variables | {"REINS_CACHE": os.environ["REINS_CACHE"]}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*map(str, (*enter, sys.executable, *arguments))]
        process = subprocess.Popen(command, env=variables, **pipes)
        self.callback(process.kill)
        return process

    def start_loop(self, folder, *options):
        return self.spawn("-m", "reins", "-C", folder.path, "loop", "--ray", self.address, *options)

    def loop(self, folder, *options, code=0):
        return finished(self.start_loop(folder, *options), code)


def finished(process, code=0):
    out, err = process.communicate(timeout=240)
    assert process.returncode == code, err
    assert "Traceback" not in err
    return Ran(code, out, err)


def serve():
    from ray.cluster_utils import Cluster

    server, cluster, nodes = Server(), Cluster(), {}
    server.answer = stumble
    small = {"object_store_memory": 80_000_000}
    cluster.add_node(num_cpus=0, include_dashboard=False, **small)

    def add(name):
        nodes[name] = cluster.add_node(num_cpus=1, resources={name: 1}, **small)

    def received():
        calls, server.received = server.received, []
        return [[call.headers["Authorization"], call.body] for call in calls]

    orders = {
        "hello": lambda: [cluster.address, server.url],
        "add": add,
        "kill": lambda name: cluster.remove_node(nodes.pop(name), allow_graceful=False),
        "id": lambda name: nodes[name].node_id,
        "received": received,
    }
    add("a")
    add("b")
    for line in sys.stdin:
        order, *arguments = line.split()
        print("=", json.dumps(orders[order](*arguments)), flush=True)


if __name__ == "__main__":
    serve()
