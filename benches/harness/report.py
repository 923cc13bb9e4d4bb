"""Turns measurements into the tables and the chart."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from html import escape
from itertools import compress
from pathlib import Path
from statistics import geometric_mean, median

from .nexmark import NEXMARK, SUITES
from .watch import Measurement
from .workload import QUERIES

NAMES = {"stormcql": "stormcql", "flink": "Flink SQL", "java": "Java topology", "loop": "Rust loop, one core"}
_COLOURS = {"stormcql": "#1f6fb2", "flink": "#e08a1e", "java": "#8a56a8", "loop": "#b8bec6"}
_BEGIN, _END = "<!-- begin: written by benches/run -->", "<!-- end: written by benches/run -->"


@dataclass
class Results:
    conditions: str
    rows: dict[str, int] = field(default_factory=dict)
    # By query, and then by engine.
    runs: dict[str, dict[str, list[Measurement]]] = field(default_factory=dict)
    figures: dict[str, list[float]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(paths: list[Path]) -> "Results":
        """A later file replaces what an earlier one has for the same query and engine."""
        results = Results("")
        for saved in (json.loads(path.read_text()) for path in paths):
            results.conditions = results.conditions or saved["conditions"]
            if results.conditions != saved["conditions"]:
                raise ValueError(f"the files were made under different conditions, such as: {saved['conditions']}")
            results.figures |= saved["figures"]
            for query, engines in saved["runs"].items():
                if results.rows.setdefault(query, saved["rows"][query]) != saved["rows"][query]:
                    raise ValueError(f"{query} was run on inputs of different sizes")
                for engine, runs in engines.items():
                    results.runs.setdefault(query, {})[engine] = [Measurement(**run) for run in runs]
        return results

    def rates(self, query: str) -> dict[str, float]:
        """Each engine's median, in millions of rows a second."""
        engines = self.runs[query]
        seconds = {engine: median(run.seconds for run in engines[engine]) for engine in NAMES if engine in engines}
        return {engine: self.rows[query] / taken / 1e6 for engine, taken in seconds.items()}

    def ratio(self, query: str, peer: str) -> float | None:
        rates = self.rates(query)
        return rates["stormcql"] / rates[peer] if {"stormcql", peer} <= rates.keys() else None


def _table(header: list[str], rows: list[list[str]], labels: int) -> str:
    """The first columns are labels, and the others figures."""
    widths = [max(len(row[index]) for row in [header, *rows]) for index in range(len(header))]
    rule = ["-" * width if index < labels else "-" * (width - 1) + ":" for index, width in enumerate(widths)]

    def line(row: list[str]) -> str:
        cells = [cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        return "| " + " | ".join(cells) + " |"

    return "\n".join(map(line, [header, rule, *rows]))


def _shown(number: float | None, suffix: str = "") -> str:
    return "" if number is None else f"{number:.{2 if number < 10 else 1}f}{suffix}"


def _range(numbers: list[float]) -> str:
    return f"{_shown(min(numbers))} to {_shown(max(numbers))}" if len(numbers) > 1 else ""


def _against_flink(results: Results, what: str, queries: list[str]) -> list[str]:
    ratios = [ratio for query in queries if query in results.runs and (ratio := results.ratio(query, "flink"))]
    if not ratios:
        return []
    mean = f"the geometric mean of {len(ratios)} queries against Flink SQL is {geometric_mean(ratios):.2f}×"
    return [f"{what}, {mean}, and the least is {min(ratios):.2f}×."]


def _nexmark(results: Results) -> list[str]:
    def cells(name: str) -> list[str]:
        if name not in results.runs:
            return ["", "", "", ""]
        rates, runs = results.rates(name), results.runs[name]
        turns = zip(runs.get("stormcql", []), runs.get("flink", []), strict=False)
        ratios = _range([theirs.seconds / ours.seconds for ours, theirs in turns])
        ratio = _shown(results.ratio(name, "flink"), "×")
        return [_shown(rates.get("stormcql")), _shown(rates.get("flink")), ratio, ratios]

    rows = [
        [files.name.removeprefix("nexmark-"), files.about, *cells(files.name), *cells(kafka.name)]
        for files, kafka in zip(*SUITES.values(), strict=True)
        if {files.name, kafka.name} & results.runs.keys()
    ]
    header = ["Query", "What it does", "From files", "Flink", "Ratio", "Range", "From Kafka", "Flink", "Ratio", "Range"]
    filled = [any(row[index] for row in rows) for index in range(len(header))]
    header, *rows = [list(compress(row, filled)) for row in [header, *rows]]
    parts = ["Nexmark, in millions of events a second:", _table(header, rows, 2)] if rows else []
    for what, suite in zip(("From files", "From Kafka"), SUITES.values(), strict=True):
        parts += _against_flink(results, what, [query.name for query in suite])
    return parts


def tables(results: Results) -> str:
    speeds, costs = [], []
    for query, engines in results.runs.items():
        rates = results.rates(query)
        ratios = [_shown(results.ratio(query, peer), "×") for peer in ("flink", "java")]
        if query in NEXMARK:
            continue
        speeds.append([query, QUERIES[query].about, *(_shown(rates.get(engine)) for engine in NAMES), *ratios])
        for engine in rates:
            seconds = [run.seconds for run in engines[engine]]
            cpu = median(run.cpu_seconds for run in engines[engine])
            memory = median(run.peak_memory for run in engines[engine]) / 1e6
            # Flink's JVM still has the pages that earlier jobs touched.
            peak = "" if engine == "flink" else f"{memory:,.0f}"
            figures = [str(len(seconds)), _shown(median(seconds)), _range(seconds), f"{cpu:.2f}", peak]
            costs.append([query, NAMES[engine], f"{results.rows[query]:,}", *figures])
    parts = [results.conditions, *_nexmark(results)]
    if speeds:
        header = ["Query", "What it does", *NAMES.values(), "Against Flink", "Against Java"]
        parts += ["Millions of input rows a second, in the median:", _table(header, speeds, 2)]
    parts += _against_flink(results, "Over flat rows", list(QUERIES))
    if results.figures:
        ours = [[name, str(len(runs)), _shown(median(runs)), _range(runs)] for name, runs in results.figures.items()]
        parts.append(_table(["stormcql alone", "Runs", "Median", "Range"], ours, 1))
    if costs:
        header = ["Query", "Engine", "Rows", "Runs", "Seconds", "Range", "CPU seconds", "Peak memory (MB)"]
        parts.append(_table(header, costs, 2))
    return "\n\n".join(parts) + "\n"


def chart(results: Results) -> str:
    """A bar for each query and engine, on one scale."""
    width, left, bar, gap = 860, 300, 13, 12
    queries = [query for query in results.runs if query in QUERIES]
    top = max(rate for query in queries for rate in results.rates(query).values())
    scale = (width - left - 50) / top

    def text(x: float, y: float, words: str, extra: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{escape(words)}</text>'

    shapes = [text(12, 22, "Millions of input rows a second", ' font-size="15" font-weight="bold"')]
    for index, (engine, name) in enumerate(NAMES.items()):
        x = left + index * 125
        shapes += [f'<rect x="{x}" y="12" width="12" height="12" fill="{_COLOURS[engine]}"/>', text(x + 17, 22, name)]
    y = 44
    for query in queries:
        rates = results.rates(query)
        label = f"{query}: {QUERIES[query].about}"
        shapes.append(text(left - 8, y + len(rates) * bar / 2 + 3, label, ' text-anchor="end"'))
        for engine, rate in rates.items():
            length = math.ceil(rate * scale)
            shapes.append(f'<rect x="{left}" y="{y}" width="{length}" height="{bar - 1}" fill="{_COLOURS[engine]}"/>')
            shapes.append(text(left + length + 4, y + 10, _shown(rate), ' font-size="10"'))
            y += bar
        y += gap
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {y}" width="{width}" height="{y}"',
            ' font-family="sans-serif" font-size="11" fill="#222">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def write_docs(results: Results, page: Path) -> None:
    page.with_suffix(".svg").write_text(chart(results))
    figures = f"{_BEGIN}\n![Rows a second of each query and engine]({page.stem}.svg)\n\n{tables(results)}{_END}"
    page.write_text(re.sub(f"{_BEGIN}.*{_END}", lambda _: figures, page.read_text(), flags=re.DOTALL))
