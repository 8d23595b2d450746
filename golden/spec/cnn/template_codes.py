"""A template as whole numbers, and the proof that those still mean the same template."""

from dataclasses import dataclass

import numpy as np

from hopcell.golden.spec.cnn.template import GREY_LEVEL, Template, Weights

MAX_RELATIVE_ERROR = 0.01


@dataclass(frozen=True)
class Codes:
    """Cell values count in units of `1 / one`, and weights in units of `2**-weight_fraction`.

    `feedback` and `control` are A and B row by row. `boundary` is the value of a fixed `border`.
    """

    one: int
    weight_fraction: int
    feedback: tuple[int, ...]
    control: tuple[int, ...]
    bias: int
    border: str
    boundary: int
    shift: int

    @property
    def largest_drive(self) -> int:
        """A bound on B*u + z, and on u."""
        return max(self._largest_sum(self.control) + abs(self.bias), self.one)

    @property
    def largest_state(self) -> int:
        """A bound on x, which only ever moves towards A*y + B*u + z."""
        return self._largest_sum(self.feedback) + self.largest_drive

    @property
    def picture_drive(self) -> int:
        """The most that B*u + z, rounded towards zero, is for any picture."""
        return (sum(map(abs, self.control)) * self.one >> self.weight_fraction) + abs(self.bias)

    @property
    def picture_state(self) -> int:
        """The most that x is for any picture. It never steps past A*y + B*u + z."""
        feedback = sum(map(abs, self.feedback)) * self.one >> self.weight_fraction
        return max(feedback + self.picture_drive, self.one)

    def _largest_sum(self, weights: tuple[int, ...]) -> int:
        return -(-sum(map(abs, weights)) * self.one >> self.weight_fraction)


def code_of_one(precision: int) -> int:
    """The code of black in `precision` bits.

    It is a multiple of 255 or of 65,535, so that every level of an image has an exact code.
    """
    ones = min(precision, 8 if precision < 16 else 16)
    return ((1 << ones) - 1) << (precision - ones)


def encode(template: Template, precision: int, weight_fraction: int) -> Codes:
    one = code_of_one(precision)
    outside = template.boundary
    border, boundary = (outside, 0) if isinstance(outside, str) else ("fixed", round(outside * one))
    feedback, control = (_round_weights(w, weight_fraction) for w in (template.A, template.B))
    bias = round(template.z * one)
    return Codes(one, weight_fraction, feedback, control, bias, border, boundary, template.shift)


def distortion(template: Template, codes: Codes) -> str | None:
    """How `codes` would change what `template` does, or None if they would not."""
    given = np.array([*np.ravel(template.A), *np.ravel(template.B), template.z])
    weights = np.ldexp(codes.feedback + codes.control, -codes.weight_fraction)
    held = np.append(weights, codes.bias / codes.one)
    errors = abs(held - given)
    for number, nearest, error in zip(given, held, errors, strict=True):
        if number and error > MAX_RELATIVE_ERROR * abs(number):
            return f"{number:g} would become {nearest:g}"
    if not errors.any() and _stays_whole(template):
        return None
    # A cell stops once its step is under one unit, and so do the drive and each pixel it sums.
    units = 2**codes.shift + 1 + abs(weights).sum() / 2
    levels = template.gain * (errors.sum() + units / codes.one) / GREY_LEVEL
    return f"the result could be off by {levels:.1f} grey levels" if levels > 1 else None


def _stays_whole(template: Template) -> bool:
    """Whether every value in the network is a whole number at all times."""
    levels = [value for value in (template.initial, template.boundary) if isinstance(value, float)]
    numbers = [*np.ravel(template.A), *np.ravel(template.B), template.z, *levels]
    return template.binary and template.shift == 0 and all(n == round(n) for n in numbers)


def _round_weights(weights: Weights, fraction: int) -> tuple[int, ...]:
    """Round so that the sum stays right: otherwise a flat field would drift."""
    exact = np.ldexp(weights, fraction).ravel()
    codes = [round(weight) for weight in exact]
    codes[4] += round(exact.sum()) - sum(codes)
    return tuple(codes)
