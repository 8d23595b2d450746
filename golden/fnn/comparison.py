"""The paper's four methods, and their figures on the same random calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from hopcell.golden.fnn.admission import Method, Tally, play
from hopcell.golden.fnn.calls import draw_events
from hopcell.golden.fnn.inference import Flags, Integers, Reals
from hopcell.golden.fnn.model import Model, best
from hopcell.golden.fnn.network import even_sets
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.fnn.rulebook import Network, Rulebook
from hopcell.golden.spec.fnn.scenario import Scenario

MAX_RUNS = 100_000
MAX_CALLS_A_RUN = 200_000
MAX_CALLS = 200_000_000
# Runs go side by side in groups, as large as these allow.
GROUP_RUNS, GROUP_CALL_STEPS = 256, 8_000_000


@dataclass(frozen=True)
class Figures:
    """Means over the runs, with the half-width of each one's 95% confidence interval.

    Blocking is a share of the requests, those of calls that left coverage included. Satisfaction is
    a share of the admissions. Handovers are per run. A figure with nothing to count is NaN.
    """

    blocking: float
    throughput_mbps: float
    satisfaction: float
    handovers: float
    intervals: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """Each method's figures, and its processor time per decision, which varies from run to run."""

    arrival_rate: float
    runs: int
    methods: dict[str, Figures]
    decision_us: dict[str, float]


def rulebook_for(scenario: Scenario) -> Rulebook:
    """A rulebook without grids, whose ranges hold all that a method can see in `scenario`."""
    delay = 0.0, max(scenario.full_delays)
    networks = (Network(cell.name, (0.0, cell.capacity), delay) for cell in scenario.networks)
    return Rulebook(tuple(networks), scenario.services)


def serving(model: Model, scenario: Scenario) -> Model:
    """`model` with the services of `scenario`."""
    if model.rulebook.names != scenario.names:
        theirs, ours = ", ".join(model.rulebook.names), ", ".join(scenario.names)
        raise InputError(f"the model is for {theirs}, but the scenario has {ours}")
    return replace(model, rulebook=replace(model.rulebook, services=scenario.services))


def saw(scenario: Scenario) -> Method:
    """Simple additive weighting: the mean of scaled free bandwidth and scaled lack of delay."""
    capacity = max(cell.capacity for cell in scenario.networks)
    delay = max(scenario.full_delays)

    def choose(measurements: Reals, eligible: Flags, service: Integers) -> Integers:
        scores = (measurements[:, ::2] / capacity + 1 - measurements[:, 1::2] / delay) / 2
        return best(scenario.services, scores, measurements, eligible, service)

    return choose


def paper_methods(scenario: Scenario, da_fnn: Model, fnn: Model) -> dict[str, Method]:
    """The four methods by name. Plain fuzzy logic has the rules of `da_fnn`, and untuned sets."""
    fuzzy = Model.of(da_fnn.rulebook, even_sets(len(scenario.networks)))
    return {
        "da-fnn": serving(da_fnn, scenario).choose,
        "fnn": serving(fnn, scenario).choose,
        "saw": saw(scenario),
        "fuzzy": serving(fuzzy, scenario).choose,
    }


def check_load(scenario: Scenario, arrival_rate: float, runs: int) -> None:
    """Refuse a comparison that is empty or too large."""
    check_range("runs", runs, 1, MAX_RUNS)
    check_range("the arrival rate", arrival_rate, 0, round(MAX_CALLS_A_RUN / scenario.duration, 3))
    check_range("the number of calls", round(arrival_rate * scenario.duration * runs), 0, MAX_CALLS)


def compare(
    scenario: Scenario,
    methods: Mapping[str, Method],
    arrival_rate: float,
    *,
    runs: int = 200,
    seed: int = 1,
    report: Callable[[float], None] = lambda share: None,
) -> Comparison:
    """Play `runs` runs at `arrival_rate` calls a second. `report` hears of the share done."""
    check_load(scenario, arrival_rate, runs)
    steps_held = min(1 + scenario.mean_call / scenario.step, scenario.steps)
    call_steps = 1 + arrival_rate * scenario.duration * steps_held
    group = int(np.clip(GROUP_CALL_STEPS / call_steps, 1, GROUP_RUNS))
    tallies: dict[str, list[Tally]] = {name: [] for name in methods}
    for first in range(0, runs, group):
        numbers = range(first, min(first + group, runs))
        randoms = (np.random.default_rng([seed, number]) for number in numbers)
        events = [draw_events(scenario, arrival_rate, random) for random in randoms]
        for name, method in methods.items():
            tallies[name].append(play(scenario, events, method))
        report(numbers.stop / runs)
    figures = {name: _figures(parts, scenario.steps) for name, parts in tallies.items()}
    return Comparison(arrival_rate, runs, figures, {n: _pace(t) for n, t in tallies.items()})


def _figures(tallies: list[Tally], steps: int) -> Figures:
    requests, blocked, satisfied, handovers, carried = np.vstack([t.counts for t in tallies]).T
    admitted = requests - blocked
    per_run = {
        "blocking": blocked / np.maximum(requests, 1),
        "throughput_mbps": carried / steps,
        "satisfaction": satisfied[admitted > 0] / admitted[admitted > 0],
        "handovers": handovers,
    }
    means = {key: float(each.mean()) if len(each) else np.nan for key, each in per_run.items()}
    return Figures(**means, intervals={key: _interval(each) for key, each in per_run.items()})


def _interval(values: Reals) -> float:
    if len(values) < 2:
        return np.nan
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))


def _pace(tallies: list[Tally]) -> float:
    decisions = sum(tally.decisions for tally in tallies)
    return 1e6 * sum(tally.seconds for tally in tallies) / decisions if decisions else np.nan
