"""Room in a cell's tables for other values of the constants, as in a parameter study.

A table covers only the range that it is made for. So a named constant within a function is taken to
range from half to twice its value, and interval arithmetic carries that through the cell.
"""

from collections.abc import Sequence

import numpy as np

from hopcell.golden.cnn.cells.real import CHOICES
from hopcell.golden.cnn.equations.compiler import Stepping
from hopcell.golden.cnn.equations.quotients import Node
from hopcell.golden.cnn.equations.terms import ordered
from hopcell.golden.cnn.pde.problem.quantities import Field

# A register can be set to at least this many times the value that it was made for.
REGISTER_ROOM = 2
# A table goes no further than where its function is this many times as steep as it was seen to be.
STEEPEST = 8
# The shares of the way out at which that is tested. They lie too close for a pole to fit between.
SHARES = np.append(0, np.geomspace(1e-6, 1, 300))


def with_leeway(stepping: Stepping, nodes: Sequence[Node], ranges: Field) -> Field:
    """Each node's `ranges`, widened by as much as the constants within functions can move it."""
    within = set[int]()
    for index, node in reversed(list(enumerate(nodes))):
        if node.is_function or index in within:
            within.update(node.operands)
    # How far each node can move down, and up.
    moves = np.zeros_like(ranges)
    for index, node in enumerate(nodes):
        operands = list(node.operands)
        if node.op == "register" and index in within:
            term = stepping.graph.registers[int(node.value)]
            if any(each.name in stepping.equations.given for each in ordered([term])):
                shares = [1 / REGISTER_ROOM - 1, REGISTER_ROOM - 1]
                moves[index] = _hull(np.outer(ranges[index], shares))
        elif node.is_function and moves[operands].any():
            seen, wanted = ranges[operands[0]], moves[operands[0]]
            moves[operands[0]] = wanted = _affordable(node, seen, wanted)
            with np.errstate(all="ignore"):
                values = node.function(_across(seen + wanted))
            low, high = ranges[index]
            moves[index] = _hull(np.nan_to_num(values - values.clip(low, high), posinf=0, neginf=0))
        elif moves[operands].any():
            moves[index] = _moved(node, ranges[operands], moves[operands])
    return ranges + moves


def _moved(node: Node, seen: Field, moves: Field) -> Sequence[float] | Field:
    if node.op == "multiply":
        return _hull(np.outer(seen[0] + moves[0], moves[1])) + _hull(np.outer(seen[1], moves[0]))
    if node.op in ("add", "subtract"):
        return _hull(moves[0] + (moves[1] if node.op == "add" else -moves[1, ::-1]))
    if node.op == "scale":
        return _hull(moves * 2.0**node.value)
    return (0, 0) if node.op == "less" else _hull(moves[node.op in CHOICES :])


def _affordable(node: Node, seen: Field, moves: Field) -> Field:
    """As much of the `moves` of a function's argument as stays clear of poles and steep parts."""

    def slopes(places: Field) -> Field:
        found: Field = abs(np.diff(node.function(places)) / np.diff(places))
        return found

    with np.errstate(all="ignore"):
        inside = _across(seen)
        usual = np.nan_to_num(slopes(inside)).max()
        usual = max(usual, abs(node.function(inside)).max() / abs(moves).max())
        gentle = [
            slopes(end + move * SHARES) <= STEEPEST * usual
            for end, move in zip(seen, moves, strict=True)
        ]
    reached: Field = moves * SHARES[np.cumprod(gentle, axis=1).sum(axis=1)]
    return reached


def _across(ends: Field) -> Field:
    return np.linspace(ends[0], ends[1], len(SHARES))


def _hull(values: Field) -> Field:
    return np.array([values.min(initial=0), values.max(initial=0)])
