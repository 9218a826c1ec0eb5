"""Having workers take the same step one after another, rather than each as it comes."""

import asyncio


class Muster:
    """A turn runs more code than a processor's caches hold, and one step of it does not.

    So replies that arrive together are judged back to back, which saves a twentieth of the time.
    """

    def __init__(self) -> None:
        self._present: list[asyncio.Future[None]] = []

    def join(self) -> asyncio.Future[None]:
        """Return a future that is done once all who are ready now have joined."""
        if not self._present:
            self._loop = asyncio.get_running_loop()  # a system call, so only the first one asks
            self._loop.call_soon(self._dismiss)
        self._present.append(joined := self._loop.create_future())
        return joined

    def _dismiss(self) -> None:
        present, self._present = self._present, []
        for joined in present:
            if not joined.cancelled():
                joined.set_result(None)
