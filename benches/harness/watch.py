"""Measures any engine from outside, so that start-up is left out in the same way for all.

The clock starts when the kernel reports the first read of an input file. It stops when the last
result file is written or renamed, or when the last input file is closed, whichever is later. Where
rows go nowhere, it stops when the engine's command has ended.
"""

import contextlib
import ctypes
import os
import select
import signal
import struct
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
_IN_ACCESS, _IN_CLOSE_NOWRITE = 0x01, 0x10
_SAMPLE_SECONDS, _SCAN_SECONDS = 0.02, 0.25
_PATIENCE_SECONDS = 600
_TICK, _PAGE = 1 / os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")

Command = Sequence[str | Path]


class BenchError(Exception):
    """A step failed, so no figure can be trusted."""


@dataclass(frozen=True)
class Usage:
    name: str
    parent: int
    cpu: float
    memory: int


def usage(pid: int) -> Usage | None:
    try:
        head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
    except OSError:
        return None
    fields = tail.split()
    cpu = (int(fields[11]) + int(fields[12])) * _TICK
    return Usage(head.partition("(")[2], int(fields[1]), cpu, int(fields[21]) * _PAGE)


def family(root: int) -> dict[int, Usage]:
    """A process and all that descend from it."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    everyone = {pid: found for pid in pids if (found := usage(pid))}
    members = [root]
    for parent in members:
        members += [pid for pid, found in everyone.items() if found.parent == parent]
    return {pid: everyone[pid] for pid in members if pid in everyone}


def workers(root: int) -> dict[int, Usage]:
    """The Rust processes that Storm started."""
    members = family(root)
    under_java = {pid: it for pid, it in members.items() if it.parent in members and members[it.parent].name == "java"}
    return {pid: it for pid, it in under_java.items() if it.name != "java"}


@contextlib.contextmanager
def started(
    command: Command, log: Path, env: Mapping[str, str] | None = None, piped: bool = False
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command in the log's folder, and ends it on leaving."""
    with log.open("wb") as sink:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env=os.environ | dict(env or {}),
            stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
            stdout=subprocess.PIPE if piped else sink,
            stderr=sink,
        )
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def failure(what: str, log: Path) -> BenchError:
    return BenchError(f"{what}; {log} ends:\n{log.read_text(errors='replace')[-2000:]}")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    # Resident bytes: of all the engine's processes together, and of its largest that is no JVM.
    peak_memory: int
    peak_worker_memory: int


class Stopwatch:
    """Make it before the engine starts."""

    def __init__(self, inputs: Sequence[Path], out: Path | None) -> None:
        self._inputs, self._out = inputs, out
        self._events = LIBC.inotify_init1(os.O_CLOEXEC)
        self._first_read: float | None = None
        self._last_close = 0.0
        self._listen(_IN_ACCESS)

    def _listen(self, mask: int) -> None:
        for path in self._inputs:
            if LIBC.inotify_add_watch(self._events, bytes(path), mask) < 0:
                raise BenchError(f"cannot watch {path}: {os.strerror(ctypes.get_errno())}")

    def _wait(self) -> None:
        if not select.select([self._events], [], [], _SAMPLE_SECONDS)[0]:
            return
        now = time.time()
        for _, mask, _, _ in struct.iter_unpack("iIII", os.read(self._events, 1 << 16)):
            if mask & _IN_CLOSE_NOWRITE:
                self._last_close = now
            elif self._first_read is None:
                self._first_read = now
                self._listen(_IN_CLOSE_NOWRITE)

    def measure(self, root: int, is_done: Callable[[], bool]) -> Measurement | None:
        """Follows a family of processes until it is done. Gives none if it read or wrote nothing."""
        cpu = {pid: it.cpu for pid, it in family(root).items()}
        # The time, the CPU seconds so far, all the memory, and the largest worker's.
        samples = [(time.time(), sum(cpu.values()), 0, 0)]
        pids, scanned = [root], 0.0
        try:
            while not is_done():
                if time.time() - samples[0][0] > _PATIENCE_SECONDS:
                    raise BenchError(f"gave up after {_PATIENCE_SECONDS} s")
                self._wait()
                if time.time() - scanned > _SCAN_SECONDS or scanned < (self._first_read or 0):
                    pids, scanned = list(family(root)), time.time()
                alive = {pid: found for pid in pids if (found := usage(pid))}
                cpu |= {pid: it.cpu for pid, it in alive.items()}
                largest = max((it.memory for it in alive.values() if it.name != "java"), default=0)
                samples.append((time.time(), sum(cpu.values()), sum(it.memory for it in alive.values()), largest))
            self._wait()
        finally:
            os.close(self._events)
        writes = [path.stat().st_ctime for path in self._out.glob("*")] if self._out else [time.time()]
        if self._first_read is None or not writes:
            return None
        start, end = self._first_read, max(*writes, self._last_close)
        during = [sample for sample in samples if start <= sample[0] <= end + _SAMPLE_SECONDS] or samples[-1:]
        before = [sample for sample in samples if sample[0] < start][-1]
        peaks = (max(sample[2] for sample in during), max(sample[3] for sample in during))
        return Measurement(end - start, during[-1][1] - before[1], *peaks)
