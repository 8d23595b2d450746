"""The types that the flow's functions take."""

from collections.abc import Sequence
from pathlib import Path

from hopcell.golden.spec.cnn.array import ArrayParameters
from hopcell.golden.spec.cnn.cell import CellParameters
from hopcell.golden.spec.cnn.live import LiveParameters
from hopcell.golden.spec.cnn.memory import MemoryParameters
from hopcell.golden.spec.cnn.template import Template
from hopcell.golden.spec.cnn.template_parameters import TemplateParameters
from hopcell.golden.spec.cnn.video import VideoParameters
from hopcell.golden.spec.fnn.core import FnnParameters
from hopcell.golden.spec.rbf import RbfParameters
from hopcell.golden.spec.router import RouterParameters
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.golden.spec.scheduler.window import WindowParameters
from hopcell.golden.spec.switch import SwitchParameters

SchedulerParameters = WindowParameters | VoqParameters
CnnParameters = (
    ArrayParameters
    | TemplateParameters
    | CellParameters
    | VideoParameters
    | LiveParameters
    | MemoryParameters
)
CoreParameters = (
    SchedulerParameters
    | SwitchParameters
    | CnnParameters
    | RbfParameters
    | FnnParameters
    | RouterParameters
)
SingleValue = int | float | bool | str | Path | Template
FlagValue = SingleValue | Sequence[SingleValue] | None
