"""One iteration of a Chua-Yang template, as a stage of the template core."""

from amaranth import Module

from hopcell.gateware.cnn.chain import Stage
from hopcell.gateware.cnn.fields import layout
from hopcell.gateware.cnn.template_step import CLIP_CLOCKS, Rule, bounded, clipped, euler_step
from hopcell.gateware.cnn.window import LEAD, windows
from hopcell.gateware.pipeline import delayed, registered
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters


class TemplateStage(Stage):
    """Moves x by `(weights*y + drive − x) * 2**-shift`, rounded towards zero.

    It works on the cells' `field`, and passes the others on. The `last` stage flags each move.
    """

    def __init__(
        self, parameters: TemplateParameters, rule: Rule, field: str = "state", last: bool = False
    ) -> None:
        self._parameters, self._rule, self._field, self._last = parameters, rule, field, last
        clocks = CLIP_CLOCKS + 1 + rule.clocks
        super().__init__(layout(parameters.cell_fields), parameters.lanes, clocks)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parameters, rule = self._parameters, self._rule
        outputs = [
            clipped(m, cell[self._field], parameters.codes.one, f"lane{lane}")
            for lane, cell in enumerate(self.i)
        ]
        cells = [
            delayed(m, cell, CLIP_CLOCKS, name=f"lane{lane}_cell")
            for lane, cell in enumerate(self.i)
        ]
        beats = -(-parameters.columns // parameters.lanes)
        early = delayed(m, self.i_early, CLIP_CLOCKS, name="early_mark")
        mark, each, cells = windows(m, early, outputs, cells, beats)
        m.d.comb += self.o_early.eq(delayed(m, mark, rule.clocks - LEAD, name="mark_out"))
        for lane, (window, cell) in enumerate(zip(each, cells, strict=True)):
            around = bounded(m, rule, window, f"lane{lane}")
            value, moves = euler_step(m, rule, around, cell.state, cell.source, f"lane{lane}")
            moved = registered(m, moves, f"lane{lane}_moved")
            fields = {name: cell[name] for name in ("state", "source") if name != self._field}
            for name, kept in fields.items():
                m.d.comb += self.o[lane][name].eq(
                    delayed(m, kept, rule.clocks, name=f"lane{lane}_kept_{name}")
                )
            m.d.comb += self.o[lane][self._field].eq(value)
            if self._last:
                m.d.comb += [self.o[lane].moved.eq(moved), self.flags[lane].eq(moved)]
        return m
