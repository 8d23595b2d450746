"""What to tell the user of a core whose memories or multipliers outgrow the reference device."""

from collections.abc import Iterable

from hopcell.tools.cnn.fill import BLOCK_RAMS, MULTIPLIERS, block_rams

BLOCK_BITS = 18 * 1024


def shortfall(memories: Iterable[tuple[int, int]], multipliers: int = 0) -> str:
    """A sentence for a summary, or nothing if the core fits. A memory is its width and depth."""
    sizes = list(memories)
    blocks = sum(block_rams(width, depth) for width, depth in sizes)
    megabits = sum(width * depth for width, depth in sizes) / 1e6
    needs = []
    if blocks > BLOCK_RAMS:
        needs.append(
            f"{megabits:.1f} Mbit in about {blocks} block RAMs, where the device has "
            f"{BLOCK_RAMS * BLOCK_BITS / 1e6:.1f} Mbit in {BLOCK_RAMS}"
        )
    if multipliers > MULTIPLIERS:
        needs.append(f"{multipliers} multipliers, where the device has {MULTIPLIERS}")
    return f" It does not fit an ECP5-85F: it needs {', and '.join(needs)}." if needs else ""
