"""Declares ports in a module's header, and wires where they get their value."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

IDENTIFIER = re.compile(r"(?<![.\w])[A-Za-z_][\w$]*")
DECLARATION = re.compile(
    r"^(?P<attributes>(?:  \(\* .* \*\)\n)*)  (?P<kind>input|output|wire|reg)"
    r"(?P<shape>(?: signed)?(?: \[\d+:0\])?) (?P<name>\w+)(?: = (?P<initial>\S+))?;\n",
    re.M,
)
INSTANCE = re.compile(r"^(  (\w+) \w+ \(\n)((?:    \..*\n)+)  \);\n", re.M)
ALIASES = "\n  // Other names of the signals above, for waveforms.\n"


def declare(module: str, ports: Mapping[str, Sequence[str]]) -> str:
    """`module` with an ANSI header. `ports` lists those of each module, in the order to write."""
    header, _, body = module.partition(";\n")
    name = header.removeprefix("module ").partition("(")[0].strip()
    declared: dict[str, list[re.Match[str]]] = {}
    for match in DECLARATION.finditer(body):
        declared.setdefault(match["name"], []).append(match)
    pins = {pin: both for pin, both in declared.items() if both[0]["kind"] in ("input", "output")}
    plain_wires = {
        wire: f"wire{first['shape']}"
        for wire, (first, *_) in declared.items()
        if first["kind"] == "wire" and not first["attributes"]
    }
    logic, moved = _declare_in_place(DECLARATION.sub("", body), plain_wires)
    lines = [
        _signal(both[-1], each in pins) for each, both in declared.items() if each not in moved
    ]
    listed = ",\n".join(_port(*pins[pin]) for pin in _in_order(list(pins), ports[name]))
    logic = INSTANCE.sub(lambda match: _instance(match, ports), logic)
    return f"module {name} (\n{listed}\n);\n{''.join(lines)}\n{logic}"


def _port(direction: re.Match[str], *others: re.Match[str]) -> str:
    """With its kind, which `default_nettype none` requires."""
    kind = others[0]["kind"] if others else "wire"
    words = f"{direction['kind']:6} {kind:4}{direction['shape']} {direction['name']}"
    return f"{direction['attributes']}  {words}"


def _signal(match: re.Match[str], is_port: bool) -> str:
    """SystemVerilog sets a declared value before any block waits for it, so none would run."""
    initial = f"initial {match['name']} = {match['initial']};" if match["initial"] else ""
    if is_port:
        return initial and f"  {initial}\n"
    line = f"{match['attributes']}  {match['kind']}{match['shape']} {match['name']}; {initial}"
    return line.rstrip() + "\n"


def _declare_in_place(logic: str, wires: Mapping[str, str]) -> tuple[str, set[str]]:
    """Declare each wire in its `assign`, unless it is used earlier. Those never read go last."""
    mentions = Counter(IDENTIFIER.findall(logic))
    lines: list[str] = []
    aliases: list[str] = []
    seen: set[str] = set()
    moved = set()
    for line in logic.removesuffix("endmodule\n").splitlines(keepends=True):
        assigned = re.fullmatch(r"  assign (\w+)( = .*\n)", line)
        seen.update(IDENTIFIER.findall(assigned[2] if assigned else line))
        if assigned and (name := assigned[1]) in wires and name not in seen:
            moved.add(name)
            (aliases if mentions[name] == 1 else lines).append(
                f"  {wires[name]} {name}{assigned[2]}"
            )
        else:
            lines.append(line)
    lines += [ALIASES, *sorted(aliases, key=_name)] if aliases else []
    return "".join([*lines, "endmodule\n"]), moved


def _name(declaration: str) -> str:
    return declaration.partition(" = ")[0].split()[-1]


def _instance(match: re.Match[str], ports: Mapping[str, Sequence[str]]) -> str:
    lines = {line[5:].partition("(")[0]: line.rstrip(",") for line in match[3].splitlines()}
    ordered = _in_order(list(lines), ports.get(match[2], ()))
    return match[1] + ",\n".join(lines[pin] for pin in ordered) + "\n  );\n"


def _in_order(pins: list[str], order: Sequence[str]) -> list[str]:
    """A pin that was named like a keyword has gained an underscore."""
    place = {pin: index for index, pin in enumerate(order)}
    return sorted(pins, key=lambda pin: place.get(pin.rstrip("_"), len(place)))
