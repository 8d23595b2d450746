"""The gateware's fixed-point arithmetic."""

from amaranth import Cat, Const, Mux, Shape, Value

from hopcell.golden.spec.fixed import Format


def shape(target: Format) -> Shape:
    """The shape of a signal that holds codes of `target`."""
    return Shape(target.width, target.signed)


def round_to(value: Value, fraction: int, target: Format) -> Value:
    """Round `value`, which has `fraction` fractional bits, to those of `target`."""
    dropped = fraction - target.fraction
    if dropped <= 0:
        return value.shift_left(-dropped)
    whole = value.shift_right(dropped)
    if target.rounding == "floor":
        return whole
    if target.rounding == "towards-zero":
        return whole + (_is_negative(value) & value[:dropped].any())
    half = value.shift_right(dropped - 1) & 1
    if target.rounding == "half-even":
        half &= value[: dropped - 1].any() | whole[:1]
    return whole + half[:1]


def overflows(value: Value, target: Format) -> Value:
    """Whether the code `value` lies outside `target`. Looks at top bits, so no carry chain."""
    magnitude_bits = target.width - target.signed
    high = value[magnitude_bits:]
    if not value.shape().signed:
        return high.any()
    if target.signed:
        return high.any() & ~high.all()
    return high.any() | value[-1]


def fit(value: Value, target: Format) -> Value:
    """Saturate or wrap the code `value` into `target`."""
    padded = value | Const(0, Shape(target.width, value.shape().signed))
    code = padded[: target.width]
    if target.overflow == "saturate":
        negative = _is_negative(value)
        magnitude = (~negative).replicate(target.width - target.signed)
        limit = Cat(magnitude, negative) if target.signed else magnitude
        code = Mux(overflows(value, target), limit, code)
    return code.as_signed() if target.signed else code


def requantise(value: Value, fraction: int, target: Format) -> Value:
    """Move `value`, which has `fraction` fractional bits, into `target`. Combinational."""
    return fit(round_to(value, fraction, target), target)


def _is_negative(value: Value) -> Value:
    return value[-1] if value.shape().signed else Const(0, 1)
