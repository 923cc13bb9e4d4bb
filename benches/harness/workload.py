"""The queries of queries.toml, made into whole scripts for each engine."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent.parent
ROOT = BENCHES.parent
_TABLES = tomllib.loads((BENCHES / "queries.toml").read_text())
FLINK_SETTINGS: dict[str, str] = _TABLES["flink"]
# Those of Flink's settings that stormcql takes too.
_SHARED_SETTINGS = ("parallelism.default", "table.local-time-zone")


@dataclass(frozen=True)
class Data:
    """A generated folder, with a folder of files for each stream."""

    folder: Path
    rows: dict[str, int]
    is_warm_up: bool = False

    @property
    def topic(self) -> str:
        return self.folder.name

    def files(self, stream: str) -> list[Path]:
        return sorted((self.folder / stream).iterdir())


@dataclass(frozen=True)
class Query:
    name: str
    about: str
    cql: str = ""
    flink: str | None = None
    sql: str | None = None
    streams: tuple[str, ...] = ("bid",)
    peers: tuple[str, ...] = ()
    event_time: bool = False
    json: bool = False
    kafka: bool = False
    # The measured run's rows may go nowhere. Those of the warm-up are compared instead.
    discards: bool = False
    by_clock: bool = False
    chaining: bool = False
    source_tasks: int = 2
    peer_heap: str = "3g"

    @property
    def engines(self) -> list[str]:
        return ["stormcql", *(["flink"] if self.flink or self.sql else []), *self.peers]

    def rows(self, data: Data) -> int:
        return sum(data.rows[stream] for stream in self.streams)

    def files(self, data: Data) -> list[Path]:
        return [path for stream in (["json"] if self.json else self.streams) for path in data.files(stream)]

    def cql_script(self, data: Data, out: Path, broker: str = "") -> str:
        if self.sql:
            settings = set_statements({key: FLINK_SETTINGS[key] for key in _SHARED_SETTINGS})
            return settings + self._sql_statements(data, out, broker)
        statements = [
            'SET "streaming.common.parallel.number" = "2"',
            'SET "streaming.operator.timezone" = "UTC"',
            *(['SET "stormcql.chaining" = "true"'] if self.chaining else []),
        ]
        for stream in self.streams:
            source = f"CsvSerDe SOURCE FileInput PROPERTIES (path = r'{data.folder / stream}')"
            if self.json:
                source = f"JsonSerDe SOURCE FileInput PROPERTIES (path = r'{data.folder / 'json'}')"
            if self.kafka:
                source = (
                    f"JsonSerDe SOURCE KafkaInput PROPERTIES (brokers = '{broker}', "
                    f"topic = '{data.topic}', startFrom = 'earliest', bounded = true)"
                )
            watermark = "WATERMARK date_time" if self.event_time else ""
            statements.append(
                f"CREATE INPUT STREAM {stream} ({_TABLES['streams'][stream]}) {watermark}\n"
                f"  SERDE {source} PARALLEL {self.source_tasks}"
            )
        statements += [
            f"CREATE OUTPUT STREAM results SERDE CsvSerDe SINK FileOutput PROPERTIES (path = r'{out}')",
            f"INSERT INTO results {self.cql}",
        ]
        return ";\n".join(statements) + ";\n"

    def flink_script(self, data: Data, out: Path, broker: str, settings: dict[str, str]) -> str:
        return set_statements(FLINK_SETTINGS | settings) + self._sql_statements(data, out, broker)

    def _sql_statements(self, data: Data, out: Path, broker: str) -> str:
        statements = []
        for stream in self.streams:
            columns = _TABLES["streams"][stream].replace("LONG", "BIGINT")
            if self.event_time:
                columns += ", ts AS TO_TIMESTAMP_LTZ(date_time, 3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND"
            else:
                columns += ", arrived AS PROCTIME()"
            source = _csv_files(data.folder / stream)
            if self.json:
                source = f"'connector' = 'filesystem', 'format' = 'json', 'path' = '{data.folder / 'json'}'"
            if self.kafka:
                source = kafka_options(data, broker)
            statements.append(f"CREATE TABLE {stream} ({columns}) WITH ({source})")
        statements.append(f"CREATE TABLE results WITH ({_csv_files(out)}) AS {self.sql or self.flink}")
        return ";\n".join(statements) + ";\n"


def set_statements(settings: dict[str, str]) -> str:
    return "".join(f"SET '{key}' = '{value}';\n" for key, value in settings.items())


def kafka_options(data: Data, broker: str) -> str:
    return (
        f"'connector' = 'kafka', 'format' = 'json', 'topic' = '{data.topic}', "
        f"'properties.bootstrap.servers' = '{broker}', 'properties.max.poll.records' = '10000', "
        "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'"
    )


def _csv_files(folder: Path) -> str:
    return f"'connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}'"


def _query(name: str) -> Query:
    fields = dict(_TABLES["queries"][name])
    fields = _TABLES["queries"].get(fields.pop("like", None), {}) | fields
    for key in ("streams", "peers"):
        if key in fields:
            fields[key] = tuple(fields[key])
    return Query(name=name, **fields)


QUERIES = {name: _query(name) for name in _TABLES["queries"]}
