"""`hopcell access`, `hopcell reproduce fnn` and the `fnn` core in the flow."""
