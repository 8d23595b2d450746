"""The memory core's Verilog beside a plain memory, in a simulator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from hopcell.golden.beats import Device, words_for
from hopcell.golden.registers import RegisterPort
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.ports import Port
from hopcell.golden.spec.registers import WORD_BYTES
from hopcell.tools.documents import plain
from hopcell.tools.flow.design import Design, design_of
from hopcell.tools.flow.devices import open_device

SIZES = {"verilator": 1 << 28, "icarus": 1 << 22}
BASE = 1 << 30
# The fewest clocks of a wait.
WAIT_CLOCKS = 500

# Written by hand, since a generated memory would list the first value of each of its words.
MEMORY = """
  reg [WIDTH-1:0] words [0:WORDS-1];
  reg [31:0] now = 0, credit = 0, waiting = 0;
  reg [31:0] read_at [0:15], read_due [0:15], write_at;
  reg [7:0] read_length [0:15], read_beat = 0;
  reg [1:0] read_id [0:15];
  reg [4:0] asked = 0, served = 0;
  reg writes = 0, answers = 0, has_word = 0, is_awake = 0;
  reg [WIDTH-1:0] fetched = 0;
  wire [3:0] head = served[3:0];
  assign m_axi_arready = (asked ^ served) != 16;
  assign m_axi_rvalid = asked != served && now >= read_due[head] && credit >= 256;
  assign m_axi_rdata = m_axi_rvalid ? words[read_at[head] + read_beat] : 0;
  assign m_axi_rid = m_axi_rvalid ? read_id[head] : 0;
  assign m_axi_rlast = m_axi_rvalid && read_beat == read_length[head];
  assign m_axi_awready = !writes && !answers;
  assign m_axi_wready = writes && credit >= (m_axi_rvalid ? 512 : 256);
  assign {m_axi_bvalid, m_axi_bresp, m_axi_bid, m_axi_rresp} = {answers, 6'd0};
  wire takes_word = m_axi_wvalid && m_axi_wready;
  assign {s_load_tready, s_fetch_tready, s_wait_tready} = {1'b1, !has_word, 1'b1};
  assign {m_word_tvalid, m_word_tdata, m_wake_tvalid} = {has_word, fetched, is_awake};
  assign m_wake_tdata = 0;
  always @(posedge aclk) if (aresetn) begin
    now <= asked == served ? 0 : now + 1;
    credit <= credit + (credit < 1024 ? RATE : 0) - 256 * m_axi_rvalid - 256 * takes_word;
    if (m_axi_arvalid && m_axi_arready) begin
      read_at[asked[3:0]] <= (m_axi_araddr - BASE) / (WIDTH / 8);
      read_due[asked[3:0]] <= (asked == served ? 0 : now) + LATENCY;
      read_length[asked[3:0]] <= m_axi_arlen;
      read_id[asked[3:0]] <= m_axi_arid;
      asked <= asked + 1;
    end
    if (m_axi_rvalid) read_beat <= m_axi_rlast ? 0 : read_beat + 1;
    if (m_axi_rlast) served <= served + 1;
    if (m_axi_awvalid && m_axi_awready) begin
      write_at <= (m_axi_awaddr - BASE) / (WIDTH / 8);
      writes <= 1;
    end
    if (takes_word) begin
      words[write_at] <= m_axi_wdata;
      write_at <= write_at + 1;
      if (m_axi_wlast) {writes, answers} <= 2'b01;
    end
    if (answers && m_axi_bready) answers <= 0;
    if (s_load_tvalid) words[s_load_tuser] <= s_load_tdata;
    if (has_word) has_word <= !m_word_tready;
    else if (s_fetch_tvalid) {has_word, fetched} <= {1'b1, words[s_fetch_tdata]};
    if (s_wait_tvalid) waiting <= s_wait_tdata;
    else if (waiting != 0) waiting <= irq ? 0 : waiting - 1;
    is_awake <= is_awake ? !m_wake_tready : waiting == 1 || waiting != 0 && irq;
  end
"""


@dataclass(frozen=True)
class Timing:
    """The memory moves `words_per_clock` in all, and answers a read after `latency` clocks."""

    words_per_clock: float = 2.0
    latency: int = 16


class SimulatedSystem:
    """The `MemorySystem` of a simulator, in which the bus and the array share a clock."""

    def __init__(self, parameters: MemoryParameters, device: Device, size: int, wait: int) -> None:
        self.base, self.size, self._wait = BASE, size, wait
        self._parameters, self._device = parameters, device
        self._port = RegisterPort(device, parameters.registers)

    def write_memory(self, offset: int, data: bytes) -> None:
        size, places = self._parameters.word_bytes, self._places(offset, len(data))
        words = np.zeros((len(places), words_for(8 * size)), np.uint64)
        words.view(np.uint8)[:, :size] = np.frombuffer(data, np.uint8).reshape(-1, size)
        self._device.exchange({"s_load_tdata": words, "s_load_tuser": places}, {})

    def read_memory(self, offset: int, length: int) -> bytes:
        places = self._places(offset, length)
        got = self._device.exchange({"s_fetch_tdata": places}, {"m_word_tdata": len(places)})
        return got["m_word_tdata"].view(np.uint8)[:, : self._parameters.word_bytes].tobytes()

    def write_register(self, offset: int, word: int) -> None:
        self._port[self._parameters.registers[offset // WORD_BYTES].name] = word

    def read_register(self, offset: int) -> int:
        return self._port[self._parameters.registers[offset // WORD_BYTES].name]

    def wait(self) -> None:
        clocks = np.array([[self._wait]], np.uint64)
        self._device.exchange({"s_wait_tdata": clocks}, {"m_wake_tdata": 1})

    def _places(self, offset: int, length: int) -> np.typing.NDArray[np.uint64]:
        size = self._parameters.word_bytes
        return np.arange(offset // size, (offset + length) // size, dtype=np.uint64)[:, np.newaxis]


@contextmanager
def open_simulated(
    parameters: MemoryParameters, simulator: str, timing: Timing | None = None
) -> Iterator[SimulatedSystem]:
    """The core, just out of reset, on `verilator` or `icarus`."""
    core, size, timing = design_of(parameters), SIZES[simulator], timing or Timing()
    wait = WAIT_CLOCKS + timing.latency + core.manifest["latency"] // 8
    with open_device(_with_memory(core, parameters, size, timing), simulator) as device:
        yield SimulatedSystem(parameters, device, size, wait)


def _with_memory(core: Design, parameters: MemoryParameters, size: int, timing: Timing) -> Design:
    """Streams load and fetch the memory's words, and wait for the interrupt."""
    width = parameters.bus_width
    inner = [port for port in core.ports if port.name.startswith(("m_axi", "irq"))]
    ports = [port for port in core.ports if port not in inner]
    streams = {
        "s_load": {"data": width, "user": 32},
        "s_fetch": {"data": 32},
        "m_word": {"data": width},
        "s_wait": {"data": 32},
        "m_wake": {"data": 8},
    }
    for prefix, fields in streams.items():
        is_input = prefix.startswith("s")
        for name, bits in (fields | {"valid": 1, "ready": 1}).items():
            inwards = is_input != (name == "ready")
            ports.append(Port(f"{prefix}_t{name}", "input" if inwards else "output", bits))
    constants = {"WIDTH": width, "WORDS": size // parameters.word_bytes, "BASE": BASE}
    constants |= {"RATE": round(256 * timing.words_per_clock), "LATENCY": timing.latency}
    name = f"{core.name}_system"
    lines = [
        f"module {name}({', '.join(f'{p.direction} [{p.width - 1}:0] {p.name}' for p in ports)});",
        *(f"  localparam {key} = {value};" for key, value in constants.items()),
        *(f"  wire [{port.width - 1}:0] {port.name};" for port in inner),
        f"  {core.name} core({', '.join(f'.{p.name}({p.name})' for p in core.ports)});",
        MEMORY,
        "endmodule\n",
    ]
    manifest = core.manifest | {"ports": plain(ports)}
    return replace(core, name=name, verilog=core.verilog + "\n".join(lines), manifest=manifest)
