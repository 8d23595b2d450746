"""Running a sweep so that no finished point is lost or repeated."""

import json
import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from hopcell.golden.spec.errors import check_range
from hopcell.tools.documents import json_text
from hopcell.tools.files import write_texts
from hopcell.tools.sweep.plan import Point, read_plan
from hopcell.tools.sweep.report import Row, plot_rows, table_row, write_table
from hopcell.tools.sweep.workers import Outcome, Submit, dask_cluster, local_processes

# A point that loses its worker this often is taken to be the cause.
MAX_LOSSES = 3


@dataclass(frozen=True)
class Sweep:
    """`reused` of the `points` were finished before this run. A failed row has an `error`."""

    points: int
    reused: int
    failed: int
    table: Path
    plot: Path | None
    rows: list[Row]


def run_sweep(
    path: Path | str,
    out: Path | str | None = None,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Sweep:
    """Run the points of a sweep file that the folder `out` does not hold yet.

    Local workers are new processes, so a script must call this under `if __name__ == "__main__"`.
    """
    plan, points = read_plan(Path(path))
    out = Path("out", Path(path).stem) if out is None else Path(out)
    jobs = (os.cpu_count() or 1) if jobs is None else jobs
    check_range("jobs", jobs, 1, 1024)
    files = {point.key: out / "points" / f"{point.key}.json" for point in points}
    outcomes: dict[str, Outcome] = {
        key: json.loads(file.read_bytes()) for key, file in files.items() if file.exists()
    }
    reused = sum(point.key in outcomes for point in points)

    def keep(point: Point, outcome: Outcome) -> None:
        outcomes[point.key] = outcome
        if isinstance(outcome, dict):
            write_texts({files[point.key]: json_text(outcome)})
        progress(len(outcomes) / len(files))

    if waiting := list({p.key: p for p in points if p.key not in outcomes}.values()):
        (out / "points").mkdir(parents=True, exist_ok=True)
        with (
            dask_cluster(cluster) if cluster else local_processes(min(jobs, len(waiting))) as submit
        ):
            _run_all(waiting, submit, keep)

    rows = [table_row(point, outcomes[point.key]) for point in points]
    write_table(rows, out / "results.csv")
    finished = [row for row in rows if "error" not in row]
    plot = out / "results.png" if finished else None
    if plot:
        plot_rows(plan, finished, plot)
    return Sweep(len(rows), reused, len(rows) - len(finished), out / "results.csv", plot, rows)


def _run_all(points: list[Point], submit: Submit, keep: Callable[[Point, Outcome], None]) -> None:
    done: SimpleQueue[tuple[Point, Future[Outcome]]] = SimpleQueue()
    losses: Counter[str] = Counter()

    def start(point: Point) -> None:
        submit(point).add_done_callback(lambda future: done.put((point, future)))

    for point in points:
        start(point)
    unfinished = len(points)
    while unfinished:
        point, future = done.get()
        try:
            outcome = future.result()
        except Exception as loss:  # Each kind of pool has its own errors for a lost worker.
            losses[point.key] += 1
            if losses[point.key] < MAX_LOSSES:
                start(point)
                continue
            outcome = f"lost its worker {MAX_LOSSES} times: {loss}"
        keep(point, outcome)
        unfinished -= 1
