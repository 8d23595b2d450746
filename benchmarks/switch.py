"""The figures of docs/cores/switch.md and docs/switch-performance.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from hopcell.golden.scheduler.arrivals import pattern_rates
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.fairness import lossless_shares
from hopcell.golden.switch.traffic import IMIX, Offers, offered_rates, poisson_offers
from hopcell.tools.console import print_table, say
from hopcell.tools.flow.design import TIMESCALE, Design, design_of
from hopcell.tools.flow.synthesize import synthesize
from hopcell.tools.switch.runs import Deliveries, measure

PATTERNS = ("uniform", "log-diagonal", "diagonal")
Flows = Mapping[tuple[int, int], float]
Sizes = Sequence[int] | Sequence[Sequence[int]]
# The switches of verilog-axis, and the other modules that each needs.
PEERS = {"axis_switch": "axis_register", "axis_ram_switch": "axis_adapter"}


def peer_design(name: str, like: SwitchParameters, checkout: Path) -> Design:
    """A switch of verilog-axis behind our ports. `axis_ram_switch` gets at least our buffer."""
    p, ours = like, design_of(like)
    settings = {"S_COUNT": p.inputs, "M_COUNT": p.outputs, "S_DEST_WIDTH": p.dest_bits}
    settings |= {"ID_ENABLE": 1, "S_ID_WIDTH": 1, "UPDATE_TID": 1, "USER_ENABLE": 0}
    if name == "axis_switch":
        settings |= {"DATA_WIDTH": p.data_width}
    else:
        settings |= dict.fromkeys(("S_DATA_WIDTH", "M_DATA_WIDTH"), p.data_width)
        settings |= {"FIFO_DEPTH": 1 << (p.asked_bytes - 1).bit_length()}
    wires = {"clk": "aclk", "rst": "!aresetn", "s_axis_tid": "0", "s_axis_tuser": "0"}
    for side, naming, last in ("s_axis", input_name, "dest"), ("m_axis", output_name, "id"):
        for signal in ("data", "keep", "valid", "ready", "last", last):
            # Their `tid` has one bit of the input's below its number.
            items = [
                f"{naming(n)}_t{signal}" + f", unused[{n}]" * (signal == "id")
                for n in range(p.inputs)
            ]
            wires[f"{side}_t{signal}"] = f"{{{', '.join(reversed(items))}}}"
    ports = ", ".join(f"{port.direction} [{port.width - 1}:0] {port.name}" for port in ours.ports)
    parameters = ", ".join(f".{key}({value})" for key, value in settings.items())
    connections = ", ".join(f".{key}({value})" for key, value in wires.items())
    wrapper = (
        f"{TIMESCALE}module {ours.name} ({ports});\n  wire [{p.outputs - 1}:0] unused;\n"
        f"  {name} #({parameters}) peer ({connections});\nendmodule\n"
    )
    modules = (name, PEERS[name], "arbiter", "priority_encoder")
    sources = [(checkout / "rtl" / f"{module}.v").read_text() for module in modules]
    return replace(ours, verilog=wrapper + "".join(sources))


class Bench:
    """One switch, ours or a peer with the same ports, under the same traffic and scoreboard."""

    def __init__(self, parameters: SwitchParameters, clocks: int, design: Design | None = None):
        self.parameters, self.clocks, self.design = parameters, clocks, design
        self.ports = parameters.inputs

    def offers(self, rates: Any, sizes: Sizes) -> list[Offers]:
        if isinstance(rates, Mapping):
            flows, rates = rates, np.zeros((self.ports, self.ports))
            rates[tuple(np.transpose(list(flows)))] = list(flows.values())
        return poisson_offers(self.parameters, sizes, rates, self.clocks, np.random.default_rng(7))

    def run(self, rates: Any, sizes: Sizes = (64,), **options: Any) -> Deliveries:
        return self.replay(self.offers(rates, sizes), **options)

    def replay(self, offers: list[Offers], **options: Any) -> Deliveries:
        return measure(self.parameters, offers, self.clocks, design=self.design, **options)

    def saturation(self, pattern: str, sizes: Sizes) -> str:
        return f"{self.run(pattern_rates(pattern, self.ports), sizes).throughput:.3f}"

    def shares(self, flows: Flows, sizes: Sizes = (64,), **options: Any) -> str:
        rates = self.run(flows, sizes, **options).rates
        return ", ".join(f"{rates[flow]:.3f}" for flow in flows)

    def delay(self, rates: Any, sizes: Sizes = (64,), flow: tuple[int, int] | None = None) -> str:
        run = self.run(rates, sizes)
        latencies = run.delays if flow is None else run.latencies_of(*flow)
        if flow is None and run.throughput < 0.985 * np.sum(rates) / self.ports:
            return "overloaded"
        return (
            "{:.0f}, {:.0f}".format(*np.percentile(latencies, [50, 99])) if len(latencies) else ""
        )

    def past_a_stall(self) -> str:
        first, *others = self.offers({(0, 1): 1}, [64])
        first.sizes[0], first.tdests[0] = 1500, 0
        return f"{self.replay([first, *others], sink_rates={0: 0}).rates[0, 1]:.3f}"

    def incast_bursts(self) -> str:
        """Every 8,000 clocks each input sends 800 beats to output 0, amid 0.3 to another."""
        offers = self.offers(np.roll(np.eye(self.ports), 1, axis=1) * 0.3, [64])
        times = np.repeat(np.arange(0, self.clocks, 8000), 100)
        for i, each in enumerate(offers[:-1]):
            order = np.argsort(np.concatenate([each.clocks, times]), kind="stable")
            columns = zip(vars(each).values(), (times, 64 + 0 * times, 0 * times), strict=True)
            offers[i] = Offers(*(np.concatenate(pair)[order] for pair in columns))
        run = self.replay([*offers[:-1], Offers(*np.zeros((3, 0), int))])
        return f"{np.percentile(run.delays[run.outputs > 0], 99):.0f}"

    def unfairness(self) -> str:
        """Over 12 random rate matrices: the mean and the worst shortfall of a flow's fair share."""
        rng, worst = np.random.default_rng(3), []
        for _ in range(12 if self.clocks > 10_000 else 1):
            loads = rng.choice([0.3, 0.6, 0.9], (self.ports, 1))
            rates = rng.dirichlet(np.full(self.ports, 0.2), self.ports) * loads
            offers = self.offers(rates, [64])
            run = self.replay(offers)
            shares = lossless_shares(offered_rates(self.parameters, offers, run.start, run.end))
            worst.append((shares - run.rates).max())
        return f"{np.mean(worst):.3f}, {max(worst):.3f}"


def uniform(bench: Bench, load: float) -> Any:
    return np.full((bench.ports, bench.ports), load / bench.ports)


def two_sizes(bench: Bench, first: int, second: int) -> Sizes:
    return [[first], *[[second]] * (bench.ports - 1)]


THROUGHPUT: dict[str, Callable[[Bench], str]] = {
    f"{label}, {pattern}": lambda b, pattern=pattern, sizes=sizes: b.saturation(pattern, sizes)  # type: ignore[misc]
    for label, sizes, patterns in (
        ("64 bytes", [64], PATTERNS),
        ("IMIX", IMIX, PATTERNS),
        ("8 bytes", [8], PATTERNS[:1]),
        ("1,500 bytes", [1500], PATTERNS[:1]),
        ("9,000 bytes", [9000], PATTERNS[:1]),
    )
    for pattern in patterns
}
LATENCY: dict[str, Callable[[Bench], str]] = {
    f"load {load}": lambda b, load=load: b.delay(uniform(b, load))  # type: ignore[misc]
    for load in (0.01, 0.3, 0.5, 0.7, 0.8, 0.9)
}
OVERLOAD: dict[str, Callable[[Bench], str]] = {
    "1 to output 0 beside 0.2 to it and 0.5 to another": lambda b: b.shares(
        {(1, 0): 1, (0, 0): 0.2, (0, 1): 0.5}
    ),
    "1 to output 0 beside 0.4 to it and 0.5 to another": lambda b: b.shares(
        {(1, 0): 1, (0, 0): 0.4, (0, 1): 0.5}
    ),
    "three saturated inputs": lambda b: b.shares({(i % b.ports, 0): 1 for i in range(3)}),
    "64 against 1,500 bytes": lambda b: b.shares({(0, 0): 1, (1, 0): 1}, two_sizes(b, 64, 1500)),
    "1% beside a saturating flow: median, 99%": lambda b: b.delay(
        {(0, 0): 1, (1, 0): 0.01}, flow=(1, 0)
    ),
    "1% beside two, one at each of its ports: median, 99%": lambda b: b.delay(
        {(0, 0): 0.99, (0, 1): 0.01, (1, 1): 1}, flow=(0, 1)
    ),
    "past a frame for a stalled sink": Bench.past_a_stall,
    "four sinks of 0.25 each": lambda b: b.shares(
        {(0, j % b.ports): 0.25 for j in range(4)},
        sink_rates=dict.fromkeys(range(min(4, b.ports)), 0.25),
    ),
    "a lone flow of 57 beats": lambda b: b.shares({(0, 0): 1}, [456]),
    "beside incast bursts: 99%": Bench.incast_bursts,
    "random matrices: mean and worst shortfall": Bench.unfairness,
}
TABLES = {
    "throughput": ("Share of line rate from saturated sources", THROUGHPUT),
    "latency": ("Median and 99th percentile of latency, 64 bytes, uniform", LATENCY),
    "overload": ("Shares of line rate, or latency in clocks", OVERLOAD),
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--ports", default=8, show_default=True)
@click.option("--data-width", default=64, show_default=True)
@click.option("--buffer-bytes", type=int, multiple=True, help="Also run a build with this buffer.")
@click.option("--crossbar-register", is_flag=True, help="Give those builds one.")
@click.option("--islip", is_flag=True, help="Also run the build without the network.")
@click.option("--peers", type=Path, help="A checkout of verilog-axis, to run its two switches.")
@click.option("--route", is_flag=True, help="Also route each switch, with the default placer.")
@click.option("--clocks", default=100_000, show_default=True)
@click.option("--tiny", is_flag=True, help="Only check that the benchmark runs.")
def main(
    tables: Sequence[str],
    ports: int,
    data_width: int,
    buffer_bytes: Sequence[int],
    crossbar_register: bool,
    islip: bool,
    peers: Path | None,
    route: bool,
    clocks: int,
    tiny: bool,
) -> None:
    """Measure switches in Verilator, with every beat checked."""
    ours = SwitchParameters() if tiny else SwitchParameters(ports, ports, data_width)
    clocks = 3000 if tiny else clocks
    builds = {"default": ours}
    for size in buffer_bytes:
        builds[f"{size} bytes"] = replace(
            ours, buffer_bytes=size, crossbar_register=crossbar_register
        )
    builds |= {"islip": replace(ours, scheduler="islip")} if islip else {}
    benches = {name: Bench(parameters, clocks) for name, parameters in builds.items()}
    for name in PEERS if peers else ():
        benches[name] = Bench(ours, clocks, peer_design(name, ours, Path(str(peers))))
    for table in tables or TABLES:
        title, cases = TABLES[table]
        rows = [[label, *map(case, benches.values())] for label, case in cases.items()]
        print_table(title, ["case", *benches], rows)
    for name, bench in benches.items() if route and not tiny else ():
        r = synthesize(bench.design or bench.parameters)
        say(f"{name}: {r.luts} LUTs, {r.ffs} flip-flops, {r.brams} block RAMs, {r.fmax_mhz} MHz")


if __name__ == "__main__":
    main()
