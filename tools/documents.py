"""JSON and TOML documents, to and from typed dataclasses."""

import json
import tomllib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hopcell.golden.spec.errors import InputError, check_known
from hopcell.tools.files import read_text

T = TypeVar("T")

MAX_DOCUMENT_BYTES = 1 << 26


def read_document(path: Path) -> dict[str, Any]:
    """The top-level table of a TOML file, or of a JSON one, which starts with a brace."""
    text = read_text(path, MAX_DOCUMENT_BYTES)
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        document = json.loads(text) if is_json else tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold a JSON object")
    return document


def structure(data: object, kind: type[T], source: object) -> T:
    """Plain `data` as the dataclass `kind`. Wrong types and unknown keys are errors in `source`."""
    try:
        result = msgspec.convert(data, kind)
        _check_keys(data, plain(result))
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{source}: {error}") from None
    return result


def plain(value: object) -> Any:
    """Dataclasses, NumPy values and paths as the dictionaries, lists and numbers of JSON."""
    # Not msgspec.to_builtins, which leaves out the defaults of a dataclass that msgspec built.
    return json.loads(json.dumps(value, default=_simpler))


def json_text(value: object) -> str:
    """Indented JSON, with null for a number that is not finite."""
    return msgspec.json.format(msgspec.json.encode(plain(value)), indent=2).decode() + "\n"


def check_version(document: dict[str, Any], kind: str, version: int, source: object) -> None:
    """Refuse a document whose `format` and `version` keys are not `kind` and `version`."""
    if document.get("format") != kind:
        raise InputError(f"{source} is not a {kind} file")
    if document.get("version") != version:
        found = document.get("version")
        raise InputError(f"{source} has format version {found!r}; this Hopcell reads {version}")


def _simpler(value: Any) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value) if isinstance(value, Path) else value.tolist()


def _check_keys(given: object, kept: object) -> None:
    if isinstance(given, dict) and isinstance(kept, dict):
        for key, value in given.items():
            check_known("key", key, kept)
            _check_keys(value, kept[key])
    elif isinstance(given, list) and isinstance(kept, list):
        for value, result in zip(given, kept, strict=True):
            _check_keys(value, result)
