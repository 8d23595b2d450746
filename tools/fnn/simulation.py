"""The four methods in a scenario, at several arrival rates."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from hopcell.golden.fnn.comparison import (
    Comparison,
    check_load,
    compare,
    paper_methods,
    rulebook_for,
    serving,
)
from hopcell.golden.fnn.model import Model
from hopcell.golden.fnn.training import train
from hopcell.golden.spec.fnn.scenario import PAPER_RATES, Scenario
from hopcell.tools.fnn.selection import simulated_core
from hopcell.tools.fnn.storage import shipped_model


def simulate(
    arrival_rates: Sequence[float] = PAPER_RATES,
    scenario: Scenario | None = None,
    model: Model | None = None,
    *,
    runs: int = 200,
    seed: int = 1,
    backend: str = "golden",
    report: Callable[[float], None] = lambda share: None,
) -> list[Comparison]:
    """Compare DA-FNN, FNN, SAW and plain fuzzy logic at each rate, in calls a second.

    `model` plays DA-FNN, in a simulator if `backend` names one. `report` hears of the share done.
    """
    scenario = scenario or Scenario()
    for rate in arrival_rates:
        check_load(scenario, rate, runs)
    da_fnn, fnn = _models(scenario, model, seed)
    methods = paper_methods(scenario, da_fnn, fnn)
    results: list[Comparison] = []

    def advance(share: float) -> None:
        report((len(results) + share) / len(arrival_rates))

    with ExitStack() as stack:
        if backend != "golden":
            core = stack.enter_context(simulated_core(serving(da_fnn, scenario), backend))
            methods["da-fnn"] = core.choose
        for rate in arrival_rates:
            results.append(compare(scenario, methods, rate, runs=runs, seed=seed, report=advance))
    return results


def _models(scenario: Scenario, model: Model | None, seed: int) -> tuple[Model, Model]:
    """The shipped models where they fit, and otherwise ones trained on generated targets."""
    model = serving(model, scenario) if model else None
    fnn = shipped_model("random")
    wanted = rulebook_for(scenario)
    if tuple(replace(each, grid=None) for each in fnn.rulebook.networks) == wanted.networks:
        return model or shipped_model(), fnn
    da_fnn = model or train(wanted, seed=seed).model
    return da_fnn, train(wanted, start="random", seed=seed).model
