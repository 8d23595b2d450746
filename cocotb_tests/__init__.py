"""cocotb benches that check generated Verilog against golden vectors."""
