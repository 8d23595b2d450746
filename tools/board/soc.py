"""Adds the `cnn --memory` core to any LiteX system that has a DRAM. Needs `hopcell[litex]`."""

from pathlib import Path
from typing import Any

from litex.gen import LiteXModule
from litex.gen.genlib.misc import WaitTimer
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import axi, wishbone
from litex.soc.interconnect.csr import CSRStorage
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import Cat, ClockSignal, Instance, ResetSignal, Signal
from migen.genlib.cdc import MultiReg

from hopcell.gateware.litex.dram import BurstPort
from hopcell.gateware.litex.etherbone import Etherbone, Records, RegisteredAccess
from hopcell.gateware.litex.link import OFFSET_BITS, Link
from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.errors import InputError
from hopcell.tools.board.etherbone import check_ip
from hopcell.tools.board.litex_designs import BOARD_IP, CORE_NAME, check_bus_width
from hopcell.tools.board.system import check_memory_core
from hopcell.tools.flow.cache import cached
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.parameters import CoreParameters

# LiteX's own.
MAC_ADDRESS = 0x10E2_D500_0000
RESET_CLOCKS = 64


class WithHopcell(LiteXModule):
    """A mixin that goes before a LiteX SoC among a class's bases, and gives it `add_hopcell`.

    It also replaces `add_etherbone`, which a board's target calls, with one that a host can send
    to at the line's rate. `network_clock` is the name and the hertz of a clock domain for that, if
    it is not to be the system's. It must be reset whenever the system's is.
    """

    network_clock: tuple[str, float] | None = None

    def add_etherbone(
        self,
        phy: Any,
        ip_address: str = BOARD_IP,
        mac_address: int = MAC_ADDRESS,
        udp_port: int = spec.UDP_PORT,
        with_timing_constraints: bool = True,
        data_width: int | None = None,
        buffer_depth: int | None = None,
    ) -> None:
        """As LiteX's, but 32 bits wide and for the longest records, whatever a target asks for."""
        domain, hertz = self.network_clock or ("sys", self.sys_clk_freq)
        records = Records(phy, hertz, mac_address, check_ip(ip_address), udp_port)
        self.etherbone = Etherbone(records, domain)
        self.etherbone_access = access = RegisteredAccess()
        self.bus.add_master("etherbone", access.master)
        self._link_bus = wishbone.Interface()

        # The link is not on the system's bus, where each word would wait for the processor.
        def is_for_link(address: Any) -> Any:
            return address[OFFSET_BITS:] == spec.LINK_ORIGIN // spec.LINK_BYTES

        slaves = [(is_for_link, self._link_bus), (lambda at: ~is_for_link(at), access.slave)]
        self.submodules += wishbone.Decoder(self.etherbone.bus, slaves, register=True)
        if with_timing_constraints and hasattr(phy, "rx_clk_freq"):
            domains = getattr(phy, "crg", phy)
            clocks = domains.cd_eth_rx.clk, domains.cd_eth_tx.clk
            for clock, hertz in zip(clocks, (phy.rx_clk_freq, phy.tx_clk_freq), strict=True):
                self.platform.add_period_constraint(clock, 1e9 / hertz)
            self.platform.add_false_path_constraints(self.crg.cd_sys.clk, *clocks)

    def add_hopcell(
        self,
        parameters: CoreParameters,
        clock_domain: str = "sys",
        reserved_bytes: int = spec.RESERVED_BYTES,
    ) -> None:
        """Add the core, with its array in `clock_domain` and its registers in the region `hopcell`.

        The core's addresses count from the start of the DRAM. If the system has Etherbone, a host
        may use all of the DRAM but its first `reserved_bytes`.
        """
        check_memory_core(parameters)
        if not hasattr(self, "sdram"):
            raise InputError("the core needs a system with LiteDRAM")
        is_ecp5 = self.platform.device.startswith("LFE5")
        design = design_of(parameters, CORE_NAME, "ecp5-85f" if is_ecp5 else None)
        check_bus_width(design, self.sdram.crossbar.controller.data_width)
        self.platform.add_source(str(_source(design)), copy=True)
        self.hopcell = Core(design, self.sdram.crossbar, clock_domain)
        masters = [wishbone.Interface()]
        self.bus.add_slave(CORE_NAME, masters[0], SoCRegion(size=spec.PAGE_BYTES, cached=False))
        if self.irq.enabled:
            self.irq.add(CORE_NAME, use_loc_if_exists=True)
        if hasattr(self, "_link_bus"):
            masters.append(self._add_link(reserved_bytes))
        self.submodules += wishbone.Arbiter(masters, self.hopcell.registers)

    def _add_link(self, reserved_bytes: int) -> Any:
        """Returns the link's master for the core's registers."""
        end = min(self.bus.regions["main_ram"].size, spec.LINK_BYTES)
        if reserved_bytes % spec.PAGE_BYTES or not spec.DRAM_START <= reserved_bytes < end:
            raise InputError(
                f"reserved_bytes must be a multiple of {spec.PAGE_BYTES}, at least "
                f"{spec.DRAM_START:,} and below {end:,}"
            )
        self.ddrctrl = DramState(is_ready=self.cpu_type is None)
        crossbar = self.sdram.crossbar
        port = crossbar.get_port(data_width=max(crossbar.controller.data_width, 32))
        state = Cat(self.ddrctrl.init_done.storage, self.ddrctrl.init_error.storage)
        self.hopcell_link = link = Link(port, range(reserved_bytes, end), state)
        self.comb += self._link_bus.connect(link.bus)
        return link.registers


class DramState(LiteXModule):
    """Under the name `ddrctrl`, LiteX's BIOS reports here on its test of the DRAM."""

    def __init__(self, is_ready: bool) -> None:
        self.init_done = CSRStorage(reset=is_ready, name="init_done")
        self.init_error = CSRStorage(name="init_error")


class Core(LiteXModule):
    """The core on a port of LiteDRAM's `crossbar`, with the Wishbone slave `registers`."""

    def __init__(self, design: Design, crossbar: Any, clock_domain: str) -> None:
        widths = {port.name: port.width for port in design.ports}
        memory = axi.AXIInterface(
            widths["m_axi_wdata"], widths["m_axi_awaddr"], id_width=widths["m_axi_arid"]
        )
        self.bursts = BurstPort(memory, crossbar.get_port(data_width=memory.data_width))
        self.registers, lite = wishbone.Interface(), axi.AXILiteInterface()
        self.bridge = axi.Wishbone2AXILite(self.registers, lite)
        self.ev = EventManager()
        self.ev.finished = EventSourceLevel(name="finished")
        self.ev.finalize()
        # The array takes its reset from the bus's side, so that lasts until its own clock runs.
        is_held = Signal()
        is_running = Signal()
        self.specials += MultiReg(ResetSignal(clock_domain, allow_reset_less=True), is_held)
        self.reset_timer = WaitTimer(RESET_CLOCKS)
        self.comb += self.reset_timer.wait.eq(~is_held)
        self.sync += is_running.eq(self.reset_timer.done)
        signals = {
            "aclk": ClockSignal(),
            "aresetn": is_running,
            "array_aclk": ClockSignal(clock_domain),
            "irq": self.ev.finished.trigger,
        }
        for prefix, bus in ("m_axi_", memory), ("s_axil_", lite):
            for channel in "aw", "w", "b", "ar", "r":
                names = (name for name in widths if name.startswith(prefix + channel))
                for name in names:
                    signals[name] = getattr(getattr(bus, channel), name[len(prefix + channel) :])
        connections = {}
        for port in design.ports:
            # A signal of the port's own width, since an instance takes no other.
            pin, other = Signal(port.width, name=port.name), signals[port.name]
            self.comb += pin.eq(other) if port.direction == "input" else other.eq(pin)
            connections[f"{port.direction[0]}_{port.name}"] = pin
        self.specials += Instance(design.name, name=CORE_NAME + "_core", **connections)


def _source(design: Design) -> Path:
    file = f"{design.name}.v"
    folder = cached("designs", design.verilog, lambda to: (to / file).write_text(design.verilog))
    return folder / file
