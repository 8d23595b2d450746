"""The switch core in the flow, and its long runs."""
