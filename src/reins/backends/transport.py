"""The one HTTP transport: a request goes out once, and a reply of bounded size comes back.

pyreqwest speaks HTTP on a thread of its own, which leaves the event loop a sixth of the work that
aiohttp would give it. That thread goes on waiting for a reply when its caller is cancelled, so it
is given the deadline too: a server stops working on a call only once the connection closes.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache

from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import BuilderError, DetailedPyreqwestError, RequestTimeoutError
from pyreqwest.http import Url
from pyreqwest.proxy import ProxyBuilder
from pyreqwest.response import Response
from yarl import URL

from reins.backends.backend import BackendError, TimedOut, Trouble
from reins.backends.endpoint import Endpoint
from reins.errors import QuestError

MAX_REPLY_BYTES = 32_000_000
CONNECT_SECONDS = 30.0
IDLE_SECONDS = 4.0  # less than the five after which uvicorn and Node close a connection
_NAME_AUTHORITY = "name your certificate authority's file in SSL_CERT_FILE"


class Transport:
    """`shown` makes a failure's message, which may quote the other side, fit to be shown."""

    def __init__(
        self,
        endpoint: Endpoint,
        headers: dict[str, str],
        shown: Callable[[str], str],
        timeout: float | None = None,
    ) -> None:
        if "Authorization" in headers and (endpoint.base.user or endpoint.base.password):
            raise QuestError(
                f"{endpoint.service.address_name} holds a password and {endpoint.key_name} a key,"
                " but only one can be sent; remove the other"
            )
        self._shown = shown
        self._timeout = timeout
        self._server = endpoint.base.origin()
        self._proxy = endpoint.proxy()
        builder = (
            ClientBuilder()
            .user_agent("reins")
            .default_headers({"Content-Type": "application/json", **headers})
            .follow_redirects(False)  # one could carry the key and the item to another host
            .connect_timeout(timedelta(seconds=CONNECT_SECONDS))
            .pool_idle_timeout(timedelta(seconds=IDLE_SECONDS))
            .no_proxy()
        )
        if timeout:
            builder.timeout(timedelta(seconds=timeout))
        if self._proxy:
            builder.proxy(ProxyBuilder.all(str(self._proxy)))
        if all(url.scheme == "http" for url in (self._server, self._proxy) if url):
            # No certificate will be seen, so a system that has no authorities needs none.
            builder.danger_accept_invalid_certs(True)
        try:
            self._client = builder.build()
        except BuilderError as error:
            raise BackendError(Trouble.FATAL, f"{_causes(error)[-1]}; {_NAME_AUTHORITY}") from None
        except RuntimeError:
            problem = "a process forked after a loop cannot make calls; start it with `spawn`"
            raise BackendError(Trouble.FATAL, problem) from None

    async def close(self) -> None:
        await self._client.close()

    async def send(self, method: str, url: URL, body: bytes = b"") -> tuple[Response, bytes]:
        request = self._client.request(method, _parsed(url)).body_bytes(body)
        try:
            async with request.build_streamed() as response:
                data = await response.body_reader.read(MAX_REPLY_BYTES + 1) or b""
        except DetailedPyreqwestError as error:
            if self._timeout and isinstance(error, RequestTimeoutError) and _connected(error):
                raise TimedOut(self._timeout) from None
            trouble, problem = self._failure(error)
            raise BackendError(trouble, self._shown(problem)) from None
        if len(data) > MAX_REPLY_BYTES:
            problem = f"the reply is larger than {MAX_REPLY_BYTES:,} bytes"
            raise BackendError(Trouble.PASSING, problem)
        return response, bytes(data)

    def _failure(self, error: DetailedPyreqwestError) -> tuple[Trouble, str]:
        cause, server = _causes(error)[-1], self._server
        if "CaUsedAsEndEntity" in cause:
            return Trouble.FATAL, (
                f"the certificate of {server} is marked as an authority's, which a server's may not"
                " be; make it again with `basicConstraints=CA:FALSE`, and name it in SSL_CERT_FILE"
            )
        if cause.startswith("invalid peer certificate"):
            problem = f"the certificate of {server} is not trusted ({cause}); {_NAME_AUTHORITY}"
            return Trouble.FATAL, problem
        if cause.startswith("tunnel error"):
            return (
                Trouble.FATAL if "authorization" in cause else Trouble.UNREACHABLE,
                f"the proxy did not connect to {server} ({cause}); check HTTPS_PROXY",
            )
        if not _connected(error):
            place = f"the proxy {self._proxy.origin()}" if self._proxy else server
            if cause.startswith("Connection refused"):
                cause = "connection refused; is it running?"
            return Trouble.UNREACHABLE, f"cannot connect to {place}: {cause}"
        return Trouble.PASSING, f"the connection to {server} failed: {cause}"


@lru_cache(maxsize=16)
def _parsed(url: URL) -> Url:
    return Url(str(url))


def _connected(error: DetailedPyreqwestError) -> bool:
    # The class does not tell: any timeout before the reply begins is a ConnectTimeoutError.
    return "client error (Connect)" not in _causes(error)


def _causes(error: DetailedPyreqwestError) -> list[str]:
    """List them from the outermost in, less the one that quotes the URL, which may hold a key."""
    causes = (cause["message"] for cause in error.details["causes"] or ())
    return [error.message, *(cause for cause in causes if " for url (" not in cause)]
