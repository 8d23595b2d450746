"""Compiles a core's C driver, and runs it against the simulated core."""

import ctypes
import subprocess
from ctypes import CFUNCTYPE, c_uint32, c_void_p

from hopcell.golden.registers import RegisterPort
from hopcell.golden.spec.registers import WORD_BYTES
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.generate import generate

OK, WRONG_CORE, OUT_OF_RANGE, TIMED_OUT, FAULT = range(0, -5, -1)
STRICT = ("-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror")
READ = CFUNCTYPE(c_uint32, c_void_p, c_uint32)
WRITE = CFUNCTYPE(None, c_void_p, c_uint32, c_uint32)


class Bus(ctypes.Structure):
    _fields_ = (("read", READ), ("write", WRITE), ("context", c_void_p))


class CompiledDriver:
    """`driver.start(5)` calls `NAME_start(&bus, 5)`. Wrap other arguments than ints in ctypes.

    `more_c` is compiled with the driver, and its functions are called in the same way.
    """

    def __init__(self, parameters, name, folder, more_c=""):
        generate(parameters, name, folder)
        (folder / "user.c").write_text(f'#include "{name}_driver.h"\n{more_c}')
        sources = [f"{name}_driver.c", "user.c"]
        for command in (
            ["cc", "-std=c99", "-ffreestanding", "-shared", "-fPIC", "-o", f"{name}.so", *sources],
            ["c++", "-x", "c++", "-fsyntax-only", "user.c"],
        ):
            subprocess.run([*command, *STRICT], cwd=folder, check=True)
        self.library, self._name = ctypes.CDLL(str(folder / f"{name}.so")), name
        self._registers = entry_of(parameters).core.facts(parameters).registers

    def attach(self, device):
        """Let the driver's reads and writes reach `device`."""
        port, self._errors = RegisterPort(device, self._registers), []

        def access(context, offset, word=None):
            # ctypes would only print an exception, so it is kept for the caller.
            try:
                register = self._registers[offset // WORD_BYTES]
                if word is None:
                    return port[register.name]
                port[register.name] = ctypes.c_int32(word).value if register.signed else word
            except Exception as error:
                self._errors.append(error)
            return 0

        self._bus = Bus(READ(access), WRITE(access), None)
        return self

    def __getattr__(self, function):
        def call(*arguments):
            named = getattr(self.library, f"{self._name}_{function}")
            result = named(ctypes.byref(self._bus), *arguments)
            if self._errors:
                raise self._errors.pop(0)
            return result

        return call
