"""The register of cores, and how flags, presets and files choose their parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, overload

from hopcell.golden.spec.errors import InputError, check_known
from hopcell.golden.spec.integers import integer
from hopcell.golden.vectors.files import VECTORS_FORMAT, VECTORS_VERSION
from hopcell.tools.documents import check_version, plain, read_document, structure
from hopcell.tools.files import job, was_read
from hopcell.tools.flow.core import Core, Flag

# A job that uses one core should not have to import them all.
if TYPE_CHECKING:
    from hopcell.golden.spec.fnn.core import FnnParameters
    from hopcell.golden.spec.rbf import RbfParameters
    from hopcell.golden.spec.router import RouterParameters
    from hopcell.golden.spec.switch import SwitchParameters
    from hopcell.tools.flow.parameters import (
        CnnParameters,
        CoreParameters,
        FlagValue,
        SchedulerParameters,
    )


MANIFEST_FORMAT = "hopcell-manifest"
MANIFEST_VERSION = 1

# Each core's variants under `hopcell.tools`, the default first. A variant is chosen by the flag of
# its name.
CORES: Mapping[str, Mapping[str, str]] = {
    "scheduler": {"window": "scheduler.window_core", "voq": "scheduler.voq_core"},
    "switch": {"switch": "switch.core"},
    "cnn": {
        "problem": "cnn.problem_core",
        "template": "cnn.template_core",
        "cell": "cnn.equations.core",
        "video": "cnn.video.core",
        "live": "cnn.live.core",
        "memory": "cnn.memory.core",
    },
    "rbf": {"rbf": "rbf.core"},
    "fnn": {"fnn": "fnn.core"},
    "router": {"router": "router.core"},
}


@dataclass(frozen=True)
class Entry:
    """A registered variant of a core."""

    name: str
    variant: str
    core: Core[Any]

    @property
    def label(self) -> str:
        """The core's name, followed by the variant's unless that is the default."""
        is_default = self.variant == next(iter(CORES[self.name]))
        return self.name if is_default else f"{self.name}_{self.variant}"


@cache
def variants(name: str) -> list[Entry]:
    """The variants of a core, the default first."""
    check_known("core", name, CORES)
    return [
        Entry(name, variant, resolve_name(f"hopcell.tools.{module}:CORE"))
        for variant, module in CORES[name].items()
    ]


def flags_of(name: str) -> list[Flag]:
    """The flags of all of a core's variants, each once, and repeated if any variant allows it."""
    flags: dict[str, Flag] = {}
    for entry in variants(name):
        flags |= {f.name: f for f in entry.core.flags if f.name not in flags or f.repeated}
    return list(flags.values())


def entry_of(parameters: object) -> Entry:
    """The core that `parameters` describe."""
    # Parameters live in `hopcell.golden.spec.SUBJECT`, so only that subject need be imported.
    for name in CORES.keys() & type(parameters).__module__.split("."):
        for entry in variants(name):
            if isinstance(parameters, entry.core.parameters):
                return entry
    hint = f"; pass hopcell.choose({parameters!r})" if isinstance(parameters, str) else ""
    raise InputError(f"{type(parameters).__name__} is not the parameters of a core{hint}")


@overload
def choose(
    name: Literal["scheduler"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> SchedulerParameters: ...
@overload
def choose(
    name: Literal["switch"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> SwitchParameters: ...
@overload
def choose(
    name: Literal["cnn"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> CnnParameters: ...
@overload
def choose(
    name: Literal["rbf"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> RbfParameters: ...
@overload
def choose(
    name: Literal["fnn"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> FnnParameters: ...
@overload
def choose(
    name: Literal["router"],
    preset: str | None = None,
    config: Path | str | None = None,
    **flags: FlagValue,
) -> RouterParameters: ...
@overload
def choose(
    name: str, preset: str | None = None, config: Path | str | None = None, **flags: FlagValue
) -> CoreParameters: ...
@job()
def choose(
    name: str, preset: str | None = None, config: Path | str | None = None, **flags: FlagValue
) -> CoreParameters:
    """The parameters of core `name`: its preset, then the `config` file, then the `flags`.

    Flags are the command line's, such as `ports=8` or `voq=True`. None means not given.
    """
    given = {flag: value for flag, value in flags.items() if not _is_absent(value)}
    entries = variants(name)
    settings: dict[str, Any] = {}
    revision = None
    asked = [entry.variant for entry in entries if given.get(entry.variant, False) is not False]
    if config is not None:
        settings, variant, revision = _read_config(Path(config), name)
        asked += [variant] if variant else []
    entry = _variant(entries, set(asked), preset, [*settings, *given])
    given = {flag: _counted(entry, flag, value) for flag, value in given.items()}
    check_known("preset", preset or "small", entry.core.presets)
    base = entry.core.preset(preset or "small")
    if config is not None:
        settings = entry.core.upgrade(settings, revision)
        base = structure(plain(base) | settings, entry.core.parameters, config)
    files = {flag.name for flag in entry.core.flags if flag.kind is Path}
    given |= {flag: Path(v) for flag, v in given.items() if flag in files and isinstance(v, str)}
    sizes = {flag.name for flag in entry.core.flags if flag.kind is int}
    given |= {flag: integer(flag, value) for flag, value in given.items() if flag in sizes}
    chosen: CoreParameters = entry.core.customise(base, given)
    return chosen


def is_source_of(path: Path, kind: str, parameters: CoreParameters) -> bool:
    """Whether this job took exactly `parameters` from `path`, a document of the format `kind`."""
    return (
        was_read(path)
        and read_document(path).get("format") == kind
        and choose(entry_of(parameters).name, config=path) == parameters
    )


def revision_in(document: Mapping[str, Any], path: Path) -> int:
    """The revision of the core that wrote a manifest or vectors. The first gave none."""
    return structure(document.get("revision", 1), int, path)


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, tuple | list) and not value)


def _counted(entry: Entry, name: str, value: Any) -> Any:
    """A tuple for a flag that the variant repeats, and otherwise the one value."""
    option, flags = f"--{name.replace('_', '-')}", {flag.name: flag for flag in entry.core.flags}
    if name not in flags:
        raise InputError(f"{option} does not apply to the {entry.label} core")
    values = tuple(value) if isinstance(value, tuple | list) else (value,)
    if not flags[name].repeated and len(values) != 1:
        raise InputError(f"the {entry.label} core takes one {option}")
    return values if flags[name].repeated else values[0]


def _variant(entries: list[Entry], asked: set[str], preset: str | None, keys: list[str]) -> Entry:
    """The one asked for by name, or else the one that has the preset, or most of the `keys`."""
    # A variant may take the flag that would otherwise choose another, as video takes a template.
    for entry in [entry for entry in entries if entry.variant in asked]:
        asked = asked - ({flag.name for flag in entry.core.flags} - {entry.variant})
    if len(asked) > 1:
        raise InputError(f"choose one of --{' and --'.join(sorted(asked))}, not both")
    if asked:
        by_variant = {entry.variant: entry for entry in entries}
        check_known("variant", variant := asked.pop(), by_variant)
        return by_variant[variant]

    def fit(entry: Entry) -> tuple[bool, int]:
        known = {field.name for field in fields(entry.core.parameters)}
        known |= {flag.name for flag in entry.core.flags}
        return preset in entry.core.presets and preset != "small", len(known & set(keys))

    return max(entries, key=fit)


def _read_config(path: Path, name: str) -> tuple[dict[str, Any], str | None, int | None]:
    """The parameters, variant and revision in a config, a manifest or an index of vectors."""
    if not (document := read_document(path)):
        raise InputError(f"{path} sets no parameters")
    variant = str(document.pop("variant")) if "variant" in document else None
    if "format" not in document:
        return document, variant, None
    if document["format"] == VECTORS_FORMAT:
        check_version(document, VECTORS_FORMAT, VECTORS_VERSION, path)
    else:
        check_version(document, MANIFEST_FORMAT, MANIFEST_VERSION, path)
    if document.get("core") != name:
        raise InputError(f"{path} describes the {document.get('core')} core, not {name}")
    settings = structure(document.get("parameters"), dict[str, Any], path)
    return settings, variant, revision_in(document, path)
