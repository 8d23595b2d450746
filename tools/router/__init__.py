"""Topology readers, plots and commands of the router."""
