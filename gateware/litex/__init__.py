"""What joins a core to a LiteX system. It is written in Migen, and needs `hopcell[litex]`."""
