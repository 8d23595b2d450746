"""The golden backend beside pystencils, on the same equations and the same number of threads.

    python benchmarks/equations_speed.py [--threads N] [--tiny] [CASE ...]

Needs `pip install pystencils py-cpuinfo` and a C++ compiler; without them Hopcell is timed alone.
One thread is timed in processor time, and several by the clock. Each side takes the best of a few
runs, so neither pays for compiling.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cases", nargs="*")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--runs", type=int, default=2)
parser.add_argument("--tiny", action="store_true")
OPTIONS = parser.parse_args()
os.environ["NUMBA_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(OPTIONS.threads)

import numpy as np  # noqa: E402
from stencil_cases import problems  # noqa: E402

import hopcell  # noqa: E402
from hopcell.golden.cnn.cells.model import CellModel, RealModel  # noqa: E402
from hopcell.tools.console import print_table  # noqa: E402

CLOCK = time.process_time if OPTIONS.threads == 1 else time.perf_counter
FLAT, SOLID = ((32, 32), (8, 8, 8)) if OPTIONS.tiny else ((2048, 2048), (128, 128, 128))
HEADER = ("", "Steps", "Trial", "Whole solve", "pystencils", "Steps ×", "Whole solve ×")
STEPS, PEER_STEPS = 20 if OPTIONS.tiny else OPTIONS.steps, 30


def seconds(work: Callable[[], Any]) -> float:
    start = CLOCK()
    work()
    return CLOCK() - start


@contextmanager
def timing(kind: type) -> Iterator[list[tuple[int, float]]]:
    """The updates and the seconds of each call of a model's `advance`."""
    calls, advance = [], kind.advance

    def timed(model: Any, registers: Any, *more: Any) -> Any:
        start, result = CLOCK(), advance(model, registers, *more)
        calls.append((len(registers) * model.layers[0].size, CLOCK() - start))
        return result

    kind.advance = timed
    try:
        yield calls
    finally:
        kind.advance = advance


def hopcell_rates(problem: dict[str, Any], tolerance: float) -> list[float]:
    """Updates a second in one `solve`: its fixed-point steps, any in float64, and all of it."""
    with timing(CellModel) as fixed, timing(RealModel) as real:
        whole = seconds(lambda: hopcell.solve(problem, tolerance=tolerance, estimate=False))
    rates = [np.divide(*np.sum(calls, axis=0)) if calls else np.nan for calls in (fixed, real)]
    return [*rates, STEPS * np.prod(problem["grid"]["cells"]) / whole]


def peer_rate(name: str, cells: tuple[int, ...]) -> float:
    """pystencils in float32, on its steps alone, with the better of plain and vectorised code."""
    import pystencils as ps

    random, arrays = np.random.default_rng(1), {}

    def field(label: str, low: float, high: float) -> Any:
        arrays[label] = random.uniform(low, high, [n + 2 for n in cells]).astype(np.float32)
        return ps.Field.create_from_numpy_array(label, arrays[label])

    def laplace(f: Any) -> Any:
        return sum(f.neighbor(a, 1) + f.neighbor(a, -1) for a in axes) - 2 * len(axes) * f.center

    axes, u, new = range(len(cells)), field("u", 0.5, 1), field("u_new", 0.5, 1)
    swaps = [("u", "u_new")]
    if name == "diffusion":
        updates = {new: u.center + 0.2 * laplace(u)}
    elif name == "waves":
        # The new field replaces the oldest, which spares an array.
        updates = {new: 2 * u.center - new.center + field("c", 0.1, 0.3).center * laplace(u)}
    elif name == "gray-scott":
        v, v_new = field("v", 0.1, 0.3), field("v_new", 0.1, 0.3)
        growth, swaps = u.center * v.center * v.center, [*swaps, ("v", "v_new")]
        updates = {
            new: u.center + 0.16 * laplace(u) - growth + 0.035 * (1 - u.center),
            v_new: v.center + 0.08 * laplace(v) + growth - 0.095 * v.center,
        }
    else:
        faces = [field(f"k{axis}", 0.01, 0.15) for axis in axes]
        net = sum(
            k.center * (u.neighbor(a, 1) - u.center)
            + k.neighbor(a, -1) * (u.neighbor(a, -1) - u.center)
            for a, k in enumerate(faces)
        )
        heat = net + field("q", 0, 1e-3).center
        updates = {new: u.center + field("r", 0.5, 1).center * heat}
    assignments = [ps.Assignment(target.center, value) for target, value in updates.items()]

    def rate(vectorised: bool) -> float:
        config = ps.CreateKernelConfig(default_dtype="float32")
        config.cpu.openmp.enable = OPTIONS.threads > 1
        if vectorised:
            config.target = ps.Target.CurrentCPU
            config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
        kernel = ps.create_kernel(assignments, config).compile()

        def run() -> None:
            for _ in range(PEER_STEPS):
                kernel(**arrays)
                for a, b in swaps:
                    arrays[a], arrays[b] = arrays[b], arrays[a]

        return PEER_STEPS * np.prod(cells) / min(seconds(run) for _ in range(3))

    return max(rate(False), rate(True))


def main() -> None:
    has_peer = find_spec("pystencils") and not OPTIONS.tiny
    rows = []
    for name, (problem, tolerance) in problems(FLAT, SOLID, STEPS).items():
        if name in (OPTIONS.cases or [name]):
            own = np.max([hopcell_rates(problem, tolerance) for _ in range(OPTIONS.runs)], axis=0)
            peer = peer_rate(name, problem["grid"]["cells"]) if has_peer else np.nan
            figures = (*own / 1e9, peer / 1e9, *own[::2] / peer)
            rows.append((name, *("" if np.isnan(each) else f"{each:.2f}" for each in figures)))
    print_table(f"G updates/s, {STEPS:,} steps, {OPTIONS.threads} threads", HEADER, rows)


if __name__ == "__main__":
    main()
