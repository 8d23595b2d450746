"""Having LiteX write a system's Verilog, without importing it here."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError
from pathlib import Path

from hopcell.gateware import litex as litex_gateware
from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.documents import json_text
from hopcell.tools.flow.cache import cached, library_version
from hopcell.tools.flow.design import Design
from hopcell.tools.flow.programs import run

LIBRARIES = ("litex", "litedram", "liteeth", "litex-boards", "migen")
TOP, CORE_NAME = "top", "hopcell"
# LiteX's own address for a board. Nothing contacts it unless it is told to.
BOARD_IP = "192.168.1.50"
SYSTEM_MHZ, ARRAY_MHZ, NETWORK_MHZ, ETHERNET_MHZ = 75.0, 100.0, 50.0, 125.0
# LiteX's ECP5 boards run their DDR3 within this range.
SYSTEM_RANGE, ARRAY_RANGE = (48, 100), (25, 200)
# Of LiteDRAM's port on the ECPIX-5.
PORT_BITS = 128


@dataclass(frozen=True)
class Clocks:
    """The clock of the bus and the DRAM's controller, and that of the array."""

    system_mhz: float = SYSTEM_MHZ
    array_mhz: float = ARRAY_MHZ

    def __post_init__(self) -> None:
        for name, (low, high) in {"system": SYSTEM_RANGE, "array": ARRAY_RANGE}.items():
            if not low <= (mhz := getattr(self, f"{name}_mhz")) <= high:
                raise InputError(f"the {name} clock must be {low} to {high} MHz, not {mhz:g}")


def check_bus_width(core: Design, port_bits: int) -> None:
    """LiteDRAM's AXI front end hangs behind the converter that widens a port."""
    (width,) = (port.width for port in core.ports if port.name == "m_axi_wdata")
    if width < port_bits:
        raise InputError(
            f"the core's bus has {width} bits and LiteDRAM's port {port_bits}; "
            f"take --bus-width {port_bits}"
        )


def written_system(core: Design, settings: Mapping[str, object]) -> Path:
    """The folder in which `targets.py` has written the system round `core`, which it leaves out."""
    check_bus_width(core, PORT_BITS)
    try:
        versions = [library_version(library) for library in LIBRARIES]
    except PackageNotFoundError as error:
        raise WorkError(f"{error.name} is missing: pip install 'hopcell[litex]'") from None

    def build(folder: Path) -> None:
        (folder / "settings.json").write_text(json_text(settings), encoding="utf-8")
        (folder / "core.json").write_text(json_text(core.manifest), encoding="utf-8")
        environment = {
            **os.environ,
            # The extra's meson and ninja build the BIOS.
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]),
            "MAKEFLAGS": "",
            # LiteX would write the commit of any repository round it into the BIOS.
            "GIT_DIR": os.devnull,
        }
        run([sys.executable, "-m", "hopcell.tools.board.targets"], folder, "litex.log", environment)

    # The BIOS takes a minute to build, so only what can change the system is in the key.
    sources = [*sorted(Path(litex_gateware.__path__[0]).glob("*.py")), Path(spec.__file__)]
    sources += [Path(__file__).with_name(name) for name in ("soc.py", "targets.py")]
    texts = [path.read_text(encoding="utf-8") for path in sources]
    return cached("designs", (texts, versions, json_text(settings), core.manifest["ports"]), build)
