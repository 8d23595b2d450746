"""A core with everything that a board needs round it, still free of any board's pins."""

from amaranth import Array, Cat, ClockSignal, DomainRenamer, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.board.link import Link
from hopcell.gateware.board.selftest import Script, SelfTest
from hopcell.gateware.board.uart import FRAME_BITS, Receiver, Transmitter
from hopcell.gateware.top import Top
from hopcell.golden.spec import board as spec
from hopcell.golden.spec.ports import channels

RESET_CLOCKS = 8
# The verdict is sent again after this many bytes' time.
PAUSE_BYTES = 50_000


class System(wiring.Component):
    """Tests `core` at power-up, and shows the verdict on `passed`, `failed` and `tx`.

    With `link`, the first good packet on `rx` hands the core and the UART over to the host.
    """

    def __init__(
        self,
        core: Top,
        script: Script,
        patience: int,
        divisor: float,
        link: spec.LinkParameters | None = None,
    ) -> None:
        self._core, self._divisor, self._channels = core, divisor, channels(core.ports)
        self._test = SelfTest(self._channels, script, patience)
        self._link = Link(self._channels, link) if link else None
        lines = {"rx": In(1, init=1), "tx": Out(1, init=1)}
        super().__init__({**lines, "passed": Out(1), "failed": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = DomainRenamer("core")(self._core)  # It has a reset of its own.
        m.submodules.test = self._test
        m.submodules.transmitter = transmitter = Transmitter(self._divisor)
        m.d.comb += self.tx.eq(transmitter.line)
        clocks = [getattr(self._core, port.name) for port in self._core.ports if port.is_clock]
        m.d.comb += [clock.eq(ClockSignal()) for clock in clocks]
        m.d.comb += [self.passed.eq(self._test.passed), self.failed.eq(self._test.failed)]
        awake = Signal(RESET_CLOCKS)
        m.d.sync += awake.eq(Cat(1, awake))
        resets = [getattr(self._core, port.name) for port in self._core.ports if port.is_reset]
        m.d.comb += [reset.eq(awake[-1]) for reset in resets]
        with m.If(awake[-1]):
            self._attach(m, self._test)
        self._announce(m, transmitter.i)
        if link := self._link:
            m.submodules.link = link
            m.submodules.receiver = receiver = Receiver(self._divisor)
            m.d.comb += receiver.line.eq(self.rx)
            m.d.comb += [link.byte.eq(receiver.byte), link.valid.eq(receiver.valid)]
            with m.If(link.heard):
                self._attach(m, link)
                wiring.connect(m, link.o, transmitter.i)
            with m.If(link.clear):
                m.d.sync += awake.eq(0)
        return m

    def _attach(self, m: Module, driver: wiring.Component) -> None:
        core = self._core
        for channel in self._channels:
            pins = getattr(driver, channel.prefix)
            valid, ready = getattr(core, channel.valid), getattr(core, channel.ready)
            payload = Cat(getattr(core, port.name) for port in channel.payload)
            if channel.is_input:
                m.d.comb += [valid.eq(pins.valid), payload.eq(pins.payload), pins.ready.eq(ready)]
            else:
                m.d.comb += [pins.valid.eq(valid), pins.payload.eq(payload), ready.eq(pins.ready)]

    def _announce(self, m: Module, uart: stream.Interface) -> None:
        pause = round(PAUSE_BYTES * FRAME_BITS * self._divisor)
        letter, pause_left = Signal(range(len(spec.PASSED))), Signal(range(pause + 1))
        m.d.comb += uart.payload.eq(
            Mux(self.passed, Array(spec.PASSED)[letter], Array(spec.FAILED)[letter])
        )
        with m.If(pause_left != 0):
            m.d.sync += pause_left.eq(pause_left - 1)
        with m.Elif(self.passed | self.failed):
            m.d.comb += uart.valid.eq(1)
            with m.If(uart.ready & (letter == len(spec.PASSED) - 1)):
                m.d.sync += [letter.eq(0), pause_left.eq(pause)]
            with m.Elif(uart.ready):
                m.d.sync += letter.eq(letter + 1)
