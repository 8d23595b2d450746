"""Whole jobs on a memory core that is chosen, and then reached, when the job is known."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from hopcell.golden.cnn.cells.model import CellEngine, Domain, Fields
from hopcell.golden.cnn.memory.halos import Spread
from hopcell.golden.cnn.memory.host import Host, MemorySystem, Usage
from hopcell.golden.cnn.memory.program import Job, cell_job
from hopcell.golden.cnn.sweeps import Integers
from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters


@dataclass
class MemoryEngine:
    """`choose` gives the core for an array's cell, a grid and its constants. `connect` opens it.

    `core` is that of the latest job.
    """

    choose: Callable[[ArrayParameters | CellParameters, Domain, Sequence[Fields]], MemoryParameters]
    connect: Callable[[MemoryParameters], AbstractContextManager[MemorySystem]]
    progress: Callable[[float], None] = lambda share: None
    usage: Usage = field(default_factory=Usage)
    core: MemoryParameters | None = None

    def run(self, core: MemoryParameters, job: Job) -> list[Integers] | None:
        """As `Host.run`."""
        self.core = core
        with self.connect(core) as system:
            return Host(core, system, self.usage).run(job, self.progress)

    def run_cells(
        self,
        array: CellParameters,
        domain: Domain,
        coefficients: Sequence[Fields],
        start: Sequence[Fields],
        stretches: Sequence[Integers],
        spread: Spread | None = None,
    ) -> list[Fields] | None:
        """The `cell_job` on a core around this array."""
        core = self.choose(array, domain, coefficients)
        return self.run(core, cell_job(core, domain, coefficients, start, stretches, spread))

    def cells(self, array: CellParameters) -> CellEngine:
        """The engine of a generated array, whose steps are then one job."""
        return CellEngine(array, whole_job=partial(self.run_cells, array))
