"""Builds and fetches what the benchmark needs, into its work folder, and generates the data."""

import json
import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from .watch import LIBC, BenchError, Command
from .workload import BENCHES, ROOT, Data

STORM_VERSION = "2.8.3"
KAFKA_VERSION = "4.3.2"
DUCKDB_VERSION = "2.0.1"
_CLONE_NEWNET = 0x40000000


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def call(command: Command, env: dict[str, str] | None = None) -> str:
    """Runs a command that must succeed, and gives its output."""
    try:
        done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise BenchError(f"{command[0]} was not found") from None
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def leave_the_network() -> bool:
    """From here on there is only loopback. Storm's daemons would listen to anyone."""
    if LIBC.unshare(_CLONE_NEWNET) != 0:
        return False
    call(["ip", "link", "set", "lo", "up"])
    return True


class Setup:
    def __init__(self, work: Path, stormcql: Path | None) -> None:
        self.work = work.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        self.stormcql = stormcql.resolve() if stormcql else self._build(ROOT, ROOT / "target") / "stormcql"
        self.tools = self._build(BENCHES / "tools", self.work / "tools", "--examples") / "examples/bench-tools"

    @staticmethod
    def _build(crate: Path, target: Path, *options: str) -> Path:
        say(f"building {crate}")
        build = ["cargo", "build", "--release", "--locked", *options]
        call([*build, "--manifest-path", crate / "Cargo.toml", "--target-dir", target])
        return target / "release"

    def _jars(self, name: str, pom: Path, *options: str, output: str = "outputDirectory") -> Path:
        lib = self.work / name
        if not lib.exists():
            say(f"fetching the jars of {name}")
            partial = lib.with_name("partial")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-D{output}={partial}"]
            call(["mvn", "-B", "-q", "-f", pom, *goal, *options])
            partial.rename(lib)
        return lib

    def _class_path(self, sources: Path, lib: Path) -> str:
        classes, files = lib.with_name("classes"), sorted(sources.glob("*.java"))
        built = min((path.stat().st_mtime for path in classes.glob("*.class")), default=0)
        if any(path.stat().st_mtime > built for path in files):
            lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
            call(["javac", *lint, "-cp", lib / "*", "-d", classes, *files])
        return f"{classes}:{lib / '*'}"

    @cached_property
    def storm_home(self) -> Path:
        """The Storm that both stormcql and the Java topologies run on."""
        name, pom = f"storm-{STORM_VERSION}", ROOT / "storm-conf/storm-pom.xml"
        for folder, artifact in (("lib", "storm-server"), ("lib-worker", "storm-client")):
            options = [f"-Dstormcql.artifact={artifact}", f"-Dstormcql.version={STORM_VERSION}"]
            self._jars(f"{name}/{folder}", pom, *options, output="stormcql.folder")
        return self.work / name

    @cached_property
    def java(self) -> str:
        return self._class_path(BENCHES / "storm", self.storm_home / "lib")

    @cached_property
    def flink(self) -> str:
        return self._class_path(BENCHES / "flink", self._jars("flink/lib", BENCHES / "flink/pom.xml"))

    @cached_property
    def kafka(self) -> str:
        pom, version = ROOT / "tests/support/kafka-pom.xml", f"-Dkafka.version={KAFKA_VERSION}"
        return str(self._jars(f"kafka-{KAFKA_VERSION}/lib", pom, version) / "*")

    @cached_property
    def duckdb(self) -> Path:
        """A Python that has it."""
        call([sys.executable, "-m", "venv", self.work / "python"])
        python = self.work / "python/bin/python"
        call([python, "-m", "pip", "install", "--quiet", f"duckdb=={DUCKDB_VERSION}"])
        return python

    def data(self, events: int, nested: bool) -> tuple[Data, Data]:
        """So many events, and a tenth of that to warm up on."""

        def generated(count: int, is_warm_up: bool) -> Data:
            folder = self.work / "data" / f"{'nested' if nested else 'flat'}-{count}"
            counts = folder / "rows.json"
            if not counts.exists():
                say(f"generating {count:,} events")
                counts.write_text(call([self.tools, "events" if nested else "generate", str(count), folder]))
            return Data(folder, json.loads(counts.read_text()), is_warm_up)

        return generated(events, is_warm_up=False), generated(events // 10, is_warm_up=True)

    def digest(self, results: Path) -> str:
        """The number of rows in a folder, and their checksum."""
        return call([self.tools, "digest", results]).strip() if results.exists() else "0 none"
