"""The command line, and the order of the runs."""

import argparse
import contextlib
import itertools
import os
import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from . import report
from .bolt import BOLT
from .changes import CHANGES
from .endurance import ENDURANCE
from .engines import Bench
from .flink import Flink
from .json_cost import JSON_COST
from .nexmark import NEXMARK, SUITES
from .parsing import PARSING
from .pause import PAUSE
from .probes import PROBES
from .setup import STORM_VERSION, Setup, call, leave_the_network, say
from .spill import SPILL
from .watch import BenchError, Measurement
from .workload import QUERIES, ROOT, Query

_ALONE = PROBES | JSON_COST | CHANGES | PARSING | ENDURANCE | PAUSE | SPILL | BOLT


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description="Benchmarks stormcql beside its peers.")
    add, known = parser.add_argument, [*SUITES, *QUERIES, *_ALONE]
    names = f"{', '.join(known)}, or one such as nexmark-q5; NAME:3 runs it three times (default: all)"
    add("names", nargs="*", metavar="NAME", help=names)
    add("--engines", default=",".join(report.NAMES), help="default: %(default)s")
    add("--events", type=int, default=20_000_000, help="Nexmark events, of which 92%% are bids (default: %(default)s)")
    add("--nested-events", type=int, default=5_000_000, help="for the Nexmark suites (default: %(default)s)")
    add("--repeats", type=int, default=1, help="default: %(default)s")
    add("--stormcql", type=Path, metavar="BINARY", help="default: a release build of this checkout")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for stormcql; {scratch} is an empty folder")
    add("--flink-set", action="append", default=[], metavar="KEY=VALUE", help="a setting for Flink")
    add("--direct", action="store_true", help="run stormcql without Storm, as for profiling")
    add("--work", type=Path, default=ROOT / "target/bench", help="for jars, data and results (default: target/bench)")
    add("--prepare", action="store_true", help="only build, fetch and generate")
    add("--save", type=Path, metavar="JSON", help="default: results.json in the work folder")
    add("--report", type=Path, nargs="+", metavar="JSON", help="run nothing, and report these saved results")
    add("--write-docs", action="store_true", help="put the tables and the chart into docs/performance.md")
    options = parser.parse_args()
    counted = [re.fullmatch(r"(.*?)(?::([1-9]\d*))?", name) for name in options.names or known]
    options.names = {it[1]: int(it[2] or options.repeats) for it in counted if it}
    options.engines = options.engines.split(",")
    if unknown := {*options.names} - {*known, *NEXMARK} | {*options.engines} - {*report.NAMES}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if min(options.events, options.nested_events) < 10_000 or options.repeats < 1:
        parser.error("it takes at least 10000 events and 1 repeat")
    return options


def _conditions(options: argparse.Namespace) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    engine = "the direct engine" if options.direct else f"Storm {STORM_VERSION} in local mode"
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, {memory:.0f} GiB; "
        f"{call(['java', '--version']).splitlines()[0]}; {engine}; "
        f"{options.events:,} flat events, and {options.nested_events:,} nested ones"
        f"{''.join(f'; {setting}' for setting in options.set + options.flink_set)}."
    )


def _compare(bench: Bench, query: Query, engines: list[str], results: report.Results) -> None:
    """The engines take turns, so that a slow spell of the machine falls on all of them."""
    digests: dict[str, str] = {}
    runs: dict[str, list[Measurement]] = {}
    results.rows[query.name] = query.rows(bench.data)
    for engine in engines:
        measurement, digest = bench.run(engine, query, bench.data)
        say(
            f"{query.name:8} {engine:9} {measurement.seconds:6.2f} s, {measurement.cpu_seconds:6.2f} s of CPU; {digest}"
        )
        digests[digest] = engine
        if not query.by_clock and (len(digests) > 1 or digest.startswith("0 ")):
            raise BenchError(f"the results of {query.name} are empty or differ (rows, checksum): {digests}")
        runs.setdefault(engine, []).append(measurement)
    results.runs |= {query.name: runs} if runs else {}
    if len(runs) == 1:
        say(f"{query.name:8} ran on one engine only, so its results are unchecked")


@contextlib.contextmanager
def _going_on(name: str, flink: Flink, failed: list[str]) -> Iterator[None]:
    """One failure is not to cost the rest of a long run."""
    try:
        yield
    except BenchError as error:
        say(f"error: {error}")
        failed.append(name)
        # Its job may still be running.
        flink.close()


def _run(options: argparse.Namespace) -> report.Results:
    named = SUITES | {name: [query] for name, query in (QUERIES | NEXMARK).items()}
    queries = {query: repeats for name, repeats in options.names.items() for query in named.get(name, [])}
    setup = Setup(options.work, options.stormcql)
    # Each of these fetches on first use, which it cannot do from a private network.
    needs = {engine for query in queries for engine in query.engines if engine in options.engines} & {"flink", "java"}
    needs |= options.names.keys() & {"duckdb"}
    for need in sorted(needs | {"storm_home"} | ({"kafka", "flink"} if any(it.kafka for it in queries) else set())):
        getattr(setup, need)
    bench = Bench(setup, Flink(setup), *setup.data(options.events, nested=False), options.set)
    bench.flink_settings = dict(setting.split("=", 1) for setting in options.flink_set)
    bench.engine = "direct" if options.direct else "storm"
    benches = {False: bench}
    if any(query.name in NEXMARK for query in queries):
        data, warm_up = setup.data(options.nested_events, nested=True)
        benches[True] = replace(bench, data=data, warm_up=warm_up)
    results = report.Results(_conditions(options))
    if options.prepare:
        return results
    is_private = leave_the_network()
    failed: list[str] = []
    try:
        for (is_nested, on_kafka), group in itertools.groupby(queries, lambda it: (it.name in NEXMARK, it.kafka)):
            alike = list(group)
            with benches[is_nested].kafka(alike[0]) if on_kafka else contextlib.nullcontext():
                for query in alike:
                    engines = [engine for engine in query.engines if engine in options.engines] * queries[query]
                    with _going_on(query.name, bench.flink, failed):
                        _compare(benches[is_nested], query, engines, results)
        bench.flink.close()
        for name in [name for name, repeats in options.names.items() if name in _ALONE for _ in range(repeats)]:
            if name in ("cluster", "bursts") and not is_private:
                say(f"{name:8} is left out: its daemons need a private network, which takes root")
                continue
            # A child's ru_maxrss starts from its parent's peak, so forget what the last probe held here.
            Path("/proc/self/clear_refs").write_text("5")
            with _going_on(name, bench.flink, failed):
                for figure, value in _ALONE[name](bench).items():
                    say(f"{name:8} {figure}: {value:.2f}")
                    results.figures.setdefault(figure, []).append(value)
    finally:
        bench.flink.close()
        results.save(options.save or setup.work / "results.json")
    if failed:
        raise BenchError(f"{', '.join(failed)} failed; the other results are saved")
    return results


def main() -> int:
    options = _options()
    # So that what has been started is ended.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        results = report.Results.load(options.report) if options.report else _run(options)
    except (BenchError, OSError, ValueError) as error:
        say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    print(report.tables(results), end="")
    if options.write_docs:
        report.write_docs(results, ROOT / "docs/performance.md")
    return 0
