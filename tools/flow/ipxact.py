"""A core as an IP-XACT component (IEEE 1685-2009), with the bus names of Vivado's block designs."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hopcell.golden.spec.ports import Port, channels
from hopcell.golden.spec.registers import WORD_BITS
from hopcell.golden.spec.version import VERSION
from hopcell.tools.flow.design import Design

NAMESPACES = {
    "xmlns:spirit": "http://www.spiritconsortium.org/XMLSchema/SPIRIT/1685-2009",
    "xmlns:xilinx": "http://www.xilinx.com",
}
VIEWS = {
    "xilinx_anylanguagesynthesis": ":vivado.xilinx.com:synthesis",
    "xilinx_anylanguagebehavioralsimulation": ":vivado.xilinx.com:simulation",
}
FAMILIES = (
    *("spartan7", "artix7", "kintex7", "virtex7", "zynq"),
    *("kintexu", "virtexu", "artixuplus", "kintexuplus", "virtexuplus", "zynquplus"),
)
FILE_SET = "rtl"


def ipxact_component(design: Design) -> str:
    """The text of `NAME.xml`, which refers to `NAME.v` beside it."""
    root = Element("spirit:component", NAMESPACES)
    # Vivado's versions have two parts.
    _fill(
        root,
        vendor="hopcell",
        library="cores",
        name=design.name,
        version=VERSION.rpartition(".")[0],
    )
    interfaces = _add(root, "busInterfaces")
    buses = _buses(design.ports)
    for name, ports in buses.items():
        _add_bus(interfaces, name, ports)
    _add_clocks(interfaces, design.ports, list(buses))
    if Port("irq", "output", 1) in design.ports:
        kind, pins = ("signal", "interrupt"), {"INTERRUPT": "irq"}
        _add_interface(interfaces, "irq", kind, "master", pins, SENSITIVITY="LEVEL_HIGH")
    if masters := [
        p for p in design.ports if p.name.endswith("_araddr") and p.direction == "output"
    ]:
        spaces = _add(root, "addressSpaces")
        for port in masters:
            name = port.name.removesuffix("_araddr")
            width = next(each.width for each in buses[name] if each.name.endswith("_rdata"))
            _add(spaces, "addressSpace", name=name, range=1 << port.width, width=width)
    if mapped := [name for name, ports in buses.items() if _has_registers(name, ports)]:
        maps = _add(root, "memoryMaps")
        for name in mapped:
            _add_memory_map(maps, name, buses[name], design.manifest["registers"])
    _add_model(_add(root, "model"), design)
    files = _add(_add(root, "fileSets"), "fileSet", name=FILE_SET)
    _add(files, "file", name=f"{design.name}.v", fileType="verilogSource")
    _fill(root, description=design.manifest["summary"])
    extensions = SubElement(_add(root, "vendorExtensions"), "xilinx:coreExtensions")
    families = SubElement(extensions, "xilinx:supportedFamilies")
    for family in FAMILIES:
        SubElement(families, "xilinx:family", {"xilinx:lifeCycle": "Pre-Production"}).text = family
    SubElement(SubElement(extensions, "xilinx:taxonomies"), "xilinx:taxonomy").text = "/UserIP"
    SubElement(extensions, "xilinx:displayName").text = design.name
    SubElement(extensions, "xilinx:coreRevision").text = str(design.manifest["revision"])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _buses(ports: list[Port]) -> dict[str, list[Port]]:
    """A stream is one channel, such as `s_axis_t`. The five of AXI4 are one bus."""
    by_name = {port.name: port for port in ports}
    buses: dict[str, list[Port]] = {}
    for channel in channels(ports):
        members = [*channel.payload, by_name[channel.valid], by_name[channel.ready]]
        buses.setdefault(channel.prefix.rpartition("_")[0], []).extend(members)
    return buses


def _has_registers(name: str, ports: list[Port]) -> bool:
    return Port(f"{name}_arvalid", "input", 1) in ports


def _add_bus(interfaces: Element, name: str, ports: list[Port]) -> None:
    pins = {port.name.removeprefix(f"{name}_").upper(): port.name for port in ports}
    if "TVALID" in pins:
        role = "slave" if Port(pins["TVALID"], "input", 1) in ports else "master"
        _add_interface(interfaces, name, ("interface", "axis"), role, pins)
        return
    role = "slave" if _has_registers(name, ports) else "master"
    protocol = "AXI4" if "ARLEN" in pins else "AXI4LITE"
    side = _add_interface(interfaces, name, ("interface", "aximm"), role, pins, PROTOCOL=protocol)
    reference = "spirit:memoryMapRef" if role == "slave" else "spirit:addressSpaceRef"
    SubElement(side, reference, {reference: name})


def _add_clocks(interfaces: Element, ports: list[Port], buses: list[str]) -> None:
    clocks = [port.name for port in ports if port.is_clock]
    resets = [port.name for port in ports if port.is_reset]
    for clock in clocks:
        own = [
            bus for bus in buses if (f"{bus}_aclk" if f"{bus}_aclk" in clocks else "aclk") == clock
        ]
        settings = {"ASSOCIATED_BUSIF": ":".join(own)} if own else {}
        reset = clock.removesuffix("aclk") + "aresetn"
        settings |= {"ASSOCIATED_RESET": reset} if reset in resets else {}
        _add_interface(interfaces, clock, ("signal", "clock"), "slave", {"CLK": clock}, **settings)
    for reset in resets:
        pins = {"RST": reset}
        _add_interface(interfaces, reset, ("signal", "reset"), "slave", pins, POLARITY="ACTIVE_LOW")


def _add_interface(
    interfaces: Element,
    name: str,
    kind: tuple[str, str],
    role: str,
    pins: Mapping[str, str],
    **settings: str,
) -> Element:
    """Returns the element of its `role`."""
    interface = _add(interfaces, "busInterface", name=name)
    library, bus = kind
    for tag, definition in ("busType", bus), ("abstractionType", f"{bus}_rtl"):
        identity = {
            "vendor": "xilinx.com",
            "library": library,
            "name": definition,
            "version": "1.0",
        }
        SubElement(interface, f"spirit:{tag}", {f"spirit:{k}": v for k, v in identity.items()})
    side, maps = _add(interface, role), _add(interface, "portMaps")
    for logical, physical in pins.items():
        pair = _add(maps, "portMap")
        _add(pair, "logicalPort", name=logical)
        _add(pair, "physicalPort", name=physical)
    if settings:
        parameters = _add(interface, "parameters")
        for key, value in settings.items():
            parameter = _add(parameters, "parameter", name=key, value=value)
            parameter[-1].set("spirit:id", f"BUSIFPARAM_VALUE.{name.upper()}.{key}")
    return side


def _add_memory_map(
    maps: Element, name: str, ports: list[Port], registers: list[dict[str, Any]]
) -> None:
    size = 1 << next(port.width for port in ports if port.name.endswith("addr"))
    block = _add(_add(maps, "memoryMap", name=name), "addressBlock", name="registers")
    _fill(block, baseAddress=0, range=size, width=WORD_BITS, usage="register")
    for register in registers:
        _add(
            block,
            "register",
            name=register["name"],
            description=register["description"],
            addressOffset=hex(register["address"]),
            size=WORD_BITS,
            access="read-write" if register["writable"] else "read-only",
        )


def _add_model(model: Element, design: Design) -> None:
    views, ports = _add(model, "views"), _add(model, "ports")
    for name, tool in VIEWS.items():
        view = _add(views, "view", name=name, envIdentifier=tool, language="Verilog")
        _fill(view, modelName=design.name)
        _add(view, "fileSetRef", localName=FILE_SET)
    for port in design.ports:
        direction = port.direction.removesuffix("put")
        wire = _add(_add(ports, "port", name=port.name), "wire", direction=direction)
        if port.width > 1:
            _add(wire, "vector", left=port.width - 1, right=0)
        kind = _add(_add(wire, "wireTypeDefs"), "wireTypeDef", typeName="wire")
        for name in VIEWS:
            _fill(kind, viewNameRef=name)


def _add(parent: Element, tag: str, /, **leaves: object) -> Element:
    return _fill(SubElement(parent, f"spirit:{tag}"), **leaves)


def _fill(element: Element, /, **leaves: object) -> Element:
    for tag, text in leaves.items():
        SubElement(element, f"spirit:{tag}").text = str(text)
    return element
