"""One JVM that runs Flink's jobs in turn, as the session cluster of Nexmark's own harness does."""

import contextlib
import select
import subprocess
from pathlib import Path

from .setup import Setup
from .watch import failure, started


def peer_jvm(heap: str, temporary: Path) -> list[str]:
    return ["java", f"-Xms{heap}", f"-Xmx{heap}", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={temporary}"]


class Flink:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._running = setup, contextlib.ExitStack()
        self._heap, self.log = "", setup.work / "session/log"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, script: Path, heap: str) -> int:
        """Starts a job, in a new JVM if it needs another heap. Gives the JVM's process id."""
        if not self._process or heap != self._heap:
            self.close()
            self.log.parent.mkdir(exist_ok=True)
            quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
            command = [*peer_jvm(heap, self.log.parent), quiet, "-cp", self._setup.flink, "FlinkSql"]
            self._process, self._heap = self._running.enter_context(started(command, self.log, piped=True)), heap
        assert self._process.stdin
        self._process.stdin.write(bytes(script) + b"\n")
        self._process.stdin.flush()
        return self._process.pid

    def is_done(self, wait: float | None = 0) -> bool:
        assert self._process and self._process.stdout
        if not select.select([self._process.stdout], [], [], wait)[0]:
            return False
        if self._process.stdout.readline() != b"done\n":
            self.close()
            raise failure("Flink failed", self.log)
        return True

    def close(self) -> None:
        self._running.close()
        self._process = None
