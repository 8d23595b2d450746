"""Small pieces of LLVM's vector code."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from llvmlite import ir

INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


@lru_cache(1024)  # A constant remembers its text, which is slow to make.
def splat(kind: Any, value: float) -> Any:
    """A constant vector with `value` in each lane."""
    return ir.Constant(kind, [kind.element(value)] * kind.count)


def shuffled(code: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """The vector of the given `lanes`, counted through `first` and on through `second`."""
    return code.shuffle_vector(first, second, _lane_numbers(tuple(lanes)))


def intrinsic(code: Any, name: str, result: Any, *operands: Any) -> Any:
    """A call of one of LLVM's own functions, which is overloaded on its types."""
    kinds = dict.fromkeys([result, operands[0].type])
    suffixes = "".join(f".v{kind.count}{kind.element.intrinsic_name}" for kind in kinds)
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return code.call(
        code.module.declare_intrinsic(f"llvm.{name}{suffixes}", (), signature), operands
    )


@lru_cache(64)
def _lane_numbers(lanes: tuple[int, ...]) -> Any:
    return ir.VectorType(INT32, len(lanes))(list(lanes))
