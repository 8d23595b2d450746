"""The figures of docs/cores/scheduler-voq.md."""

import click
import numpy as np

import hopcell
from hopcell.golden.scheduler.arrivals import Reals, pattern_rates
from hopcell.tools.console import print_table, say
from hopcell.tools.scheduler.traffic_job import Method

PATTERNS = ("uniform", "quasi-diagonal", "log-diagonal", "diagonal")
METHODS: tuple[Method, ...] = ("hopfield", "sticky", "islip", "mwm")
# Another seed than those that the defaults were tuned with.
SEED = 2


def admissible(ports: int, slots: int) -> None:
    """Saturation throughput, and mean delay at load 0.9, with 1,024 cells for each input."""

    def figures(rates: Reals, method: Method, burst: float = 1) -> str:
        full, loaded = (
            hopcell.run_traffic(
                voq=True,
                matrix=rates,
                scheduler=method,
                load=load,
                burst=burst,
                slots=slots,
                seed=SEED,
            )
            for load in (1, 0.9)
        )
        delay = "drops" if loaded.dropped > slots // 100 else f"{loaded.mean_delay:.1f}"
        return f"{full.throughput:.3f} / {delay}"

    named = {name: pattern_rates(name, ports) for name in PATTERNS}
    named |= {f"{name}, relabelled": rates for name, rates in list(_relabelled(ports).items())[2:]}
    rows = [[name, *(figures(rates, m) for m in METHODS)] for name, rates in named.items()]
    rows += [["bursts of 16", *(figures(named["uniform"], m, 16) for m in METHODS)]]
    print_table(f"{ports} ports: throughput / delay", ["traffic", *METHODS], rows)

    rows = [
        [str(size), *(figures(rates, "hopfield") for rates in _relabelled(size).values())]
        for size in (ports // 4, ports // 2, ports * 2)
        if size > 1
    ]
    print_table("Hopfield, ports relabelled", ["ports", *_relabelled(ports)], rows)


def overload(slots: int, matrices: int) -> None:
    """Rates and waits when an output is offered more than it can send, at 8 ports."""
    modest, three, incast, light, crowded, busy = np.zeros((6, 8, 8))
    modest[:2, :2] = [0.2, 0.5], [1, 0]
    three[:3, 0] = 1
    incast[:, 0] = np.linspace(0.3, 1, 8)
    light[:2, 0] = 0.01, 1
    crowded += 0.07
    crowded[:, 0] = [0.01, *[0.5] * 7]
    busy[0, :2], busy[1:5, 0] = [0.01, 0.9], 1
    mice = 0.9 * np.eye(8) + 0.01
    mice[[0, 1]] = mice[[1, 0]]
    columns = []
    for method in METHODS:

        def run(
            rates: Reals,
            burst: float = 1,
            buffer: int = 1024,
            is_late: bool = False,
            method: Method = method,
        ) -> hopcell.TrafficResult:
            load = min(rates.sum(axis=1).max(), 1)
            return hopcell.run_traffic(
                voq=True,
                matrix=rates,
                scheduler=method,
                load=load,
                burst=burst,
                buffer=buffer,
                slots=10 * slots if is_late else slots,
                warmup=8 * slots if is_late else None,
                seed=SEED,
            )

        def carried(rates: Reals, burst: float = 1) -> Reals:
            result = run(rates, burst)
            return result.flows.delivered / result.slots

        def waits(rates: Reals) -> str:
            flows = run(rates).flows
            return f"{flows.mean_delay[0, 0]:.0f} / {flows.longest_wait[0, 0]}"

        def shared(count: int, least_load: float, buffer: int = 1024, is_late: bool = False) -> str:
            runs = (run(_random_rates(k, least_load), 1, buffer, is_late) for k in range(count))
            errors = np.array([_worst_error(result) for result in runs])
            return f"{(errors < 0.1).sum()} of {count} / {errors.max():.0%}"

        columns.append(
            [
                "{:.2f}, {:.2f}".format(*carried(modest)[0]),
                "{:.2f}, {:.2f}, {:.2f}".format(*carried(three)[:, 0]),
                "{:.3f} to {:.3f}".format(*np.quantile(carried(incast, 16)[:, 0], [0, 1])),
                waits(light),
                waits(crowded),
                waits(busy),
                waits(mice),
                shared(matrices, 0.6),
                shared(matrices // 5, 0.9, is_late=True),
                shared(matrices // 5, 0.9, buffer=64),
            ]
        )
    cases = [
        "0.2 beside 1, and 0.5 elsewhere",
        "three saturated inputs",
        "incast in bursts",
        "1% flow: mean / longest wait",
        "the same in a busy switch",
        "the same from an input at 0.9",
        "the same between ports at 0.98",
        "random matrices: within 10% / worst",
        "loads from 0.9, late in a long run",
        "loads from 0.9, with 64 cells",
    ]
    print_table("Overload", ["case", *METHODS], zip(cases, *columns, strict=True))


def islip(ports: int, slots: int) -> None:
    """iSLIP's saturation throughput with unbounded queues."""
    for pattern in PATTERNS:
        rates = pattern_rates(pattern, ports)
        result = hopcell.run_traffic(
            voq=True, matrix=rates, scheduler="islip", buffer=10**9, slots=slots
        )
        say(f"iSLIP, {ports} ports, {pattern}: {result.throughput:.4f}")


def route() -> None:
    """Routed area and time for a schedule on the ECP5-85F."""
    rows = []
    for ports in (8, 16):
        for method in ("hopfield", "islip"):
            report = hopcell.synthesize(hopcell.VoqParameters(ports, ports, method))
            clocks = report.rate["clocks_per_decision"]
            nanoseconds = round(1000 * clocks / (report.fmax_mhz or np.nan), 1)
            rows.append(
                [ports, method, report.luts, report.ffs, report.fmax_mhz, clocks, nanoseconds]
            )
    print_table("Routed", ["ports", "scheduler", "LUTs", "FFs", "MHz", "clocks", "ns"], rows)


def _relabelled(ports: int) -> dict[str, Reals]:
    rng = np.random.default_rng([SEED, ports])
    named = {
        name: rng.permutation(rng.permutation(pattern_rates(name, ports)), axis=1)
        for name in PATTERNS
    }
    mixed = np.sum([share * rng.permutation(np.eye(ports)) for share in (9, 6, 3, 2)], axis=0)
    return named | {"four permutations": mixed}


def _random_rates(seed: int, least_load: float) -> Reals:
    """From 4 to 16 ports, sparse or dense, with some outputs far more popular than others."""
    rng, ports = np.random.default_rng([SEED, seed]), 4 + seed % 13
    used = rng.random((ports, ports)) < rng.uniform(0.2, 1)
    rates = rng.random((ports, ports)) * used * rng.random(ports) ** 2 + 1e-9
    loads = rng.uniform(least_load, 1, (ports, 1))
    return np.asarray(rates / rates.sum(axis=1, keepdims=True) * loads)


def _worst_error(result: hopcell.TrafficResult) -> float:
    """The largest gap between a flow's rate and its fair one, as a share of that or of 0.1."""
    delivered, fair = result.flows.delivered, result.flows.fair_share
    return float((abs(delivered - fair) / np.maximum(fair, 0.1 * result.slots)).max())


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["admissible", "overload", "islip", "route"]))
@click.option("--tiny", is_flag=True, help="Small sizes and no routing, to check that it runs.")
def main(parts: tuple[str, ...], tiny: bool) -> None:
    """Measure the VOQ scheduler beside its baselines. Without PARTS, run them all."""
    runs = {
        "admissible": lambda: admissible(*((4, 300) if tiny else (16, 100_000))),
        "overload": lambda: overload(*((300, 5) if tiny else (40_000, 65))),
        "islip": lambda: islip(*((4, 300) if tiny else (64, 50_000))),
        "route": lambda: None if tiny else route(),
    }
    for part in parts or runs:
        runs[part]()


if __name__ == "__main__":
    main()
