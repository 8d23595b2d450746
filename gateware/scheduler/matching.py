"""Round-robin rounds that turn any request matrix into a legal matching."""

from typing import Literal

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import ArrayLayout
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import pulse_history, registered

Pointers = Literal["first round", "loyal", "every round"]

# The inputs of a LUT.
GROUP_BITS = 4
# The clock after `start` in which `match` shows the first round's pairs alone.
FIRST_ROUND_DONE = 3


def matrix(inputs: int, outputs: int) -> ArrayLayout:
    """One bit for each pair of ports, indexed `[input][output]`."""
    return ArrayLayout(outputs, inputs)


def column(rows: Value, output: int) -> Value:
    """The bits of a `matrix` that belong to one output."""
    return Cat(row[output] for row in rows)


def after_first(bits: Value) -> Value:
    """Ones above the lowest set bit."""
    return Cat(bits[:place].any() for place in range(len(bits)))


def position(one_hot: Value) -> Value:
    """The number of the set bit, or 0."""
    places = range(len(one_hot))
    return Cat(
        Cat(one_hot[at] for at in places if at >> bit & 1).any()
        for bit in range((len(one_hot) - 1).bit_length())
    )


def select(index: Value, values: list[Value]) -> Value:
    """`values[index]` as a tree of two-way choices, for an `index` that is in range."""
    for bit in index:
        pairs = [values[at : at + 2] for at in range(0, len(values), 2)]
        values = [Mux(bit, pair[-1], pair[0]) for pair in pairs]
    return values[0]


class RoundRobin(wiring.Component):
    """A round-robin arbiter: `choice` is the first of the `requests` at or after its pointer.

    On `move` the pointer goes past the port that is `matched`, if any.
    """

    def __init__(self, ports: int) -> None:
        super().__init__(
            {
                "requests": In(ports),
                "choice": Out(ports),
                "matched": In(ports),
                "move": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, matched = Module(), self.matched
        pointer = Signal(len(matched), init=1)
        with m.If(self.move & matched.any()):
            m.d.sync += pointer.eq(matched.rotate_left(1))
        m.d.comb += self.choice.eq(round_robin(m, self.requests, pointer))
        return m


class LoyalArbiter(wiring.Component):
    """A round-robin arbiter whose one-hot `pointer` stays on its last `choice`."""

    def __init__(self, ports: int) -> None:
        super().__init__(
            {"requests": In(ports), "choice": Out(ports), "pointer": Out(ports, init=1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.choice.eq(round_robin(m, self.requests, self.pointer))
        with m.If(self.requests.any()):
            m.d.sync += self.pointer.eq(self.choice)
        return m


def round_robin(m: Module, requests: Value, pointer: Value) -> Value:
    """The first bit of `requests` at or above the one-hot `pointer`, or else its lowest bit.

    Subtracting the pointer sends a borrow up to the first request, which it clears, and a second
    copy of the requests lets it wrap round. The carry chain is smaller than a tree of LUTs, and has
    no routing between its stages.
    """
    difference = Signal(2 * len(requests))
    m.d.comb += difference.eq(requests.replicate(2) - pointer)
    return requests & ~(difference[: len(requests)] & difference[len(requests) :])


class Matcher(wiring.Component):
    """Builds a matching in `rounds` request-grant-accept rounds of two clocks, as iSLIP does.

    In a round each free output grants one free input, and each input accepts one grant. `pointers`
    move past the matches of the `first round` only, as in iSLIP, or of `every round`. With `loyal`
    they move in every round, but an input's stays on its match.

    Members:
        start: Begins a matching. Allowed again from the clock in which `done` is high.
        first_requests: For the first round, read at `start`.
        requests: For each later round r, read in the clock 2r after `start`.
        busy_inputs, one_try: The inputs that ask in no round, and in the first alone, at `start`.
        busy_outputs: The outputs that grant nothing. Steady from the clock after `start`.
        pinned: The outputs whose pointers do not move for this matching.
        sampling: Bit r is high in the clock in which round r reads its requests. Bit 0 is `start`.
        finishing: High in the clock before `done`.
        done: High for one clock, `latency` clocks after `start`.
        match: At most one bit in each row and column. Final from `done` to the next `start`.
        last_match: With `loyal` pointers, each input's latest match in any round so far.
    """

    def __init__(
        self, inputs: int, outputs: int, rounds: int, pointers: Pointers = "first round"
    ) -> None:
        self.inputs, self.outputs, self.pointers = inputs, outputs, pointers
        self.latency = 2 * rounds + 1
        super().__init__(
            {
                "start": In(1),
                "first_requests": In(matrix(inputs, outputs)),
                "busy_inputs": In(inputs),
                "one_try": In(inputs),
                "requests": In(matrix(inputs, outputs)),
                "busy_outputs": In(outputs),
                "pinned": In(outputs),
                "sampling": Out(rounds),
                "finishing": Out(1),
                "done": Out(1),
                "match": Out(matrix(inputs, outputs)),
            }
            | ({"last_match": Out(matrix(inputs, outputs))} if pointers == "loyal" else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        phase = pulse_history(m, self.start, self.latency)
        m.d.comb += [
            self.sampling.eq(phase[:-1:2]),
            self.finishing.eq(phase[-2]),
            self.done.eq(phase[-1]),
        ]
        move = phase[FIRST_ROUND_DONE] if self.pointers == "first round" else self.done
        later_round = registered(m, phase[1:-3:2].any(), reset=True)
        asking = Signal(matrix(self.inputs, self.outputs))
        grants = Signal(matrix(self.inputs, self.outputs))
        finished = Signal(self.inputs)

        for i, match in enumerate(self.match):
            arbiter = LoyalArbiter if self.pointers == "loyal" else RoundRobin
            m.submodules[f"accept{i}"] = accept = arbiter(self.outputs)
            m.d.comb += accept.requests.eq(grants[i])
            if self.pointers == "loyal":
                m.d.comb += self.last_match[i].eq(accept.pointer)
            else:
                m.d.comb += [accept.matched.eq(match), accept.move.eq(move)]
            granted = grants[i].any()
            asks_again = later_round & ~finished[i] & ~granted
            first = Mux(self.start & ~self.busy_inputs[i], self.first_requests[i], 0)
            m.d.sync += [
                asking[i].eq(first | Mux(asks_again, self.requests[i], 0)),
                finished[i].eq(
                    Mux(self.start, self.busy_inputs[i] | self.one_try[i], finished[i] | granted)
                ),
            ]
            # There are no grants at the start, so this clears the match then.
            with m.If(granted | self.start):
                m.d.sync += match.eq(accept.choice)
        for j in range(self.outputs):
            m.submodules[f"grant{j}"] = grant = RoundRobin(self.inputs)
            match = column(self.match, j)
            m.d.comb += [
                grant.requests.eq(column(asking, j)),
                grant.matched.eq(match),
                grant.move.eq(move & ~self.pinned[j]),
            ]
            taken = match.any() | self.busy_outputs[j]
            m.d.sync += column(grants, j).eq(Mux(taken, 0, grant.choice))
        return m
