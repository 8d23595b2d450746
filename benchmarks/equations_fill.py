"""What `--fill` puts on an ECP5-85F for each problem, and with `--routed` how fast it runs.

    python benchmarks/equations_fill.py [--routed] [--stages N] [--tiny] [CASE ...]

Each case takes under a minute, and routing it a quarter of an hour or more.
"""

import argparse
from dataclasses import replace
from math import prod
from typing import Any

from stencil_cases import problems

import hopcell
from hopcell.golden.spec.cnn.cell import PLANES, CellParameters
from hopcell.tools.cnn.fill import stage_area
from hopcell.tools.console import print_table

CASES = ("materials", "materials-3d", "waves", "gray-scott")
# What a job takes beside its settings, its beats and its stages.
JOB_CLOCKS = 48


def pass_clocks(array: CellParameters, shape: list[int]) -> int:
    """At most so many for a pass that is a job of its own, as `solve` sends it."""
    row = -(-shape[-1] // array.lanes)
    line = row * shape[-2] if array.cell.reach[PLANES] else 0
    settings = sum(form.width for form in array.setting_fields.values()) + 2
    # Each stage holds a row, or a plane and a row. The flush runs on to the end of one more.
    stages = array.stages * (settings + stage_area(array)[1]) + (array.stages + 1) * (line + row)
    return prod(shape[:-1]) * row + stages + JOB_CLOCKS


def streamed_shape(problem: dict[str, Any], stages: int) -> list[int]:
    """The grid with its periodic halos, or with the ghost cells of its first wall."""
    first, *others = cells = problem["grid"]["cells"]
    if problem["boundary"]["all"] == "periodic":
        return [count + 2 * stages for count in cells]
    return [first + ("fields" not in problem), *others]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--routed", action="store_true")
    parser.add_argument("--stages", type=int, help="route only so many of the stages")
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    *sizes, steps = ((16, 4), (4, 4, 4), 10) if options.tiny else ((1024,) * 2, (128, 128, 8), 2000)
    for name in options.cases or (["waves"] if options.tiny else CASES):
        problem, tolerance = problems(*sizes, steps)[name]
        solution = hopcell.solve(problem, fill=True, tolerance=tolerance, estimate=False)
        array, report = solution.parameters, solution.report()
        clocks = report["passes"] * pass_clocks(array, streamed_shape(problem, array.stages))
        useful = steps * prod(problem["grid"]["cells"]) / clocks
        rows = {
            "Lanes × stages": f"{array.lanes} × {array.stages}",
            "Multipliers a cell": stage_area(array)[0].multipliers // array.lanes,
            "Error over range": f"{report['solver_error'] / report['range']:.1e}",
            "Passes": report["passes"],
            "Useful updates a clock": useful,
        }
        if options.routed and options.stages:
            part = hopcell.synthesize(replace(array, stages=options.stages))
            rows[f"MHz with {options.stages} stages"] = part.fmax_mhz
        elif options.routed:
            routed = hopcell.synthesize(array)
            rows |= {"LUTs": routed.luts, "Flip-flops": routed.ffs, "Block RAMs": routed.brams}
            rows |= {"MHz": routed.fmax_mhz, "G updates/s": useful * routed.fmax_mhz / 1000}
            for way, bits in zip(("in", "out"), array.lane_bits, strict=True):
                rows[f"GB/s {way}"] = -(-array.lanes * bits // 8) * routed.fmax_mhz / 1000
        print_table(f"{name}, filled", ("", ""), list(rows.items()))


if __name__ == "__main__":
    main()
