"""What comes with a self-contained solver: its memory images and a plain Verilog bench."""

from hopcell.golden.beats import Beats, to_integers
from hopcell.golden.cnn.resident import image_frame, resident_exchange
from hopcell.golden.spec.cnn.array import ArrayParameters, Resident

BENCH = """\
// Solves twice: from the memory's first contents, and after loading {name}_cells.hex.
// Run it in this folder: iverilog -g2005 -o bench {name}_tb.v {name}.v && vvp bench
`timescale 1ns / 1ps
module {name}_tb;
  localparam BEATS = {beats};
  localparam [31:0] PASSES = {passes}, THRESHOLD = {threshold};
  localparam real OFFSET = {offset!r}, SCALE = {scale!r};

  reg aclk = 0, aresetn = 0;
  always #5 aclk = !aclk;

  reg [{cell_bits}-1:0] cells[0:BEATS-1];
  reg [{result_bits}-1:0] expected[0:BEATS-1];
  integer orders = 0, sent = 0, received = 0, mismatches = 0;
  wire order_ready, cell_ready, status_valid, result_valid;
  wire [71:0] status;
  wire [{result_bits}-1:0] result;
  wire order_valid = aresetn && orders < 2, cell_valid = aresetn && sent < BEATS;
  wire load = orders == 1;

  {name} solver (
      .aclk(aclk), .aresetn(aresetn),
      .s_axis_run_tdata({{6'd0, 1'b1, load, THRESHOLD, PASSES}}),
      .s_axis_run_tvalid(order_valid), .s_axis_run_tready(order_ready),
      .s_axis_tdata(cells[sent % BEATS]), .s_axis_tvalid(cell_valid), .s_axis_tready(cell_ready),
      .m_axis_status_tdata(status), .m_axis_status_tvalid(status_valid),
      .m_axis_status_tready(1'b1),
      .m_axis_tdata(result), .m_axis_tlast(), .m_axis_tvalid(result_valid), .m_axis_tready(1'b1)
  );

  initial begin
    $readmemh("{name}_cells.hex", cells);
    $readmemh("{name}_result.hex", expected);
    #42 aresetn = 1;
  end

  always @(posedge aclk) if (aresetn) begin
    if (order_valid && order_ready) orders <= orders + 1;
    if (cell_valid && cell_ready) sent <= sent + 1;
    if (status_valid)
      $display("passes %0d, residual %0d, saturated %0d", status[31:0], status[63:32], status[64]);
    if (result_valid) begin
      if (result !== expected[received % BEATS]) mismatches <= mismatches + 1;
      if (received % BEATS == {middle})
        $display("beat {middle} starts with %g", OFFSET + SCALE * $signed(result[{width}-1:0]));
      received <= received + 1;
    end
    if (received == 2 * BEATS) begin
      if (mismatches == 0) $display("PASS");
      else $display("FAIL: %0d mismatches", mismatches);
      $finish;
    end
  end
endmodule
"""


def resident_files(parameters: ArrayParameters, resident: Resident, name: str) -> dict[str, str]:
    frame = image_frame(parameters, resident)
    exchange, _ = resident_exchange(parameters, resident, frame, load=True, read=True)
    cells, result = exchange.send["s_axis_tdata"], exchange.expect["m_axis_tdata"]
    cell_bits, result_bits = (-(-parameters.lanes * bits // 8) * 8 for bits in parameters.lane_bits)
    planes, rows, _ = resident.shape
    row_beats = len(cells) // (planes * rows)
    bench = BENCH.format(
        **vars(resident),
        name=name,
        beats=len(cells),
        cell_bits=cell_bits,
        result_bits=result_bits,
        width=parameters.width,
        middle=(planes // 2 * rows + rows // 2) * row_beats + row_beats // 2,
    )
    return {
        f"{name}_cells.hex": _hex(cells, cell_bits),
        f"{name}_result.hex": _hex(result, result_bits),
        f"{name}_tb.v": bench,
    }


def _hex(beats: Beats, bits: int) -> str:
    return "".join(f"{value:0{bits // 4}x}\n" for value in to_integers(beats))
