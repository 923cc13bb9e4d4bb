"""Ten million groups in a budget of 64 MiB, against the same groups in memory."""

import os
import time
from collections.abc import Callable
from dataclasses import replace

from .engines import Bench
from .probes import MB, Figures
from .watch import failure, started

# A prime, so that each pass over the groups is in no order.
_STRIDE = 7_919_003
_QUERIES = {
    "GROUP BY": "SELECT k, COUNT(*), SUM(v) FROM s GROUP BY k",
    "a window's totals": """SELECT k, COUNT(*), SUM(v) FROM TABLE(TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '1' HOUR))
        GROUP BY k, window_start, window_end""",
}
_SCRIPT = """
SET 'stormcql.state.memory' = '{memory}';
SET 'stormcql.state.directory' = '{folder}';
SET 'stormcql.checkpoint.uri' = '{store}';
CREATE TABLE s (k BIGINT, v BIGINT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts)
WITH ('connector' = 'filesystem', 'path' = '{rows}', 'format' = 'csv');
CREATE TABLE nowhere (k BIGINT, n BIGINT, total BIGINT) WITH ('connector' = 'blackhole');
INSERT INTO nowhere {query} HAVING COUNT(*) = 2 AND SUM(v) = 1;
"""


def spill(bench: Bench) -> Figures:
    """Each group has two rows, so the second finds it on disk. All tasks share one process, on the direct engine."""
    count = int(os.environ.get("STORMCQL_SPILL_GROUPS", "10000000"))
    rows = bench.scratch("spill") / "rows.csv"
    with rows.open("w") as file:
        # A group's values add up to 1 if it is one in a thousand. Only those leave the task.
        file.writelines(f"{n * _STRIDE % count},{int(n % 1000 == 0)},0\n" for n in range(count))
        file.writelines(f"{n * _STRIDE**2 % count},0,1\n" for n in range(count))

    def run(query: str, memory: str, has_checkpoints: bool) -> tuple[float, float]:
        folder = bench.scratch()
        store = folder / "store" if has_checkpoints else ""
        script = _SCRIPT.format(memory=memory, folder=folder, store=store, rows=rows, query=query)
        began = time.monotonic()
        with started(replace(bench, engine="direct").stormcql("run", script, folder), folder / "log", {}) as process:
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
        if f" {count // 1000:,} written" not in (folder / "log").read_text():
            raise failure("the results are not all there", folder / "log")
        return time.monotonic() - began, peak / MB

    figures = {}
    for name, query in _QUERIES.items():
        for has_checkpoints in (False, True):
            (whole, _), (spilled, peak) = (run(query, memory, has_checkpoints) for memory in ("8 GiB", "64 MiB"))
            what = f"{count / 1e6:g}M groups of {name} in 64 MiB" + (", with checkpoints" if has_checkpoints else "")
            figures[f"{what}: rows a second (million)"] = 2 * count / spilled / 1e6
            figures[f"{what}: speed against that in memory (×)"] = whole / spilled
            figures[f"{what}: peak memory (MB)"] = peak
    return figures


SPILL: dict[str, Callable[[Bench], Figures]] = {"spill": spill}
