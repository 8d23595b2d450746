"""The core in the simulated system: LiteEth, the link, and LiteDRAM's controller and model."""

import json
import random
import select
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from litex.tools.remote import etherbone as codec

from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.cnn.memory import SMALL
from hopcell.golden.spec.errors import InputError
from hopcell.tools.board import etherbone, frames
from hopcell.tools.board.litex_designs import CORE_NAME, Clocks
from hopcell.tools.board.remote import RemoteMemory
from hopcell.tools.board.simulated import open_simulated
from hopcell.tools.flow.design import design_of

CORE = SMALL
# Long enough for any packet to take effect.
SETTLE = 50e-6
SCRATCH_REGISTER = 0xF000_0004
PLATE = """
grid = { size = [1, 1], cells = [40, 40] }
equation = { source = "1 + x" }
boundary = { all = { value = 0 } }
time = { initial = "sin(pi * x) * y", end = 0.002, step = 0.0001, method = "explicit" }
"""


@pytest.fixture
def system():
    """`system.log` has the packets that the host sent."""
    with open_simulated(CORE, Clocks(), round_trip_seconds=20e-6) as opened:
        opened.log, send = [], opened.send
        opened.send = lambda packet: (opened.log.append(packet), send(packet))
        yield opened


@pytest.fixture
def memory(system, monkeypatch):
    """With waits in proportion to the simulated network, since each second of them takes many."""
    monkeypatch.setattr(etherbone, "FIRST_WAIT_SECONDS", 4e-4)
    monkeypatch.setattr(etherbone, "PATIENCE_SECONDS", 4e-3)
    return RemoteMemory(system)


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def ticket_of(memory):
    return memory.link.status()[spec.Status.TICKET]


def next_write(memory, data):
    """The packet that the host would send next to write `data` at offset 0."""
    ticket = ticket_of(memory)
    return etherbone._mail(ticket, ticket + 1, memory.base, data)


def litex_packet(writes=None, reads=None):
    packet, record = codec.EtherbonePacket(32), codec.EtherboneRecord(4)
    record.writes = writes and codec.EtherboneWrites(4, base_addr=writes[0], datas=writes[1:])
    record.reads = reads and codec.EtherboneReads(4, addrs=reads)
    packet.records = [record] if writes or reads else []
    packet.pf = int(not packet.records)
    packet.encode()
    return bytes(packet.bytes) + bytes(4 * packet.pf)


def test_a_bus_that_is_narrower_than_the_drams_port_is_refused():
    narrow = replace(CORE, bus_width=64)
    with pytest.raises(InputError, match="take --bus-width 128"), open_simulated(narrow, Clocks()):
        pass


def test_transfers_run_near_the_rate_of_the_line(system, memory):
    data, start = noise(60_000), system.seconds
    memory.write_memory(4, data)
    written = system.seconds
    assert memory.read_memory(4, len(data)) == data
    assert len(data) / (written - start) > 90e6
    assert len(data) / (system.seconds - written) > 70e6


def test_single_words_keep_their_neighbours_and_reads_are_never_stale(memory):
    expected = bytearray(noise(96))
    memory.write_memory(memory.size - 96, bytes(expected))
    for at in range(4, 40, 4):
        assert memory.read_memory(memory.size - 96, at) == expected[:at]
        expected[at : at + 4] = noise(4, at)
        memory.write_memory(memory.size - 96 + at, bytes(expected[at : at + 4]))
        assert memory.read_memory(memory.size - 96 + at, 96 - at) == expected[at:]


def test_old_packets_overwrite_nothing(system, memory):
    memory.write_memory(0, noise(3000, 1))
    memory.write_register(4, 0x1000)
    later = RemoteMemory(system)
    later.write_memory(0, noise(3000, 2))
    later.write_register(4, 0x2000)
    old = list(system.log)
    for packet in old + random.Random(1).sample(old, len(old)):
        system.send(packet)
        system.pause(SETTLE / 2)
    assert later.read_memory(0, 3000) == noise(3000, 2)
    assert later.read_register(4) == 0x2000


def flipped(frame, at):
    return frame[:at] + bytes([frame[at] ^ 0x10]) + frame[at:][1:]


FAULTS = {
    "a flipped bit": lambda packet: flipped(frames.udp_frame(packet), 100),
    "a wrong check": lambda packet: flipped(frames.udp_frame(packet), -1),
    "a cut frame": lambda packet: frames.udp_frame(packet)[:-40],
    "two frames run together": lambda p: frames.udp_frame(p)[:90] + frames.udp_frame(p)[50:],
    "a short record": lambda packet: frames.udp_frame(packet[:-4]),
    "a long record": lambda packet: frames.udp_frame(packet + bytes(8)),
    "headers alone": lambda packet: frames.udp_frame(packet[:12]),
    "reads after writes": lambda p: frames.udp_frame(p[:11] + b"\1" + p[12:] + bytes(8)),
    "another protocol": lambda packet: frames.udp_frame(b"\0" + packet[1:]),
    "a jumbo frame": lambda packet: frames.udp_frame(packet + bytes(8192)),
}


def test_damaged_packets_change_nothing(system, memory):
    memory.write_memory(0, bytes(200))
    packet, ticket = next_write(memory, b"\x5a" * 200), ticket_of(memory)
    for fault, spoil in FAULTS.items():
        system.send_frame(spoil(packet))
        assert (ticket_of(memory), memory.read_memory(0, 200)) == (ticket, bytes(200)), fault
    system.send(packet)
    assert ticket_of(memory) == ticket + 1
    assert RemoteMemory(system).read_memory(0, 200) == b"\x5a" * 200


def test_flood_of_requests_loses_only_whole_packets(system, memory):
    memory.write_memory(0, data := noise(1020))
    first = spec.LINK_ORIGIN + memory.base
    # Backwards, so that reading ahead does not help and the queue overflows.
    slow, short = litex_packet(reads=list(range(first + 1016, first - 4, -4))), litex_packet()
    for packet in [slow, short, short, litex_packet(reads=[first])] * 8:
        system.send(packet)
    replies = list(iter(lambda: system.receive(3e-4), None))
    long = [reply[16:] for reply in replies if len(reply) > 20]
    assert 2 < len(long) < 8
    assert set(long) == {data[::-1]}
    assert memory.read_memory(0, 1020) == data


def test_litexs_own_packets_reach_the_rest_of_the_system(system):
    system.send(litex_packet())
    probed = codec.EtherbonePacket(32, system.receive(2 * SETTLE))
    probed.decode()
    assert probed.pr
    system.send(litex_packet(reads=[SCRATCH_REGISTER]))
    system.send(litex_packet(writes=[SCRATCH_REGISTER, 0xC0FFEE]))
    system.send(litex_packet(reads=[SCRATCH_REGISTER]))
    assert [system.receive(SETTLE)[16:].hex() for _ in "ab"] == ["12345678", "00c0ffee"]


@contextmanager
def on_loopback(system, chance):
    """The address of `system`, behind a network that loses packets, and repeats old ones."""
    luck, stop, seen = random.Random(1), threading.Event(), {"in": [], "out": []}

    def carried(way, packet):
        seen[way].append(packet)
        again = [luck.choice(seen[way])] * (luck.random() < 2 * chance)
        return [packet] * (luck.random() >= chance) + again

    def serve():
        host = None
        while not stop.is_set():
            while select.select([server], [], [], 0 if host else 0.01)[0]:
                packet, host = server.recvfrom(2048)
                for each in carried("in", packet):
                    system.send(each)
            if host and (reply := system.receive(5e-6)):
                for each in carried("out", reply):
                    server.sendto(each, host)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"127.0.0.1:{server.getsockname()[1]}"
        finally:
            stop.set()
            thread.join()


def register(name):
    return 4 * [each.name for each in CORE.registers].index(name)


def test_solve_over_a_bad_network_gives_the_models_bits_and_starts_no_job_twice(
    hopcell, system, tmp_path
):
    (tmp_path / "plate.toml").write_text(PLATE)
    (tmp_path / "core.json").write_text(json.dumps(design_of(CORE, CORE_NAME).manifest))
    job = ["solve", "plate.toml", "--config", "core.json", "--no-estimate", "--json"]
    assert hopcell(*job, "--out", "model.npy").code == 0
    assert hopcell(*job, "--backend", "litex", "--out", "litex.npy").code == 0
    with on_loopback(system, chance=0.1) as address:
        flags = ["--backend", "etherbone", "--address", address, "--out", "board.npy"]
        assert (outcome := hopcell(*job, *flags)).code == 0, outcome.err
    for name in "litex.npy", "board.npy":
        assert (tmp_path / name).read_bytes() == (tmp_path / "model.npy").read_bytes()
    assert len(set(system.log)) < len(system.log)

    system.pause(10 * SETTLE)
    memory = RemoteMemory(system)
    names = "finished", "status", "clocks", "words_written"
    before = [memory.read_register(register(name)) for name in names]
    for packet in list(system.log):
        system.send(packet)
        system.pause(SETTLE / 5)
    assert [memory.read_register(register(name)) for name in names] == before
    assert before[0] == 1
