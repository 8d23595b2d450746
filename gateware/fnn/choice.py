"""The choice: the covering network with the largest score times preference, full ones last."""

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Signal, Value

from hopcell.gateware.fnn.timeline import Timeline
from hopcell.gateware.mac import Multiplier
from hopcell.golden.spec.fnn.core import FIELD_BITS, NO_CHOICE, WEIGHT, FnnParameters


def choose(
    t: Timeline, p: FnnParameters, request: Sequence[Value], scores: dict[int, Value]
) -> tuple[Value, int]:
    """The number of the chosen network and its time. `scores` are three clocks apart."""
    first = min(scores)
    service, ranks = _standing(t, p, request, first - 1)
    preferences = {
        time: t.register(_by_service(network.preferences, WEIGHT.width, service), "preference")
        for time, network in zip(scores, p.networks, strict=True)
    }
    score, preference = t.pick(scores), t.pick(preferences)
    t.m.submodules.weigh = weigh = Multiplier(score.shape(), preference.shape())
    t.m.d.comb += [weigh.a.eq(score), weigh.b.eq(preference)]

    weighed = [time + weigh.latency for time in scores]
    merit = t.register(Cat(weigh.product, t.pick(dict(zip(weighed, ranks, strict=True)))), "merit")
    candidate = t.delay(merit, 1)
    best = Signal.like(merit, reset_less=True, name="best")
    covered = merit[-1]
    # Between the networks' turns the picked rank is 0, so nothing is better.
    better = t.register(covered & (merit > best), "better")
    choice = Signal(8, reset_less=True)
    number = t.pick({time + 2: Const(index) for index, time in enumerate(weighed)})
    with t.m.If(t.at(weighed[0])):
        t.m.d.sync += [best.eq(0), choice.eq(NO_CHOICE)]
    with t.m.Elif(better):
        t.m.d.sync += [best.eq(candidate), choice.eq(number)]
    return choice, weighed[-1] + 3


def _standing(
    t: Timeline, p: FnnParameters, request: Sequence[Value], until: int
) -> tuple[Value, list[Value]]:
    """The service, and for each network whether it has room and covers, from time `until`."""
    *measurements, coverage, service = request
    known = t.register(service < len(p.services), "known")
    number = service[: (len(p.services) - 1).bit_length() or 1]
    ranks = []
    for index, network in enumerate(p.networks):
        need = t.register(_by_service(network.needs, FIELD_BITS, number), "need")
        rank = Cat(measurements[2 * index] >= need, known & coverage[index])
        ranks.append(t.carry(rank, 1, until, "rank"))
    return t.carry(number, 1, until, "service"), ranks


def _by_service(codes: Sequence[int], width: int, number: Value) -> Value:
    padded = [*codes, *[0] * ((1 << len(number)) - len(codes))]
    return Value.cast(Array(Const(code, width) for code in padded)[number])
