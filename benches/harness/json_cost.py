"""What reading JSON costs, beside DuckDB's batch query and the parsers of other crates."""

import resource
from collections.abc import Callable
from dataclasses import replace

from .engines import Bench, load
from .probes import Figures, direct_usage
from .setup import call
from .watch import BenchError
from .workload import QUERIES

_TOTALS = """
import sys, duckdb
duckdb.sql("SET threads = 1")
duckdb.sql(f'''COPY (
    SELECT date_time // 10000 * 10000, auction, count(*), sum(price), max(price)
    FROM read_json('{sys.argv[1]}/*', format = 'newline_delimited', columns = {{
        auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', channel: 'VARCHAR', date_time: 'BIGINT'}})
    GROUP BY 1, 2) TO '{sys.argv[2]}/totals.csv' (HEADER false)''')
"""


def _cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def duckdb(bench: Bench) -> Figures:
    """The tumbling totals from files of JSON. Neither engine's start counts."""
    ours, expected = bench.run("stormcql", QUERIES["json"], bench.data)
    python, out = str(bench.setup.duckdb), bench.scratch()
    theirs = _cpu_seconds([python, "-c", _TOTALS, str(bench.data.folder / "json"), str(out)])
    theirs -= _cpu_seconds([python, "-c", "import duckdb; duckdb.sql('SELECT 1').fetchall()"])
    if (digest := bench.setup.digest(out)) != expected:
        raise BenchError(f"DuckDB's totals are {digest}, and stormcql's {expected} (rows, checksum)")
    return {"CPU of the tumbling totals from JSON, against DuckDB on one thread (×)": ours.cpu_seconds / theirs}


def parsers(bench: Bench) -> Figures:
    """Reading the files, and each bid's five values. stormcql's figure is that of a whole run of one task."""
    folder, bids = bench.data.folder / "json", bench.data.rows["bid"]
    load(bench.data.files("json"))
    unmet = "auction + bidder + price + date_time < 0 AND channel = ''"
    query = replace(QUERIES["json"], cql=f"SELECT price FROM bid WHERE {unmet}", event_time=False, source_tasks=1)
    usage = direct_usage(bench, query.cql_script(bench.data, bench.scratch("parsers")), f"{bids:,} rows read")
    seconds = {"stormcql": usage.ru_utime + usage.ru_stime}
    for crate in ("serde_json", "simd-json", "sonic-rs"):
        seconds[f"`{crate}`"] = _cpu_seconds([str(bench.setup.tools), "parse", crate, str(folder)])
    return {f"CPU to read a bid's JSON with {name} (ns)": 1e9 * taken / bids for name, taken in seconds.items()}


JSON_COST: dict[str, Callable[[Bench], Figures]] = {"duckdb": duckdb, "parsers": parsers}
