"""How many judges and generators a cluster has room for."""

from collections.abc import Mapping
from typing import Any

from reins.errors import ReinsError
from reins.quest.cluster import ClusterSettings

Amounts = Mapping[str, float]
_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


class Needs:
    def __init__(self, settings: ClusterSettings, has_judges: bool) -> None:
        self.gate: Amounts = {"CPU": 1.0} | settings.gate
        self.model: Amounts = settings.model
        self._has_judges = has_judges

    def generators(self, node: Amounts) -> int:
        """A generator that asks for nothing goes once on each node that takes any work."""
        if not self.model:
            return int(node.get("CPU", 0) > 0)
        beside_a_judge = _fits(_less(node, self.gate, 1), self.model)
        has_judge = self._has_judges and _fits(node, self.gate)
        return beside_a_judge if has_judge and beside_a_judge else _fits(node, self.model)

    def judges(self, node: Amounts) -> int:
        return _fits(_less(node, self.model, self.generators(node)), self.gate)

    def lack(self, nodes: Mapping[str, Amounts]) -> ReinsError | None:
        if not any(map(self.generators, nodes.values())):
            what = f"the model ({_shown(self.model or {'CPU': 1})})"
        elif self._has_judges and not any(map(self.judges, nodes.values())):
            beside = f" beside the model ({_shown(self.model)})" if self.model else ""
            what = f"the gate ({_shown(self.gate)}){beside}"
        else:
            return None
        names = {"CPU", *self.gate, *self.model}
        most = {name: max((n.get(name, 0) for n in nodes.values()), default=0) for name in names}
        return ReinsError(
            f"no node of the cluster has room for {what}; the most that one has is {_shown(most)}."
            " Add a node, or ask for less under [cluster]"
        )


def as_options(amounts: Amounts) -> dict[str, Any]:
    own = {_OPTIONS[name]: amount for name, amount in amounts.items() if name in _OPTIONS}
    custom = {name: amount for name, amount in amounts.items() if name not in _OPTIONS}
    return {"num_cpus": 0, "resources": custom} | own


def on_node(node: str) -> dict[str, Any]:
    return {"label_selector": {"ray.io/node-id": node}}


def _fits(room: Amounts, wanted: Amounts) -> int:
    return max(0, min(int(room.get(name, 0) / amount + 1e-9) for name, amount in wanted.items()))


def _less(room: Amounts, taken: Amounts, times: int) -> Amounts:
    return {name: amount - times * taken.get(name, 0) for name, amount in room.items()}


def _shown(amounts: Amounts) -> str:
    return ", ".join(f"{name} = {amount:g}" for name, amount in sorted(amounts.items()))
