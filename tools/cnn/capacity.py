"""What to tell the user of a core that outgrows the reference device."""

from collections.abc import Iterable
from typing import Any

from hopcell.tools.cnn.fill import BLOCK_RAMS, FLIP_FLOP_SHARE, MULTIPLIERS, SITES, block_rams

BLOCK_BITS = 18 * 1024
# Synthesis finds the other register bits of a datapath constant, unused or the same as another.
KEPT_SHARE = 0.8


def shortfall(
    memories: Iterable[tuple[int, int]], multipliers: int = 0, flip_flops: int = 0
) -> str:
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
    if flip_flops > SITES:
        needs.append(f"about {round(flip_flops, -3):,} flip-flops, where the device has {SITES:,}")
    if not needs and flip_flops > FLIP_FLOP_SHARE * SITES:
        share = flip_flops / SITES
        return f" It needs about {share:.0%} of an ECP5-85F's flip-flops, and may not route."
    return f" It does not fit an ECP5-85F: it needs {', and '.join(needs)}." if needs else ""


def flip_flops_of(component: Any) -> int:
    """About how many an Amaranth component takes on an ECP5."""
    from amaranth.hdl import Fragment

    from hopcell.gateware.ecp5 import Ecp5

    def bits(fragment: Any) -> int:
        clocked = fragment.statements.get("sync")
        own = sum(map(len, clocked._lhs_signals())) if clocked else 0
        return own + sum(bits(inner) for inner, _, _ in fragment.subfragments)

    return round(KEPT_SHARE * bits(Fragment.get(component, Ecp5())))
