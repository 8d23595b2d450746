"""The bit-exact model of the router core, and the same interface on a running core."""

from typing import Protocol

import numpy as np

from hopcell.golden.beats import Beats, Device, Exchange
from hopcell.golden.router.arcs import Indices
from hopcell.golden.spec.router import FORGET_SHIFT, FOUND, KNOWN, MOVED, WON, RouterParameters

LOOKUP_INPUTS = ("s_axis_lookup_tdest", "s_axis_lookup_tdata")
LOOKUP_OUTPUTS = ("m_axis_hop_tdata", "m_axis_hop_tuser")
REWARD_INPUTS = ("s_axis_reward_tdest", "s_axis_reward_tid", "s_axis_reward_tdata")
REWARD_OUTPUTS = ("m_axis_verdict_tdata",)


class Node(Protocol):
    def look_up(self, requests: Indices) -> Indices:
        """A row (port, flags) for each row (destination, mask of the ports to avoid)."""

    def reward(self, requests: Indices) -> Indices:
        """A row (verdict) for each row (destination, port, reward)."""


class NodeModel:
    """`order[destination]` lists the ports from the strongest to the weakest."""

    def __init__(self, parameters: RouterParameters) -> None:
        self.parameters = parameters
        shape = parameters.destinations, parameters.ports
        self.positive = np.zeros(shape, dtype=np.int64)
        self.negative = np.zeros(shape, dtype=np.int64)
        self.reference = np.zeros(parameters.destinations, dtype=np.int64)
        self.order = np.tile(np.arange(parameters.ports), (parameters.destinations, 1))

    def look_up(self, requests: Indices) -> Indices:
        destinations, avoid = requests.T
        order = self.order[destinations]
        allowed = (avoid[:, np.newaxis] >> order) & 1 == 0
        found = allowed.any(axis=1)
        ports = order[np.arange(len(order)), allowed.argmax(axis=1)] * found
        return np.column_stack([ports, FOUND * found + KNOWN * (self.reference[destinations] > 0)])

    def reward(self, requests: Indices) -> Indices:
        verdicts = [self._update(*request) for request in requests.tolist()]
        return np.array(verdicts, dtype=np.int64).reshape(-1, 1)

    def _update(self, destination: int, port: int, reward: int) -> int:
        parameters = self.parameters
        if port >= parameters.ports:
            return 0
        positive, negative = self.positive[destination], self.negative[destination]
        order, before = self.order[destination], int(self.reference[destination])
        believed = reward >= before or port == int(order[0])
        won = believed and reward > 0
        if believed:
            self.reference[destination] = reward
        if won:
            for weights in (positive, negative):
                weights[:] = np.minimum(weights, reward) >> FORGET_SHIFT
            negative[port] = 0
        chosen, others = (positive, negative) if won else (negative, positive)
        chosen[port] += reward
        others[np.arange(parameters.ports) != port] += reward >> parameters.share_shift
        for weights in (positive, negative):
            np.minimum(weights, parameters.reward.max_code, out=weights)
        order[:] = order[np.argsort((negative - positive)[order], kind="stable")]
        return WON * won + MOVED * (believed and reward != before)


class DeviceNode:
    """A `Node` on the generated Verilog."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def look_up(self, requests: Indices) -> Indices:
        return self._exchange(LOOKUP_INPUTS, requests, LOOKUP_OUTPUTS)

    def reward(self, requests: Indices) -> Indices:
        return self._exchange(REWARD_INPUTS, requests, REWARD_OUTPUTS)

    def _exchange(
        self, inputs: tuple[str, ...], requests: Indices, outputs: tuple[str, ...]
    ) -> Indices:
        got = self.device.exchange(beats(inputs, requests), dict.fromkeys(outputs, len(requests)))
        return np.hstack([got[name] for name in outputs]).astype(np.int64)


def beats(names: tuple[str, ...], rows: Indices) -> dict[str, Beats]:
    """The columns of `rows` as the beats of the ports `names`."""
    return {name: rows[:, [column]].astype(np.uint64) for column, name in enumerate(names)}


def vectors(parameters: RouterParameters, count: int, seed: int) -> list[Exchange]:
    """`count` rewards and as many look-ups, in bursts.

    A burst rewards a few destinations while it looks up those of the burst before, so that no
    answer depends on which stream is faster.
    """
    rng, model = np.random.default_rng(seed), NodeModel(parameters)
    busy = rng.permutation(parameters.destinations)[:8]
    bursts = np.array_split(np.arange(count), max(count // 25, min(count, 3), 1))
    exchanges = []
    for number, size in enumerate(map(len, bursts)):
        taught, asked = busy[number % 2 :: 2], busy[1 - number % 2 :: 2]
        rows, top = rng.choice(taught, size), parameters.reward.max_code
        any_size = rng.integers(top + 1, size=size) >> rng.choice([0, 0, 0, 1, 4, 7], size)
        edges = np.array([0, 1, top - 1, top, top, top // 2, top // 2])
        amounts = np.where(rng.integers(3, size=size) > 0, any_size, rng.choice(edges, size))
        rewards = np.column_stack(
            [rows, rng.integers(1 << parameters.port_bits, size=size), amounts]
        )
        masks = rng.integers(1 << parameters.ports, size=size) * rng.choice([0, 1, 1], size)
        lookups = np.column_stack([rng.choice(asked, size), masks])
        send = beats(LOOKUP_INPUTS, lookups) | beats(REWARD_INPUTS, rewards)
        hops = beats(LOOKUP_OUTPUTS, model.look_up(lookups))
        exchanges.append(Exchange(send, hops | beats(REWARD_OUTPUTS, model.reward(rewards))))
    return exchanges
