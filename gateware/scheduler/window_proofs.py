"""What `prove` shows of the window scheduler."""

from itertools import combinations

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from hopcell.gateware.pipeline import registered
from hopcell.gateware.properties import keeps_handshake
from hopcell.gateware.scheduler import window_layouts as layouts
from hopcell.gateware.scheduler.window import WindowScheduler
from hopcell.gateware.scheduler.window_network import WindowNetwork
from hopcell.golden.spec.scheduler.window import WindowParameters


class _Unsteered(WindowScheduler):
    """The scheduler with its neurons' activities cut loose, so that they may be anything.

    So may the `cells`, if they are given.
    """

    def __init__(self, parameters: WindowParameters, noise: Value, cells: Value | None) -> None:
        self._noise, self._cells = noise, cells
        super().__init__(parameters)

    def cells(self, network: WindowNetwork) -> Value:
        return network.cells if self._cells is None else self._cells

    def activity(self, network: WindowNetwork) -> Value:
        return self._noise


class WindowProof(wiring.Component):
    """A property that holds whatever the neurons do.

    `name` is `legal_schedule`, `flow_order`, `handshake` or `no_starvation`.
    """

    def __init__(self, parameters: WindowParameters, name: str) -> None:
        self.p, self.name = parameters, name
        free = {"request": In(layouts.request(parameters)), "valid": In(1), "ready": In(1)}
        loose = {"noise": In(layouts.activity(parameters)), "cells": In(layouts.cells(parameters))}
        super().__init__({**free, **loose, "holds": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, p = Module(), self.p
        # These hold for any cells, and without the array the prover has far less to search.
        any_cells = self.cells if self.name in ("legal_schedule", "handshake") else None
        m.submodules.core = core = _Unsteered(p, self.noise, any_cells)
        m.d.comb += [
            core.s_axis.payload.data.eq(self.request),
            core.s_axis.valid.eq(self.valid),
            core.m_axis.ready.eq(self.ready),
        ]
        request = registered(m, self.request, enable=core.s_axis.ready)
        schedule, shown = core.m_axis.payload.data, core.m_axis.valid
        if self.name == "handshake":
            # The second term is why the first holds. It keeps the prover out of the datapath.
            holds = keeps_handshake(m, core.m_axis) & ~(core.rounds.finishing & shown)
        elif self.name == "no_starvation":
            holds = self._served_in_time(m, request, schedule, shown & self.ready)
        elif self.name == "flow_order":
            holds = ~shown | Cat(map(_is_oldest_of_flow, request, schedule)).all()
        else:
            clashes = [
                a.sends & b.sends & (a.output == b.output) for a, b in combinations(schedule, 2)
            ]
            absent = [choice.sends & (choice.output >= p.ports) for choice in schedule]
            holds = ~shown | ~Cat(*clashes, *absent).any()
        m.d.comb += self.holds.eq(holds)
        return m

    def _served_in_time(self, m: Module, request: View, schedule: View, taken: Value) -> Value:
        in_time = []
        for queue, choice in zip(request, schedule, strict=True):
            waited = Signal(range(self.p.longest_wait + 1))
            has_cell = (queue.length != 0) & (queue.outputs[0] < self.p.ports)
            with m.If(taken & has_cell & ~(choice.sends & (choice.cell == 0))):
                m.d.sync += waited.eq(waited + 1)
            with m.Elif(taken):
                m.d.sync += waited.eq(0)
            in_time.append(waited < self.p.longest_wait)
        return Cat(in_time).all()


def _is_oldest_of_flow(queue: View, choice: View) -> Value:
    """Whether the chosen cell exists, wants the chosen output, and has none like it ahead."""
    right, ahead = Const(0), Const(0)
    for cell, want in enumerate(queue.outputs):
        same = want == choice.output
        right |= (choice.cell == cell) & (queue.length > cell) & same & ~ahead
        ahead |= same
    return ~choice.sends | right
