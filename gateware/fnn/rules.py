"""Layers 3 and 4: a chain of minima that fans out into lanes, and the sums over them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Const, Mux, Signal, Value

from hopcell.gateware.fnn.timeline import Timeline
from hopcell.golden.spec.fnn.core import LETTERS, FnnParameters


class Timed(NamedTuple):
    """A value that belongs to the first step at `time`, and to the next ones after that."""

    time: int
    value: Value


def fire(t: Timeline, p: FnnParameters, grade: Value, first: int) -> list[Timed]:
    """Each lane's rule strength, from the grades that start at time `first`.

    Every input has a stage, which starts as its grades arrive. The first inputs change level from
    step to step, and each later one makes three lanes of one.
    """
    arrived = [t.delay(grade, 2), t.delay(grade, 1), grade]
    lanes: list[Timed] = []
    for index in range(len(p.inputs)):
        time = first + 3 * index + 3
        period = p.steps // 3 ** (index + 1)
        grades = _hold_grades(t, arrived, time, period, p.steps)
        if not lanes:
            lanes = [Timed(time, grades[0])]
            continue
        values = [t.delay(lane.value, time - lane.time) for lane in lanes]
        lanes = [Timed(time + 2, _least(t, value, own)) for value in values for own in grades]
    return lanes


def _hold_grades(
    t: Timeline, arrived: Sequence[Value], time: int, period: int, steps: int
) -> list[Signal]:
    """All three grades from `time` on or, given a `period`, each in turn for that many clocks."""
    ring = [Signal(len(grade), reset_less=True, name="grade") for grade in arrived]
    turns = t.during(range(time + period - 1, time + steps - 1, period), "turn") if period else 0
    with t.m.If(t.at(time - 1)):
        t.m.d.sync += [held.eq(grade) for held, grade in zip(ring, arrived, strict=True)]
    with t.m.Elif(turns):
        t.m.d.sync += [ring[level - 1].eq(ring[level]) for level in range(3)]
    return ring[:1] if period else ring


def _least(t: Timeline, a: Value, b: Value) -> Value:
    return t.register(Mux(t.register(a < b, "less"), t.delay(a, 1), t.delay(b, 1)), "least")


def accumulate(t: Timeline, p: FnnParameters, lanes: Sequence[Timed]) -> tuple[list[Value], int]:
    """The sum for each level of each network, and the one time at which they are complete."""
    first = lanes[0].time + p.tree_clocks
    shared: dict[tuple[int, ...], Timed] = {}
    sums: list[Value] = []
    for network in p.networks:
        for letter in LETTERS:
            terms = []
            for steps, group in _groups(network.conclusions, letter, p.lanes).items():
                if group not in shared:
                    shared[group] = _add(t, [lanes[lane] for lane in group])
                time, value = shared[group]
                counts = t.during((time + step for step in steps), "counts")
                terms.append(Timed(time + 1, t.register(Mux(counts, value, 0), "term")))
            time, value = _add(t, terms) if terms else (first, Const(0))
            width = p.grade_bits + network.conclusions.count(letter).bit_length()
            total = Signal(width, reset_less=True, name="total")
            t.m.d.sync += total.eq(Mux(t.at(first), 0, total) + t.delay(value, first - time))
            sums.append(total)
    return sums, first + p.steps


def _groups(conclusions: str, letter: str, lanes: int) -> dict[tuple[int, ...], tuple[int, ...]]:
    """Lanes that conclude `letter` in the same steps, by those steps. They share their adders."""
    groups: dict[tuple[int, ...], tuple[int, ...]] = defaultdict(tuple)
    for lane in range(lanes):
        if steps := tuple(s for s, found in enumerate(conclusions[lane::lanes]) if found == letter):
            groups[steps] += (lane,)
    return groups


def _add(t: Timeline, terms: Sequence[Timed]) -> Timed:
    """A pipelined sum that always adds the two earliest terms, which makes it the shallowest."""
    while len(terms) > 1:
        early, late, *rest = sorted(terms, key=lambda term: term.time)
        total = t.delay(early.value, late.time - early.time) + late.value
        terms = [*rest, Timed(late.time + 1, t.register(total, "partial"))]
    return terms[0]
