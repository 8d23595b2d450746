"""The equal steps of a heat problem that make one job, and the same steps in float64."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from threading import Event
from time import perf_counter

from hopcell.golden.cnn.cells.model import RealModel
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.schemes import EULER
from hopcell.golden.cnn.equations.trial import stretches
from hopcell.golden.cnn.memory.engine import MemoryEngine
from hopcell.golden.cnn.pde.array.flux_form import FluxForm
from hopcell.golden.cnn.pde.discretisation.network import peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.pde.trajectory import Trajectory

# Room above the largest state: for rounding, and where only the snapshots have been seen.
MARGIN, UNSEEN_MARGIN = 1.01, 1.1
# The cell updates, and the fewest steps, between two looks at whether float64 is still wanted.
STRETCH_UPDATES, STRETCH_STEPS = 1 << 28, 48


@dataclass(frozen=True)
class Result:
    """The field after each stretch of steps, and the most that any is from the exact one."""

    fields: list[Field]
    error: float


class Steps:
    """`counts` steps of one `length` from where the `run` is, with a snapshot after each count.

    Their error may be a `share` of the tolerance. Close them when they are done.
    """

    def __init__(
        self, engine: MemoryEngine, run: Trajectory, length: float, counts: list[int], share: float
    ) -> None:
        system = run.request.system
        self.engine, self.run, self.counts, self.share = engine, run, counts, share
        self.meter, self.start, self.total = run.request.array, run.x, sum(counts)
        self.network, self.norm = system.network(0.0), length / system.capacity(0.0)
        self.source = system.inflow(0.0) * self.norm
        self._thread, self._is_closed = ThreadPoolExecutor(1), Event()
        self._exact: Future[list[Field]] | None = None

    def close(self) -> None:
        self._is_closed.set()
        self._thread.shutdown()

    @contextmanager
    def metered(self) -> Iterator[None]:
        """Counts a job of these steps."""
        meter, started, passes = self.meter, perf_counter(), self.engine.usage.passes
        yield
        meter.seconds += perf_counter() - started
        meter.updates += self.total * self.start.size
        meter.passes += self.engine.usage.passes - passes

    def allowed(self, fields: list[Field]) -> float:
        """The error that is allowed, now that the range takes in these fields."""
        for x in fields:
            self.run.widen(x, 0.0)
        return self.share * self.run.allowed()

    def exact(self) -> Future[list[Field]]:
        """The snapshots in float64. From the first call on, a thread works on them."""
        if self._exact is None:
            work = self._in_float64()
            # The first step compiles the kernel, which two threads must not do at once.
            first = next(work)
            self._exact = self._thread.submit(lambda: first + [x for each in work for x in each])
            self.meter.host_updates += self.total * self.start.size
        return self._exact

    def measured(self, fields: list[Field]) -> Result:
        pairs = zip(fields, self.exact().result(), strict=True)
        return Result(fields, max(peak(x - exact) for x, exact in pairs))

    def _in_float64(self) -> Iterator[list[Field]]:
        """For each stretch of steps, the snapshot at its end if there is one."""
        form = FluxForm.of(self.network, self.norm)
        stepping = Stepping(form.equations(self.start, self.source, self.total), EULER, self.total)
        model = RealModel(stepping.graph.cell, form.domain, stepping.coefficients)
        model.load(stepping.start)
        marks = {0, *accumulate(self.counts)}
        longest = STRETCH_STEPS * max(STRETCH_UPDATES // STRETCH_STEPS // self.start.size, 1)
        for start, stop in stretches(sorted(marks | {1}), longest):
            if self._is_closed.is_set():
                return
            model.advance(stepping.registers(start, stop))
            yield [form.cropped(model.layers[0]).copy()] if stop in marks else []
