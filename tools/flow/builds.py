"""Compiling a design for Verilator or Icarus, and the command that runs cocotb on it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hopcell.golden.spec.errors import InputError, WorkError, check_known
from hopcell.golden.threads import core_count
from hopcell.tools.flow.cache import cached, entry_path, hold, library_version
from hopcell.tools.flow.design import TIMESCALE, Design
from hopcell.tools.flow.programs import Program, is_shell_safe, require, run
from hopcell.tools.flow.simulators import SIMULATORS

WAVE_SUFFIXES = (".vcd", ".fst")
CLOCK_LOOP = Path(__file__).with_name("clock_loop.cpp")
LIBRARY = "libcore.so"
ICARUS_STANDARD = "-g2005"

# One compilation of the model serves both cocotb's program and the clock loop's library. The
# library keeps its own C++ runtime, since Python may have loaded an older one.
MAKEFILE = f"""include Vtop.mk
{LIBRARY}: clock_loop.o $(VK_GLOBAL_OBJS) Vtop__ALL.a
\t$(LINK) -shared -o $@ $^ -pthread $(PRIVATE_RUNTIME)
"""
PRIVATE_RUNTIME = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL"
MAKE_FLAGS = ["OPT_FAST=-O1", "OPT_GLOBAL=-O1"]
MAKE_FLAGS += [f"PRIVATE_RUNTIME={PRIVATE_RUNTIME}"] if sys.platform == "linux" else []
VERILATOR_FLAGS = (
    *("--cc", "--exe", "--vpi", "-Mdir", ".", "--prefix", "Vtop", "-o", "bench", "-O3"),
    *("-Wno-fatal", "--x-assign", "fast", "--timescale", "1ns/1ps"),
    *("--output-split", "60000", "--output-split-cfuncs", "2000"),
    *("-CFLAGS", "-fPIC -DVL_VALUE_STRING_MAX_WORDS=2048"),
    *("-LDFLAGS", "-Lcocotb -Wl,-rpath-link,cocotb -lcocotbvpi_verilator"),
)


@dataclass(frozen=True)
class Launch:
    """How to start a cocotb test module on a compiled design."""

    command: list[str]
    environment: dict[str, str]


def cocotb_launch(design: Design, simulator: str, module: str, waves: str = "") -> Launch:
    """Compile if need be. With `waves`, a suffix, the run leaves the file `waves.SUFFIX`."""
    import find_libpython
    from cocotb_tools import config

    check_known("simulator", simulator, SIMULATORS)
    if waves and waves not in WAVE_SUFFIXES:
        raise InputError(f"a waveform file must end in {' or '.join(WAVE_SUFFIXES)}")
    if not (libpython := find_libpython.find_libpython()):
        raise WorkError("cocotb needs Python's shared library, and this Python has none")
    settings = {
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [str(config.libs_dir), os.environ.get("LD_LIBRARY_PATH")])
        ),
        "COCOTB_TOPLEVEL": design.name,
        "COCOTB_TEST_MODULES": f"hopcell.cocotb_tests.{module}",
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # Saves importing and running pytest's rewriter.
        "TOPLEVEL_LANG": "verilog",
    }
    if simulator == "verilator":
        command = [str(verilator_build(design, waves) / "bench")]
        command += ["--trace", "--trace-file", f"waves{waves}"] if waves else []
        return Launch(command, {**os.environ, **settings, "COCOTB_TRUST_INERTIAL_WRITES": "1"})
    iverilog = require("iverilog")
    vvp = shutil.which("vvp", path=iverilog.environment["PATH"])
    command = [str(vvp), "-n", "-m", config.lib_entry("vpi", "icarus")]
    command += [str(_icarus_build(iverilog, design, waves) / "bench.vvp")]
    return Launch([*command, f"-{waves[1:] or 'none'}"], {**os.environ, **settings})


def verilator_build(design: Design, waves: str = "", *, library_only: bool = False) -> Path:
    """A folder with cocotb's program `bench` and, without waves, the clock loop's library.

    With `library_only` no signal is exposed to cocotb, which makes a small design quicker.
    """
    verilator = require("verilator")
    flags = [*VERILATOR_FLAGS, *{"": [], ".vcd": ["--trace"], ".fst": ["--trace-fst"]}[waves]]
    if waves == ".fst" and verilator.folder:
        flags += ["-CFLAGS", f"-I{verilator.folder.parent / 'include'}"]
    tools = (verilator.command, verilator.version, library_version("cocotb"), flags, MAKE_FLAGS)
    listed = [f"{'CLOCK' if p.is_clock else 'PORT'}({p.name})\n" for p in design.ports]
    # The clock loop pulses only `aresetn`, and leaves a port's own reset released.
    listed += [f"core->top->{p.name} = 1;\n" for p in design.ports[2:] if p.is_reset]
    sources = {
        "design.v": design.logic,
        "ports.h": "".join(listed),
        "both.mk": MAKEFILE,
        CLOCK_LOOP.name: CLOCK_LOOP.read_text(),
        # Exposing only the top module leaves Verilator free to optimise the rest.
        "public.vlt": f'`verilator_config\npublic_flat_rw -module "{design.name}" -var "*"\n',
    }
    arguments = [*flags, "--top-module", design.name, "public.vlt", "design.v", "cocotb_main.cpp"]
    products = ["bench"] if waves else ["bench", LIBRARY]
    if library_only:
        sources["public.vlt"], products = "`verilator_config\n", [LIBRARY]

    def build(out: Path) -> None:
        with work_folder(out) as work:
            for name, text in sources.items():
                (work / name).write_text(text, encoding="utf-8")
            _add_cocotb(work)
            run(
                [*verilator.command, *arguments], work, out / "verilator.log", verilator.environment
            )
            _make(verilator, tools, products, work, out / "compile.log")
            for product in products:
                shutil.move(work / product, out / product)

    return cached("verilator", (sources, tools), build)


@contextmanager
def work_folder(near: Path) -> Iterator[Path]:
    """A scratch folder that make will work in."""
    choices = near.resolve(), Path(tempfile.gettempdir()).resolve(), Path("/tmp")
    with tempfile.TemporaryDirectory("", "hopcell-", next(filter(is_shell_safe, choices))) as name:
        yield Path(name)


def _add_cocotb(work: Path) -> None:
    """Copied and linked in, because make cannot take paths with spaces."""
    from cocotb_tools import config

    shutil.copy(config.share_dir / "lib" / "verilator" / "verilator.cpp", work / "cocotb_main.cpp")
    (work / "cocotb").symlink_to(config.libs_dir)


def _make(verilator: Program, tools: object, products: list[str], work: Path, log: Path) -> None:
    # Verilator's own runtime is most of a small build, and the same for every design.
    runtime = entry_path("runtime", tools)
    objects = list(runtime.glob("*.o")) if hold(runtime) else []
    make = ["make", "-f", "both.mk", f"-j{core_count()}", *MAKE_FLAGS]
    make += [f"--assume-old={Path(shutil.copy(path, work)).name}" for path in objects]
    run([*make, *products], work, log, verilator.environment)
    cached("runtime", tools, lambda kept: [shutil.copy(o, kept) for o in work.glob("verilated*.o")])


def _icarus_build(iverilog: Program, design: Design, waves: str) -> Path:
    dump = f'initial begin $dumpfile("waves{waves}"); $dumpvars(0, {design.name}); end'
    # The timescale is for a user's file that has none, since cocotb's clock needs one.
    source = f"{TIMESCALE}module hopcell_waves; {dump if waves else ''} endmodule\n{design.logic}\n"
    is_systemverilog = design.source and design.source.suffix.lower() == ".sv"
    flags = ["-g2012" if is_systemverilog else ICARUS_STANDARD, "-o", "bench.vvp"]
    flags += ["-s", design.name, "-s", "hopcell_waves", "design.v"]

    def build(folder: Path) -> None:
        (folder / "design.v").write_text(source, encoding="utf-8")
        iverilog.run(flags, folder, "iverilog.log")
        (folder / "design.v").unlink()

    return cached("icarus", (source, flags, iverilog.command, iverilog.version), build)
