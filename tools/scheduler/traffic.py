"""The switch simulation on any backend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from hopcell.golden.scheduler import models, voq_beats, window_beats
from hopcell.golden.scheduler.arrivals import RandomArrivals, Trace
from hopcell.golden.scheduler.matching import Integers
from hopcell.golden.scheduler.queues import BACKLOG, LENGTH, Queues
from hopcell.golden.scheduler.traffic import DEFAULT_BUFFER, Drop, Statistics, run_switch
from hopcell.golden.scheduler.voq_beats import REQUEST_PORT, SCHEDULE_PORT
from hopcell.golden.spec.errors import InputError, check_known
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.golden.spec.scheduler.window import WindowParameters

Parameters = WindowParameters | VoqParameters

METHODS = {
    "hopfield": "Hopfield network",
    "islip": "iSLIP rounds, no network",
    "sticky": "sticky longest queue, no prices",
    "window": "sequential window policy",
    "fifo": "FIFO queues",
    "mwm": "exact maximum matching",
}


def simulate_traffic(
    parameters: Parameters,
    arrivals: RandomArrivals | Trace,
    scheduler: str | None = None,
    *,
    buffer: int = DEFAULT_BUFFER,
    drop: Drop | None = None,
    slots: int | None = None,
    warmup: int | None = None,
    backend: str = "golden",
    progress: Callable[[float], None] = lambda share: None,
) -> Statistics:
    """Run a switch of the size and queueing mode of `parameters`, with `buffer` cells per input.

    `scheduler` is one of `METHODS`, or None for the core that `parameters` describe. A `backend`
    of `verilator` or `icarus` asks the generated Verilog for every slot's schedule.
    """
    scheduler = scheduler or method_of(parameters)
    check_known("scheduler", scheduler, METHODS)
    given = arrivals.ports if isinstance(arrivals, Trace) else len(arrivals.rates)
    if isinstance(parameters, VoqParameters) and parameters.inputs != parameters.outputs:
        raise InputError("traffic needs as many inputs as outputs")
    if given != parameters.ports:
        raise InputError(f"the traffic has {given} ports, but the switch has {parameters.ports}")
    window = parameters.window if isinstance(parameters, WindowParameters) else 0
    window = 1 if scheduler == "fifo" else window
    if scheduler == "window" and not window:
        raise InputError("the window policy needs --window, not --voq")
    if scheduler == "sticky" and window:
        raise InputError("the sticky longest-queue rule needs --voq, not --window")
    with _open_scheduler(parameters, scheduler, backend) as run:
        return run_switch(run, arrivals, window, buffer, slots, warmup, progress, drop)


def method_of(parameters: Parameters) -> str:
    """Which of `METHODS` a core is."""
    if isinstance(parameters, VoqParameters):
        return parameters.scheduler
    return "hopfield" if parameters.tuning.steps else "islip"


def baselines(parameters: Parameters) -> list[str]:
    """The methods that work in the queueing mode of `parameters`."""
    other_mode = "sticky" if isinstance(parameters, WindowParameters) else "window"
    return [method for method in METHODS if method != other_mode]


@contextmanager
def _open_scheduler(
    parameters: Parameters, method: str, backend: str
) -> Iterator[models.Scheduler]:
    if method not in ("hopfield", "islip"):
        if backend != "golden":
            raise InputError(f"{method} is a reference with no gateware; use --backend golden")
        yield _reference(parameters, method)
        return
    core = _as_method(parameters, method)
    if backend == "golden":
        yield models.core_model(core)
        return
    from hopcell.tools.flow.devices import open_device

    with open_device(core, backend) as device:

        def decide(queues: Queues) -> Integers:
            if isinstance(core, VoqParameters):
                request = voq_beats.pack_requests(core, queues.flows[LENGTH])
            else:
                request = window_beats.pack_requests(core, queues.windows, queues.inputs[BACKLOG])
            answer = device.exchange({REQUEST_PORT: request}, {SCHEDULE_PORT: 1})[SCHEDULE_PORT]
            if isinstance(core, VoqParameters):
                return voq_beats.unpack_schedules(core, answer).ravel()
            return window_beats.unpack_schedules(core, answer).ravel()

        yield models.slot_by_slot(decide, models.idle_period(core), models.repayment_slots(core))


def _reference(parameters: Parameters, method: str) -> models.Scheduler:
    if method == "sticky" and isinstance(parameters, VoqParameters):
        return models.sticky_longest_queue(parameters.ports, parameters.round_count)
    return models.exact_matching(parameters.ports) if method == "mwm" else models.window_policy()


def _as_method(parameters: Parameters, method: str) -> Parameters:
    if method == method_of(parameters):
        return parameters
    if isinstance(parameters, VoqParameters):
        return replace(parameters, scheduler="islip" if method == "islip" else "hopfield")
    if method == "hopfield":
        raise InputError("these parameters have no steps, so there is no Hopfield network")
    return parameters.without_network()
