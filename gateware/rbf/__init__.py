"""The `rbf` core: a round-trip time in, a forecast out."""
