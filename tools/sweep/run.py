"""Running a sweep so that no finished point is lost or repeated."""

import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from hopcell.golden.spec.errors import check_range
from hopcell.golden.threads import core_count
from hopcell.tools.documents import json_text, plain
from hopcell.tools.files import job, reserve, write_texts
from hopcell.tools.sweep.plan import Point, read_plan
from hopcell.tools.sweep.report import Row, plot_rows, table_row, write_table
from hopcell.tools.sweep.workers import Outcome, Pool, dask_cluster, local_processes

# A point whose worker dies this many times is taken to be what kills it.
MAX_LOSSES = 3
# After this long without a result, ask whether the pool is still there.
CHECK_SECONDS = 3


@dataclass(frozen=True)
class Sweep:
    """`reused` of the `points` were finished before this run. A failed row has an `error`."""

    points: int
    reused: int
    failed: int
    table: Path
    plot: Path | None
    rows: list[Row]

    def report(self) -> dict[str, Any]:
        return dict(plain(self))


@job()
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
    jobs = core_count() if jobs is None else jobs
    check_range("jobs", jobs, 1, 1024)
    reserve(out / "results.csv")
    reserve(out / "results.png")
    files = {point.key: out / "points" / f"{point.key}.json" for point in points}
    outcomes: dict[str, Outcome] = {k: kept for k, file in files.items() if (kept := _kept(file))}
    reused = sum(point.key in outcomes for point in points)

    def keep(point: Point, outcome: Outcome) -> None:
        outcomes[point.key] = outcome
        if isinstance(outcome, dict):
            write_texts({files[point.key]: json_text(outcome)})
        progress(len(outcomes) / len(files))

    if waiting := list({p.key: p for p in points if p.key not in outcomes}.values()):
        (out / "points").mkdir(parents=True, exist_ok=True)
        with dask_cluster(cluster) if cluster else local_processes(min(jobs, len(waiting))) as pool:
            _run_all(waiting, pool, keep)

    rows = [table_row(point, outcomes[point.key]) for point in points]
    write_table(rows, out / "results.csv")
    finished = [row for row in rows if "error" not in row]
    plot = out / "results.png" if finished else None
    if plot:
        plot_rows(plan, finished, plot)
    else:  # An earlier run's plot would not show this table.
        (out / "results.png").unlink(missing_ok=True)
    return Sweep(len(rows), reused, len(rows) - len(finished), out / "results.csv", plot, rows)


def _kept(file: Path) -> dict[str, Any] | None:
    """A point's result from an earlier run, unless its file is missing or damaged."""
    with suppress(FileNotFoundError, ValueError):
        if isinstance(result := json.loads(file.read_bytes()), dict):
            return result
    return None


def _run_all(points: list[Point], pool: Pool, keep: Callable[[Point, Outcome], None]) -> None:
    done: SimpleQueue[tuple[Point, Future[Outcome]]] = SimpleQueue()
    losses: Counter[str] = Counter()

    def start(point: Point) -> None:
        pool.submit(point).add_done_callback(lambda future: done.put((point, future)))

    for point in points:
        start(point)
    unfinished = len(points)
    while unfinished:
        try:
            point, future = done.get(timeout=CHECK_SECONDS)
        except Empty:
            pool.check()
            continue
        try:
            outcome = future.result()
        except Exception as loss:  # Each kind of pool has its own errors for a lost worker.
            pool.check()
            losses[point.key] += 1
            if losses[point.key] < MAX_LOSSES:
                start(point)
                continue
            outcome = f"lost its worker {MAX_LOSSES} times: {loss}"
        keep(point, outcome)
        unfinished -= 1
