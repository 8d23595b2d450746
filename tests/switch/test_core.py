"""The switch's Verilog."""

import numpy as np
import pytest

from hopcell.gateware.switch.claims import LegalTransfers
from hopcell.gateware.switch.dispatcher import Dispatcher
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.registers import addresses
from hopcell.golden.spec.switch import LATENCY, PAGE_BEATS, SwitchParameters
from hopcell.golden.switch.frames import Stream, random_frames
from hopcell.golden.switch.model import input_ports
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.prove import refute
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.switch.runs import deliver, saturation, soak

# Every option, and a buffer so small that it is full most of the time.
CRAMPED = SwitchParameters(
    3, 3, 16, buffer_bytes=256, queue_bytes=112, user_width=3, counters=True, grace=8
)
# Two banks of memory, the second of them short.
ROOMY = SwitchParameters(4, 4, 8, buffer_bytes=2400)


def streams(parameters, *plans):
    """Each input's stream from its list of (bytes, output)."""
    rng = np.random.default_rng(1)
    plans += ([],) * (parameters.inputs - len(plans))
    return [
        random_frames(parameters, *np.array(plan, dtype=np.int64).reshape(-1, 2).T, rng)
        for plan in plans
    ]


def read_counter(device, name):
    address = np.array([[addresses(CRAMPED.registers)[name]]], dtype=np.uint64)
    return device.exchange({"s_axil_araddr": address}, {"s_axil_rdata": 1})["s_axil_rdata"].item()


def test_ports_have_the_usual_names():
    names = {port.name for port in design_of(ROOMY).ports}
    shared = ["tdata", "tkeep", "tvalid", "tready", "tlast"]
    assert names == {
        "aclk",
        "aresetn",
        *(f"s0{port}_axis_{name}" for port in range(4) for name in [*shared, "tdest"]),
        *(f"m0{port}_axis_{name}" for port in range(4) for name in [*shared, "tid"]),
    }


@pytest.mark.parametrize(
    "parameters",
    [
        SwitchParameters(2, 5, 512, 2048, user_width=70, dest_width=8),
        SwitchParameters(5, 2, 8, 64, scheduler="islip"),
    ],
)
def test_other_shapes_pass_the_bench(parameters):
    verdict = simulate(parameters, "icarus", count=24)
    assert verdict.vectors > 0
    assert verdict.messages == []


@pytest.mark.parametrize(("parameters", "clocks"), [(CRAMPED, 10_000_000), (ROOMY, 1_000_000)])
def test_soak(parameters, clocks):
    result = soak(parameters, clocks)
    assert result.clocks >= clocks
    assert result.frames > clocks / 100


@pytest.mark.parametrize("beats", [1, 8, 100])
def test_an_idle_switch_has_the_stated_latency_and_leaves_no_gaps(beats):
    with open_device(ROOMY, "verilator") as device:
        for output in range(3):
            deliver(ROOMY, device, streams(ROOMY, [], [(beats, output)]))
            crossing = device.times[f"m0{output}_axis_t"] - device.times["s01_axis_t"]
            assert set(crossing) == {LATENCY}


@pytest.mark.parametrize("beats", [[8], [1], [9], [8] * 7 + [72] * 4 + [188]])
def test_skewed_traffic_flows_at_close_to_line_rate(beats):
    diagonal = 2 * np.eye(4) + np.roll(np.eye(4), 1, axis=1)
    assert saturation(ROOMY, beats, diagonal, clocks=40_000) > 0.92


def test_a_frame_longer_than_the_buffer_passes_behind_a_full_buffer():
    filler, huge = [(2, 1)] * 200, (20 * CRAMPED.buffer_bytes, 0)
    sent = streams(CRAMPED, [*filler, huge, *filler], [huge, *filler, huge], filler * 3)
    with open_device(CRAMPED, "verilator") as device:
        deliver(CRAMPED, device, sent, stall=0.5)


def test_a_stalled_sink_holds_up_no_other_input():
    """Input 0 is stuck in mid-frame, and also has frames for the output that input 1 wants."""
    stuck, flowing = [(500, 0), (40, 1), (40, 2)], [(64, 1), (64, 2)] * 200
    with open_device(ROOMY, "verilator") as device:
        device.exchange(input_ports(streams(ROOMY, stuck)), {})
        deliver(ROOMY, device, streams(ROOMY, [], flowing))
        assert np.diff(device.times["s01_axis_t"]).max() == 1


def test_frames_overtake_those_that_wait_for_a_stalled_sink():
    with open_device(ROOMY, "verilator") as device:
        device.exchange(input_ports(streams(ROOMY, [(500, 0)])), {})
        device.exchange(input_ports(streams(ROOMY, [], [(64, 0)] * 4)), {})
        deliver(ROOMY, device, streams(ROOMY, [], [(64, 1)] * 400))


def test_a_source_that_pauses_in_mid_frame_holds_up_no_other_input():
    (whole, *_), flowing = streams(ROOMY, [(100, 0)]), [(64, 1), (64, 2)] * 200
    half = Stream({name: beats[:50] for name, beats in whole.fields.items()}, whole.peer[:50])
    with open_device(ROOMY, "verilator") as device:
        device.exchange(input_ports([half]), {})
        deliver(ROOMY, device, streams(ROOMY, [], flowing))
        assert np.diff(device.times["s01_axis_t"]).max() == 1


def test_a_lone_frame_is_not_starved_by_long_queues():
    busy = [[(64, port)] * 1500 for port in range(2)]
    # A second input keeps each output oversubscribed, so the long queues never drain.
    sent = streams(ROOMY, [*busy[0][:200], (1, 1), *busy[0]], busy[1], busy[0], busy[1])
    with open_device(ROOMY, "verilator") as device:
        received = deliver(ROOMY, device, sent)
        waited = (
            device.times["m01_axis_t"][received[1].peer == 0] - device.times["s00_axis_t"][12_800]
        )
    assert waited.item() <= LATENCY + PAGE_BEATS * ROOMY.scheduling.longest_wait(busy_slots=7)


@pytest.mark.parametrize(
    ("parameters", "fits", "too_much"), [(CRAMPED, 112, 176), (ROOMY, 2160, 2300)]
)
def test_an_input_pauses_when_its_buffer_or_its_queue_is_full(parameters, fits, too_much):
    with open_device(parameters, "verilator", patience=200) as device:
        device.exchange(input_ports(streams(parameters, [(fits, 0)])), {})
        with pytest.raises(WorkError, match="no beat"):
            device.exchange(input_ports(streams(parameters, [(too_much - fits + 64, 0)])), {})


def test_frames_for_no_output_are_discarded_and_counted():
    sent = streams(CRAMPED, [(5, 0), (999, 3), (1, 3), (7, 2)], [], [(30, 2)])
    with open_device(CRAMPED, "verilator") as device:
        deliver(CRAMPED, device, sent)
        counts = {
            register.name: read_counter(device, register.name) for register in CRAMPED.registers
        }
    nonzero = {
        "s00_frames": 4,
        "s00_discards": 2,
        "s02_frames": 1,
        "m00_frames": 1,
        "m02_frames": 2,
    }
    assert counts == dict.fromkeys(counts, 0) | nonzero


def test_prove_names_each_property(hopcell):
    result = hopcell("prove", "switch", "--ports", 2, "--data-width", 8, "--json").json
    assert result["proved"] == ["legal_schedules", "handshake", "starvation_bound_at_2x2_grace_1"]
    assert result["failed"] == []


def test_a_dispatcher_that_forgets_its_busy_outputs_is_refuted(monkeypatch):
    monkeypatch.setattr("hopcell.gateware.switch.dispatcher.column", lambda rows, j: rows[0][j])
    assert "broken" in refute(LegalTransfers(Dispatcher(SwitchParameters(2, 2))))
