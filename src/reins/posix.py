"""Every call that only POSIX systems have."""

import atexit
import fcntl
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from subprocess import Popen

SHELL = ("/bin/sh", "-c")
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# For Popen: the program gets no terminal, and so no Ctrl-C.
OWN_SESSION: dict[str, Any] = {"start_new_session": True}
# The second `read` returns when its pipe closes, which the system does however this process dies.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'
_running: set[Popen[bytes]] = set()


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """Open a file under a lock that the system lifts when this process dies, however it dies."""
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except BlockingIOError:
            is_ours = False
        yield is_ours


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. One that is replaced keeps its permissions."""
    unfinished = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with unfinished.open("wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), path.stat().st_mode)
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def die_in(seconds: float | None) -> None:
    """Have the system end this process, whatever it is doing. A later call replaces the time."""
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


@contextmanager
def process_group(words: Sequence[str], **options: Any) -> Iterator[Popen[bytes]]:
    """Start a program with no terminal. It and all that it starts end with the block, or with us.

    Only a process that has left the group, and whose parents have ended, is out of reach.
    """
    from subprocess import DEVNULL, PIPE, Popen

    with ExitStack() as stack:
        quiet: dict[str, Any] = {"stdout": DEVNULL, "stderr": DEVNULL, "env": {}, "bufsize": 0}
        watchdog = Popen([*SHELL, _WATCHDOG], stdin=PIPE, **OWN_SESSION, **quiet)
        stack.enter_context(watchdog)
        stack.callback(watchdog.kill)
        leader = stack.enter_context(Popen(words, **OWN_SESSION, **options))
        stack.callback(kill_group, leader)
        _running.add(leader)
        assert watchdog.stdin
        watchdog.stdin.write(b"%d\n" % leader.pid)
        yield leader


def kill_group(leader: Popen[bytes]) -> None:
    groups = {leader.pid}
    if leader.poll() is None:
        groups |= _groups_under(leader.pid)
    for group in groups:
        # macOS denies permission for a group in which all have ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    _running.discard(leader)


def _groups_under(pid: int) -> set[int]:
    """Coding agents, and `timeout`, give the commands that they run groups of their own."""
    import psutil

    groups = set()
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(OSError):
                groups.add(os.getpgid(child.pid))
    return groups


@atexit.register
def _kill_all() -> None:
    """Daemon threads never reach the end of their blocks."""
    for leader in list(_running):
        kill_group(leader)


os.register_at_fork(after_in_child=_running.clear)
