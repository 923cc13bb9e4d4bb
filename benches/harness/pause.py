"""What checkpoints cost the rows of a task that has a gigabyte of state."""

import json
import os
import select
import subprocess
import time
from collections.abc import Callable
from itertools import pairwise

from .engines import Bench
from .probes import MB, Figures
from .watch import failure, family, started

_GROUPS, _CHECKPOINTS, _INTERVAL_SECONDS = 10_000_000, 6, 10
# So 1% of the groups change between two checkpoints.
_RATE = _GROUPS // 100 // _INTERVAL_SECONDS
# A prime, so that the changes are spread over all the groups.
_STRIDE = 7_919_003
_SCRIPT = """
SET 'stormcql.checkpoint.uri' = 'store';
SET 'stormcql.checkpoint.interval' = '{interval}s';
SET 'stormcql.checkpoint.retain' = '100';
SET 'stormcql.state.memory' = '8GB';
CREATE TABLE stock (name STRING, sent BIGINT) WITH ('connector' = 'filesystem', 'path' = 'old.csv', 'format' = 'csv');
CREATE TABLE pings (name STRING, sent BIGINT) WITH ('connector' = 'ConsoleInput', 'format' = 'csv');
CREATE TABLE echoes (sent BIGINT, n BIGINT, total DOUBLE) WITH ('connector' = 'print');
INSERT INTO echoes
SELECT MAX(sent), COUNT(*), SUM(CAST(sent AS DOUBLE)) FROM (SELECT * FROM stock UNION ALL SELECT * FROM pings)
GROUP BY name HAVING MAX(sent) > 0;
"""


def _waits(process: "subprocess.Popen[bytes]", numbers: range) -> list[float]:
    """Changes these groups at a steady rate, and gives the milliseconds until each result came."""
    assert process.stdin and process.stdout
    began, sent, rest = time.monotonic(), 0, b""
    waits: list[float] = []
    while len(waits) < len(numbers):
        if select.select([process.stdout], [], [], 0.001)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 1 << 20)):
                raise BrokenPipeError
            now = time.monotonic_ns()
            *lines, rest = (rest + chunk).split(b"\n")
            waits += [(now - int(line[3 : line.index(b",")])) / 1e6 for line in lines if line.startswith(b"+")]
        due = numbers[sent : int((time.monotonic() - began) * _RATE)]
        now = time.monotonic_ns()
        process.stdin.write(b"".join(b"user-%08d,%d\n" % (n * _STRIDE % _GROUPS, now) for n in due))
        process.stdin.flush()
        sent += len(due)
    return sorted(waits)


def pause(bench: Bench) -> Figures:
    """One task loads the groups from a file. Then each row that changes one is timed on its way through."""
    folder = bench.scratch()
    with (folder / "old.csv").open("w") as file:
        # The last row's result says that all have been loaded.
        file.writelines(f"user-{n:08},{int(n == _GROUPS)}\n" for n in range(_GROUPS + 1))
    command = bench.stormcql("run", _SCRIPT.format(interval=_INTERVAL_SECONDS), folder)
    each = _RATE * _INTERVAL_SECONDS
    with started(command, folder / "log", bench.environment, piped=True) as process:
        assert process.stdout
        try:
            process.stdout.readline()
            _waits(process, range(2 * each))
            began = time.time() * 1000
            waits = _waits(process, range(2 * each, (2 + _CHECKPOINTS) * each))
        except BrokenPipeError:
            raise failure("rows did not come back", folder / "log") from None
        memory = max(it.memory for it in family(process.pid).values() if it.name != "java")
        manifests = [json.loads(path.read_text())["body"] for path in folder.glob("store/*/checkpoints/*/manifest")]
        files = [path.stat() for path in folder.glob("store/**/*") if path.is_file()]
    manifests = sorted((it for it in manifests if it["started_at"] > began), key=lambda it: it["started_at"])
    if len(manifests) < _CHECKPOINTS - 1:
        raise failure(f"only {len(manifests)} checkpoints were taken", folder / "log")
    ends = [it["completed_at"] / 1000 for it in manifests]
    written = max(sum(it.st_size for it in files if start < it.st_mtime <= end) for start, end in pairwise(ends))
    return {
        "Memory of a task with 10M groups, of which 1% change between checkpoints (MB)": memory / MB,
        "Their checkpoint (MB)": manifests[0]["bytes"] / MB,
        "The most that one checkpoint wrote of that (%)": 100 * written / manifests[0]["bytes"],
        "The way of a row through that task, p99 (ms)": waits[len(waits) * 99 // 100],
        "The slowest row's (ms)": waits[-1],
    }


PAUSE: dict[str, Callable[[Bench], Figures]] = {"pause": pause}
