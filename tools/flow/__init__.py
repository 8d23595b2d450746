"""What every core gets: Verilog, vectors, simulation, proofs, and place and route."""
