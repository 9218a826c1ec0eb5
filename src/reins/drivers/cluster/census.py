"""Which nodes a cluster has now, and when to stop waiting for one with room for the quest."""

import time

from reins.drivers.cluster.connection import Connection
from reins.drivers.cluster.parcel import Refused
from reins.drivers.cluster.resources import Needs
from reins.threads import Lock

FRESH_SECONDS = 2.0
LACK_SECONDS = 300.0  # for an autoscaler to replace the last node


class Census:
    """Whoever waits for Ray asks this now and then, since Ray itself would wait for ever."""

    def __init__(self, connection: Connection, needs: Needs) -> None:
        self._connection, self._needs = connection, needs
        self._taking = Lock()
        self._nodes, self._taken_at = connection.nodes(), time.monotonic()
        self._lacking_since: float | None = None
        if lack := needs.lack(self._nodes):
            raise lack

    def nodes(self) -> dict[str, dict[str, float]]:
        """Return the resources of each living node, by its id."""
        with self._taking:
            if (now := time.monotonic()) - self._taken_at >= FRESH_SECONDS:
                self._nodes, self._taken_at = self._connection.nodes(), now
                lack = self._needs.lack(self._nodes)
                self._lacking_since = (self._lacking_since or now) if lack else None
                if self._lacking_since and now - self._lacking_since >= LACK_SECONDS:
                    raise Refused(f"the cluster is lost: {lack}", "then run the loop again")
            return self._nodes
