"""Running the model for a set time, or until nothing moves or something clearly always will."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from hopcell.golden.cnn.images.network import SEGMENT, UNLIMITED, Cells, Network
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.errors import WorkError

Report = Callable[[float], None]

# The time for which one place may move: to decide, to decay, and for waves to pass through it.
DECIDING_TIME = 2000
TIME_PER_GAIN = 8
TIME_PER_CELL = 4
# A large image that still moves after this time is tried in a small part, which fails sooner.
TRIAL_TIME = 40
# After this time, a template whose fine step was chosen for it is tried with a coarse one.
COARSE_TRIAL_TIME = 200
STRIP_CELLS = 1 << 15
# The model comes back this often, so that progress shows and Ctrl-C works.
VISITS_PER_CALL = 1 << 28


def settle(
    parameters: TemplateParameters,
    state: Cells,
    drive: Cells,
    max_time: float | None = None,
    report: Report = lambda share: None,
) -> tuple[Cells, int]:
    """The resting state, and the iterations that led to it.

    Raises `WorkError` once any place has moved for `max_time`, in units of a cell's time constant.
    """
    template = parameters.template
    rested, iterations = np.empty_like(state), 0
    strips = list(_strips(template, *state.shape))
    for done, strip in enumerate(strips):
        network = Network(parameters.codes, state[strip], drive[strip])
        if max_time is None:
            _try_cheaply(parameters, network, drive[strip], state.shape)
        time = max_time or time_allowed(template, *state.shape)
        for share in _advancing(network, time * 2**parameters.codes.shift):
            report((done + share) / len(strips))
        if not network.settled:
            raise _restless(template, "the image", time)
        rested[strip], iterations = network.state, max(iterations, network.iterations)
    return rested, iterations


def run_for_time(
    parameters: TemplateParameters, state: Cells, drive: Cells, report: Report = lambda share: None
) -> tuple[Cells, int]:
    """The state at the template's time, and how many of the iterations moved a cell."""
    wanted = parameters.iterations or 0
    final, iterations = np.empty_like(state), 0
    strips = list(_strips(parameters.template, *state.shape))
    for done, strip in enumerate(strips):
        network = Network(parameters.codes, state[strip], drive[strip])
        while network.iterations < wanted and not network.settled:
            network.advance(wanted - network.iterations, visits=VISITS_PER_CALL)
            report((done + network.iterations / wanted) / len(strips))
        final[strip], iterations = network.state, max(iterations, network.iterations)
    return final, iterations


def time_allowed(template: Template, height: int, width: int) -> float:
    """How long one place may move before the template counts as never settling."""
    down, across = template.couples
    if not (down or across or _overshoots(template)):
        return UNLIMITED  # Each cell moves one way only, and so must stop.
    time: float = DECIDING_TIME + TIME_PER_CELL * (height * down + width * across)
    # These must settle too, however slowly, so waiting for them is not in vain.
    is_symmetric = np.array_equal(template.A, np.flip(template.A))
    if (template.decays or is_symmetric) and not _overshoots(template):
        time += TIME_PER_GAIN * template.gain
    return time


def _strips(template: Template, height: int, width: int) -> Iterator[tuple[slice, slice]]:
    """Parts that feedback does not join. Each fits the cache, and stops as soon as it can."""
    down, across = template.couples
    rows = height if down else max(STRIP_CELLS // max(width, SEGMENT), 1)
    columns = SEGMENT if down and not across else width
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            yield np.s_[top : top + rows, left : left + columns]


def _advancing(network: Network, most_moves: float) -> Iterator[float]:
    """Run until settled or past `most_moves`, yielding the share of them that is used."""
    limit = int(min(most_moves, UNLIMITED))
    while not network.settled and network.most_moves <= limit:
        network.advance(moves=limit, visits=VISITS_PER_CALL)
        yield min(network.most_moves / most_moves, 1)


def _try_cheaply(
    parameters: TemplateParameters, network: Network, drive: Cells, shape: tuple[int, ...]
) -> None:
    """Fail early if a small part of the image, or the whole at a coarse step, never settles."""
    template, codes = parameters.template, parameters.codes
    coarse = replace(codes, shift=min(codes.shift, template.coarse_shift))
    coarse = coarse if template.step is None else codes
    is_large = all(template.couples) and drive.size > 4 * SEGMENT**2
    if coarse == codes and not is_large:
        return
    list(_advancing(network, (TRIAL_TIME if is_large else COARSE_TRIAL_TIME) * 2**codes.shift))
    if network.settled:
        return
    part, place = np.s_[:, :], "the image"
    if is_large:
        top, left = np.clip(network.most_restless, 0, np.maximum(np.array(shape) - SEGMENT, 0))
        part = np.s_[top : top + SEGMENT, left : left + SEGMENT]
        place = f"the part of the image at column {left}, row {top}"
    trial, time = Network(coarse, network.state[part], drive[part]), time_allowed(template, *shape)
    list(_advancing(trial, time * 2**coarse.shift))
    if not trial.settled:
        raise _restless(template, place, time)


def _overshoots(template: Template) -> bool:
    return 2.0**-template.shift > template.coarse_step


def _restless(template: Template, place: str, time: float) -> WorkError:
    advice = (
        "its step may be too long"
        if _overshoots(template)
        else "try a smaller step or a longer max_time"
    )
    return WorkError(
        f"the template does not settle: {place} still moves after {time:,.0f} time constants "
        f"({advice})"
    )
