"""An array behind an AXI4 master, which runs whole jobs from memory."""
