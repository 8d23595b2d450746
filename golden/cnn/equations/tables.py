"""A function of one argument as a table of polynomials, over the range that a trial run saw."""

from collections.abc import Callable
from functools import partial
from itertools import product
from math import frexp

import numpy as np

from hopcell.golden.cnn.cells.builder import Builder, Fixed
from hopcell.golden.cnn.pde.problem.quantities import Field
from hopcell.golden.spec.cnn.cell import MAX_TABLE_LENGTH

# Each degree costs a multiplier, and tables beyond 256 items cost block RAM.
DEGREES, INDEX_BITS = range(1, 6), range(2, 9)
# For a function that no polynomial suits, such as a square root near 0.
LAST_RESORT = 2, MAX_TABLE_LENGTH.bit_length() - 1
# The table covers at least this many times the range.
MARGIN = 1.1
GUARD_BITS = 2
# A range is split at its end over this, if that leaves so many codes below.
SPLIT, LEAST_SPLIT = 32, 1 << 10


def tabulated(
    builder: Builder,
    function: Callable[[Field], Field],
    argument: Fixed,
    seen: tuple[float, float],
    result: tuple[int, int],
    operand_bits: int,
    headroom: float,
    *,
    may_split: bool = False,
) -> Fixed:
    """`function` of an `argument` that lies within `seen`, by Horner's rule.

    The `result` has a fraction to reach, and an exponent that its size stays below. An argument
    beyond the table is an overflow. If it `may_split`, a range that comes too close to a pole or a
    root at 0 for one table has another for that end, and so on.
    """
    (low, high), (fraction, exponent) = seen, result
    middle = round(np.ldexp((low + high) / 2, argument.fraction))
    centre = np.ldexp(middle, -argument.fraction)
    # The table spans `2**span`. Even a constant argument gets some room for its rounding.
    span = max(frexp((high - low) * MARGIN * headroom)[1], 14 - argument.fraction)
    span = 14 - argument.fraction if high == low else span
    for degree, bits in [*product(DEGREES, INDEX_BITS), LAST_RESORT]:
        length = 2.0 ** (span - bits)
        centres = centre + length * np.fft.fftfreq(1 << bits, 2.0**-bits)
        polynomials, error = _fit(function, centres, length, seen, degree)
        if error <= 2.0**-fraction:
            break
    cut = np.ldexp(np.rint(np.ldexp(high / SPLIT, argument.fraction)), -argument.fraction)
    least = np.ldexp(LEAST_SPLIT, -argument.fraction)
    if may_split and error > 2.0**-fraction and 0 <= low < cut / 2 and cut >= least:
        part = partial(tabulated, builder, function)
        rest = result, operand_bits, headroom
        near = part(builder.at_most(argument, cut), (low, cut), *rest, may_split=True)
        far = part(clipped := builder.at_least(argument, cut), (cut, high), *rest)
        return builder.select(builder.combine("less", argument, clipped), near, far)
    fraction += GUARD_BITS
    limit = 2.0 ** (exponent + 1)
    # A piece that the trial never reached may hold a pole. It gives a result that overflows.
    polynomials[~(np.abs(polynomials) <= limit).all(axis=1)] = [limit] + [0] * degree
    columns = np.rint(np.ldexp(polynomials, fraction)).astype(np.int64).T.tolist()

    offset = builder.combine("subtract", argument, builder.constant(middle, argument.fraction))
    index = builder.narrowed(builder.rounded(offset, bits - span), bits)
    places = offset.fraction - index.fraction
    within = Fixed(builder.low_bits(offset, places).node, places)
    within = builder.rounded(within, operand_bits, "shift")
    value = builder.lookup(columns[-1], index, fraction)
    for column in columns[-2::-1]:
        term = builder.multiply(value, within, fraction)
        value = builder.combine("add", builder.lookup(column, index, fraction), term)
    return builder.narrowed(value, exponent + fraction + 1)


def _fit(
    function: Callable[[Field], Field],
    centres: Field,
    length: float,
    seen: tuple[float, float],
    degree: int,
) -> tuple[Field, float]:
    """Each piece's polynomial in -1/2 to 1/2 through Chebyshev's points, and the worst error."""
    start, stop = (np.clip((end - centres) / length, -0.5, 0.5)[:, None] for end in seen)
    reached = (seen[0] <= centres + length / 2) & (centres - length / 2 <= seen[1])

    def sampled(shares: Field, whole: Field) -> tuple[Field, Field]:
        places = np.where(whole, shares - 0.5, start + (stop - start) * shares)
        return places, function(centres[:, None] + length * places)

    def polynomials(whole: Field) -> Field:
        nodes = (1 - np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))) / 2
        places, values = sampled(nodes, whole)
        powers = places[..., None] ** np.arange(degree + 1)
        fitted: Field = (np.linalg.pinv(powers) @ values[..., None])[..., 0]
        return fitted

    def errors(fitted: Field) -> Field:
        places, values = sampled(np.linspace(0, 1, 4 * degree + 1), np.zeros_like(start))
        found = np.polynomial.polynomial.polyval(places.T, fitted.T, tensor=False).T
        worst: Field = np.nan_to_num(np.abs(found - values).max(axis=1), nan=np.inf)
        return worst

    with np.errstate(all="ignore"):
        whole = polynomials(np.ones_like(start))
        # Beside a pole or the end of its domain, a piece is fitted only where it is needed.
        inside = (stop - start == 1)[:, 0]
        usual = errors(whole)[inside].max(initial=0.0)
        troubled = reached & (errors(whole) > 2 * usual) & ~inside
        troubled &= ~np.isfinite(errors(whole)) | inside.any()
        fitted = np.where(troubled[:, None], polynomials(np.zeros_like(start)), whole)
        return fitted, float(errors(fitted)[reached].max())
