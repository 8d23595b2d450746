"""The switch core."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.switch import SLOT_CLOCKS, SwitchParameters
from hopcell.tools.flow.core import Core, Facts, Flag
from hopcell.tools.scheduler.voq_core import METHOD_FLAG, SIZE_FLAGS, with_both_sizes

LISTS = (
    Flag("dest_ranges", str, "Each output's tdest, such as 0-3,4-7,8."),
    Flag("connections", str, "Each input's mask of allowed outputs, such as 0b011,0b110."),
    Flag("class_weights", str, "Each class's share, such as 1,2,4, in place of strict priority."),
    Flag("input_weights", str, "Each input's share of an overloaded output, such as 1,1,3."),
    Flag("input_widths", str, "Each input's bits of tdata, such as 8,64,128."),
    Flag("output_widths", str, "Each output's bits of tdata."),
)


class SwitchCore(Core[SwitchParameters]):
    parameters = SwitchParameters
    bench = "switch"
    flags = (
        *SIZE_FLAGS,
        Flag("data_width", int, "Bits of tdata."),
        Flag("buffer_bytes", int, "Each input's buffer, if not the default for the size."),
        Flag("queue_bytes", int, "A cap on each queue of a buffer."),
        Flag("user_width", int, "Bits of tuser, if there is to be one."),
        Flag("id_width", int, "Bits of the inputs' tid, if there is to be one."),
        Flag("dest_width", int, "Bits of the inputs' tdest, if more than needed."),
        Flag("output_dest_width", int, "Low bits of tdest to pass on to the outputs."),
        Flag("no_keep", bool, "Leave tkeep out."),
        Flag("no_last", bool, "Leave tlast out, and switch in turns."),
        Flag("turn_beats", int, "Without tlast, the beats of a turn."),
        Flag("idle_clocks", int, "Without tlast, the pause that ends a turn."),
        Flag("store_and_forward", bool, "Hold each frame until it is complete."),
        Flag("max_frame_bytes", int, "The longest frame that is held."),
        Flag("drop_bad_frames", bool, "Drop frames that end with bit 0 of tuser set."),
        Flag("drop_when_full", bool, "Drop frames instead of lowering tready."),
        Flag("multicast", bool, "Read tdest as a mask of outputs."),
        Flag("priorities", int, "Classes, named by the top bits of tdest."),
        *LISTS,
        Flag("port_clocks", bool, "Give each port a clock and a reset of its own."),
        Flag("flat_ports", bool, "Also write a wrapper with the ports of axis_switch."),
        Flag("crossbar_register", bool, "Trade a clock of latency for a faster clock."),
        Flag("counters", bool, "Count frames and drops on AXI4-Lite."),
        METHOD_FLAG,
    )
    sim_count = 96
    kept_count = 24

    def preset(self, name: str) -> SwitchParameters:
        return SwitchParameters()

    def customise(self, base: SwitchParameters, flags: Mapping[str, Any]) -> SwitchParameters:
        fields = with_both_sizes(flags)
        for flag in LISTS:
            if isinstance(fields.get(flag.name), str):
                fields[flag.name] = _listed(flag.name, fields[flag.name])
        return replace(base, **fields)

    def component(self, parameters: SwitchParameters) -> Any:
        from hopcell.gateware.switch.switch import Switch

        return Switch(parameters)

    def facts(self, parameters: SwitchParameters) -> Facts:
        p = parameters
        memory, usable = p.buffer_beats * p.beat_bytes, p.usable_beats * p.beat_bytes
        return Facts(
            f"{p.inputs} x {p.outputs} AXI-Stream switch of {p.data_width} bits with virtual "
            f"output queues. Each input has {memory:,} bytes of buffer, and one queue can fill "
            f"{usable:,}.",
            p.latency,
            {},
            {"clocks_per_decision": SLOT_CLOCKS},
            p.registers,
            {
                "memory_bytes_per_input": memory,
                "usable_bytes_per_input": usable,
                "page_bytes": p.page_beats * p.beat_bytes,
            },
        )

    def vectors(self, parameters: SwitchParameters, count: int, seed: int) -> list[Exchange]:
        from hopcell.golden.switch.traffic import golden_exchanges

        return golden_exchanges(parameters, count, seed)

    def companions(self, parameters: SwitchParameters, name: str) -> Mapping[str, str]:
        if not parameters.flat_ports:
            return {}
        from hopcell.tools.switch.flat_ports import flat_wrapper

        return {f"{name}_flat.v": flat_wrapper(parameters, name)}

    def proofs(self, parameters: SwitchParameters) -> Mapping[str, Any]:
        from hopcell.gateware.switch.buffer_claims import HandsOutUnusedPages, KeepsOrder
        from hopcell.gateware.switch.claims import KeepsHandshake, LegalSchedules

        return {
            "legal_schedules": LegalSchedules(parameters),
            "handshake": KeepsHandshake(parameters),
            "buffer_order": KeepsOrder(),
            "free_pages": HandsOutUnusedPages(),
        }


def _listed(name: str, text: str) -> tuple[Any, ...]:
    """Numbers in any of Python's bases, or for `dest_ranges` also pairs such as `4-7`."""

    def number(item: str) -> int:
        return int(item, 10 if item.isdigit() else 0)

    items = text.replace(",", " ").split()
    for item in items:
        if name == "connections" and re.fullmatch(r"0\d+", item):
            raise InputError(f"write the mask {item} as 0b{item} if it is binary, or without its 0")
    try:
        if name == "dest_ranges":
            ends = (item.split("-", 1) for item in items)
            return tuple((number(pair[0]), number(pair[-1])) for pair in ends)
        return tuple(map(number, items))
    except ValueError:
        flag = name.replace("_", "-")
        raise InputError(f"--{flag} takes whole numbers between commas, not {text!r}") from None


CORE = SwitchCore()
