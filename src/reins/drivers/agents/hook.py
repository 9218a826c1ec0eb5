"""The Stop hook: whether an agent may end its turn, and what it is told if it may not.

Claude Code, Codex and Gemini CLI send the same event and read the same reply. They all let the
agent go when a hook fails, so every fault here has to become a reply.
"""

import os
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.drivers.agents import workers
from reins.drivers.manual import next_turn
from reins.drivers.outcomes import AllClaimed, Prompt
from reins.drivers.session import Session
from reins.errors import ReinsError, explain
from reins.ledger import claims, reports
from reins.redact import redact
from reins.text import clip, encodable, one_line, plural

PATIENCE = 3  # refusals with no judged answer between them; Claude Code itself gives up after 8
LONGEST_REASON = 9_000  # characters; Codex cuts the middle out of a hook's text past 10,000


class Event(Struct):
    session_id: str = ""
    stop_hook_active: bool = False  # this stop follows a refused one


class Reply(Struct, omit_defaults=True, rename="camel"):
    decision: str | None = None
    reason: str | None = None  # for the agent
    system_message: str | None = None  # for the person


class _Errand(Struct):
    """Why the agent should go on."""

    mark: str  # stays the same for as long as the agent gets nowhere
    summary: str
    instructions: str
    patience: int = PATIENCE
    claim: str | None = None


def read_event(data: bytes) -> Event:
    """An unreadable event is no reason to let the agent go."""
    try:
        return msgspec.json.decode(data, type=Event)
    except ValueError, msgspec.DecodeError, RecursionError:
        return Event()


def on_stop(
    event: Event,
    open_session: Callable[[], AbstractContextManager[Session]],
    invocation: Callable[[Path], str],
    place: Path,
) -> Reply:
    """Refuse the stop while work remains. `place` tells this quest from the session's others."""
    memory = _Memory(f"{event.session_id} {place}")
    try:
        with open_session() as session:
            errand = _errand(session, event, invocation(session.folder))
            if errand is None:
                memory.forget()
                return _finished(reports.status(session.ledger))
    except Exception as error:
        errand = _trouble(error)
    if memory.may_refuse(errand, event):
        return Reply("block", encodable(f"{errand.summary}\n\n{errand.instructions}"))
    memory.forget()
    if errand.claim:
        with suppress(ReinsError), open_session() as session:
            workers.release_all(session, errand.claim)
    return Reply(system_message=encodable(f"{errand.summary} The agent was let go."))


def _errand(session: Session, event: Event, command: str) -> _Errand | None:
    claim = _claim(session, event)
    try:
        prompt = next_turn(session, claim=claim)
    except AllClaimed as error:
        resume = (
            f"If one of those names is yours, go on with `{command} next --claim NAME`."
            " Otherwise stop, and say that others are still at work."
        )
        return _Errand("claimed", f"The reins quest is {error}.", resume, patience=1)
    if prompt is None:
        return None
    remaining = plural(reports.tally(session.ledger)["TODO"], "item")
    return _Errand(
        # Not the turn's number: an answer that could not be judged adds a turn, but no progress.
        workers.short(f"{prompt.key} {prompt.round} {prompt.tries_left}"),
        f"The reins quest is not finished: {remaining} to go.",
        _briefing(prompt, claim, command),
        claim=claim,
    )


def _claim(session: Session, event: Event) -> str:
    """Go on with the item that this agent holds through its own MCP server, if it holds one."""
    own = [name for name in claims.holders(session.ledger) if name.startswith(workers.family())]
    return own[0] if len(own) == 1 else f"agent-{workers.short(event.session_id)}"


def _briefing(prompt: Prompt, claim: str, command: str) -> str:
    turn = {"key": prompt.key, "round": prompt.round, "turn": prompt.turn, "claim": claim}
    flags = shlex.join(word for name, value in turn.items() for word in (f"--{name}", str(value)))
    hand_in = (
        "For this task your working folder is the one below, and not the project's.\n"
        f"# Edit the files in {prompt.tree}, then run:\n{command} submit {flags}"
        if prompt.tree
        else f"# Send the answer on stdin to:\n{command} submit {flags} --in -"
    )
    ask_again = f"`{command} next --claim {claim}`"
    parts = [
        f"# {one_line(prompt.key)}: turn {prompt.turn}, tries left: {prompt.tries_left}",
        prompt.system,
        prompt.prompt,
        hand_in,
        "The reins `submit` tool takes the same arguments. A reply in the chat is not judged."
        f" Then go on with {ask_again}, or the `next` tool with that claim, until nothing remains.",
    ]
    whole = "\n\n".join(filter(None, parts))
    if len(whole) > LONGEST_REASON:
        return f"The next prompt is too long to show here. Run {ask_again}, and do as it says."
    return whole


def _trouble(error: Exception) -> _Errand:
    return _Errand(
        "trouble",
        f"The reins quest is not finished, and cannot go on: {clip(redact(explain(error)), 2000)}.",
        "If a change of yours caused this, undo it. Otherwise stop, and tell the user this message."
        " Do not amend, skip or rescan to get past it: those are the user's decisions.",
    )


def _finished(status: reports.Status) -> Reply:
    if not status.unresolved:
        return Reply()
    return Reply(
        system_message=f"Nothing remains of the reins quest, but {status.unresolved:,} of its"
        f" {plural(status.total, 'item')} did not pass; see `reins status`."
    )


class _Memory:
    """The refusals since an agent last got anywhere; not in the quest, which may be broken."""

    def __init__(self, name: str) -> None:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        self._path = state / "reins/stops" / workers.short(name)

    def may_refuse(self, errand: _Errand, event: Event) -> bool:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            marks = self._path.read_text(errors="replace").split()
            marks = [mark for mark in marks if mark == errand.mark]
            self._path.write_text(" ".join([*marks, errand.mark]))
        except OSError:
            return not event.stop_hook_active  # with no count, only once is sure not to trap it
        return len(marks) < errand.patience

    def forget(self) -> None:
        with suppress(OSError):
            self._path.unlink()
