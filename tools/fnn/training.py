"""`hopcell access train`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hopcell.golden.fnn.admission import Method
from hopcell.golden.fnn.comparison import Comparison, compare, simple_rules
from hopcell.golden.fnn.model import Model
from hopcell.golden.fnn.targets import reversal_rate
from hopcell.golden.fnn.training import Training, train
from hopcell.golden.fnn.tuning import Tuning, Weights, tune
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.rulebook import Rulebook, Start
from hopcell.golden.spec.fnn.scenario import PAPER_RATES, Scenario
from hopcell.tools.files import job
from hopcell.tools.fnn.charts import plot_training
from hopcell.tools.fnn.samples import read_samples
from hopcell.tools.fnn.simulation import checked_rates
from hopcell.tools.fnn.storage import load_scenario, read_rulebook, write_model
from hopcell.tools.plots import check_plot_path

EPOCHS = 100
# Near ties in a table need a finer fit, so it gets more epochs, up to this many rows × epochs.
TABLE_EPOCHS, TABLE_WORK = 500, 2_000_000
JUDGING_RUNS = 100


@dataclass(frozen=True)
class TrainedAccess:
    """A model, and how its training went.

    One that was tuned on outcomes comes with `rates`, which set it beside the simple rules on calls
    that it has not seen.
    """

    training: Training | Tuning
    rates: list[Comparison]

    @property
    def model(self) -> Model:
        return self.training.model

    def report(self) -> dict[str, Any]:
        training = self.training
        figures: dict[str, Any] = {"rates": [asdict(comparison) for comparison in self.rates]}
        if isinstance(training, Training):
            figures = {
                "mse": training.mse,
                "start_mse": float(training.curve[0]),
                "epochs": len(training.curve) - 1,
                "epochs_to_goal": training.epochs_to(),
                "swarm_passes": training.swarm_passes,
                "reversal_rate": reversal_rate(self.model),
                "firm_share": float(np.mean(~np.isnan(self.model.firm_scores))),
            }
        return {"networks": self.model.rulebook.names, **figures, "curve": training.curve.tolist()}


@job()
def train_access(
    *,
    out: Path | str | None = None,
    scenario: Scenario | Path | str | None = None,
    arrival_rate: float | Sequence[float] | None = None,
    blocking_weight: float = Weights.blocking,
    satisfaction_weight: float = Weights.satisfaction,
    handover_weight: float = Weights.handovers,
    rules: Rulebook | Path | str | None = None,
    data: Path | str | None = None,
    start: Start = "dragonfly",
    epochs: int | None = None,
    grids_only: bool = False,
    plot: Path | str | None = None,
    seed: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> TrainedAccess:
    """Train an access selector.

    Given a `scenario`, an `arrival_rate` or other weights, it is tuned on the calls' outcomes.
    Otherwise it is fitted to the scores in the table `data`, or to generated ones. `grids_only`
    learns no rule that looks at another network, which a run-time core would have to build in.
    """
    if plot:
        check_plot_path(Path(plot))
    rulebook, samples = read_rulebook(rules) if isinstance(rules, Path | str) else rules, None
    weights = Weights(blocking_weight, satisfaction_weight, handover_weight)
    if scenario is None and arrival_rate is None and weights == Weights():
        usual = EPOCHS
        if data:
            rulebook, samples = read_samples(data, rulebook)
            usual = min(max(TABLE_WORK // np.shape(samples.scores)[0], EPOCHS), TABLE_EPOCHS)
        epochs = usual if epochs is None else epochs
        fit = train(rulebook, samples, start=start, epochs=epochs, grids_only=grids_only, seed=seed)
        result = TrainedAccess(fit, [])
    elif data or start != "dragonfly" or epochs is not None:
        raise InputError("--data, --start and --epochs fit scores; they do not go with a scenario")
    else:
        place = load_scenario(scenario)
        rates = checked_rates(
            place, PAPER_RATES if arrival_rate is None else arrival_rate, JUDGING_RUNS
        )
        tuning = tune(place, rates, rulebook, weights=weights, seed=seed, report=progress)
        methods: dict[str, Method] = {"da-fnn": tuning.model.choose, **simple_rules(place)}
        judged = [compare(place, methods, rate, runs=JUDGING_RUNS, seed=seed) for rate in rates]
        result = TrainedAccess(tuning, judged)
    if plot:
        plot_training(result.training, Path(plot))
    if out:
        write_model(result.model, out)
    return result
