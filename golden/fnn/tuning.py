"""Tunes a selector on what happens in a scenario: its blocking, satisfaction and handovers."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import TypeVar

import numpy as np

from hopcell.golden.fnn.admission import BLOCKED, HANDOVERS, REQUESTS, SATISFIED
from hopcell.golden.fnn.calls import draw_events
from hopcell.golden.fnn.comparison import check_load, simple_rules
from hopcell.golden.fnn.dragonfly import minimise
from hopcell.golden.fnn.families import Family, load_family, rulebook_family
from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.model import Model
from hopcell.golden.fnn.rollout import Policy, Rollouts, Tabulator
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fnn.rulebook import Rulebook
from hopcell.golden.spec.fnn.scenario import Scenario
from hopcell.golden.threads import one_blas_thread

T = TypeVar("T")

AGENTS = 10
# The ranks, from the best, of the points that go on from one round to the next.
LEADERS = (0, 1, 2, 3, 5, 8, 16, 32, 64)
# The calls that judge a point, the most runs that they may take, and the swarm's steps. Each round
# has new calls, so that luck in one does not survive the next. The last round only chooses.
ROUNDS = ((20_000, 16, 40), (80_000, 64, 16), (400_000, 256, 1))
# Past this many fuzzy rules, the rounds shrink.
CHEAP_RULES = 100
# Blocking below this share takes more calls to measure, up to so many times as many.
RARE, MOST_EFFORT = 0.02, 3
RUN_CALLS = 10_000
# Keeps the tuning's random streams apart from those of `compare`.
STREAM, PILOT = 1, 2
# The reference point, beside the best rule: a little more blocking, for more satisfaction.
ALLOWED_BLOCKING, WANTED_SATISFACTION = 0.008, 0.003
# How much more a shortfall counts than a gain: in blocking, satisfaction and handovers.
SHORTFALL_FACTORS = (20, 100, 20)
# Rules this near the least blocking all count as the best.
NEAR = 1.02
# Shares of the requests below which a relative change means little.
FEW_BLOCKED, FEW_HANDOVERS = 1e-4, 1e-3


@dataclass(frozen=True)
class Weights:
    """The worth of 1% less blocking, of 1 point more satisfaction, and of 1% fewer handovers."""

    blocking: float = 1.0
    satisfaction: float = 1.0
    handovers: float = 0.0

    def __post_init__(self) -> None:
        for name, weight in vars(self).items():
            check_range(f"the weight of {name}", weight, 0, 1_000_000)
        if not any(astuple(self)):
            raise InputError("one of the weights must be above 0")


@dataclass(frozen=True)
class Tuning:
    """A model, and the least cost after each step of the swarm, round after round."""

    model: Model
    curve: Reals


@one_blas_thread()
def tune(
    scenario: Scenario,
    arrival_rates: Sequence[float],
    rulebook: Rulebook | None = None,
    *,
    weights: Weights | None = None,
    seed: int = 1,
    report: Callable[[float], None] = lambda share: None,
) -> Tuning:
    """The dragonflies' best model for calls at all of `arrival_rates`, in calls a second."""
    family = rulebook_family(scenario, rulebook) if rulebook else load_family(scenario)
    tables = Tabulator(scenario, family.member(family.high))
    model, curve = search(
        scenario, arrival_rates, family, tables, tables.of_model, weights or Weights(), seed, report
    )
    return Tuning(model, curve)


def search(
    scenario: Scenario,
    arrival_rates: Sequence[float],
    family: Family[T],
    tables: Tabulator,
    policy_of: Callable[[T], Policy],
    weights: Weights,
    seed: int,
    report: Callable[[float], None] = lambda share: None,
) -> tuple[T, Reals]:
    """The best member of `family`, and the least cost after each step."""
    for rate in arrival_rates:
        check_load(scenario, rate, 1)
    rules = [tables.of_rule(rule) for rule in simple_rules(scenario).values()]
    pilot = _draw(scenario, arrival_rates, *ROUNDS[0][:2], np.random.default_rng([seed, 0, PILOT]))
    blocking = min(_shares(pilot.counts(rule))[0] for rule in rules)
    effort = min(max(RARE / blocking, 1), MOST_EFFORT) if blocking else 1
    effort *= min(1, (CHEAP_RULES / tables.rules) ** 0.5)
    work = sum(calls * steps for calls, _, steps in ROUNDS) * AGENTS
    done = 0

    def play_round(number: int, starts: Reals) -> tuple[Reals, Reals]:
        """Points from `starts` on, the best first, and the round's curve."""
        calls, most_runs, steps = ROUNDS[number]
        random = np.random.default_rng([seed, number, STREAM])
        rollouts = _draw(scenario, arrival_rates, calls * effort, most_runs * effort, random)
        cost = achievement([rollouts.counts(rule) for rule in rules], weights)
        costs: dict[tuple[float, ...], float] = {}

        def judge(points: Reals) -> list[float]:
            nonlocal done
            for point in points:
                if tuple(point) not in costs:
                    costs[tuple(point)] = cost(rollouts.counts(policy_of(family.member(point))))
            done += calls * len(points)
            report(min(done / work, 1))
            return [costs[tuple(point)] for point in points]

        box, starts = (family.low, family.high), starts[np.argsort(judge(starts), kind="stable")]
        found = minimise(judge, *box, agents=AGENTS, steps=steps, seed=random, starts=starts)
        return np.array(sorted(costs, key=costs.__getitem__)), found.history

    ranked, curves = family.starts, []
    for number in range(len(ROUNDS)):
        # The leaders are much alike, so some from further down and the safest start go on too.
        leaders = ranked.take(LEADERS, axis=0, mode="clip") if number else ranked[1:]
        ranked, curve = play_round(number, np.vstack([family.starts[:1], leaders]))
        curves.append(curve)
    return family.member(ranked[0]), np.concatenate(curves)


def achievement(rules: Sequence[Reals], weights: Weights) -> Callable[[Reals], float]:
    """The cost of a method's counts, given those of the simple `rules` on the same runs.

    It is an achievement function (Wierzbicki 1980): a weighted sum of the changes from the best
    rule, in which a shortfall counts far more than a gain.
    """
    shares = np.array([_shares(counts) for counts in rules])
    best = int(shares[:, 0].argmin())
    blocking, _, handovers = shares[best]
    satisfaction = shares[shares[:, 0] <= NEAR * blocking, 1].max()
    requests = max(rules[best][:, REQUESTS].sum(), 1)

    def cost(counts: Reals) -> float:
        ours = _shares(counts)
        # One standard error is added, or the search would pick lucky samples.
        standard_error = (
            np.std(counts[:, BLOCKED] - rules[best][:, BLOCKED]) * len(counts) ** 0.5 / requests
        )
        losses = np.array(
            [
                (ours[0] + standard_error - blocking) / (blocking + FEW_BLOCKED) - ALLOWED_BLOCKING,
                satisfaction + WANTED_SATISFACTION - ours[1],
                (ours[2] - handovers) / (handovers + FEW_HANDOVERS),
            ]
        )
        return float(np.maximum(losses, losses * SHORTFALL_FACTORS) @ astuple(weights))

    return cost


def _shares(counts: Reals) -> tuple[float, float, float]:
    """Blocking, satisfaction, and handovers as a share of the requests."""
    total = counts.sum(axis=0)
    requests, admitted = max(total[REQUESTS], 1), max(total[REQUESTS] - total[BLOCKED], 1)
    return total[BLOCKED] / requests, total[SATISFIED] / admitted, total[HANDOVERS] / requests


def _draw(
    scenario: Scenario,
    rates: Sequence[float],
    calls: float,
    most_runs: float,
    random: np.random.Generator,
) -> Rollouts:
    """Runs of about `calls` in all, equally many at each rate. Very long runs are cut short."""
    mean_rate = max(float(np.mean(rates)), 1 / scenario.duration)
    enough = max(RUN_CALLS / mean_rate, 20 * scenario.mean_call, scenario.step)
    scenario = replace(scenario, duration=min(scenario.duration, enough))
    each = int(np.ceil(min(calls / (mean_rate * scenario.duration), most_runs) / len(rates)))
    return Rollouts(scenario, [draw_events(scenario, rate, random) for rate in [*rates] * each])
