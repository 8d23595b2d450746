"""Equations and a scheme as one stage of a cell in real numbers, with the values of its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np

from hopcell.golden.cnn.cells.model import RealModel
from hopcell.golden.cnn.cells.real import RealCell, RealNode
from hopcell.golden.cnn.equations.algebra import power_of_two, simplified
from hopcell.golden.cnn.equations.definition import Equations, field_term
from hopcell.golden.cnn.equations.differences import Differences, transport, wave_speed
from hopcell.golden.cnn.equations.schemes import RUNGE_KUTTA, Scheme
from hopcell.golden.cnn.equations.terms import ZERO, Term, Varies, fold, number, ordered, variable
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import MAX_NODES, MAX_REACH
from hopcell.golden.spec.errors import InputError

STEP = variable("<dt>")
GAIN, MOMENTUM = (variable(name, Varies.IN_TIME) for name in ("<gain>", "<momentum>"))
LIMITED = " with a limiter"


@dataclass(frozen=True)
class Layer:
    """`scale_of` is the layer that sets this one's scale: itself, or the one that it changes."""

    name: str
    scale_of: int


class Graph:
    """The cell in which each of `layers` takes its result, and the known terms that it needs."""

    def __init__(self, equations: Equations, layers: Sequence[str], results: Sequence[Term]):
        self.coefficients: list[Term] = []
        self.registers: list[Term] = []
        places: dict[Term, int] = {}
        nodes: list[RealNode] = []
        for term in ordered([*map(field_term, layers), *results], lambda each: each.known):
            if term.known:
                node = self._input(term)
            elif term.op == "variable":
                node = RealNode("layer", (), layers.index(term.name))
            else:
                op = "less" if term.op == "below" else term.op
                node = RealNode(op, tuple(places[each] for each in term.operands), term.value)
            places[term] = len(nodes)
            nodes.append(node)
        self.cell = RealCell(tuple(nodes), tuple(places[result] for result in results))
        self._equations = equations
        if len(nodes) > MAX_NODES // 4:
            raise InputError(f"the equations take over {MAX_NODES // 4:,} operations a cell")
        if max(self.cell.reach) > MAX_REACH:
            raise InputError(f"the equations' operators look over {MAX_REACH} cells away")

    def coefficient_values(self, settings: Mapping[str, float]) -> list[Field]:
        return [self._equations.cell_values(term, settings) for term in self.coefficients]

    def register_values(self, settings: Mapping[str, float | Field]) -> Field:
        """A row for each of the times `t` in `settings`."""
        rows = np.empty((np.size(settings["t"]), len(self.registers)))
        for column, term in zip(rows.T, self.registers, strict=True):
            column[:] = self._equations.values(term, settings)
        return rows

    def _input(self, term: Term) -> RealNode:
        if term.op == "number" and (term.value == 0 or power_of_two(term.value) is not None):
            return RealNode("constant", (), term.value)
        inputs = self.registers if term.is_scalar else self.coefficients
        inputs.append(term)
        return RealNode("register" if term.is_scalar else "coefficient", (), len(inputs) - 1)


class Stepping:
    """`steps` equal steps of a `scheme`, from 0 to the end.

    `speeds` gives the fastest wave along each axis that needs a limiter. A step of
    Runge-Kutta's is split at any of the times `cuts` that fall within it.
    """

    def __init__(
        self,
        equations: Equations,
        scheme: Scheme,
        steps: int,
        speeds: Mapping[int, float] = {},
        cuts: Field | None = None,
    ) -> None:
        self.equations, self.scheme, self.steps, self.speeds = equations, scheme, steps, speeds
        self.step, self.cuts = equations.end / steps, np.empty(0) if cuts is None else cuts
        self._settings = {STEP.name: self.step}
        self._settings |= {wave_speed(axis).name: speed for axis, speed in speeds.items()}
        self.layers, results = self._stage()
        self.graph = Graph(equations, [layer.name for layer in self.layers], results)

    @property
    def method(self) -> str:
        return self.scheme.name + LIMITED * bool(self.speeds)

    @property
    def signature(self) -> str:
        """The same for all equations that one core can run, given their registers."""
        nodes = [(node.op, node.operands, float(node.value)) for node in self.graph.cell.nodes]
        return sha256(repr((nodes, self.graph.cell.results)).encode()).hexdigest()[:16]

    @cached_property
    def coefficients(self) -> list[Field]:
        return self.graph.coefficient_values(self._settings)

    def edges(self, start: int, stop: int) -> Field:
        """The times that bound the steps from `start` up to `stop`, with the cuts among them."""
        edges = np.arange(start, stop + 1, dtype=np.float64) * self.step
        cuts = self.cuts[slice(*self.cuts.searchsorted(edges[[0, -1]]))]
        return np.union1d(edges, cuts) if cuts.size else edges

    def registers(self, start: int, stop: int) -> Field:
        """A row for each stage of the steps from `start` up to `stop`."""
        scheme, edges = self.scheme, self.edges(start, stop)
        lengths = np.diff(edges) if self.cuts.size else np.full(stop - start, self.step)
        stages = {
            "t": (edges[:-1, np.newaxis] + np.outer(lengths, scheme.times)).ravel(),
            GAIN.name: np.outer(lengths, scheme.gains).ravel(),
            MOMENTUM.name: np.tile(scheme.momenta, len(lengths)),
        }
        return self.graph.register_values(self._settings | stages)

    @cached_property
    def start(self) -> list[Field]:
        """The layers at time 0, as arrays that broadcast against the grid."""
        equations = self.equations
        given = {name: unknown.initial for name, unknown in equations.fields.items()}
        given |= {_velocity(name): unknown.velocity for name, unknown in equations.fields.items()}
        start = [equations.at_start(given.get(layer.name, ZERO)) for layer in self.layers]
        if self.scheme != RUNGE_KUTTA and len(start) > len(equations.fields):
            # Leapfrog keeps the change over the step before, here from Taylor's series.
            model = RealModel(self.graph.cell, equations.domain, self.coefficients)
            model.load(start)
            model.advance(self.registers(0, 1))
            for index, layer in enumerate(self.layers):
                if layer.scale_of != index:
                    velocity = equations.at_start(
                        given[_velocity(self.layers[layer.scale_of].name)]
                    )
                    start[index] = velocity * self.step - model.layers[index] / 2
        return start

    def _stage(self) -> tuple[list[Layer], list[Term]]:
        """The fields come first among the layers."""
        equations = self.equations
        rates = discrete_rates(equations, {n: u.change for n, u in equations.fields.items()})
        orders = {name: unknown.order for name, unknown in equations.fields.items()}
        for name in [name for name, order in orders.items() if order == 1]:
            for axis in self.speeds:
                if transport(equations.fields[name].change, axis) != ZERO:
                    rates[name] += Differences(equations).limiter(name, axis)
        if self.scheme == RUNGE_KUTTA:
            for name in [name for name, order in orders.items() if order == 2]:
                rates[_velocity(name)], rates[name] = rates[name], field_term(_velocity(name))
        # A step that the user fixed is a plain number, so that a step of 1 needs no multiplier.
        step = number(self.step) if equations.fixed else STEP
        layers, results = [Layer(name, index) for index, name in enumerate(rates)], []
        changes: list[Term] = []
        for index, (name, rate) in enumerate(rates.items()):
            kept = field_term(f"change of {name}")
            if self.scheme == RUNGE_KUTTA:
                change = simplified(kept * MOMENTUM + rate * GAIN)
            else:
                change = simplified(rate * step if orders[name] == 1 else rate * step * step)
                change = change if orders[name] == 1 else kept + change
            if self.scheme == RUNGE_KUTTA or orders[name] == 2:
                layers.append(Layer(kept.name, index))
                changes.append(change)
            results.append(field_term(name) + change)
        return layers, results + changes


def discrete_rates(equations: Equations, rates: Mapping[str, Term]) -> dict[str, Term]:
    """`rates` as differences. A named exponent shapes the cell, so it is replaced by its value."""

    def visit(term: Term, operands: list[Term]) -> Term:
        if term.op == "power" and not term.known and operands[1].varies == Varies.NEVER:
            operands = [operands[0], number(equations.values(operands[1]).item())]
        return term.with_operands(operands)

    differences, plain = Differences(equations), fold(rates.values(), visit)
    try:
        return {name: differences.discrete(plain[rate]) for name, rate in rates.items()}
    except RecursionError:
        raise InputError("the equations are nested too deeply") from None


def _velocity(name: str) -> str:
    return f"velocity of {name}"
