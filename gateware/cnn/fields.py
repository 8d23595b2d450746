"""Fields of fixed-point formats as Amaranth layouts."""

from collections.abc import Mapping

from amaranth.lib.data import StructLayout

from hopcell.gateware.fixed import shape
from hopcell.golden.spec.fixed import Format


def layout(fields: Mapping[str, Format]) -> StructLayout:
    return StructLayout({name: shape(form) for name, form in fields.items()})
