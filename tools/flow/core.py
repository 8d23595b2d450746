"""What the flow needs to know about a core."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, cast

from hopcell.golden.beats import Exchange
from hopcell.golden.spec.board import Feedback
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.registers import Register

P = TypeVar("P")


def allow_unused_components() -> None:
    """Silence Amaranth's warning, for components built only to ask for their ports or latency."""
    from amaranth.hdl import UnusedElaboratable

    warnings.simplefilter("ignore", UnusedElaboratable)


@dataclass(frozen=True)
class Flag:
    """A keyword of `choose`, and so an option of every command that takes a core.

    `kind` is `int`, `float`, `str`, `Path` for a file to read, or `bool` for a switch. The value
    of a `repeated` flag is a tuple.
    """

    name: str
    kind: type
    help: str
    choices: Sequence[str] = ()
    repeated: bool = False


@dataclass(frozen=True)
class Facts:
    """What a core's header and manifest say about it."""

    summary: str
    latency: int
    formats: Mapping[str, Format]
    # `clocks_per_decision` or `updates_per_clock`, which `synth` reports. Tests check both this
    # and the latency in simulation.
    rate: Mapping[str, float]
    registers: Sequence[Register] = ()
    # Anything else that a receiver needs, such as scale factors. It goes in the manifest.
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Floorplan:
    """Where cells go on one `device`: nextpnr's sites by submodule, then by type of cell."""

    device: str
    sites: Mapping[str, Mapping[str, Sequence[str]]]
    # For nextpnr: each option, and then its value.
    flags: Sequence[str] = ()

    @property
    def options(self) -> dict[str, str]:
        return dict(zip(self.flags[::2], self.flags[1::2], strict=True))


@dataclass(frozen=True)
class Constant:
    """A macro of a C driver: a number, or the initialiser of an array. No text of a user's."""

    name: str
    description: str
    value: int | float | Sequence[int | float]


@dataclass(frozen=True)
class Driver:
    """A C driver: the `folder` that holds `driver.h` and `driver.c`, and what they need to know."""

    folder: Path
    constants: Sequence[Constant] = ()


class Core(ABC, Generic[P]):
    """One kind of hardware, built from a frozen dataclass of parameters `P`.

    Import Amaranth and Numba inside the methods that need them, so that cached builds start fast.
    """

    parameters: type[P]
    # The module in `hopcell.cocotb_tests` that holds the bench.
    bench: ClassVar[str]
    flags: ClassVar[Sequence[Flag]] = ()
    presets: ClassVar[Sequence[str]] = ("small",)
    # The `count` of the vectors that `sim` runs, and of those kept in `golden/vectors`.
    sim_count: ClassVar[int] = 200
    kept_count: ClassVar[int] = 32
    # nextpnr's placer on ECP5.
    placer: ClassVar[str] = "heap"
    # Raise it when the same parameters and inputs give other outputs, so that stored vectors are
    # known to be out of date.
    revision: ClassVar[int] = 1

    @abstractmethod
    def preset(self, name: str) -> P:
        """The parameters of one of `presets`."""

    def customise(self, base: P, flags: Mapping[str, Any]) -> P:
        """Apply the `flags` that the user gave. By default each sets the field of its name."""
        return cast(P, replace(cast(Any, base), **flags))

    def upgrade(self, stored: dict[str, Any], revision: int | None) -> dict[str, Any]:
        """Parameters from a manifest, vectors or a config, in today's keys.

        `revision` is that of the core that wrote them, or None for a config, which does not say.
        """
        return stored

    @abstractmethod
    def component(self, parameters: P) -> Any:
        """The Amaranth `wiring.Component`, in the `sync` domain."""

    @abstractmethod
    def facts(self, parameters: P) -> Facts: ...

    @abstractmethod
    def vectors(self, parameters: P, count: int, seed: int) -> list[Exchange]:
        """`count` cases from the golden model, starting from reset. Integer arithmetic only."""

    def companions(self, parameters: P, name: str) -> Mapping[str, str]:
        """More files for `generate` to write, by file name."""
        return {}

    def driver(self, parameters: P) -> Driver | None:
        """The C driver of a core with registers. `c_driver.py` says how to write one."""
        return None

    def circuit(self, parameters: P) -> P:
        """The same for all parameters that differ only in what a host can write at run time."""
        return parameters

    def feedback(self, parameters: P) -> Feedback | None:
        """For a cellular array, how a pass feeds the next. Its board then gets a serial link."""
        return None

    def floorplan(self, parameters: P) -> Floorplan | None:
        """What `synth` pins before it places, and `generate` hands to the receiver."""
        return None

    def proofs(self, parameters: P) -> Mapping[str, Any]:
        """Amaranth components for `prove`, by property name.

        Each has free inputs and an output `holds` that must be 1 in every clock.
        """
        return {}
