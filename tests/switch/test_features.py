"""The optional features of the switch."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from hopcell.golden.spec.switch import REST_CLOCKS, SwitchParameters
from hopcell.golden.switch.model import input_ports
from hopcell.golden.switch.traffic import Offers, in_class
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.generate import generated_texts
from hopcell.tools.flow.programs import require
from hopcell.tools.switch.runs import deliver, measure

from .builds import CONVERTING, LOSSY, MULTICAST, TURNS, counters, offer, offers_of, streams, to

SILENT = Offers(*np.zeros((3, 0), int))


def mask(outputs):
    return outputs << MULTICAST.output_dest_width


def test_tid_gains_the_source_and_tdest_passes_through():
    sent = streams(MULTICAST, [], [], [(4, mask(0b010) | 1)])
    with open_device(MULTICAST, "verilator") as device:
        received = deliver(MULTICAST, device, sent)[1]
    assert received.column("id").tolist() == (sent[2].column("id") | 2 << 2).tolist()
    assert received.column("dest").tolist() == [1, 1]


def test_ranges_and_connections_choose_the_output():
    every_tdest = [(2, tdest) for tdest in range(8)]
    with open_device(LOSSY, "verilator") as device:
        received = deliver(LOSSY, device, streams(LOSSY, every_tdest, [], every_tdest))
        assert [np.bincount(each.column("id")).tolist() for each in received] == [[3, 0, 3], [2]]
        assert {"s00_discards": 3, "s02_discards": 5}.items() <= counters(LOSSY, device).items()


def test_bad_and_oversize_frames_are_dropped_and_counted():
    with open_device(LOSSY, "verilator") as device:
        bad = deliver(LOSSY, device, streams(LOSSY, [(2, 0), (400, 0)], bad_share=1))
        long = deliver(LOSSY, device, streams(LOSSY, [(401, 0), (400, 0), (5000, 0), (2, 0)]))
        assert (len(bad[0]), long[0].lengths.tolist()) == (0, [200, 1])
        expected = {"s00_frames": 6, "s00_bad_frames": 2, "s00_oversize_frames": 2, "m00_frames": 2}
        assert counters(LOSSY, device) == expected


def test_a_full_switch_never_pauses_a_source_and_counts_what_it_drops():
    flood = [(64, 0), (2, 0), (128, 0)] * 200
    with open_device(LOSSY, "verilator") as device:
        received = deliver(LOSSY, device, streams(LOSSY, flood, flood), stall=0.5)
        assert np.diff(device.times["s00_axis_t"]).max() == 1
        counts = counters(LOSSY, device)
    assert 0 < len(received[0].starts) == counts["m00_frames"] < 1200
    assert counts["m00_frames"] + counts["s00_full_drops"] + counts["s01_full_drops"] == 1200


def test_drops_for_a_stalled_output_spare_the_other():
    offers = offers_of(LOSSY, {(0, 0): 0.5, (0, 1): 0.4}, [64], 20_000)
    run = measure(LOSSY, offers, 20_000, sink_rates={0: 0}, warmup=0)
    due = np.flatnonzero(offers[0].tdests == to(LOSSY, 1))
    assert len(run.numbers) > 200
    assert run.numbers.tolist() == due[: len(run.numbers)].tolist()


def test_longest_frames_for_a_stalled_output_leave_room_for_short_ones():
    longest = [(400, to(LOSSY, 0, priority)) for priority in range(3) for _ in range(4)]
    sizes, tdests = np.transpose(longest + [(64, to(LOSSY, 1))] * 50)
    times = np.concatenate([np.zeros(12, int), 3000 + 100 * np.arange(50)])
    offers = [Offers(times, sizes, tdests), SILENT, SILENT]
    assert len(measure(LOSSY, offers, 9000, sink_rates={0: 0}, warmup=0).numbers) == 50


def test_a_replay_waits_for_all_that_a_dropping_switch_holds():
    """One-beat frames with changing masks leave far more slowly than they arrive."""
    switch = SwitchParameters(1, 3, multicast=True, drop_when_full=True, max_frame_bytes=64)
    masks = np.tile([0b011, 0b110], 12)
    run = measure(switch, [Offers(np.zeros(24, int), np.full(24, 8), masks)], None, warmup=0)
    assert np.bincount(run.outputs).tolist() == [12, 24, 12]


def test_a_slow_source_does_not_tie_up_an_output():
    half_a_frame = streams(MULTICAST, [(400, to(MULTICAST, 0))])[0][:100]
    with open_device(MULTICAST, "verilator") as device:
        device.exchange(input_ports([half_a_frame]), {})
        deliver(MULTICAST, device, streams(MULTICAST, [], [(64, to(MULTICAST, 0))] * 50))


def test_multicast_reaches_all_its_outputs_at_once():
    frames = Offers(np.zeros(700, int), np.full(700, 64), np.full(700, mask(0b111)))
    run = measure(MULTICAST, [frames, SILENT, SILENT], 20_000)
    assert run.rates[0].min() > 0.93


def test_multicast_is_stored_once():
    """No sink takes anything, and the buffer takes in more than it could hold as copies."""
    count = MULTICAST.usable_beats // 200
    assert 3 * 200 * count > 2 * MULTICAST.buffer_beats
    with open_device(MULTICAST, "verilator", patience=100) as device:
        device.exchange(input_ports(streams(MULTICAST, [(400, mask(0b111))] * count)), {})
        assert np.diff(device.times["s00_axis_t"]).max() == 1


def test_multicast_is_served_in_parts():
    """Input 1 has locked output 2 for good, and outputs 0 and 1 get their copies all the same."""
    with open_device(MULTICAST, "verilator") as device:
        device.exchange(input_ports(streams(MULTICAST, [], [(400, to(MULTICAST, 2))])), {})
        device.exchange(input_ports(streams(MULTICAST, [], [(100, to(MULTICAST, 2))])), {})
        sent = streams(MULTICAST, [(64, mask(0b111)), (10, to(MULTICAST, 0))])
        copies = device.exchange(input_ports(sent), {"m00_axis_tdata": 37, "m01_axis_tdata": 32})
    assert (copies["m00_axis_tdata"] == sent[0].fields["data"]).all()
    assert (copies["m01_axis_tdata"] == sent[0].fields["data"][:32]).all()


def test_only_a_multicast_frame_is_dropped_for_its_length():
    sent = streams(MULTICAST, [(401, mask(0b011)), (5000, mask(0b010)), (400, mask(0b011))])
    with open_device(MULTICAST, "verilator") as device:
        received = deliver(MULTICAST, device, sent)
        assert [each.lengths.tolist() for each in received] == [[200], [2500, 200], []]
        assert counters(MULTICAST, device)["s00_oversize_frames"] == 1


@pytest.mark.parametrize("high", [0, 1])
def test_strict_priority_leaves_the_low_class_only_what_is_spare(high):
    offers = offers_of(MULTICAST, {(high, 0): 0.8, (1 - high, 0): 1}, [64], 40_000)
    offers[high] = in_class(MULTICAST, offers[high], 1)
    run = measure(MULTICAST, offers, 40_000)
    assert run.rates[high, 0] == pytest.approx(0.8, rel=0.1)
    assert run.rates[1 - high, 0] > 0.05


@pytest.mark.parametrize("urgent_output", [0, 1])
def test_a_high_class_overtakes_the_backlog_of_its_own_input(urgent_output):
    first, *others = offers_of(MULTICAST, {(0, 0): 1, (1, 0): 1}, [64], 20_000)
    first.tdests[::20] = to(MULTICAST, urgent_output, 1)
    run = measure(MULTICAST, [first, *others], 20_000)
    mine, marked = run.sources == 0, run.numbers % 20 == 0
    # Both wait for room in the buffer, which a marked frame then leaves at once.
    assert np.median(run.latencies[mine & marked]) < np.median(run.latencies[mine & ~marked]) / 3


def periodic(period, sizes, tdests, clocks=15_000):
    """A frame every `period` clocks, whose sizes and `tdests` repeat."""
    times = np.arange(0, clocks, period).astype(int)
    return Offers(times, np.resize(sizes, len(times)), np.resize(tdests, len(times)))


@pytest.mark.parametrize("period", [*range(16, 42), 64, 110])
def test_a_low_class_shares_most_of_what_a_high_one_leaves_at_any_period(period):
    low = periodic(8, 16, to(MULTICAST, 0))
    run = measure(MULTICAST, [low, low, periodic(period, 16, to(MULTICAST, 0, 1))], 15_000)
    first, second, high = run.rates[:, 0]
    assert first == pytest.approx(second, rel=0.15)
    assert first + second > 0.6 * (1 - high)
    assert high == pytest.approx(8 / period, rel=0.05)
    assert run.latencies_of(2, 0).max() < 2 * REST_CLOCKS


@pytest.mark.parametrize("every", [3, 5, 10])
def test_an_input_that_keeps_leaving_for_a_high_class_keeps_its_share_of_the_low(every):
    low = to(MULTICAST, 0)
    mixed = periodic(8, 16, [to(MULTICAST, 1, 1), *[low] * (every - 1)])
    assert measure(MULTICAST, [mixed, periodic(8, 16, low), SILENT], 15_000).rates[0, 0] > 0.3


def test_short_multicast_runs_get_past_saturated_outputs_in_turn():
    runs = periodic(80, 32, [mask(0b011), mask(0b101)])
    saturating = [periodic(8, 16, to(MULTICAST, output)) for output in (0, 1)]
    rates = measure(MULTICAST, [runs, *saturating], 15_000).rates
    assert rates[0] == pytest.approx([0.2, 0.1, 0.1], rel=0.05)


def test_each_part_of_a_multicast_run_is_charged_to_its_output():
    """These lock into a cycle in which only the part for output 0 ever reads the end of a page."""
    runs = periodic(40 / 3, 8, [mask(0b111), mask(0b011)])
    both = periodic(10, 8, [to(MULTICAST, 0), to(MULTICAST, 1)])
    rates = measure(MULTICAST, [runs, both, periodic(20, 8, to(MULTICAST, 0))], 15_000).rates
    assert rates[:2, :2].min() > 0.15


def test_an_input_cannot_hog_an_output_by_changing_its_class():
    offers = offers_of(MULTICAST, {(0, 0): 1, (1, 0): 1}, [16], 30_000)
    offers[1].tdests[::10] = to(MULTICAST, 0, 1)
    rates = measure(MULTICAST, offers, 30_000).rates[:, 0]
    assert rates[0] == pytest.approx(rates[1], rel=0.2)


def test_short_multicast_runs_get_their_share_of_a_saturated_output():
    offers = offers_of(MULTICAST, {(0, 0): 0.15, (1, 0): 1}, [16], 30_000)
    offers[0].tdests[::2] = mask(0b011)
    assert measure(MULTICAST, offers, 30_000).rates[0, 0] == pytest.approx(0.15, rel=0.15)


def test_weighted_classes_share_an_output():
    offers = offers_of(LOSSY, {(i, 0): 1 for i in range(3)}, [64], 60_000)
    run = measure(LOSSY, [in_class(LOSSY, each, i) for i, each in enumerate(offers)], 60_000)
    assert run.rates[:, 0] == pytest.approx(np.array([1, 2, 4]) / 7, rel=0.1)


def test_weighted_inputs_share_an_output():
    run = offer(MULTICAST, {(i, 1): 1 for i in range(3)}, clocks=40_000)
    assert run.rates[:, 1] == pytest.approx([0.2, 0.2, 0.6], rel=0.1)


def test_streams_without_tlast_change_only_between_turns():
    with open_device(TURNS, "verilator") as device:
        (received,) = deliver(TURNS, device, streams(TURNS, [(4 * 3000, 0)], [(4 * 3000, 0)]))
    changes = np.flatnonzero(np.diff(received.column("id"))) + 1
    assert len(changes) > 10
    assert not (changes % TURNS.turn_beats).any()


def test_an_idle_stream_without_tlast_gives_its_turn_up():
    with open_device(TURNS, "verilator") as device:
        deliver(TURNS, device, streams(TURNS, [(4 * 3, 0)]))
        deliver(TURNS, device, streams(TURNS, [], [(4 * 3, 0)]))


def test_a_beat_without_tlast_is_held_while_the_bus_is_idle():
    with open_device(TURNS, "verilator") as device:
        (received,) = deliver(TURNS, device, sent := streams(TURNS, [(4 * 50, 0)]), idle=0.7)
    assert (received.fields["data"] == sent[0].fields["data"]).all()


def test_the_registers_that_constraints_name_are_marked_as_synchronizers():
    verilog = design_of(CONVERTING).verilog
    first_stages = re.findall(r"reg [^;]*_sync1;", verilog)
    marked = re.findall(r'async_reg = "true" \*\)\s*\(\*.*\*\)\s*reg [^;]*_sync1;', verilog)
    # Each port has two pointers, and a reset's request and answer.
    assert len(marked) == len(first_stages) == 4 * (CONVERTING.inputs + CONVERTING.outputs)


def test_options_that_are_off_leave_no_trace():
    verilog = design_of(SwitchParameters(2, 2)).logic
    for block in ("sequencer", "class_", "frame_store", "converter", "framer", "register_file"):
        assert block not in verilog


@pytest.mark.parametrize("parameters", [TURNS, SwitchParameters(1, 2, 16, counters=True)])
def test_the_flat_wrapper_connects_every_port(parameters, tmp_path):
    texts = generated_texts(replace(parameters, flat_ports=True), "sw")
    for name in ("sw.v", "sw_flat.v"):
        (tmp_path / name).write_text(texts[name])
    verilator = require("verilator")
    command = [*verilator.command, "--lint-only", "--top-module", "sw_flat", "sw.v", "sw_flat.v"]
    subprocess.run(command, cwd=tmp_path, env=verilator.environment, check=True)
    assert f"[{parameters.inputs * parameters.data_width - 1}:0] s_axis_tdata" in texts["sw_flat.v"]
