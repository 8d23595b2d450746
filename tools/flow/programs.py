"""Finding, installing and running the outside programs."""

import hashlib
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from hopcell.golden.spec.errors import WorkError
from hopcell.tools.console import note
from hopcell.tools.flow.cache import PROGRAMS, cached, entry_path, hold, library_version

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
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        paths = [str(self.folder)] * bool(self.folder) + os.get_exec_path()
        # A calling make's flags would reach Verilator's.
        return {**os.environ, **self.variables, "PATH": os.pathsep.join(paths), "MAKEFLAGS": ""}

    def run(self, arguments: Sequence[object], folder: Path, log: str) -> str:
        """Run in `folder` and return the output, which is also kept in the file `log`."""
        return run([*self.command, *arguments], folder, log, self.environment)


def locate(name: str) -> Program | None:
    """A suitable program on `PATH`, or else one that Hopcell has installed."""
    need = NEEDS[name]
    if (path := shutil.which(name)) and all(map(shutil.which, need.helpers)):
        program = _versioned(name, Program((path,), "", "PATH"))
        if tuple(map(int, re.findall(r"\d+", program.version))) >= need.oldest:
            return program
    prefix = entry_path(PROGRAMS, CONDA_PACKAGES)
    return _installed(name, prefix) if hold(prefix) else None


@cache
def require(name: str) -> Program:
    """The program that `locate` finds, after installing it from conda-forge if it finds none."""
    return locate(name) or _installed(name, cached(PROGRAMS, CONDA_PACKAGES, _install))


def is_shell_safe(path: Path) -> bool:
    """Whether make, and programs that call others through a shell, can take `path` unquoted."""
    return not re.search(r"[^\w@%+,./-]", str(path))


def yowasp(package: str, name: str) -> Program:
    """A program of a YoWASP package. It can reach only relative paths reliably."""
    call = f"import sys, {package} as p; sys.exit(p.run_{name.replace('-', '_')}(sys.argv[1:]))"
    return Program(
        (sys.executable, "-c", call), library_version(package), package.replace("_", "-")
    )


@contextmanager
def running(
    command: Sequence[object],
    folder: Path,
    log: Path | str,
    environment: Mapping[str, str],
    **more: Any,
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


def run(
    command: Sequence[object], folder: Path, log: Path | str, environment: Mapping[str, str]
) -> str:
    """Run to the end and return the output. A failure is a `WorkError` that quotes its cause."""
    with running(command, folder, log, environment) as process:
        if process.wait():
            raise failure(folder / log)
    return (folder / log).read_text(errors="replace")


def failure(log: Path) -> WorkError:
    """The error to raise for a program that left `log`, which is named after its step."""
    lines = log.read_text(errors="replace").strip().splitlines() or ["no output"]
    causes = [
        line for line in lines if re.search(r"\berror\b|Error:|%Warning|not found", line, re.I)
    ]
    return WorkError(f"{log.stem} failed: {(causes or lines[-1:])[0].strip()} (see {log})")


def _installed(name: str, prefix: Path) -> Program:
    safe = _safe_name(prefix)
    program = Program((str(safe / "bin" / name),), "", "conda-forge", safe / "bin")
    # Left alone, these two would follow the link to find their own files.
    if not is_shell_safe(prefix.resolve()) and name == "verilator":
        root = {"VERILATOR_ROOT": str(safe / "share" / "verilator")}
        program = replace(program, command=(str(safe / "bin" / "verilator_bin"),), variables=root)
    elif not is_shell_safe(prefix.resolve()) and name == "iverilog":
        program = replace(program, command=(*program.command, f"-B{safe / 'lib' / 'ivl'}"))
    return _versioned(name, program)


def _safe_name(prefix: Path) -> Path:
    """`prefix`, or a link to it if its path has spaces. The link is made again when it is gone."""
    if is_shell_safe(prefix := prefix.resolve()):
        return prefix
    links = Path(f"/tmp/hopcell-{os.getuid()}")
    links.mkdir(0o700, exist_ok=True)
    status = links.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022 or not stat.S_ISDIR(status.st_mode):
        raise WorkError(f"{links} is not a private folder of yours; remove it")
    link = links / hashlib.sha256(bytes(prefix)).hexdigest()[:20]
    with suppress(FileExistsError):
        link.symlink_to(prefix)
    return link


def _versioned(name: str, program: Program) -> Program:
    command = [*program.command, NEEDS[name].version_flag]
    asked = subprocess.run(command, capture_output=True, text=True, env=program.environment)
    version = re.search(r"\d+\.\d+", asked.stdout)
    return replace(program, version=version[0] if version else "0")


def _install(prefix: Path) -> None:
    import asyncio

    from rattler import VirtualPackage, install, solve

    async def solve_and_install() -> None:
        machine = VirtualPackage.detect()
        records = await solve(["conda-forge"], CONDA_PACKAGES, virtual_packages=machine)
        await install(
            records, prefix, show_progress=False, alternative_target_prefix=_safe_name(prefix)
        )

    note(f"Installing Verilator, Icarus Verilog and Yosys from conda-forge into {prefix} (once).")
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise WorkError(f"could not install the simulators from conda-forge: {cause}") from None
