"""The models' fixed-point arithmetic."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import Format

Codes = NDArray[np.int64]


def quantise(values: ArrayLike, target: Format) -> Codes:
    """The codes of real `values` in `target`."""
    scaled = np.ldexp(np.asarray(values, dtype=np.float64), target.fraction)
    if not np.isfinite(scaled).all():
        raise InputError("a value that is not finite has no fixed-point code")
    whole = np.floor(scaled)
    if target.rounding == "half-up":
        whole += scaled - whole >= 0.5
    elif target.rounding == "half-even":
        whole = np.rint(scaled)
    elif target.rounding == "towards-zero":
        whole = np.trunc(scaled)
    # Come within int64 first, without changing the code.
    span = 2.0**target.width
    near = np.fmod(whole, span) if target.overflow == "wrap" else np.clip(whole, -span, span)
    return _fit(near.astype(np.int64), target)


def requantise(codes: ArrayLike, fraction: int, target: Format) -> Codes:
    """Move `codes` that have `fraction` fractional bits into `target`."""
    exact = np.asarray(codes, dtype=np.int64)
    dropped = fraction - target.fraction
    if dropped <= 0:
        if target.overflow == "saturate":
            limit = 1 << max(target.width + dropped, 0)
            exact = np.clip(exact, -limit, limit)
        return _fit(exact << min(-dropped, target.width), target)
    whole = exact >> dropped
    rest = exact - (whole << dropped)
    half = 1 << (dropped - 1)
    if target.rounding == "half-up":
        whole += rest >= half
    elif target.rounding == "half-even":
        whole += rest + (whole & 1) > half
    elif target.rounding == "towards-zero":
        whole += (exact < 0) & (rest > 0)
    return _fit(whole, target)


def to_real(codes: ArrayLike, source: Format) -> NDArray[np.float64]:
    """The values that `codes` stand for."""
    return np.asarray(codes, dtype=np.float64) * source.step


def _fit(codes: Codes, target: Format) -> Codes:
    if target.overflow == "saturate":
        return np.clip(codes, target.min_code, target.max_code)
    return ((codes - target.min_code) & ((1 << target.width) - 1)) + target.min_code
