"""The queries of nexmark.toml, each from files and from Kafka, as one script for both engines."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from .workload import BENCHES, FLINK_SETTINGS, Data, Query, kafka_options, set_statements

_TABLES = tomllib.loads((BENCHES / "nexmark.toml").read_text())
_PRICE_BANDS = ("price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000")


def _counts(counted: re.Match[str]) -> str:
    """`{*}` counts bids, and `{column}` that column's values: in all, and in each band of prices."""
    count, name = ("COUNT(*)", "bids") if counted[1] == "*" else (f"COUNT(DISTINCT {counted[1]})", counted[1] + "s")
    banded = [f"{count} FILTER (WHERE {band}) AS {name}_{number}" for number, band in enumerate(_PRICE_BANDS)]
    return ", ".join([f"{count} AS all_{name}", *banded])


@dataclass(frozen=True)
class Nexmark(Query):
    folders: str = ""

    def cql_script(self, data: Data, out: Path, broker: str = "") -> str:
        return self.flink_script(data, out, broker, {})

    def flink_script(self, data: Data, out: Path, broker: str, settings: dict[str, str]) -> str:
        assert self.sql
        store = {"execution.checkpointing.dir": f"file://{out}-checkpoints"}
        files = f"'connector' = 'filesystem', 'format' = 'json', 'path' = '{data.folder / 'events'}'"
        tables: str = _TABLES["tables"].format(source=kafka_options(data, broker) if self.kafka else files)
        into = f"'connector' = 'filesystem', 'path' = '{out}', 'format' = "
        if self.folders:
            sink = f"PARTITIONED BY ({self.folders}) WITH ({into}'csv')"
        else:
            sink = f"WITH ({into}'debezium-json')" if data.is_warm_up else "WITH ('connector' = 'blackhole')"
        query = re.sub(r"\{(\*|\w+)\}", _counts, self.sql)
        head = set_statements(FLINK_SETTINGS | _TABLES["settings"] | store | settings)
        return f"{head}{tables}CREATE TABLE results {sink} AS {query};\n"


def _suite(name: str, kafka: bool) -> list[Query]:
    return [
        Nexmark(f"{name}-{query}", streams=("events",), kafka=kafka, discards=True, peer_heap="12g", **fields)
        for query, fields in _TABLES["queries"].items()
    ]


SUITES = {"nexmark": _suite("nexmark", kafka=False), "nexmark-kafka": _suite("nexmark-kafka", kafka=True)}
NEXMARK = {query.name: query for suite in SUITES.values() for query in suite}
