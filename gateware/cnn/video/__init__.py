"""The video core: a chain of templates between two AXI4-Stream video ports."""
