"""Explicit steps of real fields on an array with uniform weights."""

from collections.abc import Iterator

import numpy as np

from hopcell.golden.cnn.pde.array.sweepers import (
    MeteredEngine,
    Tick,
    batches,
    decode,
    encode,
    ignore,
    roughness,
    scale_for,
)
from hopcell.golden.cnn.pde.discretisation.network import Uniform, peak
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.cnn.sweeps import Codes, Integers
from hopcell.golden.cnn.tiling import TiledGrid
from hopcell.golden.jit import jit
from hopcell.golden.spec.errors import WorkError


class UniformSweeper:
    """Steps of `x ← x + coefficient · Laplacian(x) + source` on a uniform array.

    The array has no source. The host adds, once a pass, what the source makes in a pass.
    """

    # Room above the largest state, for rounding and after a rescale.
    MARGIN, GROWTH = 1.01, 1.25
    # Codes added to the gains, so that a lasting ripple is not rounded the same way in every step.
    JITTER = (4, 1, -3, 3, -4, -2, 2, -1)

    def __init__(self, array: MeteredEngine, uniform: Uniform, coefficient: float) -> None:
        self._array, self._uniform, self._coefficient = array, uniform, coefficient
        self.parameters = array.parameters
        self._grid = TiledGrid(array, uniform.shape, uniform.periodic, None)
        self.resolution = 0.0

    def advance(self, start: Field | None, source: Field, steps: int, tick: Tick = ignore) -> Field:
        """`steps` explicit steps."""
        stages = self.parameters.stages
        whole, rest = divmod(steps, stages)
        responses = {1: source} if source.any() else None
        x = start
        for sweeps, count in ((stages, whole), (rest, 1)):
            if sweeps and count:
                added = None if responses is None else self._response(sweeps, responses)
                if x is None and added is not None:
                    x, count = added, count - 1
                if x is not None and count:
                    x = self._passes(x, added, sweeps, count, tick)
        return np.zeros_like(source) if x is None else x

    def _response(self, steps: int, known: dict[int, Field]) -> Field:
        """The field that the source alone builds up in `steps`, from the `known` shorter runs."""
        if steps not in known:
            first = steps - 1 if steps % 2 else steps // 2
            earlier, later = self._response(first, known), self._response(steps - first, known)
            known[steps] = self._passes(earlier, later, steps - first, 1, ignore)
        return known[steps]

    def _passes(self, x: Field, added: Field | None, sweeps: int, count: int, tick: Tick) -> Field:
        """`count` passes of `sweeps` steps, each followed by `added`."""
        array, parameters = self._array, self.parameters
        reach = max(peak(x), 0 if added is None else peak(added))
        scale = scale_for(reach * self.MARGIN, parameters)
        codes, extra = encode(x, scale), None if added is None else encode(added, scale)
        for batch in batches(self.schedule(sweeps, count), 4 if added is None else 1):
            codes, overflow = self._grid.run(codes, None, batch)
            if overflow:
                raise WorkError("the array overflowed, so its steps are unstable")
            array.updates += len(batch) * sweeps * x.size
            array.passes += len(batch)
            if added is not None and extra is not None:
                array.host_updates += x.size
                largest = _add(codes.reshape(-1), extra.reshape(-1))
                if largest * self.MARGIN > parameters.state.max_code:
                    x, scale = (
                        decode(codes, scale),
                        scale_for(largest * scale * self.GROWTH, parameters),
                    )
                    codes, extra = encode(x, scale), encode(added, scale)
            tick(len(batch) * sweeps, codes, scale)
        self.resolution = scale
        return decode(codes, scale)

    def schedule(self, sweeps: int, count: int) -> Iterator[Integers]:
        """Nearly equal gains that add up to the coefficient's exact total."""
        total = round(self._coefficient * sweeps * count / self.parameters.gain.step)
        # Equal passes stay together, so they can be one job. With the larger ones in the middle, a
        # field that grows steadily is not affected.
        first = (count - total % count) // 2
        for index in range(count):
            share = total // count + (0 <= index - first < total % count)
            settings = np.zeros((self.parameters.stages, 2), np.int64)
            settings[:sweeps, 0] = np.diff(np.arange(sweeps + 1) * share // sweeps)
            if self.ripples and sweeps == len(settings):
                settings[: sweeps // 8 * 8, 0] += np.tile(self.JITTER, sweeps // 8)
            settings[:, 1] = self._uniform.odd
            yield settings

    @property
    def ripples(self) -> bool:
        """Whether a narrow multiplier meets a checkerboard that may hardly fade."""
        flat = min(self._uniform.shape[1:]) == 1
        return self.relative_error > 0 and self._coefficient > (0.49 if flat else 0.245)

    @property
    def relative_error(self) -> float:
        """The share of a change that the multiplier's operand can lose, over two steps."""
        shift = self.parameters.shifts[1]
        return 2.0 ** (shift - self.parameters.operand_width) if shift else 0.0

    def step_error(self, x: Field) -> float:
        """A bound on what the last call rounded away in a step, for states like `x`."""
        grain = self._coefficient * self.relative_error + self.parameters.gain.step / 2
        return self.resolution + grain * roughness(x, self._uniform)


@jit
def _add(codes: Codes, extra: Codes) -> int:
    """Add in place, and return the largest magnitude."""
    largest = np.int32(0)
    for k in range(len(codes)):
        codes[k] = total = np.int32(codes[k] + extra[k])
        largest = max(largest, np.int32(abs(total)))
    return int(largest)
