"""The interpreter of a program's commands."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.cnn.memory.tokens import ENTRY_TOKEN, WORD_KINDS
from hopcell.gateware.pipeline import registered
from hopcell.golden.spec.cnn.memory import BLOCK_WORDS, COUNT_BITS, Command
from hopcell.golden.spec.registers import WORD_BITS


class Sequencer(wiring.Component):
    """Deals out the words of the `program`.

    Those for the array go as `tokens`, and a block's go to both walkers. No command begins until
    the reading walker is back for more, which keeps the tokens in order. A wait lasts until so many
    `words_written` are confirmed. The end is such a wait, and then a beat on `end`.
    """

    def __init__(self) -> None:
        words = stream.Signature(WORD_BITS)
        super().__init__(
            {
                "program": In(words),
                "words_written": In(WORD_BITS),
                "tokens": Out(stream.Signature(ENTRY_TOKEN)),
                "to_read": Out(words),
                "to_write": Out(words),
                "end": Out(stream.Signature(1)),
                "is_lost": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, program, word = Module(), self.program, self.program.payload
        command = Signal(WORD_BITS - COUNT_BITS, reset_less=True)
        left = Signal(COUNT_BITS, reset_less=True, name="words_left")
        is_waiting = Signal()
        is_behind = (self.words_written - word)[WORD_BITS - 1]
        has_caught_up = registered(m, is_waiting & program.valid & ~is_behind, reset=True)
        m.d.comb += [
            self.tokens.payload.kind.eq(command[:2]),
            self.tokens.payload.count.eq(Cat(word, 1)),
            self.to_read.payload.eq(word),
            self.to_write.payload.eq(word),
        ]

        def take_when(is_taken: Signal) -> None:
            m.d.comb += program.ready.eq(is_taken)
            with m.If(program.valid & is_taken):
                m.d.sync += left.eq(left - 1)
                with m.If(left == 1):
                    m.next = "fetch"

        with m.FSM(name="step"):
            with m.State("fetch"):
                m.d.comb += program.ready.eq(self.to_read.ready)
                m.d.sync += Cat(left, command).eq(word)
                with m.If(program.valid & program.ready):
                    m.next = "decode"
            with m.State("decode"):
                with m.If(command.matches(*map(int, WORD_KINDS)) & left.any()):
                    m.next = "words"
                with m.Elif((command == Command.BLOCK.value) & (left == BLOCK_WORDS)):
                    m.next = "block"
                with m.Elif(command.matches(Command.WAIT.value, Command.END.value) & (left == 1)):
                    m.next = "wait"
                with m.Else():
                    m.d.sync += self.is_lost.eq(1)
            with m.State("words"):
                m.d.comb += self.tokens.valid.eq(program.valid)
                take_when(self.tokens.ready)
            with m.State("block"):
                m.d.comb += self.to_write.valid.eq(program.valid)
                m.d.comb += self.to_read.valid.eq(program.valid & self.to_write.ready)
                take_when(self.to_write.ready)
            with m.State("wait"):
                m.d.comb += [is_waiting.eq(1), program.ready.eq(has_caught_up)]
                with m.If(has_caught_up & (command == Command.END.value)):
                    m.next = "end"
                with m.Elif(has_caught_up):
                    m.next = "fetch"
            with m.State("end"):
                m.d.comb += self.end.valid.eq(1)
                with m.If(self.end.ready):
                    m.next = "ended"
            with m.State("ended"):
                pass
        return m
