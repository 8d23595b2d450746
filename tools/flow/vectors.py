"""Golden vectors for any core, and the files that the checkout keeps for the presets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import hopcell.golden.vectors
from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.ports import Port
from hopcell.golden.vectors.files import (
    INDEX,
    VECTORS_FORMAT,
    VECTORS_VERSION,
    read_vectors,
    vector_texts,
)
from hopcell.tools.documents import check_version, plain, read_document, structure
from hopcell.tools.files import write_texts
from hopcell.tools.flow.cores import CORES, entry_of, variants
from hopcell.tools.flow.design import top_of
from hopcell.tools.flow.generate import generated_texts

MAX_COUNT = 1_000_000
KEPT_VECTORS = Path(hopcell.golden.vectors.__file__).parent
CHECKOUT = KEPT_VECTORS.parents[1]


def write_vectors(parameters: object, count: int, out: Path | str, seed: int = 1) -> list[Path]:
    """Write `count` golden cases into the folder `out`. Returns the paths."""
    texts = golden_texts(parameters, top_of(parameters).ports, count, seed)
    write_texts({Path(out) / file: text for file, text in texts.items()})
    return [Path(out) / file for file in texts]


def golden_texts(
    parameters: object, ports: Sequence[Port], count: int, seed: int
) -> dict[str, str]:
    """The text of each vector file, by file name."""
    check_range("count", count, 1, MAX_COUNT)
    entry = entry_of(parameters)
    origin = {"core": entry.name, "variant": entry.variant, "count": count, "seed": seed}
    exchanges = entry.core.vectors(parameters, count, seed)
    return vector_texts({**origin, "parameters": plain(parameters)}, ports, exchanges)


def stored_vectors(folder: Path, parameters: object) -> list[Exchange]:
    """The vectors in `folder`, which must have been made for `parameters`."""
    index = read_document(folder / INDEX)
    check_version(index, VECTORS_FORMAT, VECTORS_VERSION, folder / INDEX)
    if structure(index.get("parameters"), type(parameters), folder / INDEX) != parameters:
        raise InputError(f"the vectors in {folder} were made for other parameters")
    try:
        return read_vectors(folder)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / INDEX} does not list its ports and exchanges") from None


def stale_files(names: Sequence[str] = ()) -> dict[Path, str | None]:
    """Kept files that differ from what the small presets give now, for all cores or for `names`.

    Each maps to its right text, or to None if it should not exist.
    """
    stale: dict[Path, str | None] = {}
    for found, wanted in _kept_files(names or list(CORES)):
        stale |= dict.fromkeys(sorted(found - wanted.keys()))
        for path, text in wanted.items():
            if path not in found or path.read_bytes() != text.encode():
                stale[path] = text
    return stale


def refresh_files(names: Sequence[str] = ()) -> list[Path]:
    """Rewrite the stale kept files, and return them."""
    stale = stale_files(names)
    write_texts({path: text for path, text in stale.items() if text is not None})
    for path in [path for path, text in stale.items() if text is None]:
        path.unlink()
    return list(stale)


def _kept_files(names: Sequence[str]) -> Iterator[tuple[set[Path], dict[Path, str]]]:
    """Groups of files on disk, each with the files that should be there."""
    for entry in [entry for name in names for entry in variants(name)]:
        parameters = entry.core.preset("small")
        folder = KEPT_VECTORS / entry.label
        texts = golden_texts(parameters, top_of(parameters).ports, entry.core.kept_count, 1)
        yield set(folder.glob("*")), {folder / file: text for file, text in texts.items()}
        # An installed package has the vectors, but only a checkout has rtl/.
        if (CHECKOUT / "pyproject.toml").exists():
            folder, name = CHECKOUT / "rtl", f"hopcell_{entry.label}"
            texts = generated_texts(parameters, name)
            yield (
                set(folder.glob(f"{name}.*"))
                | {folder / file for file in texts if (folder / file).exists()},
                {folder / file: text for file, text in texts.items()},
            )
