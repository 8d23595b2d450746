"""The host's end alone, against a model of the link that LiteX's own codec decodes for."""

import random
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from litex.tools.remote import etherbone as codec

from hopcell.golden.spec import etherbone as spec
from hopcell.golden.spec.errors import InputError, WorkError
from hopcell.tools.board import etherbone, remote
from hopcell.tools.board.etherbone import Etherbone
from hopcell.tools.board.remote import RemoteMemory

START = spec.RESERVED_BYTES


class Model:
    """The link behind a network in which each packet may go missing, come twice or come late."""

    name = "the model"

    def __init__(self, seed=0, chance=0.0):
        self.random, self.chance = random.Random(seed), chance
        self.status = {"signature": spec.SIGNATURE, "ticket": 0, "dram": spec.Dram.READY}
        self.status |= {"start": START, "end": 2 * START}
        self.words, self.written, self.replies, self.late = {}, [], [], []

    def carry(self, deliver, packet):
        if self.random.random() < self.chance:
            self.late.append((deliver, packet))
        if self.random.random() >= self.chance:
            deliver(packet)
        if self.late and self.random.random() < self.chance:
            deliver, packet = self.late.pop(self.random.randrange(len(self.late)))
            deliver(packet)

    def send(self, packet):
        self.carry(self.serve, packet)

    def receive(self, seconds):
        return self.replies.pop(0) if self.replies else None

    def pause(self, seconds):
        pass

    def serve(self, data):
        packet = codec.EtherbonePacket(32, data)
        packet.decode()
        (record,) = packet.records
        assert bool(record.wcount) != bool(record.rcount)
        if record.wcount:
            assert record.writes.base_addr == spec.LINK_ORIGIN + spec.MAILBOX
            ticket, next_ticket, target, *words = record.writes.get_datas()
            if ticket == self.status["ticket"]:
                self.status["ticket"] = next_ticket
                self.written += [target] * bool(words)
                self.words |= {target + 4 * n: word for n, word in enumerate(words)}
            return
        known = self.words | {spec.STATUS + 4 * n: w for n, w in enumerate(self.status.values())}
        answer, reply = codec.EtherboneRecord(4), codec.EtherbonePacket(32)
        words = [known[address - spec.LINK_ORIGIN] for address in record.reads.get_addrs()]
        # The codec drops the return address.
        tag = int.from_bytes(record.reads.bytes[:4], "big")
        answer.writes = codec.EtherboneWrites(4, base_addr=tag, datas=words)
        reply.records = [answer]
        reply.encode()
        self.carry(self.replies.append, bytes(reply.bytes))


@settings(max_examples=20)
@given(st.integers(0, 99), st.lists(st.integers(1, 1500), min_size=2, max_size=3))
def test_each_write_lands_once_and_in_order(seed, sizes):
    model = Model(seed, chance=0.15)
    memory, expected = RemoteMemory(model), []
    for size in sizes:
        data = model.random.randbytes(4 * size)
        memory.write_memory(0, data)
        assert memory.read_memory(0, len(data)) == data
        expected += range(START, START + len(data), etherbone.DATA_BYTES)
    for deliver, packet in list(model.late):
        deliver(packet)
    assert model.written == expected


def test_words_are_stored_lowest_byte_first_and_tickets_wrap(monkeypatch):
    monkeypatch.setattr(etherbone.secrets, "randbits", lambda bits: 2**bits - 2)
    memory = RemoteMemory(model := Model())
    memory.write_memory(8, bytes([1, 2, 3, 4]) * 1000)
    memory.write_register(12, 0x0102_0304)
    assert (model.words[START + 8], model.words[12]) == (0x0403_0201, 0x0102_0304)
    assert (model.status["ticket"], memory.read_register(12)) == (3, 0x0102_0304)


@pytest.mark.parametrize("step", ["read_register", "write_register"])
def test_host_that_has_lost_the_board_says_so(step):
    first = RemoteMemory(model := Model())
    RemoteMemory(model).write_register(0, 2)
    with pytest.raises(WorkError, match="another host"):
        getattr(first, step)(*[0] * (1 + (step == "write_register")))
    assert model.words[0] == 2


def test_network_that_loses_only_long_packets_is_an_error():
    memory = RemoteMemory(model := Model())
    model.send = lambda packet: len(packet) < 500 and model.serve(packet)
    with pytest.raises(WorkError, match="no board answers"):
        memory.write_memory(0, bytes(5000))


@pytest.mark.parametrize(
    "word, value, error, cause",
    [
        ("signature", 0xFFFF_FFFF, InputError, "no core"),
        ("dram", spec.Dram.FAILED, WorkError, "failed its test"),
        ("dram", spec.Dram.STARTING, WorkError, "has not set up"),
    ],
)
def test_nothing_is_written_to_a_board_that_is_not_ready(monkeypatch, word, value, error, cause):
    monkeypatch.setattr(remote, "START_SECONDS", 1.0)
    model = Model()
    model.status[word] = value
    with pytest.raises(error, match=cause):
        RemoteMemory(model)
    assert model.status["ticket"] == 0


@pytest.mark.parametrize("offset, size", [(-4, 4), (START - 4, 8), (2, 4), (0, 6)])
def test_transfer_outside_the_memory_is_refused(offset, size):
    with pytest.raises(InputError, match="whole words within"):
        RemoteMemory(Model()).write_memory(offset, bytes(size))


def test_silent_peer_is_an_error(monkeypatch):
    monkeypatch.setattr(etherbone, "PATIENCE_SECONDS", 0.1)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        with etherbone.open_udp(f"127.0.0.1:{silent.getsockname()[1]}") as datagrams:
            with pytest.raises(WorkError, match=r"no board answers at 127\.0\.0\.1"):
                Etherbone(datagrams).status()


def test_replies_come_to_the_boards_own_port_except_on_loopback():
    assert etherbone.parse_address(" 192.0.2.50 ") == ("192.0.2.50", 1234)
    assert etherbone.reply_port(*etherbone.parse_address("192.0.2.50:2000")) == 2000
    assert etherbone.reply_port("127.0.0.1", 2000) == 0


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--backend", "etherbone"], "needs --address"),
        (["--address", "127.0.0.1"], "only with --backend etherbone"),
        (["--backend", "etherbone", "--port", "1234"], "only with --backend serial"),
        (["--backend", "etherbone", "--address", ":1234"], "not an IPv4 address"),
        (["--backend", "etherbone", "--address", "board"], "not an IPv4 address"),
        (["--backend", "etherbone", "--address", "255.255.255.255"], "one board"),
        (["--backend", "etherbone", "--address", "0.0.0.0"], "one board"),
        (["--backend", "etherbone", "--address", "127.0.0.1:65536"], "not a UDP port"),
        (["--backend", "etherbone", "--address", "127.0.0.1:0000019"], "not a UDP port"),
    ],
)
def test_no_socket_opens_without_a_good_address(hopcell, tmp_path, monkeypatch, flags, cause):
    monkeypatch.setattr(socket, "socket", None)
    (tmp_path / "plate.toml").touch()
    assert hopcell("solve", "plate.toml", *flags).refused(cause)
