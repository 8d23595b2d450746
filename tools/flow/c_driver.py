"""A core's driver in C99, which needs no operating system, no heap and no library.

A core keeps its driver as `driver.h` and `driver.c`, written for a core that is called `core`:
`core_start` and `CORE_STATUS` become `eye_start` and `EYE_STATUS` for one called `eye`. Neither
file has includes or guards. Both see the register offsets, the constants and `bus.h`.
"""

import re
from pathlib import Path

from hopcell.golden.spec.version import VERSION
from hopcell.tools.flow.core import Constant, Driver

BUS = Path(__file__).with_name("bus.h")

HEADER = """\
{banner}
#ifndef {prefix}_DRIVER_H
#define {prefix}_DRIVER_H

#include <stdint.h>

#include "{name}.h"

#ifdef __cplusplus
extern "C" {{
#endif

{bus}
{constants}
{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"""


def driver_texts(driver: Driver, name: str) -> dict[str, str]:
    """`NAME_driver.h` and `NAME_driver.c`, by file name."""

    def renamed(file: str) -> str:
        text = (driver.folder / file).read_text(encoding="utf-8")
        prefixes = {"core_": f"{name}_", "CORE_": f"{name.upper()}_"}
        return re.sub(r"\b(core_|CORE_)", lambda found: prefixes[found[0]], text)

    banner = f"/* The driver of {name}. Hopcell {VERSION}. SPDX-License-Identifier: BSD-2-Clause */"
    header = HEADER.format(
        banner=banner,
        name=name,
        prefix=name.upper(),
        bus=BUS.read_text(encoding="utf-8"),
        constants="".join(_definition(name, constant) for constant in driver.constants),
        declarations=renamed("driver.h"),
    )
    source = f'{banner}\n#include "{name}_driver.h"\n\n{renamed("driver.c")}'
    return {f"{name}_driver.h": header, f"{name}_driver.c": source}


def _definition(name: str, constant: Constant) -> str:
    value = constant.value
    text = (
        f"({value!r})" if isinstance(value, int | float) else f"{{{', '.join(map(repr, value))}}}"
    )
    return f"/* {constant.description} */\n#define {name.upper()}_{constant.name.upper()} {text}\n"
