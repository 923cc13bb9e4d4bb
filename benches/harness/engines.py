"""Runs one query once on one engine."""

import contextlib
import os
import shutil
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .flink import Flink, peer_jvm
from .setup import Setup, call, say
from .watch import Command, Measurement, Stopwatch, failure, started
from .workload import BENCHES, ROOT, Data, Query


@dataclass(frozen=True)
class Broker:
    address: str = ""
    folder: Path = Path()

    def segments(self, data: Data) -> list[Path]:
        return sorted(self.folder.glob(f"data/{data.topic}-[0-9]/*.log"))


@dataclass
class Bench:
    setup: Setup
    flink: Flink
    data: Data
    # A tenth as much. The JVM peers run it first, unmeasured, to have their code compiled.
    warm_up: Data
    settings: Sequence[str] = ()
    flink_settings: dict[str, str] = field(default_factory=dict)
    engine: str = "storm"
    broker: Broker = Broker()

    def scratch(self, name: str = "run") -> Path:
        """An empty folder. The last run's script, log and results stay there."""
        folder = self.setup.work / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder

    @property
    def environment(self) -> dict[str, str]:
        return {"STORM_HOME": str(self.setup.storm_home)}

    def stormcql(self, subcommand: str, script: str, folder: Path) -> list[str | Path]:
        (folder / "query.cql").write_text(script)
        settings = [f"--set={setting.replace('{scratch}', str(folder))}" for setting in self.settings]
        engine = [f"--engine={self.engine}"] if subcommand == "run" else []
        return [self.setup.stormcql, subcommand, folder / "query.cql", *settings, *engine]

    def _command(self, engine: str, query: Query, data: Data, folder: Path) -> Command:
        if engine == "stormcql":
            return self.stormcql("run", query.cql_script(data, folder / "results", self.broker.address), folder)
        if engine == "loop":
            return [self.setup.tools, "loop", query.name, data.folder / "bid", folder / "results"]
        shutil.copy(ROOT / "storm-conf/local.yaml", folder / "storm.yaml")
        logging = f"-Dlog4j.configurationFile={ROOT / 'storm-conf/log4j2-local.xml'}"
        folders = [self.warm_up.folder / "bid", folder / "warm-up", data.folder / "bid", folder / "results"]
        java = [*peer_jvm(query.peer_heap, folder), logging, "-cp", f"{folder}:{self.setup.java}"]
        return [*java, "Topologies", query.name, *folders]

    def _start_flink(self, query: Query, data: Data, out: Path) -> int:
        script = out.with_suffix(".sql")
        script.write_text(query.flink_script(data, out, self.broker.address, self.flink_settings))
        return self.flink.start(script, query.peer_heap)

    def run(self, engine: str, query: Query, data: Data) -> tuple[Measurement, str]:
        """Gives what the run took, and the digest of its results."""
        folder = self.scratch()
        log = folder / "log"
        if engine == "flink":
            self._start_flink(query, self.warm_up, folder / "warm-up")
            self.flink.is_done(wait=None)
        elif query.discards:
            script = query.cql_script(self.warm_up, folder / "warm-up", self.broker.address)
            call(self.stormcql("run", script, folder), self.environment)
        digest = self.setup.digest(folder / "warm-up") if query.discards else ""
        shutil.rmtree(folder / "warm-up", ignore_errors=True)
        # What earlier runs have left unwritten would hold up this one's checkpoints.
        os.sync()
        inputs = self.broker.segments(data) if query.kafka else query.files(data)
        load(inputs)
        stopwatch = Stopwatch(inputs, None if query.discards else folder / "results")
        if engine == "flink":
            measurement = stopwatch.measure(self._start_flink(query, data, folder / "results"), self.flink.is_done)
        else:
            with started(self._command(engine, query, data, folder), log, self.environment) as process:
                measurement = stopwatch.measure(process.pid, lambda: process.poll() is not None)
            measurement = measurement if process.returncode == 0 else None
        if measurement is None:
            raise failure(f"{engine} failed on {query.name}", self.flink.log if engine == "flink" else log)
        return measurement, digest or self.setup.digest(folder / "results")

    def repeated(self, copies: int) -> Data:
        """The bids so many times over. The copies have the same times, and so the same windows."""
        data = Data(self.scratch("repeated"), {"bid": copies * self.data.rows["bid"]})
        (data.folder / "bid").mkdir()
        for copy, path in enumerate(self.data.files("bid") * copies):
            (data.folder / f"bid/part-{copy:04}.csv").hardlink_to(path)
        return data

    @contextlib.contextmanager
    def cluster(self, folder: Path) -> Iterator[tuple[int, dict[str, str]]]:
        """Runs ZooKeeper, Nimbus and a supervisor. Gives their parent's id, and the environment that reaches them."""
        env = self.environment | {"STORM_CONF_DIR": str(folder / "cluster/conf"), "HOME": str(folder)}
        log = folder / "log"
        with started([self.setup.stormcql, "cluster", "--dir", folder / "cluster", "--slots=2"], log, env) as process:
            while "is ready" not in log.read_text():
                if process.poll() is not None:
                    raise failure("the cluster stopped", log)
                time.sleep(0.2)
            yield process.pid, env

    @contextlib.contextmanager
    def kafka(self, query: Query) -> Iterator[None]:
        """Runs a broker that holds a query's input. It shares the cores, but its CPU time is nobody's."""
        say("starting Kafka, and filling its topics")
        folder = self.scratch("broker")
        port, controller = _unused_ports()
        settings = (BENCHES / "kafka.properties").read_text().format(port=port, controller=controller)
        (folder / "kafka.properties").write_text(settings + f"log.dirs={folder / 'data'}\n")
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        java = ["java", "-Xmx1g", "-XX:+UseSerialGC", quiet, "-cp", self.setup.kafka]
        storage = ["kafka.tools.StorageTool", "format", "-t", "c3Rvcm1jcWwtYmVuY2gtMQ", "-c"]
        call([*java, *storage, folder / "kafka.properties"])
        with started([*java, "kafka.Kafka", "kafka.properties"], folder / "log") as process:
            while not _answers(port):
                if process.poll() is not None:
                    raise failure("Kafka did not start", folder / "log")
                time.sleep(0.2)
            self.broker = Broker(f"127.0.0.1:{port}", folder)
            for data in (self.warm_up, self.data):
                fill = ["java", "-cp", self.setup.flink, "FillTopic", self.broker.address, data.topic]
                call([*fill, *query.files(data)])
            yield
        shutil.rmtree(folder / "data")


def load(files: Sequence[Path]) -> None:
    """Brings files into the page cache, so that no engine waits for the disk."""
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def _unused_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
