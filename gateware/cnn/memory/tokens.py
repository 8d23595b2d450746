"""Tokens, which tell the array's two ends what to do with the beats that pass them."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from hopcell.golden.spec.cnn.memory import COUNT_BITS, Command
from hopcell.golden.spec.registers import WORD_BITS

# A token's `kind`. Padding is in memory alone, a halo passes through the array and is then dropped,
# and a block's own beats are written back. The kinds below those are commands, and carry a word.
PADDING, HALO, OWN = 4, 5, 6
END = 0
WORD_KINDS = (Command.TABLE, Command.JOB, Command.SETTINGS)

# `count` is two less than the beats that the token stands for, so that its sign marks the last.
ENTRY_TOKEN = StructLayout({"count": WORD_BITS + 1, "kind": 3, "has_constants": 1})
EXIT_TOKEN = StructLayout({"count": COUNT_BITS + 1, "kind": 3})


def is_beats(token: Any) -> Any:
    """Whether the token is of padding, a halo or own beats."""
    return token.kind[-1]


class Repeater(wiring.Component):
    """Repeats each token of `i` on `o` with a falling `count`, until that has been negative.

    No clock is lost between tokens.
    """

    def __init__(self, layout: StructLayout) -> None:
        super().__init__({"i": In(stream.Signature(layout)), "o": Out(stream.Signature(layout))})

    def elaborate(self, platform: object) -> Module:
        m, i, o = Module(), self.i, self.o
        token = Signal.like(i.payload, reset_less=True, name="token")
        m.d.comb += [o.payload.eq(token), i.ready.eq(~o.valid | o.ready & token.count[-1])]
        with m.If(i.ready):
            m.d.sync += [token.eq(i.payload), o.valid.eq(i.valid)]
        with m.Elif(o.ready):
            m.d.sync += token.count.eq(token.count - 1)
        return m


def repeated(m: Module, tokens: stream.Interface, name: str) -> stream.Interface:
    """The stream `tokens` after a `Repeater` called `name`. The caller drives its `ready`."""
    m.submodules[name] = repeater = Repeater(tokens.payload.shape())
    pass_on(m, tokens, repeater.i)
    return repeater.o


def pass_on(m: Module, source: Any, sink: Any) -> None:
    """Join two streams, whichever way their components face. A wider payload is cut."""
    m.d.comb += [
        sink.valid.eq(source.valid),
        sink.payload.eq(source.payload),
        source.ready.eq(sink.ready),
    ]
