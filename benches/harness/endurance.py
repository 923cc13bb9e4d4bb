"""The measurements of memory under strain, and of what state and checkpoints cost."""

import math
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .engines import Bench
from .probes import MB, Figures
from .setup import call
from .watch import BenchError, failure, family, started, workers
from .workload import QUERIES

_STALL_SECONDS = 90
# At the rate of one short run. A long one goes up to four times as fast.
_CHECKPOINTED_SECONDS = 120


def _random(columns: str, rows: int, watermark: str = "") -> str:
    """The stream `s`. Its timestamps are 100 rows to a millisecond."""
    return (
        f"CREATE INPUT STREAM s ({columns}) {watermark} SOURCE RandomGen PROPERTIES "
        f"(seed = 1, totalNumber = {rows}, eventNumPerPeriod = 100, timeUnit = 'MILLISECONDS');\n"
    )


def _to_files(query: str, folder: Path, name: str = "results") -> str:
    sink = f"SINK FileOutput PROPERTIES (path = r'{folder / name}')"
    return f"CREATE OUTPUT STREAM {name} {sink}; INSERT INTO {name} {query};\n"


def _memory_until_done(bench: Bench, script: str, folder: Path) -> tuple[list[int], float]:
    """Runs a finite script. Gives its workers' memory, sampled while they run, and its own count of seconds."""
    log, samples = folder / "log", []
    with started(bench.stormcql("run", script, folder), log, bench.environment) as process:
        while process.poll() is None:
            samples.append(sum(worker.memory for worker in workers(process.pid).values()))
            time.sleep(0.1)
    seconds = re.search(r" 0 rejected, in ([\d.]+) s", log.read_text())
    if process.returncode != 0 or not seconds or not any(samples):
        raise failure("the run failed", log)
    return [sample for sample in samples if sample], float(seconds[1])


def stall(bench: Bench) -> Figures:
    """Nobody reads the output of an endless source. A worker that is silent for 10 s would fail the run."""
    folder = bench.scratch()
    script = f"SET topology.subprocess.timeout.secs = 10; {_random('n LONG, name STRING', 0)} SELECT n, name FROM s"
    with started(bench.stormcql("run", script, folder), folder / "log", bench.environment, piped=True) as process:
        assert process.stdout

        def sizes() -> tuple[int, int]:
            jvm = sum(it.memory for it in family(process.pid).values() if it.name == "java")
            return jvm, sum(worker.memory for worker in workers(process.pid).values())

        # More than the JVM's young generation, so that all of that has been touched.
        process.stdout.read(200 << 20)
        time.sleep(5)
        before = sizes()
        time.sleep(_STALL_SECONDS)
        after = sizes()
        if len(process.stdout.read(50 << 20)) < 50 << 20:
            raise failure("rows did not flow again", folder / "log")
        process.stdout.close()
        process.wait(60)
    return {
        f"Growth of the JVM while the sink stalls for {_STALL_SECONDS} s (MB)": (after[0] - before[0]) / MB,
        "Growth of the workers meanwhile (MB)": (after[1] - before[1]) / MB,
    }


def flat(bench: Bench) -> Figures:
    """A TUMBLE, a SESSION and a WITHIN read one stream, whose keys never repeat for long."""
    folder = bench.scratch()
    key = "n % 100 + tolong(at) DIV 1000 * 100"
    script = (
        _random("n LONG, at TIMESTAMP", 100_000_000, "WATERMARK at")
        + _to_files(f"SELECT count(*) FROM s[TUMBLE 1 SECOND] GROUP BY {key}", folder, "spans")
        + _to_files(f"SELECT count(*) FROM s[SESSION 1 SECOND PARTITION BY {key}] GROUP BY {key}", folder, "sessions")
        + _to_files("SELECT a.n FROM s(n < 500) a JOIN s(n < 500) b WITHIN 10 MILLISECONDS ON a.n = b.n + 1", folder)
    )
    samples, _ = _memory_until_done(bench, script, folder)
    tenth = len(samples) // 10
    return {
        "Workers' memory in the second tenth of 100M rows of TUMBLE, SESSION and WITHIN (MB)": (
            max(samples[tenth : 2 * tenth]) / MB
        ),
        "Workers' memory in the last tenth (MB)": max(samples[-tenth:]) / MB,
    }


def window(bench: Bench) -> Figures:
    def cost(held: int) -> tuple[int, float]:
        folder = bench.scratch()
        totals = "sum(n) AS total, min(n), max(n), count(DISTINCT n)"
        query = f"SELECT {totals} FROM s[ROWS {held} SLIDE] HAVING total < 0"
        samples, seconds = _memory_until_done(bench, _random("n LONG", 20_000_000) + _to_files(query, folder), folder)
        return max(samples), seconds

    small, large = cost(500_000), cost(5_000_000)
    return {
        "Memory for ten times the rows in a sliding window, 5M (×)": large[0] / small[0],
        "Time per row for that (×)": large[1] / small[1],
    }


def checkpoints(bench: Bench) -> Figures:
    """The tumbling totals would end within the default interval, so they read each file many times over."""
    query = QUERIES["tumble"]
    copies = math.ceil(_CHECKPOINTED_SECONDS / bench.run("stormcql", query, bench.data)[0].seconds)
    data = bench.repeated(copies)
    saving = replace(bench, settings=[*bench.settings, "stormcql.checkpoint.uri={scratch}/store"])
    # In this order, so that a machine that is getting faster or slower favours neither.
    runs = [it.run("stormcql", query, data) for it in (bench, saving, saving, bench)]
    if len({digest for _, digest in runs}) > 1:
        raise BenchError("checkpoints changed the results")
    seconds = [measurement.seconds for measurement, _ in runs]
    if min(seconds) < 20:
        raise BenchError(f"a run of {min(seconds):.0f} s is too short for two checkpoints")
    lost = 1 - (seconds[0] + seconds[3]) / (seconds[1] + seconds[2])
    return {"Throughput of the tumbling totals lost to checkpoints at the default interval (%)": 100 * lost}


def bursts(bench: Bench) -> Figures:
    """Huge results on a cluster whose Storm workers have the default heap, 768 MB. None may restart."""
    figures = {}
    folder = bench.scratch()
    with (folder / "keys.csv").open("w") as file:
        file.writelines(f"{n}\n" for n in range(5_000_000))
    (folder / "wide.csv").write_text(f"{'x' * 62}\n" * 4000)
    source = "CREATE INPUT STREAM {} (k STRING) SOURCE FileInput PROPERTIES (path = r'{}');"
    batch = "[ROWS 4000 BATCH]"
    jobs = {
        "a window closes 5M groups": (
            source.format("s", folder / "keys.csv"),
            "SELECT k, count(*) FROM s[RANGE 100000 DAYS BATCH] GROUP BY k",
            5_000_000,
        ),
        "a join turns 8,000 rows into 2 GB": (
            source.format("a", folder / "wide.csv") + source.format("b", folder / "wide.csv"),
            f"SELECT a.k, b.k FROM a{batch}, b{batch}",
            16_000_000,
        ),
    }
    with bench.cluster(folder) as (root, env):
        for what, (inputs, query, rows) in jobs.items():
            out = bench.scratch("bursts")
            call(bench.stormcql("submit", inputs + _to_files(query, out), folder), env)
            seen: set[int] = set()
            peak, deadline = 0, time.monotonic() + 600
            while _finished_rows(out / "results") < rows:
                members, tasks = family(root), workers(root)
                seen |= tasks.keys()
                peak = max([peak, *(members[task.parent].memory for task in tasks.values() if task.parent in members)])
                if seen != tasks.keys() or time.monotonic() > deadline:
                    raise failure(f"a worker ended, or the job did not, as {what}", folder / "log")
                time.sleep(0.5)
            if _finished_rows(out / "results") != rows:
                raise BenchError(f"there are too many rows when {what}")
            call([bench.setup.stormcql, "kill", "query", "--wait=0"], env)
            while workers(root):
                time.sleep(0.2)
            figures[f"Peak memory of the Storm worker as {what} (MB)"] = peak / MB
    bench.scratch("bursts")
    return figures


def _finished_rows(results: Path) -> int:
    """Counts only once no part is being written."""
    parts = list(results.glob("*"))
    if not parts or any(part.name.startswith(".") for part in parts):
        return 0
    counted = subprocess.run(["wc", "-l", *parts], capture_output=True, text=True, check=True)
    return int(counted.stdout.splitlines()[-1].split()[0])


ENDURANCE: dict[str, Callable[[Bench], Figures]] = {
    probe.__name__: probe for probe in (stall, flat, window, checkpoints, bursts)
}
