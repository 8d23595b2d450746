"""Templates by name, or from TOML and JSON files."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_library import TEMPLATES
from hopcell.golden.spec.errors import InputError, check_known
from hopcell.tools.documents import check_version, read_document, structure

FORMAT, VERSION = "hopcell-template", 1

# Each key in lower case without punctuation, under the names that the literature gives it.
KEYS = {
    **dict.fromkeys(("a", "feedback"), "A"),
    **dict.fromkeys(("b", "control"), "B"),
    **dict.fromkeys(("z", "i", "bias"), "z"),
    **dict.fromkeys(("initial", "initialstate", "x0"), "initial"),
    **{key: key for key in ("boundary", "step", "time", "binary", "format", "version")},
    **{key: key for key in ("name", "description")},
}
COLOURS = {"black": 1, "white": -1}
WORDS: dict[str, dict[str, object]] = {
    "initial": {**COLOURS, "image": "image", "input": "image", "inverse": "inverse"},
    "boundary": {
        **COLOURS,
        **dict.fromkeys(("zeroflux", "neumann", "replicate"), "zero-flux"),
        "periodic": "periodic",
    },
}


def load_template(source: str | Path | Template) -> Template:
    """The template of this name, or else the one in this file."""
    if isinstance(source, Template):
        return source
    names = {_key(name): template for name, template in TEMPLATES.items()}
    if isinstance(source, str) and re.fullmatch(r"[\w -]*", source):
        if _key(source) in names:
            return names[_key(source)]
        if not Path(source).is_file():
            raise InputError(f"unknown template {source!r}; give a file or {', '.join(TEMPLATES)}")
    return read_template(Path(source))


def with_times(templates: Sequence[Template], times: Sequence[float]) -> list[Template]:
    """A chain with one of `times` for each template, or its own if none is given."""
    if not times:
        return list(templates)
    if len(times) != len(templates):
        raise InputError(
            f"give --time once for each of the {len(templates)} templates; inf settles"
        )
    pairs = zip(templates, times, strict=True)
    return [replace(each, time=None if time == math.inf else time) for each, time in pairs]


def read_template(path: Path) -> Template:
    """The template in a TOML or JSON file."""
    document = read_document(path)
    try:
        settings = _settings(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    stamp = {"format": settings.pop("format", FORMAT), "version": settings.pop("version", VERSION)}
    check_version(stamp, FORMAT, VERSION, path)
    return structure(settings, Template, path)


def _settings(document: dict[str, Any]) -> dict[str, Any]:
    items = [item for item in document.items() if item[0] != "template"]
    table = document.get("template", {})
    if not isinstance(table, dict):
        raise InputError("template must be a table")
    settings: dict[str, Any] = {}
    for given, value in [*items, *table.items()]:
        if _key(given) not in KEYS:
            check_known("key", given, [*KEYS.values(), *KEYS])
        if (key := KEYS[_key(given)]) in settings:
            raise InputError(f"{key} is given twice")
        settings[key] = _value(key, value)
    if not settings.keys() & {"A", "B"}:
        raise InputError("a template needs A or B")
    return {key: value for key, value in settings.items() if key not in ("name", "description")}


def _value(key: str, value: object) -> object:
    if key in ("A", "B"):
        return _weights(key, value)
    if key in WORDS and isinstance(value, str) and value[:1].isalpha():
        if _key(value) not in WORDS[key]:
            words = ", ".join(WORDS[key])
            raise InputError(f"{key} must be a number or one of {words}, not {value[:40]!r}")
        return WORDS[key][_key(value)]
    is_number = key in ("z", "initial", "boundary", "step", "time", "version")
    return _number(key, value) if is_number else value


def _weights(key: str, value: object) -> list[list[float]]:
    """3 × 3 weights from those, or from nine, the middle row, the middle column or the centre."""
    if isinstance(value, str):
        lines = re.split(r"[;\n]", value.strip(" \n[]"))
        value = [re.findall(r"[^\s,]+", line) for line in lines if line.strip()]
    rows: list[Any] = value if isinstance(value, list) else [value]
    if len(rows) in (1, 9) and not isinstance(rows[0], list):
        rows = [rows]
    shape = {(len(rows), len(row) if isinstance(row, list) else 0) for row in rows}
    if shape not in ({(3, 3)}, {(1, 9)}, {(1, 3)}, {(3, 1)}, {(1, 1)}):
        raise InputError(
            f"{key} must be 3 rows of 3 numbers, a middle row such as [[0, 2, 2]], or one number"
        )
    weights = np.array([[_number(key, cell) for cell in row] for row in rows])
    weights = weights.reshape(3, 3) if weights.size == 9 else weights
    return np.pad(weights, [((3 - size) // 2,) * 2 for size in weights.shape]).tolist()  # type: ignore[no-any-return]


def _number(key: str, value: object) -> float:
    """A number, or the text of a number or of a fraction such as 1/9."""
    top, slash, bottom = str(value).replace("−", "-").partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{key} holds {str(value)[:40]!r}, which is not a number") from None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
