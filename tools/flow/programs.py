"""Finding, installing and running the outside programs."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import WorkError
from hopcell.tools.console import note
from hopcell.tools.flow.cache import cached, entry_path, is_finished

# zlib and lz4 are for Verilator's FST waveforms.
CONDA_PACKAGES = ("verilator>=5.036", "iverilog>=12", "yosys>=0.60", "zlib", "lz4-c")


@dataclass(frozen=True)
class Need:
    """What makes a program on `PATH` suitable."""

    version_flag: str
    oldest: tuple[int, int]
    helpers: tuple[str, ...]


NEEDS = {
    "verilator": Need("--version", (5, 36), ("make", "g++")),  # cocotb 2 needs 5.036.
    "iverilog": Need("-V", (11, 0), ("vvp",)),
    "yosys": Need("-V", (0, 60), ("yosys-abc",)),
}


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    version: str
    origin: str
    # Goes first on `PATH`, so that the program finds the compiler that came with it.
    folder: Path | None = None

    @property
    def environment(self) -> dict[str, str]:
        paths = [str(self.folder)] * bool(self.folder) + os.get_exec_path()
        # A calling make's flags would reach Verilator's.
        return {**os.environ, "PATH": os.pathsep.join(paths), "MAKEFLAGS": ""}

    def run(self, arguments: Sequence[object], folder: Path, log: str) -> str:
        """Run in `folder` and return the output, which is also kept in the file `log`."""
        return run([*self.command, *arguments], folder, log, self.environment)


def locate(name: str) -> Program | None:
    """A suitable program on `PATH`, or else one that Hopcell has installed."""
    need = NEEDS[name]
    if (path := shutil.which(name)) and all(map(shutil.which, need.helpers)):
        program = _describe(name, Path(path), "PATH")
        if tuple(map(int, re.findall(r"\d+", program.version))) >= need.oldest:
            return program
    prefix = entry_path("programs", CONDA_PACKAGES)
    if is_finished(prefix):
        return _describe(name, prefix / "bin" / name, "conda-forge", prefix / "bin")
    return None


@cache
def require(name: str) -> Program:
    """The program that `locate` finds, after installing it from conda-forge if it finds none."""
    if program := locate(name):
        return program
    folder = cached("programs", CONDA_PACKAGES, _install) / "bin"
    return _describe(name, folder / name, "conda-forge", folder)


def yowasp(package: str, name: str) -> Program:
    """A program of a YoWASP package. It can reach only relative paths reliably."""
    from importlib.metadata import version

    call = f"import sys, {package} as p; sys.exit(p.run_{name.replace('-', '_')}(sys.argv[1:]))"
    return Program((sys.executable, "-c", call), version(package), package.replace("_", "-"))


@contextmanager
def running(
    command: Sequence[object], folder: Path, log: str, environment: Mapping[str, str], **more: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is killed with all its children when the block ends."""
    with (folder / log).open("wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
            **more,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(command: Sequence[object], folder: Path, log: str, environment: Mapping[str, str]) -> str:
    """Run to the end and return the output. A failure is a `WorkError` that quotes its cause."""
    with running(command, folder, log, environment) as process:
        if process.wait():
            raise failure(folder / log)
    return (folder / log).read_text(errors="replace")


def failure(log: Path) -> WorkError:
    """The error to raise for a program that left `log`, which is named after its step."""
    lines = log.read_text(errors="replace").strip().splitlines() or ["no output"]
    causes = [line for line in lines if re.search(r"\berror\b|Error:|%Warning", line, re.I)]
    return WorkError(f"{log.stem} failed: {(causes or lines[-1:])[0].strip()} (see {log})")


def _describe(name: str, path: Path, origin: str, folder: Path | None = None) -> Program:
    environment = Program((), "", origin, folder).environment
    asked = subprocess.run(
        [path, NEEDS[name].version_flag], capture_output=True, text=True, env=environment
    )
    version = re.search(r"\d+\.\d+", asked.stdout)
    return Program((str(path),), version[0] if version else "0", origin, folder)


def _install(prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    async def solve_and_install() -> None:
        machine = VirtualPackage.detect()
        records = await solve(["conda-forge"], CONDA_PACKAGES, virtual_packages=machine)
        await install(records, prefix, show_progress=False)

    note(f"Installing Verilator, Icarus Verilog and Yosys from conda-forge into {prefix} (once).")
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise WorkError(f"could not install the simulators from conda-forge: {cause}") from None
