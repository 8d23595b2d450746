"""LiteX's ECPIX-5 target with the core, and the same system for Verilator.

LiteX logs, changes folder and starts make, so this runs as a program of its own. It reads
`settings.json` and `core.json` in the current folder, and writes the design there.
"""

import json
import re
import shutil
from pathlib import Path
from typing import Any, ClassVar

from litedram.modules import MT41K256M16
from litedram.phy import ECP5DDRPHY
from litedram.phy.model import SDRAMPHYModel
from liteeth.common import eth_phy_description
from litex.build.generic_platform import Pins
from litex.build.sim import SimPlatform
from litex.gen import LiteXModule
from litex.soc.cores.clock import ECP5PLL
from litex.soc.integration.builder import Builder
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import stream
from litex_boards.platforms import lambdaconcept_ecpix5 as ecpix5_platform
from litex_boards.targets import lambdaconcept_ecpix5 as ecpix5
from migen import ClockDomain, ResetSignal
from migen.genlib.resetsync import AsyncResetSynchronizer

from hopcell.tools.board.litex_designs import CORE_NAME, NETWORK_MHZ, TOP
from hopcell.tools.board.soc import WithHopcell
from hopcell.tools.flow.cores import choose
from hopcell.tools.flow.parameters import CoreParameters

# The processor only sets up the DRAM, and each block RAM that it spares goes to the array.
SMALL_PROCESSOR = {
    "cpu_variant": "minimal",
    "integrated_rom_size": 0x8000,
    "integrated_sram_size": 0x1000,
    "l2_size": 0,
}


class Ecpix5(WithHopcell, ecpix5.BaseSoC):
    """LiteX's target as it is, with a second PLL for the array and for Ethernet's stack."""

    network_clock = "network", NETWORK_MHZ * 1e6

    def __init__(
        self, parameters: CoreParameters, system_mhz: float, array_mhz: float, ip: str
    ) -> None:
        self._ip = ip
        ecpix5.BaseSoC.__init__(
            self, sys_clk_freq=system_mhz * 1e6, with_etherbone=True, **SMALL_PROCESSOR
        )
        self.cd_array = ClockDomain()
        self.cd_network = ClockDomain()
        self.array_pll = pll = ECP5PLL()
        pll.register_clkin(self.crg.pll.clkin, self.crg.pll.clkin_freq)
        pll.create_clkout(self.cd_array, array_mhz * 1e6)
        pll.create_clkout(self.cd_network, NETWORK_MHZ * 1e6, margin=0.06, with_reset=False)
        self.specials += AsyncResetSynchronizer(self.cd_network, ~pll.locked | ResetSignal())
        self.add_hopcell(parameters, "array")

    def add_etherbone(self, phy: Any, *_: Any, **__: Any) -> None:
        super().add_etherbone(phy, self._ip)


class SmallDram(MT41K256M16):
    """The board's DRAM with an eighth of its rows, which leaves 64 MiB."""

    nrows = MT41K256M16.nrows // 8


class BytePhy(LiteXModule):
    """Whole frames, with preamble and check, as bytes on the pins that `system_loop.cpp` drives."""

    dw = 8

    def __init__(self, platform: Any) -> None:
        self.sink = sink = stream.Endpoint(eth_phy_description(self.dw))
        self.source = source = stream.Endpoint(eth_phy_description(self.dw))
        self.comb += [
            source.valid.eq(platform.request("rx_valid")),
            source.last.eq(platform.request("rx_last")),
            source.data.eq(platform.request("rx_data")),
            platform.request("tx_valid").eq(sink.valid),
            platform.request("tx_data").eq(sink.data),
            sink.ready.eq(1),
        ]


class SimulatedClocks(LiteXModule):
    def __init__(self, platform: Any) -> None:
        clocks, reset = platform.request("clocks"), platform.request("reset")
        # Each domain's bit of `clocks`, as `system_loop.cpp` numbers them.
        for name, bit in {"sys": 0, "array": 1, "network": 2, "eth_rx": 3, "eth_tx": 3}.items():
            setattr(self, f"cd_{name}", domain := ClockDomain(name))
            self.comb += [domain.clk.eq(clocks[bit]), domain.rst.eq(reset)]


class Simulated(WithHopcell, SoCCore):
    """The board without its processor and its PHYs.

    LiteDRAM's model stands behind the controller with the settings of the ECP5's half-rate PHY, so
    the port has the board's width, latencies and rate: a beat in two clocks.
    """

    network_clock = Ecpix5.network_clock
    # With no processor the CSRs would be at 0, where LiteX also puts the core's registers.
    mem_map: ClassVar[dict[str, int]] = {**SoCCore.mem_map, "csr": 0xF000_0000}

    def __init__(self, parameters: CoreParameters, system_mhz: float, ip: str) -> None:
        hertz = system_mhz * 1e6
        pins = {"clocks": 4, "reset": 1, "rx_valid": 1, "rx_last": 1, "rx_data": 8}
        pins |= {"tx_valid": 1, "tx_data": 8}
        platform = SimPlatform("sim", [(name, 0, Pins(width)) for name, width in pins.items()])
        self.crg = SimulatedClocks(platform)
        SoCCore.__init__(
            self,
            platform,
            hertz,
            cpu_type=None,
            integrated_sram_size=0,
            with_uart=False,
            with_timer=False,
        )
        real_phy = ECP5DDRPHY(ecpix5_platform.Platform().request("ddram"), hertz)
        dram = SmallDram(hertz, "1:2")
        self.ddrphy = SDRAMPHYModel(dram, real_phy.settings, clk_freq=hertz)
        self.add_sdram("sdram", self.ddrphy, dram, l2_cache_size=0)
        self.ethphy = BytePhy(platform)
        self.add_etherbone(self.ethphy, ip)
        self.add_hopcell(parameters, "array")


def write_board(soc: Any, folder: Path, with_bios: bool) -> None:
    """The Verilog with its memories' contents, `top.lpf` and `csr.csv`."""
    builder = Builder(
        soc,
        output_dir=folder,
        gateware_dir=folder,
        compile_software=with_bios,
        compile_gateware=False,
        bios_lto=True,
        bios_console="disable",
    )
    builder.build(build_name=TOP)
    _gather_sources(soc, folder)


def write_simulation(soc: Any, folder: Path) -> None:
    soc.finalize()
    fragment = soc.get_fragment()
    soc.platform.finalize(fragment)
    verilog = soc.platform.get_verilog(fragment, name=TOP, regular_comb=False)
    (folder / f"{TOP}.v").write_text(verilog.main_source)
    _gather_sources(soc, folder)


def _gather_sources(soc: Any, folder: Path) -> None:
    """Copy in all but the core, so that the folder serves any core with the same ports."""
    for source, *_ in soc.platform.sources:
        if Path(source).stem not in (TOP, CORE_NAME):
            shutil.copy(source, folder)
    (folder / f"{CORE_NAME}.v").unlink(missing_ok=True)
    # LiteX's comments have the time in them, which would make each build a new one.
    top = folder / f"{TOP}.v"
    top.write_text(re.sub(r"(?ms)^//[^\n]*\n|^/\*.*?\*/\n", "", top.read_text()))


def main() -> None:
    folder = Path.cwd()
    settings = json.loads((folder / "settings.json").read_bytes())
    parameters = choose("cnn", config=folder / "core.json")
    if settings.pop("is_simulated"):
        write_simulation(Simulated(parameters, **settings), folder)
    else:
        with_bios = settings.pop("with_bios")
        write_board(Ecpix5(parameters, **settings), folder, with_bios)


if __name__ == "__main__":
    main()
