"""The `hopcell` program."""

import gc
import signal
import sys

import click

from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.golden.spec.version import VERSION
from hopcell.tools.cli.lazy import LazyGroup
from hopcell.tools.files import job

GC_THRESHOLD = 100_000

reproduce = LazyGroup(
    "reproduce",
    help="Run a paper's own method, and set its claims beside what Hopcell measures.",
    entries={
        "scheduler": ("cli.reproduce.scheduler:command", "The Hopfield cell scheduler."),
        "cnn": ("cli.reproduce.cnn:command", "The cellular network that solves PDEs."),
        "rbf": ("cli.reproduce.rbf:command", "The RBF delay predictor."),
        "fnn": ("cli.reproduce.fnn:command", "The fuzzy neural access selector."),
        "router": ("cli.reproduce.router:command", "The learned QoS router."),
    },
)

hopcell = LazyGroup(
    "hopcell",
    help="Neural-array cores for FPGAs, with bit-exact models.",
    entries={
        "demo": ("cli.demo:command", "Simulate the scheduler and cnn against their models."),
        "doctor": ("cli.doctor:command", "Say which outside programs will be used."),
        "generate": ("cli.flow:generate", "Write a core's Verilog and its companions."),
        "sim": ("cli.flow:sim", "Check a core's Verilog against golden vectors."),
        "synth": ("cli.flow:synth", "Place and route a core for area and Fmax."),
        "prove": ("cli.flow:prove", "Prove a core's properties by induction."),
        "vectors": ("cli.vectors:vectors", "Write or check golden vectors."),
        "traffic": ("cli.traffic:traffic", "Simulate a scheduler or the switch under load."),
        "solve": ("cli.solve:solve", "Solve a heat problem, or your own equations."),
        "import": ("cli.hotspot:group", "Turn a HotSpot model into a problem file."),
        "filter": ("cli.filter:filter_image", "Run a Chua-Yang template on an image."),
        "delay": ("cli.delay:delay", "Forecast network delay from ping logs."),
        "access": ("cli.access:access", "Choose an access network."),
        "route": ("cli.route:route", "Learn QoS routes and multicast trees."),
        "sweep": ("cli.sweep:sweep", "Run a grid of parameters, loads or seeds."),
        "bitstream": ("cli.bitstream:bitstream", "Build a self-testing design for a board."),
        "reproduce": ("cli.main:reproduce", "Run a paper's own method beside ours."),
    },
)
click.version_option(VERSION, prog_name="hopcell")(hopcell)


def run(arguments: list[str]) -> int:
    """Run one command and return its exit code. Failures become one line on standard error."""
    try:
        with job():
            return int(hopcell.main(arguments, "hopcell", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), 2)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except WorkError as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("the job needs more memory than this machine has", 1)
    except click.Abort:
        return _fail("interrupted", 130)


def main() -> None:
    # Unwind on a kill or a hang-up as on Ctrl-C, so that scratch files and child processes go away.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    # Importing Numba makes many objects and little garbage, so collect seldom, and not at exit.
    gc.set_threshold(GC_THRESHOLD)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    click.echo(f"hopcell: {' '.join(message.split())}", err=True)
    return code
