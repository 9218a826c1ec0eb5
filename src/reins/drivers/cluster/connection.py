"""Joining a Ray cluster, or starting one that nobody else can reach."""

import logging
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import ray
from ray._private import ray_constants

from reins.errors import ReinsError
from reins.redact import redact
from reins.threads import Lock

LOCAL = "local"
CONNECT_SECONDS = 10
# The first is how Ray keeps to loopback on a Mac. It has no other switch for that.
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# By default a worker is handed back after half a second, and getting it again takes a fifth of one.
_LEASE = {"RAY_worker_lease_timeout_milliseconds": "10000"}


class Connection:
    """Every call to Ray is made through this: one that came too late would start a new cluster."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._is_open = True

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with self._lock:
            if not self._is_open:
                raise ReinsError("the loop has left the cluster")
            return function(*arguments, **options)

    def close(self) -> None:
        with self._lock:
            self._is_open = False

    def nodes(self) -> dict[str, dict[str, float]]:
        """Return the resources of each living node, by its id."""
        return {node["NodeID"]: node["Resources"] for node in self.call(ray.nodes) if node["Alive"]}


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    """A connection that the caller's own program has made is used, and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _join(address, stack)
        elif address not in ("auto", ray.get_runtime_context().gcs_address):
            raise ReinsError(
                'this program is connected to Ray already; give ray="auto" to use that'
            )
        connection = Connection()
        stack.callback(connection.close)
        yield connection


def _join(address: str, stack: ExitStack) -> None:
    host, _, port = address.rpartition(":")
    if "://" in address or not (address in (LOCAL, "auto") or port.isdecimal()):
        raise ReinsError("--ray takes `local`, `auto`, or HOST:PORT of the head, on a cluster node")
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    stack.enter_context(mock.patch.dict(os.environ, _LEASE | os.environ))
    if address == LOCAL:
        stack.enter_context(mock.patch.dict(os.environ, _PRIVATE))
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        options["include_dashboard"] = False
        if "RAY_TMPDIR" not in os.environ:  # or each run would leave its logs behind
            home = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)
            options["_temp_dir"] = stack.enter_context(home)
    stack.callback(ray.shutdown)
    on_term = signal.getsignal(signal.SIGTERM)
    try:
        if port.isdecimal():  # Ray would go on trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        ray.init(address, **options)
    except Exception as error:
        said = redact(" ".join(str(error).split()))
        if address == "auto" and isinstance(error, ConnectionError):
            said = "no cluster is running here"  # Ray's own words advise a flag that we lack
        raise ReinsError(
            f"cannot join Ray at {address}: {said} (`--ray local` starts a cluster here)"
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term)  # Ray's would drop the calls in flight
