"""A design as distinct modules, each converted once however often it is used.

Amaranth converts every instance on its own, with ports that depend on its surroundings. Here a
submodule's ports are its signature and whatever else it shares with the rest of the design. Two
submodules with the same class, logic, names and ports are one module (hash-consing).
"""

import hashlib
import inspect
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, Format, Fragment, Instance, Signal, Value
from amaranth.hdl._ast import SignalDict
from amaranth.hdl._ir import Design, IOBufferInstance, PortDirection, build_netlist
from amaranth.hdl._mem import MemoryInstance
from amaranth.hdl._xfrm import DomainLowerer
from amaranth.lib import wiring

from hopcell.golden.spec.errors import WorkError
from hopcell.tools.flow.export.loops import check_loops
from hopcell.tools.flow.export.structure import Structure, is_cell


@dataclass
class _Port:
    """`users` counts the fragments inside that mention the signal, and `driven` is their mask."""

    signal: Signal
    users: int = 0
    driven: int = 0


@dataclass(frozen=True)
class Module:
    name: str
    docstring: str
    rtlil: str
    # Clock and reset, and then in the order of the signature.
    ports: list[str]
    # Whether synthesis should map it once for all its instances. Its class says so.
    keep_hierarchy: bool = False


def distinct_modules(top: wiring.Component, name: str, platform: object = None) -> list[Module]:
    """The module `name` for `top`, and then one called `name__CLASS` for each distinct block."""
    fragment = Fragment.get(top, platform)
    pins = {
        "__".join(map(str, path)): (Value.cast(value), member.flow == wiring.Out)
        for path, member, value in top.signature.flatten(top)
    }
    fragment._propagate_domains_up()
    if "sync" not in fragment.domains:
        fragment.add_domains(sync := ClockDomain("sync"))
        pins |= {"clk": (sync.clk, False), "rst": (sync.rst, False)}
    fragment._propagate_domains_down()

    root = _Block(fragment, name)
    whole: dict[int, _Port] = {}
    for block in root.walk():
        _merge(whole, block.own_uses())
    _merge(whole, {id(s): _Port(s, 1, 0 if is_output else -1) for s, is_output in pins.values()})
    root.members = {id(signal): pin for pin, (signal, _) in pins.items()}
    root.resolve(whole)

    distinct: dict[bytes, _Block] = {}
    for block in root.walk():
        distinct.setdefault(block.digest, block)
    names = _module_names(name, distinct)
    netlists = {
        names[digest]: block.netlist(names, pins if block is root else {})
        for digest, block in distinct.items()
    }
    check_loops(netlists)
    return [
        Module(
            module,
            block.docstring,
            _rtlil(module, netlists[module]),
            block.port_order(),
            block.keep_hierarchy,
        )
        for module, block in zip(netlists, distinct.values(), strict=True)
    ]


@dataclass
class _Block:
    """One instance of a module."""

    fragment: Any
    instance: str
    ports: dict[int, _Port] = field(default_factory=dict)
    # The ports of which this block drives some bits, and the rest of the design others.
    shared: set[int] = field(default_factory=set)
    # What this module calls each signal.
    names: dict[int, str] = field(default_factory=dict)
    digest: bytes = b""
    # The instance's name in Verilog, where lint wants it to differ from every name inside.
    label: str = ""

    def __post_init__(self) -> None:
        origins = self.fragment.origins or ()
        ours = [o for o in origins if not type(o).__module__.startswith("amaranth.hdl")]
        self.kind = _snake(type(ours[0]).__name__ if ours else self.instance.rstrip("0123456789"))
        self.docstring = _docstring(type(ours[0])) if ours else ""
        self.keep_hierarchy = any(getattr(origin, "keep_hierarchy", False) for origin in ours)
        self.members = {
            id(Value.cast(value)): "_".join(map(str, path))
            for origin in reversed(ours)
            if isinstance(origin, wiring.Component)
            for path, _, value in origin.signature.flatten(origin)
        }
        if any(isinstance(child, IOBufferInstance) for child, _, _ in self.fragment.subfragments):
            raise WorkError(f"{self.instance} has an I/O buffer, which belongs outside a core")
        self.structure = Structure(self.fragment)
        self.children = [
            _Block(child, name or f"unnamed{index}")
            for index, (child, name, _) in enumerate(self.fragment.subfragments)
            if type(child) is Fragment
        ]

    def walk(self) -> Iterator["_Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def own_uses(self) -> dict[int, _Port]:
        signals, driven = self.structure.signals, self.structure.driven
        return {key: _Port(signal, 1, driven.get(key, 0)) for key, signal in signals.items()}

    def resolve(self, whole: dict[int, _Port]) -> None:
        """Find the ports, names and digest, given how the `whole` design uses each signal."""
        uses = self.own_uses()
        for child in self.children:
            child.resolve(whole)
            _merge(uses, child.ports)
        self.children = [child for child in self.children if child.ports]
        order = {key: index for index, key in enumerate(self.members)}
        self.ports = {
            key: use
            for key, use in sorted(uses.items(), key=lambda item: order.get(item[0], -1))
            if len(use.signal) and (key in self.members or use.users < whole[key].users)
        }
        self.shared = {k for k, use in self.ports.items() if 0 != use.driven != whole[k].driven}
        number = self.structure.number
        instances = [
            (child.instance, child.digest, [number(port.signal) for port in child.ports.values()])
            for child in self.children
        ]
        ports = [(number(p.signal), p.driven, k in self.shared) for k, p in self.ports.items()]
        self._name_signals()
        signals = self.structure.signals
        labels = [(self.names[key], _fields(signal)) for key, signal in signals.items()]
        everything = self.kind, self.docstring, self.structure.tokens, instances, ports, labels
        self.digest = hashlib.sha256(repr(everything).encode()).digest()

    def _name_signals(self) -> None:
        """A submodule's or a memory's pins take its name as a prefix."""
        wanted: dict[int, str] = {}
        for cell, name, _ in self.fragment.subfragments:
            if isinstance(cell, MemoryInstance):
                wanted |= _memory_pins(cell, name or "memory")
        for child in self.children:
            wanted |= {key: f"{child.instance}_{member}" for key, member in child.members.items()}
        signals = self.structure.signals
        for pin in "clk", "rst":
            used = {id(getattr(each, pin)) for each in self.fragment.domains.values()} & {*signals}
            wanted |= dict.fromkeys(used if len(used) == 1 else (), pin)
        wanted |= self.members
        taken = {name for _, name, _ in self.fragment.subfragments}
        taken |= {child.label for child in self.children}
        for key in sorted(signals, key=lambda key: key not in self.members):
            name = wanted.get(key) or _plain(signals[key].name)
            self.names[key] = _unique(name, taken) if len(signals[key]) else ""
        self.label = f"{self.instance}_inst" if self.instance in taken else self.instance
        self.inward = {
            key: _unique(f"{self.names[key]}_in", taken) for key in self.ports if key in self.shared
        }

    def port_order(self) -> list[str]:
        names = [self.names[key] for key in self.ports]
        own = [name for name in self.members.values() if name in names]
        return list(dict.fromkeys([*sorted({"clk", "rst"} & {*names}), *own, *names]))

    def netlist(self, modules: dict[bytes, str], pins: dict[str, tuple[Signal, bool]]) -> Any:
        """Amaranth's netlist of this module alone. The top module's ports are its `pins`."""
        body = Fragment()
        body.domains, body.attrs = self.fragment.domains, self.fragment.attrs
        for domain, statements in self.fragment.statements.items():
            body.add_statements(domain, statements)
        body.subfragments = [entry for entry in self.fragment.subfragments if is_cell(entry[0])]
        for child in self.children:
            body.add_subfragment(child.instantiate(modules[child.digest], body), child.label)
        pins = pins or self._pins(body)
        ports = [
            (name, signal, PortDirection.Output if is_output else PortDirection.Input)
            for name, (signal, is_output) in pins.items()
        ]
        signals = dict(self.structure.signals)
        before = {key: signal.name for key, signal in signals.items()}
        try:
            for key, signal in signals.items():
                signal.name = self.names[key]
            design = Design(
                _SharingLowerer(self.structure)(body), ports, hierarchy=(modules[self.digest],)
            )
            return build_netlist(design)
        finally:
            for key, signal in signals.items():
                signal.name = before[key]

    def _pins(self, body: Fragment) -> dict[str, tuple[Signal, bool]]:
        pins = {self.names[key]: (use.signal, use.driven != 0) for key, use in self.ports.items()}
        for key, name in self.inward.items():
            signal = self.ports[key].signal
            outside = Signal(len(signal), name=name)
            pins[name] = outside, False
            body.add_statements("comb", _copy_bits(signal, outside, ~self.ports[key].driven))
        return pins

    def instantiate(self, module: str, parent: Fragment) -> Instance:
        connections = []
        for key, use in self.ports.items():
            signal = use.signal
            if key in self.shared:
                connections.append(("i", self.inward[key], signal))
                signal = Signal(len(signal), name=f"{self.instance}_{self.names[key]}_out")
                parent.add_statements("comb", _copy_bits(use.signal, signal, use.driven))
            connections.append(("o" if use.driven else "i", self.names[key], signal))
        instance = Instance(module, *connections)
        instance.domains = parent.domains
        return instance


class _SharingLowerer(DomainLowerer):
    """Amaranth's own copies an expression at each use, and so writes its Verilog again."""

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self._structure = structure
        self._copies: dict[int, Any] = {}

    def on_value(self, value: Any) -> Any:
        if isinstance(value, Signal):
            return value
        if (number := self._structure.number(value)) not in self._copies:
            self._copies[number] = super().on_value(value)
        return self._copies[number]


def _rtlil(name: str, netlist: Any) -> str:
    """As `rtlil.convert_fragment`, which does not give out its netlist."""
    design, checker = rtlil.Design(emit_src=False), rtlil.EmptyModuleChecker(netlist)
    (module,) = netlist.modules
    builder = design.module(name, src_loc=None)
    rtlil.ModuleEmitter(builder, netlist, module, SignalDict(), empty_checker=checker).emit()
    return str(design)


def _merge(into: dict[int, _Port], uses: dict[int, _Port]) -> None:
    for key, use in uses.items():
        total = into.setdefault(key, _Port(use.signal))
        if total.driven & use.driven:
            raise WorkError(f"the signal {use.signal.name} is driven from two modules")
        total.users += use.users
        total.driven |= use.driven


def _copy_bits(target: Signal, source: Signal, mask: int) -> list[Any]:
    bits = "".join(str(mask >> bit & 1) for bit in range(len(target)))
    runs = [slice(*run.span()) for run in re.finditer("1+", bits)]
    return [target[run].eq(source[run]) for run in runs]


def _module_names(top: str, blocks: dict[bytes, _Block]) -> dict[bytes, str]:
    """Where a class gives several modules, each also has the name of its first instance."""
    root, *others = blocks
    variants = Counter(blocks[digest].kind for digest in others)
    names, taken = {root: top}, {top}
    for digest in others:
        kind, instance = blocks[digest].kind, blocks[digest].instance
        if variants[kind] > 1:
            kind = instance if instance.startswith(kind) else f"{kind}_{instance}"
        names[digest] = _unique(f"{top}__{_plain(kind)}", taken)
    return names


def _memory_pins(memory: Any, name: str) -> dict[int, str]:
    sides = {"write": memory._write_ports, "read": memory._read_ports}
    return {
        id(getattr(port, f"_{pin}")): f"{name}_{side}_{pin}"
        for side, ports in sides.items()
        for port in ports
        for pin in ("addr", "data", "en")
    }


def _fields(signal: Signal) -> str:
    """The layout of a structured signal, whose fields get wires of their own."""
    return "" if isinstance(signal._format, Format) else repr(signal._format)


def _docstring(kind: type) -> str:
    own = (base.__doc__ for base in kind.__mro__[:-1] if not base.__module__.startswith("amaranth"))
    return inspect.cleandoc(next(filter(None, own), ""))


def _unique(name: str, taken: set[str]) -> str:
    """`name`, numbered if it is among `taken`, to which it is added."""
    result, count = name, 1
    while result in taken:
        count += 1
        result = f"{name}_{count}"
    taken.add(result)
    return result


def _plain(name: str) -> str:
    """Amaranth starts a name with `$` where it found no variable to take it from."""
    if not name or name in ("$signal", "$like"):
        return "unnamed"
    return re.sub(r"[\W_]+", "_", name).strip("_") or "unnamed"


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().strip("_")
