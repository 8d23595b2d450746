"""A network as its file describes it."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from hopcell.golden.router.arcs import Arcs, Flags, Indices, Reals, arcs_of
from hopcell.golden.router.exact import least_prices
from hopcell.golden.spec.errors import InputError, check_known, check_range

NodeId = int | str

METRICS = ("cost", "hops", "delay")
MAX_NODES = 20_000
MAX_LINKS = 500_000
MAX_QUANTITY = 10**18


class UnknownQuantityError(InputError):
    """A job needs a `quantity`, delay or bandwidth, that a link lacks."""

    quantity = ""


@dataclass(frozen=True)
class Topology:
    """Link `i` joins the nodes at the positions `ends[i]`. NaN is an unknown value."""

    ids: tuple[NodeId, ...]
    labels: tuple[str, ...]
    ends: Indices
    one_way: Flags
    cost: Reals
    delay_ms: Reals
    bandwidth_mbps: Reals
    # [node, (x, y)] for drawing, NaN where unknown.
    places: Reals
    # The terminals that the file lists, with its root first.
    terminals: tuple[int, ...] = ()
    # For `cost`, `delay` or `bandwidth`: why the file does not settle it. For `node`: what to do
    # about a name that is one node's id and another's label.
    unclear: Mapping[str, str] = field(default_factory=dict)
    # The traffic that the file lists, as rows of source, target and Mbit/s.
    demands: Reals = field(default_factory=lambda: np.empty((0, 3)))

    def __post_init__(self) -> None:
        check_range("the number of nodes", len(self.ids), 1, MAX_NODES)
        check_range("the number of links", len(self.ends), 0, MAX_LINKS)
        quantities = {"cost": self.cost, "delay": self.delay_ms, "bandwidth": self.bandwidth_mbps}
        for name, values in quantities.items():
            lacking = np.isnan(values) & (name == "cost" and name not in self.unclear)
            wrong = (values < 0) | (values > MAX_QUANTITY) | lacking
            for link in np.flatnonzero(wrong)[:1]:
                fault = "a negative" if values[link] < 0 else "an unusable"
                raise InputError(f"{self.link_name(link)} has {fault} {name}, {values[link]:g}")

    def find(self, name: NodeId) -> int:
        """The position of the node with this id, or else with this label, in any letter case."""
        wanted = str(name).strip()
        by_id, by_label = (index.get(wanted) for index, _ in self._indexes[:2])
        if "node" in self.unclear and by_id and by_label and by_id[0] not in by_label:
            fault = f"{wanted!r} is one node's id and another's label"
            raise InputError(f"{self.unclear['node']}, because {fault}")
        for index, fold in self._indexes:
            found = index.get(fold(wanted), [])
            if len(found) == 1:
                return found[0]
            if found:
                choices = ", ".join(map(str, self.named(found[:10])))
                raise InputError(f"{len(found)} nodes are named {wanted!r}; use an id: {choices}")
        check_known("node", wanted, filter(None, [*map(str, self.ids), *self.labels]))
        raise AssertionError("a known name was not found")

    def finder(self, names: Iterable[NodeId | None]) -> Callable[[NodeId], int]:
        """`find` for names given together. If all are ids, or all labels, none is in doubt."""
        if "node" not in self.unclear:
            return self.find
        wanted = {str(name).strip() for name in names if name is not None}
        are_ids, are_labels = (wanted <= index.keys() for index, _ in self._indexes[:2])
        if are_ids == are_labels:
            return self.find
        unclear = {key: text for key, text in self.unclear.items() if key != "node"}
        return replace(self, ids=self.ids if are_ids else self.labels, unclear=unclear).find

    @cached_property
    def _indexes(self) -> list[tuple[dict[str, list[int]], Callable[[str], str]]]:
        """The nodes by id and by label, first as written and then in any letter case."""
        indexes: list[tuple[dict[str, list[int]], Callable[[str], str]]] = []
        folds: list[Callable[[str], str]] = [str.strip, folded]
        for fold, names in product(folds, (self.ids, self.labels)):
            index: dict[str, list[int]] = {}
            for node, name in enumerate(names):
                if name != "":
                    index.setdefault(fold(str(name)), []).append(node)
            indexes.append((index, fold))
        return indexes

    def name(self, node: int) -> str:
        """A node's label and id, for people."""
        label, node_id = self.labels[node], str(self.ids[node])
        return node_id if label in ("", node_id) else f"{label} ({node_id})"

    def link_name(self, link: int | np.intp) -> str:
        return "the link from {} to {}".format(*map(self.name, self.ends[link]))

    def assuming(
        self, delay_ms: float | None = None, bandwidth_mbps: float | None = None
    ) -> "Topology":
        """The same network, with these values on the links that have none."""

        def filled(name: str, values: Reals, value: float | None) -> Reals:
            if value is None or name in self.unclear:
                return values
            check_range(f"the assumed {name}", value, 0, MAX_QUANTITY)
            return np.nan_to_num(values, nan=value)

        return replace(
            self,
            delay_ms=filled("delay", self.delay_ms, delay_ms),
            bandwidth_mbps=filled("bandwidth", self.bandwidth_mbps, bandwidth_mbps),
        )

    def prices(self, metric: str) -> Reals:
        """What each link adds to the quantity that is minimised."""
        check_known("metric", metric, METRICS)
        if metric in self.unclear:
            raise InputError(self.unclear[metric])
        return {"cost": self.cost, "hops": np.ones(len(self.ends)), "delay": self.delay_ms}[metric]

    def arcs(
        self,
        *,
        min_bandwidth: float | None = None,
        needs_delay: bool = False,
        needs_bandwidth: bool = False,
        near: int | None = None,
        backwards: bool = False,
    ) -> Arcs:
        """The arcs of the links that a job may use, none of which lacks a value that it needs.

        With `near`, only links in the same connected part as that node count.
        """
        usable = self.ends[:, 0] != self.ends[:, 1]
        if min_bandwidth is not None:
            check_range("the bandwidth bound", min_bandwidth, 0, MAX_QUANTITY)
            usable &= ~(self.bandwidth_mbps < min_bandwidth)
        if near is not None:
            usable &= _joined(len(self.ids), self.ends[usable], near)[self.ends[:, 0]]
        if min_bandwidth or needs_bandwidth:
            self._check_known("bandwidth", self.bandwidth_mbps, usable)
        if needs_delay:
            self._check_known("delay", self.delay_ms, usable)
        return arcs_of(len(self.ids), self.ends[:, :: -1 if backwards else 1], self.one_way, usable)

    def named(self, nodes: Sequence[int] | Indices) -> list[NodeId]:
        return [self.ids[node] for node in nodes]

    def _check_known(self, name: str, values: Reals, usable: Flags) -> None:
        unknown = np.flatnonzero(usable & np.isnan(values))
        if name in self.unclear:
            raise InputError(self.unclear[name])
        if len(unknown):
            error = UnknownQuantityError(
                f"the {name} of {len(unknown)} of {usable.sum()} links is unknown, such as "
                f"{self.link_name(unknown[0])}"
            )
            error.quantity = name
            raise error


def folded(name: str) -> str:
    """A name without its letter case, and with one spelling of each accent."""
    return unicodedata.normalize("NFKC", name).casefold()


def _joined(nodes: int, ends: Indices, node: int) -> Flags:
    """Which nodes are in the same connected part as `node`, whichever way the links run."""
    every = np.ones(len(ends), np.bool_)
    arcs = arcs_of(nodes, ends, ~every, every)
    return np.asarray(np.isfinite(least_prices(arcs, np.ones(len(arcs.head)), [node])[0]))
