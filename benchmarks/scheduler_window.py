"""Saturation throughput of the window scheduler beside its baselines, and FIFO beside Karol.

With --all, also the worst share of the gap that the network closes over every size from 8 by 4.
"""

import sys
from itertools import product

from hopcell.golden.scheduler.arrivals import RandomArrivals, pattern_rates
from hopcell.golden.spec.scheduler.window import MAX_PORTS, MAX_WINDOW, WindowParameters
from hopcell.tools.console import print_table, say
from hopcell.tools.scheduler.traffic import simulate_traffic

KAROL = {2: 0.7500, 3: 0.6825, 4: 0.6553, 5: 0.6399, 6: 0.6302, 7: 0.6234, 8: 0.6184}
SIZES = [(8, 4), (8, 16), (16, 4), (16, 8), (16, 16), (32, 4), (32, 8), (32, 16)]


def saturation(ports: int, window: int, method: str, slots: int = 100_000) -> float:
    arrivals = RandomArrivals(pattern_rates("uniform", ports), load=1.0)
    parameters = WindowParameters(ports, window)
    return simulate_traffic(parameters, arrivals, method, slots=slots).throughput


def gap_closed(network: float, policy: float, best: float) -> float:
    return (network - policy) / (best - policy)


def main() -> None:
    fifo = [(n, round(saturation(n, 1, "fifo"), 4), figure) for n, figure in KAROL.items()]
    print_table("FIFO", ("N", "measured", "Karol"), fifo)
    rows = []
    for size in SIZES:
        figures = [saturation(*size, method) for method in ("hopfield", "window", "mwm", "islip")]
        rows.append([*size, *(f"{x:.3f}" for x in figures), f"{gap_closed(*figures[:3]):.2f}"])
    header = ("N", "W", "network", "window policy", "maximum matching", "network off", "gap closed")
    print_table("Saturation throughput", header, rows)
    if "--all" in sys.argv:
        shares = {
            size: gap_closed(*(saturation(*size, m, 20_000) for m in ("hopfield", "window", "mwm")))
            for size in product(range(8, MAX_PORTS + 1), range(4, MAX_WINDOW + 1))
        }
        worst = min(shares, key=shares.__getitem__)
        say(f"Of {len(shares)} sizes, {worst} closes the least of the gap: {shares[worst]:.2f}")


if __name__ == "__main__":
    main()
