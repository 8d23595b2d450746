"""Amaranth cores and the blocks they share."""
