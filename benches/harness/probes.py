"""The measurements that are of stormcql alone. Each gives its figures by name."""

import math
import os
import resource
import select
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from . import many_files
from .engines import Bench
from .setup import call
from .watch import BenchError, Stopwatch, failure, started, workers
from .workload import QUERIES, Data, Query

Figures = dict[str, float]
MB = 1e6

_RATE, _WARM_SECONDS, _TIMED_SECONDS, _IDLE_SECONDS = 1000, 10, 10, 5
_CLUSTER_SECONDS = 40
_ECHO = """
SET stormcql.checkpoint.uri = "store";
SET stormcql.checkpoint.interval = "2 s";
CREATE INPUT STREAM pings (sent LONG) SOURCE ConsoleInput;
CREATE OUTPUT STREAM echoes SINK ConsoleOutput;
INSERT INTO echoes SELECT max(sent) FROM pings[ROWS 10 SLIDE];
"""


def _round_trips(pings: IO[bytes], echoes: IO[bytes], count: int) -> list[float]:
    """Sends rows at a steady rate, and gives the milliseconds until each came back."""
    began, sent, rest = time.monotonic(), 0, b""
    delays: list[float] = []
    while len(delays) < count:
        wait = began + sent / _RATE - time.monotonic() if sent < count else 120
        if select.select([echoes], [], [], max(wait, 0))[0] and (chunk := os.read(echoes.fileno(), 1 << 16)):
            now = time.monotonic_ns()
            *lines, rest = (rest + chunk).split(b"\n")
            delays += [(now - int(line)) / 1e6 for line in lines]
        elif sent < count:
            os.write(pings.fileno(), b"%d\n" % time.monotonic_ns())
            sent += 1
        else:
            raise BrokenPipeError
    return sorted(delays)


def latency(bench: Bench) -> Figures:
    """From the command's standard input, through a spout and two bolts, to its standard output."""
    folder = bench.scratch()
    with started(bench.stormcql("run", _ECHO, folder), folder / "log", bench.environment, piped=True) as process:
        assert process.stdin and process.stdout
        try:
            for count in (1, _RATE * _WARM_SECONDS, _RATE * _TIMED_SECONDS):
                delays = _round_trips(process.stdin, process.stdout, count)
        except BrokenPipeError:
            raise failure("rows did not come back", folder / "log") from None
        before = workers(process.pid)
        time.sleep(_IDLE_SECONDS)
        after = workers(process.pid)
        if not after or after.keys() != before.keys():
            raise failure("the workers were not found", folder / "log")
        process.stdin.close()
        process.wait(60)
    idle_cpu = sum(after[pid].cpu - before[pid].cpu for pid in after)
    return {
        "Latency at 1,000 rows a second, median (ms)": delays[len(delays) // 2],
        "Latency at 1,000 rows a second, p99 (ms)": delays[len(delays) * 99 // 100],
        f"CPU of {len(after)} idle workers together (% of a core)": 100 * idle_cpu / _IDLE_SECONDS,
        "Memory of the largest idle worker (MB)": max(worker.memory for worker in after.values()) / MB,
    }


def groups(bench: Bench) -> Figures:
    """A million groups, all open at once in one task."""
    count = 1_000_000
    data = Data(bench.scratch("groups"), {"bid": count})
    (data.folder / "bid").mkdir()
    # Line by line, since this process's peak memory would count as that of later probes' commands.
    with (data.folder / "bid/part-0.csv").open("w") as file:
        file.writelines(f"{n},1,{n},web,0\n" for n in range(count))
    query = replace(QUERIES["totals"], cql=QUERIES["totals"].cql + " PARALLEL 1")
    measurement, digest = bench.run("stormcql", query, data)
    if int(digest.split()[0]) != count:
        raise BenchError(f"a million groups gave {digest.split()[0]} rows")
    return {"Peak memory of a worker with a million open groups (MB)": measurement.peak_worker_memory / MB}


def scaling(bench: Bench) -> Figures:
    small, large = (bench.run("stormcql", QUERIES["tumble"], data)[0] for data in (bench.warm_up, bench.data))
    return {"Time for ten times the input (×)": large.seconds / small.seconds}


def stages(bench: Bench) -> Figures:
    """The tumbling totals, and the same through two subqueries that pass their rows on."""
    plain = QUERIES["tumble"]
    staged = replace(plain, cql=plain.cql.replace("FROM bid", "FROM (SELECT * FROM (SELECT * FROM bid) a)"))
    (before, expected), (after, digest) = (bench.run("stormcql", it, bench.data) for it in (plain, staged))
    if digest != expected:
        raise BenchError(f"the subqueries give {digest}, and the plain query {expected} (rows, checksum)")
    return {"CPU of the tumbling totals through two subqueries (×)": after.cpu_seconds / before.cpu_seconds}


def files(bench: Bench) -> Figures:
    """The worst of plain and gzip files, with and without checkpoints and event time."""
    seconds = many_files.measure(bench.setup.stormcql).values()
    return {"CPU for ten times the files, at most (×)": max(many / few for few, many in seconds)}


def truncation(bench: Bench) -> Figures:
    few, many = (many_files.truncation(bench.setup.stormcql, count) for count in (500, 5000))
    return {"CPU for a `copytruncate` of ten times the followed logs (×)": many / few}


@dataclass(frozen=True)
class _Calling(Query):
    declarations: str = ""

    def cql_script(self, data: Data, out: Path, broker: str = "") -> str:
        return self.declarations + super().cql_script(data, out, broker)


def function(bench: Bench) -> Figures:
    """A filter that calls a Java function for every bid. The time includes the start of its JVMs."""
    folder = bench.scratch("function")
    call(["javac", "-Xlint:all", "-Werror", "-d", folder / "classes", Path(__file__).with_name("Fee.java")])
    call(["jar", "cf", folder / "fee.jar", "-C", folder / "classes", "."])
    cql = "SELECT auction, price FROM bid WHERE fee(price, channel) % 123 = 0"
    in_sql = "CREATE FUNCTION fee(price LONG, channel STRING) AS (price / 10 + length(channel));"
    in_java = f"ADD JAR r'{folder / 'fee.jar'}'; CREATE FUNCTION fee AS 'Fee';"
    (_, expected), (measurement, digest) = (
        bench.run("stormcql", _Calling("function", "", cql, declarations=it), bench.data) for it in (in_sql, in_java)
    )
    if digest != expected or digest.startswith("0 "):
        raise BenchError(f"the function gives {digest} in Java, and {expected} in SQL (rows, checksum)")
    return {"Calls of a Java function (million a second)": bench.data.rows["bid"] / measurement.seconds / 1e6}


def cluster(bench: Bench) -> Figures:
    """The tumbling totals in local mode, and on ZooKeeper, Nimbus, a supervisor and two workers on this machine."""
    query, setup = QUERIES["tumble"], bench.setup
    data = bench.repeated(math.ceil(_CLUSTER_SECONDS / bench.run("stormcql", query, bench.data)[0].seconds))
    local, expected = bench.run("stormcql", query, data)
    folder = bench.scratch()
    results, log = folder / "results", folder / "log"
    checked = time.monotonic()

    def is_done() -> bool:
        nonlocal checked
        if time.monotonic() - checked < 1:
            return False
        checked = time.monotonic()
        parts = list(results.glob("*"))
        is_finished = len(parts) >= 2 and not any(part.name.startswith(".") for part in parts)
        return is_finished and all(time.time() - part.stat().st_mtime > 3 for part in parts)

    with bench.cluster(folder) as (root, env):
        stopwatch = Stopwatch(data.files("bid"), results)
        submit = bench.stormcql("submit", query.cql_script(data, results), folder)
        # Reading cannot begin until a worker's JVM is up, which is long after `submit` returns.
        call([*submit, "--set=streaming.storm.worker.number=2"], env)
        measurement = stopwatch.measure(root, is_done)
    if measurement is None or setup.digest(results) != expected:
        raise failure("the cluster's results differ from local mode's", log)
    totals = "Tumbling totals on a two-worker cluster"
    return {
        f"{totals} (million rows a second)": query.rows(data) / measurement.seconds / 1e6,
        f"{totals}, against local mode (×)": local.seconds / measurement.seconds,
        f"{totals}: the time that they take longer (s)": measurement.seconds - local.seconds,
    }


def direct_usage(bench: Bench, script: str, ending: str) -> resource.struct_rusage:
    """What a run on the direct engine takes. Its log must have these words."""
    folder = bench.scratch()
    with started(replace(bench, engine="direct").stormcql("run", script, folder), folder / "log", {}) as process:
        usage = os.wait4(process.pid, 0)[2]
    if ending not in (folder / "log").read_text():
        raise failure(f"the run did not end with “{ending}”", folder / "log")
    return usage


def width(bench: Bench) -> Figures:
    """One row through a TUMBLE. All that it costs is the marks, which cross every link between tasks."""
    row = bench.scratch("width") / "row.csv"
    row.write_text("0,a\n")
    figures = {}
    for tasks in (32, 64, 128):
        script = f"""SET streaming.common.parallel.number = {tasks};
            CREATE INPUT STREAM s (ts LONG, k STRING) WATERMARK ts SOURCE FileInput PROPERTIES (path = r'{row}');
            SELECT k, count(*) FROM s[TUMBLE 1 MINUTE] GROUP BY k"""
        usage = direct_usage(bench, script, "1 written")
        figures[f"CPU for one row at parallelism {tasks}, on the direct engine (s)"] = usage.ru_utime + usage.ru_stime
    return figures


def state_limit(bench: Bench) -> Figures:
    """Small groups, until `stormcql.state.maxBytes` stops the task. The input is a file that repeats no key."""
    rows = bench.scratch("state") / "rows.csv"
    with rows.open("w") as file:
        file.writelines(f"{n}\n" for n in range(2_000_000))
    figures = {}
    for aggregate, window in (("percentile(n, 0.5)", ""), ("count(DISTINCT n)", ""), ("min(n)", "[RANGE TODAY 0]")):
        script = f"""SET stormcql.state.maxBytes = {int(100 * MB)};
            CREATE INPUT STREAM s (n LONG) SOURCE FileInput PROPERTIES (path = r'{rows}');
            SELECT {aggregate} FROM s{window} GROUP BY n HAVING count(*) > 1"""
        peak = direct_usage(bench, script, "past stormcql.state.maxBytes").ru_maxrss * 1024
        figures[f"Peak memory of `{aggregate}` under a limit of 100 MB (MB)"] = peak / MB
    return figures


PROBES: dict[str, Callable[[Bench], Figures]] = {
    probe.__name__: probe
    for probe in (latency, groups, scaling, stages, files, truncation, function, cluster, width, state_limit)
}
