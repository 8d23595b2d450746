"""The AXI-Stream switch."""
