"""The order of a row's ports, as one bit for each pair: whether the later port is the stronger.

In this form a blank row is all zeros, and the strongest of any set of ports is one level of logic.
"""

from itertools import combinations

from amaranth import Cat, Value


def pairs(ports: int) -> list[tuple[int, int]]:
    return list(combinations(range(ports), 2))


def reorder(order: Value, strengths: list[Value]) -> Value:
    """The order by signed `strengths`. Equal ports stay as they are in `order`."""
    return Cat(
        Cat(order[bit], strengths[later]).as_signed() > Cat(0, strengths[earlier]).as_signed()
        for bit, (earlier, later) in enumerate(pairs(len(strengths)))
    )


def strongest(order: Value, allowed: Value) -> Value:
    """The strongest of the `allowed` ports, one-hot."""
    beaten: list[list[Value]] = [[] for _ in range(len(allowed))]
    for bit, (earlier, later) in enumerate(pairs(len(allowed))):
        beaten[earlier].append(order[bit] & allowed[later])
        beaten[later].append(~order[bit] & allowed[earlier])
    return allowed & ~Cat(Cat(rivals).any() for rivals in beaten)
