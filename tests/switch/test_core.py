"""The switch's Verilog moves every beat, and never sits on one."""

import re
from dataclasses import replace

import numpy as np
import pytest

from hopcell.gateware.pipeline import delayed
from hopcell.gateware.switch import buffer, output_arbiter, storage
from hopcell.gateware.switch.buffer_claims import HandsOutUnusedPages, KeepsOrder
from hopcell.gateware.switch.claims import LegalSchedules
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.golden.switch.model import input_ports
from hopcell.golden.switch.traffic import hostile_streams
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.prove import refute
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.switch.runs import deliver, soak

from .builds import CONVERTING, CRAMPED, HEADLINE, LOSSY, MULTICAST, TURNS, counters, streams, to


def test_ports_have_the_usual_names():
    names = {port.name for port in design_of(HEADLINE).ports}
    shared = ["tdata", "tkeep", "tvalid", "tready", "tlast"]
    assert names == {
        "aclk",
        "aresetn",
        *(f"s0{port}_axis_{name}" for port in range(8) for name in [*shared, "tdest"]),
        *(f"m0{port}_axis_{name}" for port in range(8) for name in [*shared, "tid"]),
    }


def test_a_buffer_can_be_so_large_that_a_page_is_a_whole_quantum():
    parameters = SwitchParameters(2, 1, 8, buffer_bytes=1 << 16)
    assert parameters.quantum_pages() == 1
    assert "pages_sent" not in design_of(parameters).logic


def test_the_headline_build_is_short_enough_to_read():
    assert design_of(HEADLINE).verilog.count("\n") <= 25_000


@pytest.mark.parametrize(
    "parameters",
    [
        SwitchParameters(1, 2, 1024, 2048, user_width=70, dest_width=8),
        SwitchParameters(2, 2, 8, multicast=True, max_frame_bytes=64, id_width=3),
        TURNS,
        CONVERTING,
    ],
)
def test_other_shapes_pass_the_bench(parameters):
    verdict = simulate(parameters, "icarus", count=12)
    assert verdict.vectors > 0
    assert verdict.messages == []


@pytest.mark.parametrize(
    ("parameters", "clocks"),
    [
        (CRAMPED, 250_000),
        (MULTICAST, 100_000),
        (LOSSY, 100_000),
        (TURNS, 200_000),
        (CONVERTING, 200_000),
        (HEADLINE, 50_000),
    ],
)
def test_soak(parameters, clocks):
    result = soak(parameters, clocks)
    assert result.clocks >= clocks
    assert result.beats > clocks / 100


def test_a_reset_is_enough_whatever_the_registers_held():
    """Most of them have no reset, and rely on being flushed."""
    parameters, rng = SwitchParameters(2, 2, 8, buffer_bytes=256), np.random.default_rng(1)
    design = design_of(parameters)
    scrambled, registers = re.subn(r"(initial \w+ =) \w+'h\w+;", r"\1 $urandom;", design.verilog)
    assert registers > 100
    design = replace(design, verilog=scrambled)
    for _ in range(50):
        with open_device(design, "verilator") as device:
            deliver(parameters, device, hostile_streams(parameters, 600, rng), stall=0.3)


@pytest.mark.parametrize("beats", [1, 8, 100])
def test_an_idle_switch_takes_ten_clocks_and_leaves_no_gaps(beats):
    with open_device(HEADLINE, "verilator") as device:
        for output in (0, 7, 3):
            deliver(HEADLINE, device, streams(HEADLINE, [], [(8 * beats, output)]))
            crossing = device.times[f"m0{output}_axis_t"] - device.times["s01_axis_t"]
            assert set(crossing) == {10}


@pytest.mark.parametrize("parameters", [CRAMPED, MULTICAST, LOSSY, TURNS])
def test_options_have_the_stated_latency(parameters):
    with open_device(parameters, "verilator") as device:
        for priority in (0, parameters.priorities - 1):
            deliver(parameters, device, streams(parameters, [(1, to(parameters, 0, priority))]))
        assert device.times["m00_axis_t"] - device.times["s00_axis_t"] == parameters.latency


@pytest.mark.parametrize(("frame_beats", "sent_beats"), [(9, 9 * 40 + 1), (100, 7), (1, 500)])
def test_every_beat_leaves_although_the_source_pauses_in_mid_frame(frame_beats, sent_beats):
    whole = streams(HEADLINE, [(8 * frame_beats, 2)] * 500)[0]
    with open_device(HEADLINE, "verilator") as device:
        device.exchange(input_ports([whole[:sent_beats]]), {"m02_axis_tdata": sent_beats})
        assert device.times["m02_axis_t"][-1] - device.times["s00_axis_t"][-1] == 10


def test_a_frame_longer_than_the_buffer_passes_behind_a_full_buffer():
    filler, huge = [(2, 1)] * 200, (20 * CRAMPED.buffer_bytes, 0)
    sent = streams(CRAMPED, [*filler, huge, *filler], [huge, *filler, huge])
    with open_device(CRAMPED, "verilator") as device:
        deliver(CRAMPED, device, sent, stall=0.5)


def test_a_stalled_sink_holds_up_no_other_input():
    """Input 0 is stuck in mid-frame, and input 1 is not even delayed."""
    flowing = [(64, 1)] * 400
    with open_device(HEADLINE, "verilator") as device:
        device.exchange(input_ports(streams(HEADLINE, [(4000, 0)], [], [(64, 0)] * 9)), {})
        deliver(HEADLINE, device, streams(HEADLINE, [], flowing))
        assert set(device.times["m01_axis_t"] - device.times["s01_axis_t"]) == {10}


def test_a_source_that_pauses_in_mid_frame_holds_up_no_other_output():
    """Input 0 has locked output 0, for which input 1 has a frame too."""
    with open_device(HEADLINE, "verilator") as device:
        device.exchange(input_ports([streams(HEADLINE, [(800, 0)])[0][:50]]), {"m00_axis_tid": 50})
        device.exchange(input_ports(streams(HEADLINE, [], [(64, 0)])), {})
        deliver(HEADLINE, device, streams(HEADLINE, [], [(64, 1), (64, 2)] * 200))
        assert np.diff(device.times["s01_axis_t"]).max() == 1


@pytest.mark.parametrize(
    ("parameters", "fits", "too_much"),
    [(CRAMPED, 112, 240), (HEADLINE, 8 * HEADLINE.usable_beats, 8 * HEADLINE.buffer_beats)],
)
def test_an_input_pauses_when_its_buffer_or_its_queue_is_full(parameters, fits, too_much):
    with open_device(parameters, "verilator", patience=200) as device:
        device.exchange(input_ports(streams(parameters, [(fits, 0)])), {})
        with pytest.raises(WorkError, match="no beat"):
            device.exchange(input_ports(streams(parameters, [(too_much - fits, 0)])), {})


def test_frames_for_no_output_are_discarded_and_counted():
    sent = streams(CRAMPED, [(5, 0), (999, 3), (1, 3), (7, 2)], [(30, 2)])
    with open_device(CRAMPED, "verilator") as device:
        deliver(CRAMPED, device, sent)
        assert counters(CRAMPED, device) == {
            "s00_frames": 4,
            "s00_discards": 2,
            "s01_frames": 1,
            "m00_frames": 1,
            "m02_frames": 2,
        }


def test_prove_names_each_property(hopcell):
    result = hopcell("prove", "switch", "--ports", 2, "--data-width", 8, "--json").json
    assert result["proved"] == ["legal_schedules", "handshake", "buffer_order", "free_pages"]
    assert result["failed"] == []


def test_a_buffer_that_writes_a_beat_to_the_wrong_place_is_refuted(monkeypatch):
    monkeypatch.setattr(buffer, "delayed", lambda m, data, clocks: delayed(m, data, clocks - 1))
    assert "broken" in refute(KeepsOrder())


def test_a_free_list_that_does_not_count_what_it_hands_out_is_refuted(monkeypatch):
    monkeypatch.setattr(storage, "step", lambda taken, returned: -returned)
    assert "broken" in refute(HandsOutUnusedPages())


def test_an_output_that_grants_all_who_ask_is_refuted(monkeypatch):
    monkeypatch.setattr(output_arbiter, "after_first", lambda bits: bits & 0)
    assert "broken" in refute(LegalSchedules(SwitchParameters(2, 2, 8)))
