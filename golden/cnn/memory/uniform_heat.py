"""A heat problem's steps as one job on a uniform array, whose rounding has a bound."""

from collections.abc import Iterator

from hopcell.golden.cnn.cells.model import Domain
from hopcell.golden.cnn.equations.fitting import ADVICE
from hopcell.golden.cnn.memory.halos import Halos, Spread
from hopcell.golden.cnn.memory.program import Job, Pass
from hopcell.golden.cnn.memory.steps import MARGIN, UNSEEN_MARGIN, Result, Steps
from hopcell.golden.cnn.memory.tiles import Layout
from hopcell.golden.cnn.model import ArrayModel
from hopcell.golden.cnn.pde.array.flux_sweeper import Limit
from hopcell.golden.cnn.pde.array.sweepers import MeteredEngine, encode, scale_for
from hopcell.golden.cnn.pde.array.uniform_sweeper import UniformSweeper
from hopcell.golden.cnn.pde.discretisation.network import Uniform, peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.errors import InputError, WorkError

# The host works out what the sources do in one pass. That is at most this share of the steps.
HOST_SHARE = 1 / 8


class UniformSteps:
    """Steps on a uniform array, which has no source.

    What the sources and the sides' values add in a pass is a grid of constants. The core adds it as
    the next pass begins, and so the host adds it to a snapshot.
    """

    def __init__(self, steps: Steps, array: ArrayParameters) -> None:
        uniform = steps.run.request.system.uniform
        assert uniform
        self._steps, self._uniform = steps, uniform
        self._domain = Domain(uniform.shape, uniform.periodic)
        has_source = bool(steps.source.any())
        self._core = steps.engine.choose(array, self._domain, [steps.source] * has_source)
        assert self._core.uniform
        self._array = self._core.uniform
        if has_source and not self._core.sources:
            raise InputError(f"this core takes no source, nor sides at several values; {ADVICE}")
        self._coefficient = gain = uniform.conductance * float(steps.norm.flat[0])
        self._halos = Halos(Layout(self._core, self._domain), Spread(gain, gain))
        self._depth = self._halos.depth
        if has_source:
            self._depth = max(min(self._depth, int(steps.total * HOST_SHARE)), 1)
        self._responses = dict(self._work_out_responses()) if has_source else {}

    def result(self) -> Result:
        """The steps, with as little work as shows their error to be allowed."""
        steps, sweeper = self._steps, _sweeper(self._array, self._uniform, self._coefficient)
        reach, run = self._reach() * MARGIN, steps.run
        # Each step rounds, and so do the first field and each pass's constants.
        codes = (steps.total + 1) / 2
        codes += sum(count * (0.5 + self._halos[n].codes) for n, count in self._runs_of_all())

        def bound(reach: float, span: float) -> float:
            return codes * scale_for(reach, self._array) + sweeper.relative_error * span

        likely = max(run.span, reach / MARGIN)
        if sweeper.ripples or bound(reach, likely) > steps.share * run.allowed(likely):
            steps.exact()
        if (fields := self._attempt(reach)) is None:
            raise WorkError("the array overflowed, so its steps are unstable")
        allowed = steps.allowed(fields)
        seen = UNSEEN_MARGIN * max(map(peak, [steps.start, *fields, *self._responses.values()]))
        is_coarse = bound(reach, run.span) > allowed and seen < reach / UNSEEN_MARGIN
        if is_coarse and (finer := self._attempt(seen)):
            fields, reach = finer, seen
        if bound(reach, run.span) <= allowed and not sweeper.ripples:
            return Result(fields, bound(reach, run.span))
        return steps.measured(fields)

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
        with steps.metered():
            later = steps.engine.run(self._core, job)
        if later is None:
            steps.meter.saturations += 1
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
                    yield Pass(settings, self._halos[depth].steps, constants, done == end)
                    constants = indices.get(depth)
                paid += owed


def _sweeper(array: ArrayParameters, uniform: Uniform, coefficient: float) -> UniformSweeper:
    """Only for its gains and what it knows of its errors."""
    return UniformSweeper(MeteredEngine(ArrayModel(array)), uniform, coefficient)
