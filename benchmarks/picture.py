"""Draws docs/picture.png."""

import tempfile
from pathlib import Path

from PIL import Image

from hopcell.golden.scheduler.arrivals import RandomArrivals, pattern_rates
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.cnn.outputs import save
from hopcell.tools.cnn.solve import solve
from hopcell.tools.plots import plot
from hopcell.tools.scheduler.curves import load_curves
from hopcell.tools.scheduler.traffic import METHODS

ROOT = Path(__file__).parents[1]

with tempfile.TemporaryDirectory() as scratch:
    delays, board = Path(scratch, "delays.png"), Path(scratch, "board.png")
    curves = load_curves(
        VoqParameters(16, 16), RandomArrivals(pattern_rates("log-diagonal", 16), 1)
    )
    with plot(delays) as (axes,):
        for method, runs in curves.items():
            points = [run.offered for run in runs], [run.mean_delay for run in runs]
            axes.semilogy(*points, marker="o", markersize=3, label=METHODS[method])
        axes.set(xlabel="offered load", ylabel="mean delay, slots", title="16 ports, log-diagonal")
        axes.legend()
    save(solve(ROOT / "examples/problems/circuit_board.toml", estimate=False), board)
    left, right = Image.open(delays), Image.open(board)
    both = Image.new("RGB", (left.width + right.width, max(left.height, right.height)), "white")
    both.paste(left)
    both.paste(right, (left.width, 0))
    both.save(ROOT / "docs/picture.png", optimize=True)
