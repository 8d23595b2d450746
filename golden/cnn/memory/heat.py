"""A heat problem's explicit steps as one job, with no host between them.

So one scale must serve the whole run, and nobody corrects the rounding on the way. Its error is
bounded where a bound is good enough, and is otherwise measured against the same steps in float64.
"""

from collections.abc import Sequence
from contextlib import closing
from itertools import groupby

import numpy as np

from hopcell.golden.cnn.memory.cell_heat import CellSteps
from hopcell.golden.cnn.memory.engine import MemoryEngine
from hopcell.golden.cnn.memory.steps import Steps
from hopcell.golden.cnn.memory.uniform_heat import UniformSteps
from hopcell.golden.cnn.pde.stepping.schedule import EqualSteps
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import WorkError


class RoundingError(WorkError):
    """A job's rounding is beyond the tolerance. A wider cell may do better."""


def step_in_memory(
    engine: MemoryEngine,
    array: ArrayParameters | CellParameters,
    request: Request,
    schedule: Sequence[EqualSteps],
    share: float,
) -> Trajectory:
    """As `step_explicitly`, for data that is constant in time. Steps of one length are one job."""
    system, run = request.system, Trajectory.begin(request, "explicit")
    total, generated = sum(steps.count for steps in schedule), system.generated(np.zeros(1))[0]
    for length, equal in groupby(schedule, lambda steps: steps.length):
        pieces = list(equal)
        counts = [steps.count for steps in pieces]
        with closing(Steps(engine, run, length, counts, share * sum(counts) / total)) as job:
            if isinstance(array, CellParameters):
                result = CellSteps(job, array).result()
            else:
                result = UniformSteps(job, array).result()
        run.error += result.error
        for steps, x in zip(pieces, result.fields, strict=True):
            run.steps += steps.count
            run.record(x, steps.stop, 0.0, steps.kept)
        run.note(run.error)
        run.add_heat(
            length * job.total * np.array([generated, system.inflow(0.0).sum() - generated])
        )
    # The host saw too few steps to add up what the sinks took, so that follows from the balance.
    run.entered_spread = np.inf if system.network(0.0).sink.any() else 0.0
    if run.error > share * run.allowed():
        part = f"the {share:.0%} that chosen steps leave of " if share < 1 else ""
        raise RoundingError(
            f"with no host to correct it, the core is {run.error / (run.span or 1):.1e} of the "
            f"range from float64, which is beyond {part}the tolerance"
        )
    return run
