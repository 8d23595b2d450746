"""A user's table of measurements and scores, as samples to train on."""

from pathlib import Path

import numpy as np

from hopcell.golden.fnn.inference import Reals
from hopcell.golden.fnn.training import OUTLIER_MARGIN, Samples
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fnn.rulebook import ATTRIBUTES, MIN_NETWORKS, MIN_SPAN, Network, Rulebook
from hopcell.tools.cells import name_key
from hopcell.tools.fnn.columns import MORE_WORDS, WORDS, Columns, named_columns, read_column
from hopcell.tools.tables import Table, read_table

ROLES = (*ATTRIBUTES, "score")
# The share that is trimmed from each end, and how many trimmed spans beyond it outliers begin.
FENCE = (0.05, 1.0)
# The same for delays, whose stalls can be frequent but then lie far out.
STALL_FENCE = (0.2, 10.0)


def read_samples(path: Path | str, rulebook: Rulebook | None = None) -> tuple[Rulebook, Samples]:
    """The samples in a table, and `rulebook` or else one with the table's names and ranges.

    Each network has columns such as `LTE bandwidth`, `LTE delay` and `LTE score`. Without a header,
    the measurements come first and the scores last. Scores above 1 are all scaled to fit.
    """
    table = read_table(Path(path))
    columns = _titled_columns(table) if table.header else _plain_columns(table, rulebook)
    if len(columns) < MIN_NETWORKS:
        example = "'LTE bandwidth', 'LTE delay' and 'LTE score'"
        raise InputError(f"{table.source} needs columns like {example} for 2 to 4 networks")
    names = rulebook.names if rulebook else list(columns)
    values = np.array(
        [[read_column(table, columns, name, role) for role in ROLES] for name in names]
    ).transpose(2, 0, 1)
    scores = values[..., 2] / max(_ordinary(values[..., 2], *FENCE).max(), 1)
    samples = Samples(values[..., :2].reshape(len(values), -1), scores.clip(max=1))
    return rulebook or _rulebook(names, values), samples


def _titled_columns(table: Table) -> Columns:
    """`throughput` and `rtt` count only if the table is not whole without them."""
    for words in WORDS, MORE_WORDS:
        columns = named_columns(table, words)
        columns.pop("", None)
        if sum(len(roles) == len(ROLES) for roles in columns.values()) >= max(len(columns), 1):
            break
    return columns


def _plain_columns(table: Table, rulebook: Rulebook | None) -> Columns:
    count, rest = divmod(table.width, len(ROLES))
    known = rulebook or Rulebook()
    if rest or (rulebook and count != len(known.names)):
        found = f"has no header and {table.width} columns"
        raise InputError(f"{table.source} {found}; each network needs three")
    names = known.names if count == len(known.names) else [f"net{k + 1}" for k in range(count)]
    return {
        name: {"bandwidth": (2 * k, 1.0), "delay": (2 * k + 1, 1.0), "score": (2 * count + k, 1.0)}
        for k, name in enumerate(names)
    }


def _rulebook(names: list[str], values: Reals) -> Rulebook:
    """The paper's networks get its spelling of their names, and so its preferences."""
    paper = {name_key(name): name for name in Rulebook().names}
    if set(map(name_key, names)) == set(paper):
        names = [paper[name_key(name)] for name in names]
    bandwidths, delays = _spans(values[..., 0], FENCE), _spans(values[..., 1], FENCE, STALL_FENCE)
    return Rulebook(tuple(map(Network, names, bandwidths, delays)))


def _ordinary(values: Reals, share: float, reach: float) -> Reals:
    """`values` without rare ones far from the rest, by fences like Tukey's."""
    low = np.quantile(values, share, method="higher")
    high = np.quantile(values, 1 - share, method="lower")
    if high <= low:
        return values
    return values[abs(values - (low + high) / 2) <= (0.5 + reach) * (high - low)]


def _spans(values: Reals, *fences: tuple[float, float]) -> list[tuple[float, float]]:
    """The range of each network's column. One that hardly varies starts at 0.

    Outliers stretch it only to just past the ordinary values of all networks. A stalled Wi-Fi then
    still ranks below a cellular network that is slower at other times.
    """
    columns = list(values.T)
    for fence in fences:
        columns = [_ordinary(column, *fence) for column in columns]
    ordinary = np.concatenate(columns)
    margin = OUTLIER_MARGIN * np.ptp(ordinary)
    held = values.clip(ordinary.min() - margin, ordinary.max() + margin)
    return [
        (low, high) if high - low > max(high / 16, 2 * MIN_SPAN) else (0.0, max(high, MIN_SPAN))
        for low, high in zip(held.min(axis=0).tolist(), held.max(axis=0).tolist(), strict=True)
    ]
