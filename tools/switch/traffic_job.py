"""Drives the switch's own Verilog with frames, and reports what each flow got."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from hopcell.golden.scheduler.arrivals import Reals, pattern_rates
from hopcell.golden.spec.errors import InputError, check_known, check_range
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.golden.switch.frames import Integers, tdest_of
from hopcell.golden.switch.traffic import IMIX, SATURATED, Offers, offered_rates, poisson_offers
from hopcell.tools.files import job, write_csv
from hopcell.tools.flow.cores import choose
from hopcell.tools.scheduler.traffic_files import read_matrix
from hopcell.tools.switch.pcap import Packet, read_capture
from hopcell.tools.switch.runs import Deliveries, measure

Pattern = Literal["uniform", "quasi-diagonal", "log-diagonal", "diagonal", "hot-spot"]

DEFAULT_CLOCKS = 100_000
# A run keeps every beat in memory, a few times over.
MAX_RUN_BYTES = 1 << 28
MAX_FRAME_BYTES = 1 << 20
MAX_MIX_ITEMS = 1 << 20


@dataclass(frozen=True)
class FlowFigures:
    """Rates are shares of line rate. Latencies are clocks from a first beat's offer to its exit."""

    input: int
    output: int
    offered: float
    rate: float
    frames: int
    latency_p50: int | None
    latency_p90: int | None
    latency_p99: int | None
    latency_max: int | None


@dataclass(frozen=True)
class FrameTrafficResult:
    """`throughput` and the latencies are over all flows. `skipped` packets had no output."""

    parameters: SwitchParameters
    clocks: int
    throughput: float
    frames: int
    skipped: int
    latency_p50: int | None
    latency_p90: int | None
    latency_p99: int | None
    latency_max: int | None
    flows: list[FlowFigures]

    def report(self) -> dict[str, Any]:
        p, figures = self.parameters, asdict(self)
        del figures["parameters"]
        return {"scheduler": p.scheduler, "inputs": p.inputs, "outputs": p.outputs, **figures}


@job()
def run_frame_traffic(
    *,
    frames: str | Sequence[int] | None = None,
    pcap: Path | str | None = None,
    ports: int | None = None,
    data_width: int | None = None,
    scheduler: Literal["hopfield", "islip"] | None = None,
    pattern: Pattern | None = None,
    matrix: Path | str | Reals | None = None,
    load: float = 1.0,
    clocks: int | None = None,
    flows: Path | str | None = None,
    config: Path | str | SwitchParameters | None = None,
    seed: int = 1,
) -> FrameTrafficResult:
    """Run the switch core in Verilator, and report each flow's rate and latency percentiles.

    `frames` is a mix of sizes in bytes, such as `64:7,576:4,1500:1` or `imix`, for a `pattern` or a
    `matrix`. A `pcap` capture has its own sizes, addresses and times. Either is scaled so that the
    busiest input offers `load`. `flows` names a CSV file to write.
    """
    if sum(source is not None for source in (pcap, pattern, matrix)) > 1 or (pcap and frames):
        raise InputError("choose --pcap, or --frames with one of --pattern and --matrix")
    check_range("the load", load, 1e-4, 1)
    rates = None
    if matrix is not None:
        is_file = isinstance(matrix, Path | str)
        rates = read_matrix(str(matrix)) if is_file else np.array(matrix, float, ndmin=2)
        ports = len(rates) if ports is None and config is None else ports
    p = _parameters(config, ports=ports, data_width=data_width, scheduler=scheduler)
    longest = MAX_RUN_BYTES // max(p.inputs, p.outputs) // max(p.beat_bytes, 8)
    if clocks is not None:
        check_range("the clocks of a run of this switch", clocks, 100, longest)

    skipped, warmup = 0, None
    if pcap is None:
        clocks = clocks or min(DEFAULT_CLOCKS, longest)
        if rates is None:
            check_known("pattern for frames", pattern or "uniform", get_args(Pattern))
            rates = pattern_rates(pattern or "uniform", max(p.inputs, p.outputs))
            rates = rates[: p.inputs, : p.outputs]
        if rates.shape != (p.inputs, p.outputs) or (rates < 0).any() or not rates.any():
            raise InputError(f"the switch needs {p.inputs} rows of {p.outputs} rates, not all 0")
        rates = rates * load / rates.sum(axis=1).max()
        mix = _sizes("imix" if frames is None else frames)
        offers = poisson_offers(p, mix, rates, clocks, np.random.default_rng(seed))
    else:
        offers, skipped, span = _replay(p, read_capture(pcap), load)
        if clocks is None and span > longest:
            raise InputError(
                f"{pcap} takes {span:,} clocks at this load: run its start with --clocks "
                f"{longest} or fewer"
            )
        offers = [_before(each, clocks or span) for each in offers]
        rates, warmup = offered_rates(p, offers, 0, clocks or span), 0

    run = measure(p, offers, clocks, warmup=warmup)
    offered = rates
    if pcap is None:
        # What was drawn, except at a source that never pauses.
        is_saturated = rates.sum(axis=1, keepdims=True) > SATURATED
        offered = np.where(is_saturated, rates, offered_rates(p, offers, run.start, run.end))
    figures = [
        FlowFigures(
            int(i),
            int(j),
            round(float(offered[i, j]), 4),
            round(float(run.rates[i, j]), 4),
            len(run.latencies_of(i, j)),
            *_percentiles(run.latencies_of(i, j)),
        )
        for i, j in np.argwhere(rates)
    ]
    if flows is not None:
        rows = ([("" if v is None else v) for v in asdict(each).values()] for each in figures)
        write_csv(Path(flows), [field.name for field in fields(FlowFigures)], rows)
    return _result(p, run, skipped, figures)


def _result(
    p: SwitchParameters, run: Deliveries, skipped: int, figures: list[FlowFigures]
) -> FrameTrafficResult:
    totals = run.end - run.start, round(run.throughput, 4), len(run.latencies), skipped
    return FrameTrafficResult(p, *totals, *_percentiles(run.latencies), figures)


def _parameters(config: Path | str | SwitchParameters | None, **flags: Any) -> SwitchParameters:
    if isinstance(config, SwitchParameters):
        if any(value is not None for value in flags.values()):
            raise InputError("the parameters already set the ports, the width and the scheduler")
        return config
    chosen: SwitchParameters = choose("switch", config=config and Path(config), **flags)
    return chosen


def _sizes(mix: str | Sequence[int]) -> list[int]:
    """Each size, as often as its weight."""
    sizes = [] if isinstance(mix, str) else list(mix)
    for item in mix.lower().replace(",", " ").split() if isinstance(mix, str) else ():
        found = re.fullmatch(r"(\d{1,9})(?::(\d{1,6}))?", item, re.ASCII)
        if not found and item != "imix":
            raise InputError(f"{item!r} is not imix, BYTES or BYTES:WEIGHT, in whole numbers")
        sizes += [int(found[1])] * int(found[2] or 1) if found else IMIX
        check_range("the sum of the mix's weights", len(sizes), 0, MAX_MIX_ITEMS)
    if not sizes:
        raise InputError("the mix has no frames")
    for size in (min(sizes), max(sizes)):
        check_range("a frame's bytes", size, 1, MAX_FRAME_BYTES)
    return sizes


def _replay(
    p: SwitchParameters, packets: list[Packet], load: float
) -> tuple[list[Offers], int, int]:
    """The frames of each input, how many packets have no output, and the clocks that they span.

    Hosts take the ports in turn as they first appear. A packet for a group goes to every other
    output if the switch has a multicast mask, and is skipped if not.
    """
    hosts: dict[bytes | None, int] = {None: -1}
    for packet in packets:
        for address in (packet.source, packet.target):
            hosts.setdefault(address, len(hosts) - 1)
    sources, targets, sizes, priorities = np.array(
        [(hosts[each.source], hosts[each.target], each.size, each.priority) for each in packets]
    ).T
    check_range("a packet's bytes", int(sizes.max()), 1, MAX_FRAME_BYTES)
    inputs, classes = sources % p.inputs, priorities * p.priorities // 8
    tdests = tdest_of(p, targets % p.outputs, classes)
    can_flood = p.multicast and not p.dest_ranges
    if can_flood:
        others = ((1 << p.outputs) - 1 & ~(1 << inputs)) << p.output_dest_width
        tdests = np.where(targets < 0, others | classes << p.dest_bits, tdests)
    kept = (targets >= 0) | can_flood
    if not kept.any():
        raise InputError("every packet is for a group, and the switch has no multicast mask")

    busiest = np.bincount(inputs[kept], -(-sizes[kept] // p.beat_bytes)).max()
    span = int(busiest / load) + 1
    elapsed = np.array([each.nanoseconds - packets[0].nanoseconds for each in packets], float)
    if not elapsed[-1]:  # A capture without times is spread evenly.
        elapsed = np.cumsum(sizes, dtype=float) - sizes
    times = (elapsed / (elapsed[-1] or 1) * (span - 1)).astype(np.int64)
    mine = [kept & (inputs == i) for i in range(p.inputs)]
    return [Offers(times[m], sizes[m], tdests[m]) for m in mine], int((~kept).sum()), span


def _before(offers: Offers, clock: int) -> Offers:
    due = offers.clocks < clock
    return Offers(offers.clocks[due], offers.sizes[due], offers.tdests[due])


def _percentiles(latencies: Integers) -> tuple[int | None, int | None, int | None, int | None]:
    if not len(latencies):
        return None, None, None, None
    p50, p90, p99, most = np.percentile(latencies, [50, 90, 99, 100], method="higher").tolist()
    return p50, p90, p99, most
