"""A generated core's flat Verilog ports, and the valid/ready channels that they form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Port:
    name: str
    direction: Literal["input", "output"]
    width: int

    @property
    def is_clock(self) -> bool:
        """`aclk`, or a port's own clock such as `s00_axis_aclk`."""
        return self.name == "aclk" or self.name.endswith("_aclk")

    @property
    def is_reset(self) -> bool:
        """`aresetn`, or a port's own reset such as `s00_axis_aresetn`."""
        return self.name == "aresetn" or self.name.endswith("_aresetn")


@dataclass(frozen=True)
class Channel:
    """Ports that share a prefix and a handshake, such as `s_axis_t` or `s_axil_aw`."""

    prefix: str
    is_input: bool
    payload: tuple[Port, ...]

    @property
    def width(self) -> int:
        return sum(port.width for port in self.payload)

    @property
    def valid(self) -> str:
        return f"{self.prefix}valid"

    @property
    def ready(self) -> str:
        return f"{self.prefix}ready"


def channels(ports: Sequence[Port]) -> list[Channel]:
    """The channels among `ports`, in port order."""
    found = []
    for valid in ports:
        prefix = valid.name.removesuffix("valid")
        if prefix != valid.name:
            handshake = (valid.name, f"{prefix}ready")
            # `s_axis_table_tdata` is not of the channel `s_axis_t`.
            own = [p for p in ports if re.fullmatch(rf"{prefix}[a-z]+", p.name)]
            payload = [p for p in own if p.name not in handshake and not p.is_clock]
            found.append(Channel(prefix, valid.direction == "input", tuple(payload)))
    return found
