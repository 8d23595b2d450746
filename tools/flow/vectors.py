"""Golden vectors for any core, and the files that the checkout keeps for the presets."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import hopcell.golden.vectors
from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.golden.spec.integers import integer
from hopcell.golden.spec.ports import Port
from hopcell.golden.vectors.files import (
    INDEX,
    VECTORS_FORMAT,
    VECTORS_VERSION,
    read_vectors,
    vector_texts,
)
from hopcell.tools.documents import check_version, plain, read_document, structure
from hopcell.tools.files import allow_update, job, read_text, write_texts
from hopcell.tools.flow.cores import (
    CORES,
    entry_of,
    is_source_of,
    revision_in,
    variants,
)
from hopcell.tools.flow.design import top_of
from hopcell.tools.flow.generate import Written, generated_texts
from hopcell.tools.flow.parameters import CoreParameters

MAX_COUNT = 1_000_000
KEPT_VECTORS = Path(hopcell.golden.vectors.__file__).resolve().parent
CHECKOUT = KEPT_VECTORS.parents[1]


@job()
def write_vectors(
    parameters: CoreParameters, count: int | None = None, out: Path | str = "out", seed: int = 1
) -> Written:
    """Write `count` golden cases into the folder `out`, as files that `$readmemh` reads."""
    count = entry_of(parameters).core.sim_count if count is None else count
    texts = golden_texts(parameters, top_of(parameters).ports, count, seed)
    if is_source_of(index := Path(out, INDEX), VECTORS_FORMAT, parameters):
        allow_update(index)
    write_texts({Path(out) / file: text for file, text in texts.items()})
    return Written(Path(out) / file for file in texts)


def golden_texts(
    parameters: CoreParameters, ports: Sequence[Port], count: int, seed: int
) -> dict[str, str]:
    """The text of each vector file, by file name."""
    count, seed = count_and_seed(count, seed)
    entry = entry_of(parameters)
    origin = {"core": entry.name, "variant": entry.variant, "revision": entry.core.revision}
    origin |= {"count": count, "seed": seed}
    exchanges = entry.core.vectors(parameters, count, seed)
    return vector_texts({**origin, "parameters": plain(parameters)}, ports, exchanges)


def count_and_seed(count: int, seed: int) -> tuple[int, int]:
    """Both as Python's integers, checked."""
    count, seed = integer("count", count), integer("seed", seed)
    check_range("count", count, 1, MAX_COUNT)
    if seed < 0:
        raise InputError(f"seed must not be negative, as {seed} is")
    return count, seed


def stored_vectors(
    folder: Path, parameters: CoreParameters, *, any_revision: bool = False
) -> list[Exchange]:
    """The vectors in `folder`, which must be for `parameters` and for the core as it is today."""
    entry, path = entry_of(parameters), folder / INDEX
    hint = f"--config {path} gives theirs"
    index = read_document(path)
    check_version(index, VECTORS_FORMAT, VECTORS_VERSION, path)
    exchanges = read_vectors(folder, read_text)
    made_for = index.get("core", entry.name), index.get("variant", entry.variant)
    if made_for != (entry.name, entry.variant):
        raise InputError(f"the vectors in {folder} were made for other parameters; {hint}")
    revision = revision_in(index, path)
    if revision != entry.core.revision and not any_revision:
        same = [f"--{key} {index[key]}" for key in ("count", "seed") if key in index]
        words = shlex.join(["--config", str(path), "--out", str(folder)])
        raise InputError(
            f"the vectors in {folder} are for revision {revision} of the {entry.label} core, and "
            f"revision {entry.core.revision} gives other outputs; regenerate them with "
            f"`hopcell vectors {entry.name} {' '.join([words, *same])}`"
        )
    stored = entry.core.upgrade(structure(index.get("parameters"), dict[str, Any], path), revision)
    if structure(stored, type(parameters), path) != parameters:
        raise InputError(f"the vectors in {folder} were made for other parameters; {hint}")
    return exchanges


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
