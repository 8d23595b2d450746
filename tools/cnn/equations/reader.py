"""The reader of problem files with `[fields]`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hopcell.golden.cnn.equations.definition import (
    MAX_FIELDS,
    OPERATORS,
    TIME,
    Condition,
    Equations,
    Unknown,
    field_term,
    term_of,
)
from hopcell.golden.cnn.equations.terms import Term, Varies, number, variable
from hopcell.golden.cnn.pde.problem.definition import AXES, SIDES
from hopcell.golden.cnn.pde.problem.quantities import Constant, Quantity
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.tools.cnn.problem_file import FORMAT, VERSION, ProblemReader, read_extent
from hopcell.tools.cnn.problem_tables import number as read_number
from hopcell.tools.cnn.problem_tables import table_of
from hopcell.tools.documents import check_version

TABLES = ("format", "version", "title", "constants", "grid", "fields", "boundary", "time", "probes")
FIELD_KEYS = ("rate", "acceleration", "initial", "velocity", "boundary")
SIDE_KEYS = ("all", *(name for pair in SIDES for name in pair))
RESERVED = {*AXES, "t", "and", "or", "not", *OPERATORS}


def parse_equations(
    document: Mapping[str, Any], folder: Path = Path(), source: Path | None = None
) -> Equations:
    """The equations in a dictionary laid out like the file. Errors name the `source`."""
    try:
        return _parse(document, folder)
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from None


def _parse(document: Mapping[str, Any], folder: Path) -> Equations:
    for key in {str(key).lower() for key in document} & {"equation", "region"}:
        raise InputError(f"[fields] and [{key}] do not mix; write materials with where() or a file")
    top = table_of(document, "the file", TABLES)
    check_version({"format": FORMAT, "version": VERSION} | top, FORMAT, VERSION, "this")
    if "time" not in top:
        raise InputError("[fields] needs [time] with an end")
    tables = table_of(top["fields"], "[fields]")
    check_range("the number of fields", len(tables), 1, MAX_FIELDS)
    constants = table_of(top.get("constants", {}), "[constants]")
    for name in [*tables, *constants]:
        if (
            not str(name).isidentifier()
            or name in RESERVED
            or (name in tables and name in constants)
        ):
            raise InputError(f"a field or constant cannot have the name {name!r}")
    formulas = _with_fields(constants, tables)
    constants = {name: value for name, value in constants.items() if name not in formulas}
    numbers = _numbers(constants)
    keys = ("size", "cells")
    size, cells = read_extent(table_of(top.get("grid", {}), "[grid]", keys, keys), numbers)
    assert cells
    reader = _TermReader(size, cells, folder, numbers)
    for name, value in constants.items():
        reader.declare(name, value)
    reader.declare_fields(tables, formulas)
    fields = {name: reader.unknown(name, tables, top.get("boundary", {})) for name in tables}
    if len({tuple(unknown.sides) for unknown in fields.values()}) > 1:
        raise InputError("sides that are periodic for one field must be so for all")
    if "initial" in (
        timing := table_of(top["time"], "[time]", ("end", "initial", "method", "step"))
    ):
        raise InputError("with [fields], each field has its own initial; take it out of [time]")
    time = reader.time(timing)
    if time.method not in (None, "explicit"):
        raise InputError(f"[fields] are stepped explicitly, so the method cannot be {time.method}")
    probes = table_of(top.get("probes", {}), "[probes]")
    points = {name: reader.probe(point, f"probes.{name}") for name, point in probes.items()}
    fixed = bool(time.method and time.step)
    return Equations(size, cells, fields, reader.given, time.end, time.step, fixed, points)


def _with_fields(constants: Mapping[str, Any], fields: Iterable[str]) -> dict[str, str]:
    """The constants that stand for a part of an equation, since they use fields or operators."""
    names, found = {*fields, *OPERATORS}, {}
    for name, value in constants.items():
        if isinstance(value, str) and names & {*re.findall(r"\w+", value)}:
            found[name] = value
            names.add(name)
    return found


def _numbers(constants: Mapping[str, Any]) -> dict[str, float]:
    """The constants that are plain numbers. The others vary, and only equations can use them."""
    names: dict[str, Term] = {name: variable(name, Varies.IN_SPACE) for name in (*AXES, "t")}
    numbers: dict[str, float] = {}
    for name, value in constants.items():
        where = f"constants.{name}"
        written = isinstance(value, str) and not term_of(where, value, names).varies
        if written or not (isinstance(value, str | Mapping | np.ndarray)):
            numbers[name] = read_number(where, value, numbers)
        names[name] = variable(name, Varies.NEVER if name in numbers else Varies.IN_SPACE)
    return numbers


class _TermReader(ProblemReader):
    """Reads quantities as terms, in which constants keep their names."""

    def __init__(
        self,
        size: tuple[float, ...],
        cells: tuple[int, ...],
        folder: Path,
        numbers: dict[str, float],
    ) -> None:
        super().__init__(size, cells, folder, "t", numbers)
        self.given: dict[str, float | Quantity] = dict(numbers)
        self._array_axes = range(3 - len(size), 3)
        self._names = {name: variable(name, Varies.IN_SPACE) for name in AXES[: len(size)]}
        self._names["t"] = TIME
        self._sides: dict[str, Term] = {}
        self._fields: dict[str, Term] = {}

    def declare(self, name: str, value: Any) -> None:
        is_number = name in self.given
        self._names[name] = variable(name) if is_number else self._term(value, f"constants.{name}")

    def declare_fields(self, names: Iterable[str], formulas: Mapping[str, str]) -> None:
        self._fields = {name: field_term(name) for name in names}
        for name, text in formulas.items():
            known = self._names | self._fields
            self._fields[name] = term_of(f"constants.{name}", text, known, self._array_axes)

    def unknown(self, name: str, tables: Mapping[str, Any], boundary: Any) -> Unknown:
        where = f"fields.{name}"
        table = table_of(tables[name], f"[{where}]", FIELD_KEYS)
        kinds = [key for key in ("rate", "acceleration") if key in table]
        if len(kinds) != 1:
            raise InputError(f"[{where}] needs a rate or an acceleration, and not both")
        if kinds == ["rate"] and "velocity" in table:
            raise InputError(f"[{where}] has a rate, so it cannot have a velocity")
        text, names = table[kinds[0]], self._names | self._fields
        if isinstance(text, str):
            if re.search(r"\bd_dt\b", text):
                raise InputError(f"{where}: there is no d_dt; make that rate a field of its own")
            change = term_of(f"{where}.{kinds[0]}", text, names, self._array_axes)
        else:
            change = self._term(text, f"{where}.{kinds[0]}")
        start = (self._term(table.get(key, 0), f"{where}.{key}") for key in ("initial", "velocity"))
        sides = self._conditions(boundary, table.get("boundary", {}), where)
        return Unknown(1 if kinds == ["rate"] else 2, change, next(start), next(start), sides)

    def quantity(
        self, value: Any, name: str, across: int | None = None, total: bool = False
    ) -> Quantity:
        """A side's quantity is read as a term, which is kept under the name of a stand-in."""
        if across is None:
            return super().quantity(value, name)
        self._sides[key := str(len(self._sides))] = self._term(value, name, across)
        return Quantity(key)

    def _conditions(self, shared: Any, own: Any, where: str) -> dict[tuple[int, int], Condition]:
        """A field's own sides win over the shared ones, and its own `all` over all of those."""
        table = table_of(own, f"[{where}.boundary]", SIDE_KEYS)
        table = table if "all" in table else table_of(shared, "[boundary]", SIDE_KEYS) | table
        sides = self.sides(table)
        return {
            (axis, side): {key: self._sides[each.name] for key, each in sides[name].items()}
            for axis, pair in zip(self._array_axes, SIDES, strict=False)
            for side, name in zip((-1, 1), pair, strict=True)
            if name in sides
        }

    def _term(self, value: Any, name: str, across: int | None = None) -> Term:
        if isinstance(value, str):
            term = term_of(name, value, self._names | self._fields)
            if Varies.WITH_FIELDS in term.varies:
                raise InputError(f"{name} cannot use a field; only a rate or an acceleration can")
            return term
        quantity = super().quantity(value, name, across)
        if isinstance(quantity, Constant):
            return number(quantity.value)
        label = f"<{name}>" if across is None else f"<{name}, {len(self._sides)}>"
        self.given[label] = quantity
        return variable(label, Varies.IN_TIME if "t" in quantity.variables else Varies.IN_SPACE)
