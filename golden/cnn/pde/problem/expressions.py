"""Users' arithmetic as a checked tree, which is evaluated without running any of their text.

A tree is a flat list in which each node follows its operands, and equal parts are one node. So
nothing here recurses, and the work grows only with the length of the text.
"""

import ast
import keyword
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from importlib import import_module
from math import e, isfinite, pi
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.spec.errors import InputError, check_known

T = TypeVar("T")

MAX_EXPRESSION_LENGTH = 10_000
CONSTANTS = {"pi": pi, "e": e}
# Each function with its number of arguments.
FUNCTIONS = (
    dict.fromkeys(("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"), 1)
    | dict.fromkeys(("exp", "expm1", "log", "log10", "log2", "log1p", "sqrt", "erf", "erfc"), 1)
    | dict.fromkeys(("abs", "sign", "floor", "ceil"), 1)
    | {"arctan2": 2, "hypot": 2, "minimum": 2, "maximum": 2, "where": 3}
)
ALIASES = {"min": "minimum", "max": "maximum", "ln": "log"}
ALIASES |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2")}
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Not: "logical_not",
    ast.Invert: "logical_not",
    **dict.fromkeys((ast.And, ast.BitAnd), "logical_and"),
    **dict.fromkeys((ast.Or, ast.BitOr), "logical_or"),
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
LOGIC = ("logical_and", "logical_or", "logical_not")
_BUILT_IN = {*FUNCTIONS, *OPERATORS.values()}


class Node(NamedTuple):
    """A "number" with its `value`, a "variable" with its `name`, or an operation.

    An operation is named after its NumPy function, and `operands` are places in the tree. Truth is
    1 and falsehood 0.
    """

    op: str
    operands: tuple[int, ...] = ()
    value: float = 0.0
    name: str = ""


# The last node is the result.
Tree = tuple[Node, ...]


def parse(
    where: str,
    text: str,
    variables: Iterable[str],
    constants: Mapping[str, float] | None = None,
    calls: Mapping[str, int] | None = None,
) -> Tree:
    """The tree of `text`, with all that is constant worked out. Errors start with `where`.

    `variables` and `constants` keep their letter case. `calls` names further functions, with
    their numbers of arguments, which the caller will interpret.
    """
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(f"{where} is longer than {MAX_EXPRESSION_LENGTH:,} characters")
    try:
        return _Builder(variables, constants or {}, calls or {}).build(text)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{where} is nested too deeply") from None
    except (SyntaxError, ValueError, ArithmeticError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"{where}: cannot work out {text[:60]!r} ({cause})") from None


def fold(tree: Tree, visit: Callable[[Node, list[T]], T]) -> T:
    """`visit` each node with the results of its operands, and return the last result."""
    last_use = {operand: place for place, node in enumerate(tree) for operand in node.operands}
    results: dict[int, T] = {}
    for place, node in enumerate(tree):
        results[place] = visit(node, [results[operand] for operand in node.operands])
        for operand in node.operands:
            if last_use[operand] == place:
                results.pop(operand, None)
    return results[len(tree) - 1]


def evaluate(tree: Tree, values: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
    """The result for arrays that broadcast against each other. It may hold NaN or infinity."""

    def visit(node: Node, operands: list[Any]) -> Any:
        if node.op == "variable":
            return values[node.name]
        return node.value if node.op == "number" else _apply(node.op, operands)

    with np.errstate(all="ignore"):
        return np.asarray(fold(tree, visit), np.float64)


def variables_in(tree: Tree) -> list[frozenset[str]]:
    """The variables that each node depends on."""
    found: list[frozenset[str]] = []
    for node in tree:
        own = frozenset([node.name] if node.op == "variable" else [])
        found.append(own.union(*(found[operand] for operand in node.operands)))
    return found


def subtree(tree: Sequence[Node], root: int) -> Tree:
    """The node at `root`, and those that it needs."""
    needed = {root}
    for place in range(root, -1, -1):
        if place in needed:
            needed.update(tree[place].operands)
    moved = {old: new for new, old in enumerate(sorted(needed))}
    return tuple(
        tree[old]._replace(operands=tuple(moved[each] for each in tree[old].operands))
        for old in moved
    )


def function_named(op: str) -> Any:
    """NumPy's function of that name, or else SciPy's."""
    return getattr(np, op, None) or getattr(import_module("scipy.special"), op)


def _apply(op: str, operands: Sequence[Any]) -> Any:
    if op == "where" or op in COMPARISONS or op in LOGIC:
        return getattr(np, op)(*operands)
    if op == "arctan2":  # Adding 0 turns -0 into 0, whose sign would move the angle by π or 2π.
        operands = [operand + 0.0 for operand in operands]
    return function_named(op)(*operands, dtype=np.float64)


def _spelling(name: str) -> str:
    """A name as Python's parser returns it. A keyword, such as `lambda`, is disguised."""
    name = unicodedata.normalize("NFKC", name)
    return f"{name}_" if keyword.iskeyword(name) else name


class _Builder:
    """Turns Python's syntax tree into ours, and refuses all that is not arithmetic."""

    def __init__(
        self, variables: Iterable[str], constants: Mapping[str, float], calls: Mapping[str, int]
    ) -> None:
        self._declared = {name: Node("variable", name=name) for name in variables}
        self._declared |= {name: Node("number", value=float(v)) for name, v in constants.items()}
        built_in = {name: Node("number", value=value) for name, value in CONSTANTS.items()}
        self._names = built_in | {_spelling(name): node for name, node in self._declared.items()}
        self._functions = FUNCTIONS | dict(calls)
        self._nodes: list[Node] = []
        self._places: dict[Node, int] = {}

    def build(self, text: str) -> Tree:
        def respell(word: re.Match[str]) -> str:
            if word[0] in self._declared:
                return _spelling(word[0])
            return word[0].lower() if word[0].lower() in ("and", "or", "not") else word[0]

        source = " ".join(
            text.replace("^", "**").replace("−", "-").replace("\N{EN DASH}", "-").split()
        )
        pending, order = [ast.parse(re.sub(r"\w+", respell, source), mode="eval").body], []
        while pending:
            order.append(syntax := pending.pop())
            pending += self._operands(syntax)
        places: dict[ast.expr, int] = {}
        for syntax in reversed(order):
            places[syntax] = self._convert(syntax, [places[s] for s in self._operands(syntax)])
        return subtree(self._nodes, places[order[0]])

    def _operands(self, syntax: ast.expr) -> list[ast.expr]:
        match syntax:
            case ast.Constant() | ast.Name():
                return []
            case ast.UnaryOp():
                return [syntax.operand]
            case ast.BinOp():
                return [syntax.left, syntax.right]
            case ast.BoolOp():
                return syntax.values
            case ast.Compare():
                return [syntax.left, *syntax.comparators]
            case ast.Call():
                self._function(syntax)
                return syntax.args
        raise InputError(f"an expression cannot hold {ast.unparse(syntax)[:60]}")

    def _function(self, call: ast.Call) -> str:
        name = ast.unparse(call.func).lower().removeprefix("np.")
        check_known("function", name, [*self._functions, *ALIASES])
        if call.keywords:
            raise InputError(f"{name} takes no named arguments")
        return ALIASES.get(name, name)

    def _convert(self, syntax: ast.expr, operands: list[int]) -> int:
        match syntax:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                # As floats, powers overflow at once and never run on for hours.
                return self._number(float(value))
            case ast.Name():
                return self._add(self._named(syntax.id))
            case ast.UnaryOp(op=ast.UAdd()):
                return operands[0]
            case ast.UnaryOp() | ast.BinOp() if type(syntax.op) in OPERATORS:
                return self._operation(OPERATORS[type(syntax.op)], *operands)
            case ast.BoolOp():
                return self._chain(OPERATORS[type(syntax.op)], operands)
            case ast.Compare() if all(type(op) in OPERATORS for op in syntax.ops):
                pairs = zip(syntax.ops, operands, operands[1:], strict=False)
                tests = [self._operation(OPERATORS[type(op)], a, b) for op, a, b in pairs]
                return self._chain("logical_and", tests)
            case ast.Call():
                name = self._function(syntax)
                if name in ("minimum", "maximum") and len(operands) > 2:
                    return self._chain(name, operands)
                if len(operands) != self._functions[name]:
                    raise ValueError(f"{name} takes {self._functions[name]}, not {len(operands)}")
                return self._operation(name, *operands)
        raise InputError(f"an expression cannot hold {ast.unparse(syntax)[:60]}")

    def _named(self, name: str) -> Node:
        if name in self._names:
            return self._names[name]
        if name == "T":
            raise InputError("unknown name 'T'; write u for the temperature, or t for time")
        if name.lower() not in ("x", "y", "z", "t", *CONSTANTS) or name.lower() not in self._names:
            check_known("name", name, self._names)
        return self._names[name.lower()]

    def _chain(self, op: str, operands: list[int]) -> int:
        return reduce(lambda left, right: self._operation(op, left, right), operands)

    def _operation(self, op: str, *operands: int) -> int:
        nodes = [self._nodes[place] for place in operands]
        if op not in _BUILT_IN or any(node.op != "number" for node in nodes):
            return self._add(Node(op, operands))
        with np.errstate(all="ignore"):
            return self._number(float(_apply(op, [node.value for node in nodes])))

    def _number(self, value: float) -> int:
        if not isfinite(value):
            raise ValueError("a part of it is not a finite number")
        return self._add(Node("number", value=value))

    def _add(self, node: Node) -> int:
        if node not in self._places:
            self._places[node] = len(self._nodes)
            self._nodes.append(node)
        return self._places[node]
