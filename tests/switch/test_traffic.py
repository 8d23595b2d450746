"""`traffic` with frames, and the captures that it reads."""

import gzip
import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopcell.golden.spec.errors import InputError
from hopcell.tools.switch.pcap import Packet, read_capture
from hopcell.tools.switch.traffic_job import run_frame_traffic

from .builds import CONVERTING, MULTICAST


def ethernet(source, target, priority=None):
    """The headers of an IPv4 packet between two hosts behind one pair of routers."""
    tag = b"" if priority is None else struct.pack(">2H", 0x8100, priority << 13)
    macs = b"\xff" * 6 + b"\x02" * 6 if target == 255 else b"\x02" * 12
    return macs + tag + b"\x08\x00\x45" + bytes(11) + bytes([10, 0, 0, source, 10, 0, 0, target])


PACKETS = [(1.5, 1500, ethernet(1, 2)), (2.0, 64, ethernet(2, 1, 5)), (2.25, 64, ethernet(1, 255))]


def pcap(packets, order="<", magic=0xA1B2C3D4, per_second=10**6, link=1):
    records = (
        struct.pack(f"{order}4I", int(at), int(at % 1 * per_second), len(data), size) + data
        for at, size, data in packets
    )
    return struct.pack(f"{order}I2H4I", magic, 2, 4, 0, 0, 96, link) + b"".join(records)


def pcapng(packets, order):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + length + body + length

    nanoseconds = struct.pack(f"{order}2HB3x2H", 9, 1, 9, 0, 0)
    blocks = [
        block(0x0A0D0D0A, struct.pack(f"{order}I2Hq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack(f"{order}2HI", 1, 0, 96) + nanoseconds),
    ]
    for at, size, data in packets:
        time = divmod(int(at * 10**9), 1 << 32)
        blocks.append(block(6, struct.pack(f"{order}5I", 0, *time, len(data), size) + data))
    return b"".join(blocks)


@pytest.mark.parametrize(
    "raw",
    [
        pcap(PACKETS),
        pcap(PACKETS[::-1], ">", 0xA1B23C4D, 10**9),
        pcap(PACKETS * 2)[: len(pcap(PACKETS)) + 20],
        pcapng(PACKETS, "<"),
        pcapng(PACKETS, ">"),
        gzip.compress(pcapng(PACKETS, "<")),
        gzip.compress(pcap(PACKETS)[:50]) + gzip.compress(pcap(PACKETS)[50:]),
    ],
    ids=["pcap", "big-endian nanoseconds", "cut off", "pcapng", "big-endian pcapng", "gzip", "two"],
)
def test_every_kind_of_capture_gives_the_same_packets(raw, tmp_path):
    (path := tmp_path / "capture").write_bytes(raw)
    one, two = bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])
    assert read_capture(path) == [
        Packet(1_500_000_000, 1500, one, two, 0),
        Packet(2_000_000_000, 64, two, one, 5),
        Packet(2_250_000_000, 64, one, None, 0),
    ]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "not a pcap"),
        (b"time,size\n1,64\n" * 9, "not a pcap"),
        (pcap([]), "no packets"),
        (pcap(PACKETS, link=105), "link type 105"),
        (pcapng([], "<") + bytes(12), "damaged"),
        (pcap(PACKETS) + b"\x7f" * 16, "damaged"),
        (gzip.compress(pcap(PACKETS))[:10] + b"\xff" * 9, "damaged"),
    ],
    ids=["empty", "text", "header only", "wireless", "damaged", "length", "damaged gzip"],
)
def test_what_is_no_capture_is_refused(raw, cause, tmp_path):
    (path := tmp_path / "capture").write_bytes(raw)
    with pytest.raises(InputError, match=cause):
        read_capture(path)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.data())
def test_a_damaged_capture_is_read_in_order_or_refused(tmp_path_factory, data):
    raw = bytearray(data.draw(st.sampled_from([pcap(PACKETS), pcapng(PACKETS, "<")])))
    for _ in range(3):
        raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(raw[: data.draw(st.integers(len(raw) // 2, len(raw)))])
    with suppress(InputError):
        packets = read_capture(path)
        assert packets == sorted(packets, key=lambda packet: packet.nanoseconds)
        assert all(packet.size > 0 for packet in packets)


def test_a_capture_is_replayed_whole_and_floods_only_with_multicast(tmp_path):
    packets = [(at + k, size // 4, data) for k in range(20) for at, size, data in PACKETS]
    (path := tmp_path / "a.pcap").write_bytes(pcap(packets))
    flooded = run_frame_traffic(pcap=path, config=MULTICAST, load=0.5)
    frames = {(flow.input, flow.output): flow.frames for flow in flooded.flows}
    assert frames == {(0, 1): 40, (0, 2): 20, (1, 0): 20}
    assert flooded.flows[0].offered == pytest.approx(0.5, abs=0.01)
    plain = run_frame_traffic(pcap=path, ports=8, load=0.5)
    assert (plain.frames, plain.skipped, plain.latency_max) == (40, 20, 10)


def test_times_keep_their_nanoseconds_at_any_date(tmp_path):
    header, data = pcap([], magic=0xA1B23C4D), ethernet(1, 2)
    records = (struct.pack("<4I", 1_790_000_000, at, len(data), 64) + data for at in (0, 67))
    (path := tmp_path / "a.pcap").write_bytes(header + b"".join(records))
    first, second = read_capture(path)
    assert second.nanoseconds - first.nanoseconds == 67


def test_ports_of_other_widths_are_measured_at_the_width_of_the_switch(tmp_path):
    """The capture has no times, so it is spread evenly."""
    (path := tmp_path / "a.pcap").write_bytes(
        pcap([(0, 65, ethernet(1, 2)), (0, 65, ethernet(2, 1))] * 100)
    )
    result = run_frame_traffic(pcap=path, config=CONVERTING, load=0.1)
    assert result.frames == 200
    for flow in result.flows:
        assert (flow.offered, flow.rate) == pytest.approx((0.05, 0.05), abs=0.002)


def test_the_command_reports_each_flow(hopcell, tmp_path):
    flags = ["--ports", 8, "--pattern", "diagonal", "--load", 0.3, "--clocks", 20_000]
    table = tmp_path / "flows.csv"
    report = hopcell("traffic", "--frames", "64:3,200", *flags, "--flows", table, "--json").json
    assert report["throughput"] == pytest.approx(0.3, abs=0.02)
    assert [flow["offered"] for flow in report["flows"][:2]] == pytest.approx([0.2, 0.1], abs=0.03)
    assert 10 == report["latency_p50"] < report["latency_p99"] <= report["latency_max"] < 400
    assert len(table.read_text().splitlines()) == 1 + len(report["flows"]) == 17


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--frames", "64:x"], "BYTES:WEIGHT"),
        (["--frames", "0"], "a frame's bytes"),
        (["--frames", "imix", "--load", 2], "load"),
        (["--frames", "imix", "--clocks", 10**12], "clocks"),
        (["--frames", "imix", "--window", 4], "for cells"),
        (["--frames", "imix", "--scheduler", "mwm"], "scheduler"),
        (["--frames", "imix", "--pattern", "bursty"], "pattern for frames"),
        (["--clocks", 1000], "needs --frames"),
    ],
)
def test_bad_flags_are_refused(hopcell, flags, cause):
    assert hopcell("traffic", *flags).refused(cause)
