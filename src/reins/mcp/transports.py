"""Serving the tools to one client on stdio, or over HTTP to any that has the token."""

import hmac
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from pydantic import AnyHttpUrl

from reins import posix
from reins.drivers.agents import workers
from reins.errors import ReinsError
from reins.mcp.live import LiveQuest
from reins.mcp.tools import Tools, server_for

TOKEN_VARIABLE = "REINS_MCP_TOKEN"
SHORTEST_TOKEN = 16
INTERRUPTED = 130


def serve_stdio(quest: LiveQuest, longest_answer: int) -> None:
    client = workers.new_name(workers.family())

    def release() -> None:
        with suppress(ReinsError), quest.session() as session:
            workers.release_all(session, client)

    def leave_at_once(*_: object) -> None:
        # The SDK would wait for stdin to close, and the client's next signal is SIGKILL.
        release()
        os._exit(INTERRUPTED)

    for number in posix.ENDING_SIGNALS:
        signal.signal(number, leave_at_once)
    try:
        server_for(Tools(quest, longest_answer, client)).run("stdio")
    finally:
        release()


class _OneToken:
    def __init__(self) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if len(self._token) < SHORTEST_TOKEN or not self._token.isascii():
            raise ReinsError(
                f"HTTP needs a token of {SHORTEST_TOKEN} or more ASCII characters;"
                f" set one with `export {TOKEN_VARIABLE}=$(openssl rand -hex 32)`"
            )

    async def verify_token(self, token: str) -> AccessToken | None:
        if hmac.compare_digest(token.encode(), self._token.encode()):
            return AccessToken(token=token, client_id="agent", scopes=[])
        return None


def serve_http(
    quest: LiveQuest, longest_answer: int, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` gets the URL as soon as clients can connect."""
    verifier = _OneToken()
    with _listen(host, port) as listener:
        origin = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        # The SDK asks for an issuer, but with no OAuth routes it never names or calls one.
        auth = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
        server = server_for(Tools(quest, longest_answer, None), token_verifier=verifier, auth=auth)
        app = server.streamable_http_app(
            host=host,
            stateless_http=True,
            json_response=True,
            max_request_body_size=2 * longest_answer,
        )
        # No access log: it would hold a token that a client put in its URL.
        config = uvicorn.Config(app, access_log=False, log_level="warning", ws="none")
        announce(f"{origin}/mcp")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise ReinsError(
            f"cannot listen on {host}:{port}: {error}; give another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
