"""`hopcell access`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from hopcell.golden.spec.fnn.rulebook import Start
from hopcell.tools.cli.options import (
    IN_FILE,
    OUT_FILE,
    backend_option,
    json_option,
    list_items,
    numbers,
    seed_option,
    together,
)
from hopcell.tools.console import print_json, print_table, progress, say

if TYPE_CHECKING:
    from hopcell.golden.fnn.comparison import Comparison


def _weight_option(name: str, text: str) -> Any:
    return click.option(f"--{name}-weight", type=float, help=f"In tuning, the worth of {text}.")


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user gave, so that the job's own defaults stand for the others."""
    return {name: value for name, value in flags.items() if value is not None}


runs_option = click.option("--runs", default=200, show_default=True, help="Runs at each rate.")
plot_option = click.option("--plot", type=OUT_FILE, help="Write plots here.")
service_option = click.option(
    "--service", help="realtime (the default) or bulk, or one of the model's own."
)
scenario_options = together(
    click.option("--scenario", type=IN_FILE, help="Networks, services and users, as TOML."),
    click.option(
        "--arrival-rate", callback=numbers, help="Calls a second, or a list. Default: 1-8."
    ),
    _weight_option("blocking", "1% less blocking. Default: 1"),
    _weight_option("satisfaction", "1 point more satisfaction. Default: 1"),
    _weight_option("handover", "1% fewer handovers. Default: 0"),
)


@click.group()
def access() -> None:
    """Choose an access network with a fuzzy neural network."""


@access.command()
@click.option("--out", type=OUT_FILE, required=True, help="Write the model here, as JSON.")
@scenario_options
@click.option("--rules", type=IN_FILE, help="Networks, ranges, preferences and rules, as TOML.")
@click.option("--data", type=IN_FILE, help="A table of measurements and scores to train on.")
@click.option("--start", type=click.Choice(get_args(Start)), help="Of descent. Default: dragonfly.")
@click.option("--epochs", type=int, help="Steps of descent. Default: 100, or up to 500 for --data.")
@click.option("--grids-only", is_flag=True, help="Learn only rules that a run-time core can load.")
@plot_option
@seed_option
@json_option
def train(as_json: bool, **flags: Any) -> None:
    """Train a model: on a scenario's outcomes, on the scores in --data, or on generated scores."""
    from hopcell.tools.fnn.training import train_access

    with progress("Training") as advance:
        result = train_access(progress=advance, **_given(flags))
    report = result.report()
    if as_json:
        print_json(report)
    elif result.rates:
        for comparison in result.rates:
            print_comparison(comparison)
        say(f"Wrote {flags['out']}. The figures are on calls that tuning did not see.")
    else:
        del report["curve"]
        report["networks"] = ", ".join(report["networks"])
        rows = [(key, "not reached" if value is None else value) for key, value in report.items()]
        print_table(f"Wrote {flags['out']}. Errors are on held-out samples.", (), rows)
        if report["firm_share"] > 1 / 2:
            say("Your rules set most scores outright. To let them blend, write firm = false.")


@access.command()
@click.argument("model", type=IN_FILE)
@click.option("--bandwidth", required=True, callback=numbers, help="Free Mbit/s, as A,B,C.")
@click.option("--delay", required=True, callback=numbers, help="Delays in ms, as A,B,C.")
@service_option
@click.option("--coverage", help="The networks that cover the user, as LTE,WLAN1. Default: all.")
@backend_option
@json_option
def select(model: Path, coverage: str | None, as_json: bool, **request: Any) -> None:
    """Choose a network for one call, and show the strongest rules."""
    from hopcell.tools.fnn.selection import select_access

    names = None if coverage is None else [name for name in list_items(coverage) if name]
    result = select_access(model, coverage=names, **request)
    if as_json:
        print_json(result.report())
        return
    notes = dict.fromkeys(result.full, "full") | dict.fromkeys(result.uncovered, "out of coverage")
    rows = [
        (name, f"{score:.3f}", f"{result.weighted[name]:.3f}", notes.get(name, ""))
        for name, score in result.scores.items()
    ]
    print_table(f"Join {result.network}", ("Network", "Score", "× preference", ""), rows)
    for rule in result.firm_rules:
        say(f"Your rule applies: {rule}")
    say("Strongest rules")
    for reason in result.rules:
        say(f"  {reason.strength:.2f}  {reason.rule}")


@access.command()
@scenario_options
@click.option(
    "--model", type=IN_FILE, help="A model to play DA-FNN, in place of a newly tuned one."
)
@runs_option
@plot_option
@backend_option
@seed_option
@json_option
def simulate(as_json: bool, **flags: Any) -> None:
    """Tune the network for a scenario, and compare it with simple rules on the same calls."""
    from hopcell.tools.fnn.simulation import simulate_access

    with progress("Simulating") as advance:
        result = simulate_access(progress=advance, **_given(flags))
    if as_json:
        print_json(result.report())
        return
    for comparison in result.rates:
        print_comparison(comparison)


@access.command()
@click.argument("model", type=IN_FILE)
@click.argument("trace", type=IN_FILE, nargs=-1, required=True)
@service_option
@click.option("--bandwidth", callback=numbers, help="Mbit/s as A,B,C, for traces of delay alone.")
@click.option("--interval", type=float, help="Seconds from row to row, in place of a time column.")
@click.option(
    "--hysteresis", type=float, help="The share by which a rival must lead. Default: 0.1."
)
@click.option("--time-to-trigger", type=float, help="For how many seconds it must. Default: 2.")
@click.option(
    "--ping-pong", type=float, help="A return within so many seconds is one. Default: 10."
)
@click.option("--out", type=OUT_FILE, help="Write the network at each time here, as CSV.")
@plot_option
@json_option
def replay(as_json: bool, **flags: Any) -> None:
    """Follow one user through a measured TRACE of all networks, or one of each."""
    from hopcell.tools.fnn.replay import replay_access

    result = replay_access(**_given(flags))
    report = result.report()
    if as_json:
        print_json(report)
        return
    rows = [
        (
            name,
            each.handovers,
            each.ping_pongs,
            f"{each.delay_ms:.1f}",
            f"{each.bandwidth_mbps:.1f}",
            f"{100 * each.satisfaction:.1f}",
        )
        for name, each in result.methods.items()
    ]
    blocked = result.methods["da-fnn"].blocking
    title = f"{report['samples']:,} samples over {report['seconds']:,.0f} s, {blocked:.1%} blocked"
    print_table(title, ("Method", "Handovers", "Ping-pongs", "ms", "Mbit/s", "Satisf., %"), rows)
    say(f"The simple rule with the least delay is {result.best_rule}.")


@access.command()
@click.argument("model", type=IN_FILE)
@click.option("--config", type=IN_FILE, required=True, help="The run-time core's manifest.")
@click.option("--new-formats", is_flag=True, help="Let the model choose the requests' formats.")
@click.option("--out", type=OUT_FILE, help="Write them here, as CSV or as a C initialiser (.h).")
@json_option
def weights(as_json: bool, **flags: Any) -> None:
    """List the register writes that load MODEL into a core from `generate fnn --run-time`."""
    from hopcell.tools.fnn.weights import access_weights

    result = access_weights(**flags)
    if as_json:
        print_json(result.report())
        return
    report = result.report()
    print_table("Send requests in these formats", (), report["formats"].items())
    for kind in "networks", "services":
        say(f"The {kind}, from number 0: {', '.join(report[kind])}")
    if flags["out"]:
        say(f"Wrote {len(result.writes)} writes to {flags['out']}")
    else:
        rows = [(w.name, f"0x{w.address:03x}", f"0x{w.value:08x}") for w in result.writes]
        print_table("Write in this order", ("Register", "Address", "Value"), rows)


def print_comparison(result: "Comparison") -> None:
    """One rate's figures, each with its 95% confidence interval."""
    columns = {"blocking": (100, 2), "throughput_mbps": (1, 1)}
    columns |= {"satisfaction": (100, 1), "handovers": (1, 0)}

    def cell(mean: float, interval: float, scale: int, digits: int) -> str:
        known = (f"{scale * x:.{digits}f}" for x in (mean, interval) if not math.isnan(x))
        return " ± ".join(known) or "none"

    rows = [
        [
            name,
            *(cell(getattr(each, key), each.intervals[key], *columns[key]) for key in columns),
            cell(result.decision_us[name], math.nan, 1, 2),
        ]
        for name, each in result.methods.items()
    ]
    header = "Method", "Blocking, %", "Mbit/s", "Satisf., %", "Handovers", "µs"
    print_table(f"Arrival rate {result.arrival_rate:g}, {result.runs} runs", header, rows)
    if result.best_rule:
        ours, rule = result.methods["da-fnn"], result.methods[result.best_rule]
        blocking = f"{ours.blocking:.2%} against its {rule.blocking:.2%}"
        satisfied = f"{ours.satisfaction:.1%} against {rule.satisfaction:.1%}"
        say(f"The best simple rule is {result.best_rule}.")
        say(f"da-fnn blocks {blocking}, and satisfies {satisfied}.\n")
