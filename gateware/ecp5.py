"""The only vendor primitives: ECP5 block RAM and multipliers, whose registers Yosys never uses."""

from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal, Value

# The depth of a DP16KD at each of its widths.
DEPTHS = {36: 512, 18: 1024, 9: 2048, 4: 4096, 2: 8192, 1: 16384}
MAX_DEPTH = max(DEPTHS.values())
ADDRESS_PINS = 14
HALF = 18
OPERAND_BITS = 18


class Ecp5:
    """Elaborate with this as the platform, or with an ECP5 board's, to get the primitives."""

    family = "ecp5"


def is_target(platform: object) -> bool:
    return getattr(platform, "family", None) == Ecp5.family


def registered_multiplier(multiplier: Any) -> Module:
    """The body of a `Multiplier`: a MULT18X18D with registers on its operands and its product."""
    m = Module()
    controls = {"CLK0": ClockSignal(), "CE0": Const(1), "RST0": Const(0)}
    controls |= dict.fromkeys(("SIGNEDA", "SIGNEDB"), Const(1))
    controls |= dict.fromkeys(("SOURCEA", "SOURCEB"), Const(0))
    m.submodules.block = Instance(
        "MULT18X18D",
        *(("p", f"REG_{register}_CLK", "CLK0") for register in ("INPUTA", "INPUTB", "OUTPUT")),
        *(("i", name, value) for name, value in controls.items()),
        *_pins("i", "A", multiplier.a),
        *_pins("i", "B", multiplier.b),
        *_pins("i", "C", Const(0, OPERAND_BITS)),
        *_pins("o", "P", multiplier.product),
    )
    return m


def registered_block_ram(ram: Any) -> Module:
    """The body of a `Ram` of latency 2: blocks side by side, each as deep as the whole."""
    m = Module()
    block_width = next(width for width, depth in DEPTHS.items() if depth >= ram.depth)
    written, read = Value.cast(ram.write.data), Value.cast(ram.read.data)
    words = [Const.cast(Const(word, ram.shape)).value for word in ram.init]
    for low in range(0, len(written), block_width):
        bits = slice(low, low + block_width)
        output = Signal(block_width, name=f"block{low // block_width}_data")
        m.submodules[f"block{low // block_width}"] = Instance(
            "DP16KD",
            *_settings(block_width),
            *_contents([word >> low & (1 << block_width) - 1 for word in words], block_width),
            *_connections(ram, written[bits], output),
        )
        m.d.comb += read[bits].eq(output)
    return m


def _settings(width: int) -> list[tuple[str, str, int | str]]:
    each_port: dict[str, int | str] = {
        "DATA_WIDTH": width,
        "REGMODE": "OUTREG",
        "CSDECODE": "0b000",
    }
    settings = {f"{key}_{port}": value for key, value in each_port.items() for port in "AB"}
    settings |= {"CLKAMUX": "CLKA", "CLKBMUX": "CLKB", "GSR": "AUTO"}
    return [("p", key, value) for key, value in settings.items()]


def _connections(ram: Any, written: Value, output: Value) -> list[tuple[str, str, Value]]:
    """Port A writes and port B reads. At 36 bits, each takes the other's data pins too."""
    width = len(output)
    unused_pins = ADDRESS_PINS - (DEPTHS[width] - 1).bit_length()
    # A wide port's unused address pins are its byte enables.
    byte_enables = ram.write.en.replicate(width // 9 if width >= HALF else 0)
    byte_enables = Cat(byte_enables, Const(0, unused_pins - len(byte_enables)))
    controls = {
        "CLKA": ClockSignal(ram.write_domain),
        "CEA": Const(1),
        "WEA": Const(1) if width > HALF else ram.write.en,
        "CLKB": ClockSignal(ram.read_domain),
        "CEB": ram.read.en,
        "WEB": Const(0),
        **dict.fromkeys(("OCEA", "OCEB"), ram.read.en),
        **dict.fromkeys(("RSTA", "RSTB"), Const(0)),
    }
    buses = [
        ("ADA", Cat(byte_enables, ram.write.addr), ADDRESS_PINS),
        ("ADB", Cat(Const(0, unused_pins), ram.read.addr), ADDRESS_PINS),
        ("DIA", written[:HALF], HALF),
        ("DIB", written[HALF:], HALF),
        ("CSA", Const(0), 3),
        ("CSB", Const(0), 3),
    ]
    pins = [("i", name, value) for name, value in controls.items()]
    for name, value, count in buses:
        pins += _pins("i", name, Cat(value, Const(0, count))[:count])
    if width > HALF:
        return pins + _pins("o", "DOA", output[:HALF]) + _pins("o", "DOB", output[HALF:])
    return pins + _pins("o", "DOB", output)


def _pins(direction: str, bus: str, bits: Iterable[Value]) -> list[tuple[str, str, Value]]:
    return [(direction, f"{bus}{index}", bit) for index, bit in enumerate(bits)]


def _contents(words: Sequence[int], width: int) -> list[tuple[str, str, Const]]:
    """INITVAL_xx holds 16 rows of two 9-bit bytes, 20 bits apart. Narrow words skip each ninth."""
    packed = sum(word << index * width for index, word in enumerate(words))
    byte_bits = 9 if width >= 9 else 8
    rows = []
    while packed:
        row = 0
        for byte in range(32):
            row |= (packed & (1 << byte_bits) - 1) << byte // 2 * 20 + byte % 2 * 9
            packed >>= byte_bits
        rows.append(row)
    return [("p", f"INITVAL_{index:02X}", Const(row, 320)) for index, row in enumerate(rows)]
