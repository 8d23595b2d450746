"""Delay logs, the `delay` commands and the flow's view of the `rbf` core."""
