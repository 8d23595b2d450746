"""What the attributes of nodes and links mean, whichever format carried them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from hopcell.golden.router.arcs import Indices, Reals
from hopcell.golden.router.topology import NodeId, Topology
from hopcell.golden.spec.errors import InputError
from hopcell.tools.cells import is_missing, name_key

EARTH_RADIUS_KM = 6371.0
FIBRE_KM_PER_MS = 200.0

# For each quantity its names, the preferred first, and its units as multiples of the default one.
NAMES = {
    "cost": ("cost", "weight", "metric", "price", "w"),
    "delay": ("delay", "latency"),
    "bandwidth": ("bandwidth", "bw", "capacity", "speedraw"),
    "length": ("dist", "distance", "length"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "latitude": ("latitude", "lat"),
}
UNITS: Mapping[str, Mapping[str, float]] = {
    "delay": {"s": 1e3, "sec": 1e3, "ms": 1, "msec": 1, "us": 1e-3, "μs": 1e-3, "ns": 1e-6},
    "bandwidth": {
        prefix + rate: 10.0**power
        for prefix, power in (("", -6), ("k", -3), ("m", 0), ("g", 3), ("t", 6))
        for rate in ("bps", "bit", "bits", "bs", "b", "")
        if prefix + rate
    },
    "length": {"km": 1, "m": 1e-3, "mi": 1.609344, "miles": 1.609344},
}
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\W\d][^\d]*)")

Attributes = Mapping[str, object]


@lru_cache(maxsize=1024)
def meaning(name: str) -> tuple[str, int, float] | None:
    """The quantity that an attribute's name stands for, the name's rank, and its unit."""
    single = re.sub(r"\b(cost|weight|delay)s\b", r"\1", name, flags=re.I)  # Not delay in s.
    bare, whole = (key.removeprefix("link") for key in (name_key(single), _letters(single)))
    for quantity, names in NAMES.items():
        units = UNITS.get(quantity, {})
        for rank, known in enumerate(names):
            unit = whole.removeprefix(known)
            if whole.startswith(known) and unit in units:
                return quantity, rank, units[unit]
            if bare == known:
                if unit and units:
                    raise InputError(f"{name!r} has an unknown unit")
                # The Topology Zoo's LinkSpeedRaw is in bit/s.
                return quantity, rank, 1e-6 if known == "speedraw" else 1.0
    return None


def split_unit(quantity: str, text: str) -> tuple[str, float | None]:
    """The number in a text like `10 ms`, and its unit if it has one that suits the quantity."""
    match = _WITH_UNIT.fullmatch(text.strip())
    unit = UNITS.get(quantity, {}).get(_letters(match[2])) if match else None
    return (match[1], unit) if match and unit else (text, None)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _quantities(attributes: Attributes, wanted: Iterable[str]) -> list[float]:
    """The value of each wanted quantity in its default unit, or NaN."""
    senses = [
        (sense, name)
        for name, value in attributes.items()
        if (sense := meaning(name)) and value not in (None, "")
    ]
    values = dict.fromkeys(wanted, math.nan)
    for (quantity, _, unit), name in sorted(senses):
        if quantity in values and math.isnan(values[quantity]):
            values[quantity] = _number(quantity, name, attributes[name], unit)
    return list(values.values())


def _number(quantity: str, name: str, value: object, unit: float) -> float:
    text, own_unit = split_unit(quantity, value) if isinstance(value, str) else (str(value), None)
    if is_missing(text) and quantity != "cost":
        return math.nan
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"its {name}, {str(value)[:40]!r}, is not a finite number")
    return number * (own_unit or unit)


@dataclass
class Draft:
    """Collects nodes and links as a reader meets them."""

    ids: list[NodeId] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    coordinates: list[list[float]] = field(default_factory=list)
    # Positions on a page, which say nothing of distance.
    sketch: dict[int, tuple[float, float]] = field(default_factory=dict)
    links: list[tuple[int, int, bool]] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)
    terminals: list[int] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)

    def add_node(self, node: object, attributes: Attributes) -> None:
        if node is None:
            raise InputError(f"node number {len(self.ids) + 1} has no id")
        if str(node) in self.positions:
            raise InputError(f"two nodes have the id {node!r}")
        try:
            self.coordinates.append(_quantities(attributes, ("longitude", "latitude")))
        except InputError as error:
            raise InputError(f"node {node}: {error}") from None
        texts = {name.casefold(): value for name, value in attributes.items() if value is not None}
        self.positions[str(node)] = len(self.ids)
        self.ids.append(node if type(node) is int else str(node))
        self.labels.append(str(texts.get("label", texts.get("name", ""))))

    def position(self, node: object) -> int:
        if str(node) not in self.positions:
            raise InputError(f"node {node!r} is used but not declared")
        return self.positions[str(node)]

    def add_link(self, one: object, other: object, attributes: Attributes, one_way: bool) -> None:
        try:
            self.links.append((self.position(one), self.position(other), one_way))
            self.values.append(_quantities(attributes, ("cost", "delay", "bandwidth", "length")))
        except InputError as error:
            raise InputError(f"the link from {one} to {other}: {error}") from None

    def finish(self) -> Topology:
        """A link without a cost counts 1. One without a delay takes light's time in its fibre."""
        links = np.array(self.links, dtype=np.int64).reshape(-1, 3)
        cost, delay, bandwidth, length = np.array(self.values).reshape(-1, 4).T
        places = np.array(self.coordinates).reshape(-1, 2)
        length = np.where(np.isnan(length), _great_circles(places, links[:, :2]), length)
        if np.isnan(places).all():
            for node, place in self.sketch.items():
                places[node] = place
        return Topology(
            ids=tuple(self.ids),
            labels=tuple(self.labels),
            ends=links[:, :2],
            one_way=links[:, 2] > 0,
            cost=np.where(np.isnan(cost), 1.0, cost),
            delay_ms=np.where(np.isnan(delay), length / FIBRE_KM_PER_MS, delay),
            bandwidth_mbps=bandwidth,
            places=places,
            terminals=tuple(self.terminals),
        )


def _great_circles(degrees: Reals, ends: Indices) -> Reals:
    """The length of each link in km, or NaN where an end has no place on the globe."""
    angles = np.radians(np.where(np.abs(degrees) <= (360, 90), degrees, np.nan))
    (east, north), (other_east, other_north) = angles[ends[:, 0]].T, angles[ends[:, 1]].T
    across = np.cos(north) * np.cos(other_north) * np.sin((other_east - east) / 2) ** 2
    haversine = np.minimum(np.sin((other_north - north) / 2) ** 2 + across, 1)
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine)))
