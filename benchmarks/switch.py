"""The figures of docs/cores/switch.md: 8 x 8, 64 bits and 32 KiB for each input."""

from dataclasses import replace

import click

from hopcell.golden.scheduler.arrivals import pattern_rates
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.tools.console import print_table, say
from hopcell.tools.flow.synthesize import synthesize
from hopcell.tools.switch import runs

HOPFIELD = SwitchParameters(8, 8, data_width=64, buffer_bytes=32_768)
BUILDS = (HOPFIELD, replace(HOPFIELD, scheduler="islip"))
PATTERNS = ("uniform", "log-diagonal", "diagonal")
MIXES = {"64 bytes": [64], "64, 576, 1500 (7:4:1)": [64] * 7 + [576] * 4 + [1500]}


@click.group()
def main() -> None:
    """Measure the switch, and the same switch with iSLIP in it."""


@main.command()
def throughput() -> None:
    """Output beats per clock in Verilator, times 64 bits, times the routed Fmax."""
    for parameters in BUILDS:
        report = synthesize(parameters)
        line_rate = parameters.outputs * parameters.data_width * (report.fmax_mhz or 0) / 1000
        rows = []
        for mix, sizes in MIXES.items():
            shares = [runs.saturation(parameters, sizes, pattern_rates(p, 8)) for p in PATTERNS]
            rows.append([mix, *(f"{share:.3f} ({share * line_rate:.1f})" for share in shares)])
        area = f"{report.luts} LUTs, {report.ffs} flip-flops, {report.brams} block RAMs"
        title = (
            f"{parameters.scheduler}: {area}, {report.fmax_mhz} MHz. Share of line rate (Gbit/s)"
        )
        print_table(title, ["frames", *PATTERNS], rows)


@main.command()
def lengths() -> None:
    """Beats per clock on uniform traffic, for frames of 1 to 80 beats."""
    rates = pattern_rates("uniform", 8)
    shares = {n: runs.saturation(HOPFIELD, [8 * n], rates, clocks=50_000) for n in range(1, 81)}
    print_table(
        "Share of line rate", ["beats", "share"], [(n, f"{s:.3f}") for n, s in shares.items()]
    )
    say(f"worst: {min(shares, key=shares.__getitem__)} beats")


@main.command()
def soak() -> None:
    """Ten million clocks of random lengths, pauses and stalls against the scoreboard."""
    say(f"no faults in {runs.soak(HOPFIELD, 10_000_000)}")


if __name__ == "__main__":
    main()
