"""A heat problem's explicit steps as one job, with no host between them.

So one scale must serve the whole run, and nobody corrects the rounding on the way. Its error is
bounded where a bound is good enough, and is otherwise measured against the same steps in float64.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from time import perf_counter

import numpy as np

from hopcell.golden.cnn.cells import heat
from hopcell.golden.cnn.cells.model import Domain, RealModel
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.fitting import ADVICE, run_given
from hopcell.golden.cnn.equations.schemes import EULER
from hopcell.golden.cnn.equations.trial import Trial, stretches
from hopcell.golden.cnn.memory.engine import MemoryEngine
from hopcell.golden.cnn.memory.program import Job, Pass
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.cnn.model import ArrayModel
from hopcell.golden.cnn.pde.array.flux_form import FluxForm
from hopcell.golden.cnn.pde.array.flux_sweeper import Limit, coefficient_codes
from hopcell.golden.cnn.pde.array.sweepers import (
    ATTEMPTS,
    MORE_ROOM,
    MeteredEngine,
    encode,
    scale_for,
)
from hopcell.golden.cnn.pde.array.uniform_sweeper import UniformSweeper
from hopcell.golden.cnn.pde.discretisation.network import Uniform, peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.stepping.schedule import EqualSteps
from hopcell.golden.cnn.pde.trajectory import Request, Trajectory
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.errors import InputError, WorkError

# Room above the largest state: for rounding, and where only the snapshots have been seen.
MARGIN, UNSEEN_MARGIN = 1.01, 1.1
# The host works out what the sources do in one pass. That is at most this share of the steps.
HOST_SHARE = 1 / 8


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
        job = _Steps(engine, request, run.x, length, [steps.count for steps in pieces])
        if isinstance(array, CellParameters):
            result = job.on_cells(array)
        else:
            result = _UniformSteps(job, array).within(run, share * job.total / total)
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
        raise RoundingError(
            f"with no host to correct it, the core is {run.error / (run.span or 1):.1e} of the "
            "range from float64, which is beyond the tolerance"
        )
    return run


@dataclass(frozen=True)
class _Result:
    """The field after each stretch of steps, and the most that any is from the exact one."""

    fields: list[Field]
    error: float


class _Steps:
    """`counts` steps of one `length` from the field `start`, with a snapshot after each count."""

    def __init__(
        self, engine: MemoryEngine, request: Request, start: Field, length: float, counts: list[int]
    ) -> None:
        system = request.system
        self.engine, self.meter, self.start, self.counts = engine, request.array, start, counts
        self.total, self.network, self.uniform = sum(counts), system.network(0.0), system.uniform
        self.norm = length / system.capacity(0.0)
        self.source = system.inflow(0.0) * self.norm

    def count_job(self, started: float, passes_before: int, has_overflowed: bool) -> None:
        meter = self.meter
        meter.seconds += perf_counter() - started
        meter.updates += self.total * self.start.size
        meter.passes += self.engine.usage.passes - passes_before
        meter.saturations += has_overflowed

    def reference(self) -> tuple[Trial, FluxForm]:
        """The same steps in float64, on the host."""
        form = FluxForm.of(self.network, self.norm)
        stepping = Stepping(form.equations(self.start, self.source, self.total), EULER, self.total)
        model = RealModel(stepping.graph.cell, form.domain, stepping.coefficients)
        model.load(stepping.start)
        marks, fields = [0, *accumulate(self.counts)], [model.layers.copy()]
        for pair in pairwise(marks):
            for start, stop in stretches(list(pair), self.total):
                model.advance(stepping.registers(start, stop))
            fields.append(model.layers.copy())
        self.meter.host_updates += self.total * self.start.size
        extremes = np.array(
            [[min(each.min() for each in fields), max(each.max() for each in fields)]]
        )
        return Trial(stepping, marks, fields, np.zeros((0, 2)), extremes), form

    @staticmethod
    def measured(fields: list[Field], trial: Trial, form: FluxForm) -> _Result:
        pairs = zip(fields, trial.fields[1:], strict=True)
        return _Result(fields, max(peak(x - form.cropped(exact[0])) for x, exact in pairs))

    def on_cells(self, array: CellParameters) -> _Result:
        trial, form = self.reference()
        if array.cell.scheme == heat.SCHEME:
            return self.measured(self._on_heat_cells(array, peak(trial.extremes)), trial, form)
        started, passes = perf_counter(), self.engine.usage.passes
        run = run_given(trial, self.engine.cells(array))
        self.count_job(started, passes, False)
        fields = [np.ascontiguousarray(form.cropped(each[0])) for each in run.fields[1:]]
        return self.measured(fields, trial, form)

    def _on_heat_cells(self, array: CellParameters, size: float) -> list[Field]:
        """The general cell has no scale of its own. The snapshots stay below `size`."""
        inputs = {each.meaning: each for each in array.cell.coefficients}
        form = FluxForm.of(self.network, self.norm, sink=heat.SINK in inputs)
        for meaning in form.coefficients.keys() - inputs.keys():
            raise InputError(f"this core has no {meaning}; {ADVICE}")
        source, whole_job = form.heat_of(self.source), self.engine.cells(array).whole_job
        assert whole_job
        registers = [np.zeros((count, 0), np.int64) for count in self.counts]
        for attempt in range(ATTEMPTS):
            reach = max(size, peak(source), 1e-290) * UNSEEN_MARGIN * MORE_ROOM**attempt
            values = {heat.RESPONSE: np.ones(1), heat.SOURCE: source / reach} | form.coefficients
            codes = [
                coefficient_codes(values.get(n, np.zeros(1)), each) for n, each in inputs.items()
            ]
            scale = reach / 2 ** (heat.STATE_BITS - 1)
            started, passes = perf_counter(), self.engine.usage.passes
            later = whole_job(
                form.domain, codes, [*encode(form.padded(self.start), scale)], registers
            )
            self.count_job(started, passes, later is None)
            if later is not None:
                return [np.multiply(form.cropped(each[0]), scale, order="C") for each in later]
        raise WorkError("the array overflowed at every scale, so its steps are unstable")


class _UniformSteps:
    """Steps on a uniform array, which has no source.

    What the sources and the sides' values add in a pass is a grid of constants. The core adds it as
    the next pass begins, and so the host adds it to a snapshot.
    """

    def __init__(self, steps: _Steps, array: ArrayParameters) -> None:
        assert steps.uniform
        self._steps, self._uniform = steps, steps.uniform
        self._domain = Domain(steps.uniform.shape, steps.uniform.periodic)
        has_source = bool(steps.source.any())
        self._core = steps.engine.choose(array, self._domain, [steps.source] * has_source)
        assert self._core.uniform
        self._array = self._core.uniform
        if has_source and not self._core.sources:
            raise InputError(f"this core takes no source, nor sides at several values; {ADVICE}")
        self._depth = Layout(self._core, self._domain).depth
        if has_source:
            self._depth = max(min(self._depth, int(steps.total * HOST_SHARE)), 1)
        self._coefficient = steps.uniform.conductance * float(steps.norm.flat[0])
        self._responses = dict(self._work_out_responses()) if has_source else {}

    def within(self, run: Trajectory, share: float) -> _Result:
        """The steps, with as little work as shows them to be within a `share` of the tolerance."""
        steps, sweeper = self._steps, _sweeper(self._array, self._uniform, self._coefficient)
        reach = self._reach() * MARGIN
        if (fields := self._attempt(reach)) is None:
            raise WorkError("the array overflowed, so its steps are unstable")
        for x in fields:
            run.widen(x, 0.0)
        spare = share * run.allowed() - sweeper.relative_error * run.span
        # Each step rounds, and so do the first field and each pass's constants.
        codes = (steps.total + 1 + sum(count for _, count in self._runs_of_all())) / 2
        seen = UNSEEN_MARGIN * max(map(peak, [steps.start, *fields, *self._responses.values()]))
        is_coarse = codes * scale_for(reach, self._array) > spare and seen < reach / UNSEEN_MARGIN
        if is_coarse and (finer := self._attempt(seen)):
            fields, reach = finer, seen
        rounding = codes * scale_for(reach, self._array)
        if rounding <= spare and not sweeper.ripples:
            return _Result(fields, rounding + sweeper.relative_error * run.span)
        return steps.measured(fields, *steps.reference())

    def _runs(self, count: int) -> list[tuple[int, int]]:
        """A stretch as passes: each kind's steps, and how many there are of it."""
        whole, rest = divmod(count, self._depth)
        return [pair for pair in ((self._depth, whole), (rest, 1)) if all(pair)]

    def _runs_of_all(self) -> list[tuple[int, int]]:
        return [pair for count in self._steps.counts for pair in self._runs(count)]

    def _work_out_responses(self) -> Iterator[tuple[int, Field]]:
        """The field that the source alone builds up in each kind of pass."""
        steps, depths = self._steps, {depth for depth, _ in self._runs_of_all()}
        x, inflow = steps.source, steps.source / steps.norm
        for depth in range(1, max(depths) + 1):
            if depth > 1:
                x = x + steps.norm * steps.meter.residual(steps.network, x, inflow)
            if depth in depths:
                yield depth, x

    def _reach(self) -> float:
        """By the maximum principle, no state goes beyond this."""
        steps, size = self._steps, peak(self._steps.start)
        if not self._responses:
            return size
        grown = size + sum(peak(self._responses[n]) * count for n, count in self._runs_of_all())
        limit = Limit(steps.network.sink * steps.norm, steps.source)
        return min(limit.after(steps.total, size), grown)

    def _attempt(self, reach: float) -> list[Field] | None:
        steps, scale = self._steps, scale_for(reach, self._array)
        constants = [[*encode(response, scale)] for response in self._responses.values()]
        job = Job(self._domain, encode(steps.start, scale), self._passes(), constants)
        started, passes = perf_counter(), steps.engine.usage.passes
        later = steps.engine.run(self._core, job)
        steps.count_job(started, passes, later is None)
        if later is None:
            return None
        lasts = (self._runs(count)[-1][0] for count in steps.counts)
        pairs = zip(later, lasts, strict=True)
        return [layers[0] * scale + self._responses.get(last, 0.0) for layers, last in pairs]

    def _passes(self) -> Iterator[Pass]:
        """The gains add up to the exact coefficient from the start to each snapshot."""
        indices = {depth: index for index, depth in enumerate(self._responses)}
        unit, done, paid, constants = self._array.gain.step, 0, 0, None
        for stretch in self._steps.counts:
            end = done + stretch
            for depth, count in self._runs(stretch):
                owed = round(self._coefficient * (done + depth * count) / unit) - paid
                sweeper = _sweeper(self._array, self._uniform, owed * unit / (depth * count))
                for settings in sweeper.schedule(depth, count):
                    done += depth
                    yield Pass(settings, depth, constants, is_snapshot=done == end)
                    constants = indices.get(depth)
                paid += owed


def _sweeper(array: ArrayParameters, uniform: Uniform, coefficient: float) -> UniformSweeper:
    """Only for its gains and what it knows of its errors."""
    return UniformSweeper(MeteredEngine(ArrayModel(array)), uniform, coefficient)
