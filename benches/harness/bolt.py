"""CqlQueryBolt beside Storm's BaseWindowedBolt, in one topology with the same spout."""

import json
import shutil
import subprocess

from .engines import Bench
from .probes import Figures
from .setup import call
from .watch import BenchError, failure, started
from .workload import BENCHES, ROOT

_BOLTS = {"cql": "CqlQueryBolt", "storm": "BaseWindowedBolt"}
# How many windows the bids fall into, and the ackers.
_CASES = (100, 0), (10, 0), (100, 1)
_PATIENCE_SECONDS = 600


def _class_path(bench: Bench) -> str:
    folder = bench.scratch("bolt")
    jars = f"{folder / 'stormcql.jar'}:{bench.setup.storm_home / 'lib/*'}"
    call([bench.setup.stormcql, "package", "--library", "-o", folder / "stormcql.jar"])
    lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
    call(["javac", *lint, "-cp", jars, "-d", folder, BENCHES / "bolt/WindowedTotals.java"])
    shutil.copy(ROOT / "storm-conf/local.yaml", folder / "storm.yaml")
    return f"{folder}:{jars}"


def _run(bench: Bench, class_path: str, *arguments: object) -> dict[str, float]:
    log = bench.scratch() / "log"
    java = ["java", "-Xmx3g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={log.parent}", "-cp", class_path]
    logging = f"-Dlog4j.configurationFile={ROOT / 'storm-conf/log4j2-local.xml'}"
    with started([*java, logging, "WindowedTotals", *map(str, arguments)], log) as process:
        try:
            process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise failure(f"the totals of {arguments} never came", log) from None
    printed = [line for line in log.read_text().splitlines() if line.startswith('{"rate"')]
    if not printed:
        raise failure(f"the totals of {arguments} failed", log)
    figures: dict[str, float] = json.loads(printed[0])
    return figures


def bolt(bench: Bench) -> Figures:
    """An open window costs what the live heap has grown by, and all the memory of the bolt's processes."""
    class_path, figures = _class_path(bench), {}
    for windows, ackers in _CASES:
        bids = max(2000, round(bench.data.rows["bid"] / windows, -3))
        runs = {name: _run(bench, class_path, kind, int(bids), windows, ackers) for kind, name in _BOLTS.items()}
        if len({run["checksum"] for run in runs.values()}) > 1:
            raise BenchError(f"the bolts' totals differ: {runs}")
        for name, run in runs.items():
            case = f"{name}, {bids:,.0f} bids a window{', with an acker' if ackers else ''}"
            figures[f"{case}: millions of tuples a second"] = run["rate"] / 1e6
            figures[f"{case}: memory for an open window (MB)"] = run["held"] / 1e6
            figures[f"{case}: peak memory, with the JVM (MB)"] = run["peak"] / 1e6
    return figures


BOLT = {"bolt": bolt}
