"""Seconds for each command and its Python function, on a usual input and one ten times as large.

Cold is the first run with no compiled models and no builds. Warm is the next run. Python is the
same job repeated in one process, so without start-up and imports. All are processor seconds, with
those of child processes.
"""

import argparse
import contextlib
import io
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from PIL import Image

from hopcell.tools.cli.main import run
from hopcell.tools.console import print_table
from hopcell.tools.flow.cache import cache_root

# Each job has a place for its size, and that size's usual and large values.
JOBS = {
    "traffic --ports 16 --voq --slots {}": (100_000, 1_000_000),
    "traffic --ports 16 --window 8 --slots {}": (100_000, 1_000_000),
    "traffic --ports 4 --voq --backend verilator --slots {}": (5_000, 50_000),
    "solve poisson{}.toml": (128, 405),
    "solve heat{}.toml": (128, 405),
    "solve wave{}.toml": (128, 405),
    "import hotspot chip.flp power{}.ptrace --out chip.toml": (100, 1000),
    "filter noise{}.png --template fill-holes --out result.png": (512, 1620),
    "delay fit delays{}.csv --out delay.json": (3_000, 30_000),
    "delay predict delay.json delays{}.csv": (3_000, 30_000),
    "delay evaluate delays{}.csv": (3_000, 30_000),
    "delay watch delays{}.csv": (3_000, 30_000),
    "access train --out access.json --epochs {}": (100, 1000),
    "access simulate --arrival-rate 7 --runs {}": (200, 2000),
    "route path graph{}.gml --source 0 --target 19": (100, 1000),
    "route tree graph{}.gml --source 0 --terminals 3,7,11,15,19": (100, 1000),
    "route table graph{}.gml": (20, 200),
    "route balance graph{0}.gml --demands demands{0}.csv --assume-bandwidth 1000": (20, 200),
    "vectors scheduler --voq --out vectors --count {}": (1_000, 10_000),
    "generate scheduler --voq --ports {}": (4, 13),
    "generate cnn --video --template smooth --stages {}": (2, 20),
    "sim scheduler --voq --count {}": (600, 6000),
    "sim scheduler --voq --simulator icarus --count {}": (60, 600),
}
GRID = "grid = {{ size = [1, 1], cells = [{0}, {0}] }}\nboundary = {{ all = {{ value = 0 }} }}\n"


def write_inputs() -> None:
    rng = np.random.default_rng(7)
    for cells in 128, 405:
        Path(f"poisson{cells}.toml").write_text(GRID.format(cells) + "equation = { source = 1 }")
        start = 'time = { end = 0.01, initial = "sin(pi * x) * sin(2 * pi * y)" }'
        Path(f"heat{cells}.toml").write_text(GRID.format(cells) + start)
        wave = 'fields.u = { acceleration = "laplace(u)", initial = "sin(pi * x) * sin(pi * y)" }'
        Path(f"wave{cells}.toml").write_text(GRID.format(cells) + wave + "\ntime.end = 0.5")
    Path("chip.flp").write_text("core 0.005 0.01 0 0\ncache 0.005 0.01 0.005 0\n")
    for samples in 100, 1000:
        powers = rng.uniform(1, 20, (samples, 2))
        np.savetxt(f"power{samples}.ptrace", powers, "%.2f", header="core cache", comments="")
    for side in 512, 1620:
        Image.fromarray(rng.random((side, side)) < 0.5).save(f"noise{side}.png")
    for samples in 3_000, 30_000:
        np.savetxt(f"delays{samples}.csv", 20 + rng.exponential(3, samples), "%.2f")
    for nodes in 20, 100, 200, 1000:
        graph = nx.connected_watts_strogatz_graph(nodes, 4, 0.2, seed=7)
        nx.set_edge_attributes(graph, {e: int(rng.integers(1, 20)) for e in graph.edges}, "cost")
        nx.write_gml(graph, f"graph{nodes}.gml")
        pairs = [(node, (node + nodes // 3) % nodes, rng.integers(1, 50)) for node in range(20)]
        header = "source,target,demand"
        np.savetxt(f"demands{nodes}.csv", pairs, "%d", ",", header=header, comments="")


def processor_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def command_seconds(job: str) -> float:
    start = processor_seconds()
    command = [sys.executable, "-m", "hopcell.tools.cli", *job.split()]
    subprocess.run(command, check=True, capture_output=True)
    return processor_seconds() - start


def python_seconds(job: str) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        run(job.split())
        start = processor_seconds()
        run(job.split())
    return processor_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="Just the jobs that start with this.")
    parser.add_argument("--tiny", action="store_true", help="Just one quick job.")
    arguments = parser.parse_args()
    only = "import" if arguments.tiny else arguments.only
    jobs = {job: sizes for job, sizes in JOBS.items() if job.startswith(only)}
    programs = cache_root() / "programs"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(XDG_CACHE_HOME=scratch)
        cache_root().mkdir()
        (cache_root() / "programs").symlink_to(programs)
        write_inputs()
        rows = [["--help", "", "", f"{command_seconds('--help'):.2f}", "", "", ""]]
        for job, (usual, large) in jobs.items():
            small, big = job.format(usual), job.format(large)
            seconds = [command_seconds(small), command_seconds(small), python_seconds(small)]
            seconds += [command_seconds(big), python_seconds(big)]
            rows.append([job.format("N"), usual, *(f"{each:.2f}" for each in seconds)])
    print_table("Seconds", ("Job", "N", "cold", "warm", "Python", "×10", "×10 Python"), rows)


if __name__ == "__main__":
    main()
