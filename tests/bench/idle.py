"""The CPU that the busiest of three idle nodes takes, with all its processes."""
import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.bench.compare import Effort, Limited, judge
from tests.bench.watch import (
    FERRY, SHORT_TIMEOUT, STOCK, Setup, at_once, laid_out, start_healthy)
from tools.cluster import Cluster

LIMITS_PERCENT = {Setup(lock, timeout): limit for timeout, limit in
                  [(None, 0.5), (SHORT_TIMEOUT, None)] for lock in (False, True)}
# A measurement is this many times as long as others, to span several heartbeats.
STRETCH = 3


@dataclass(frozen=True)
class Process:
    parent: int
    cpu_s: float  # Of its threads, and of the children that it has reaped.


def processes() -> dict[int, Process]:
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()
            reaped_s = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            own_ns = sum(int((task / "schedstat").read_text().split()[0])
                         for task in (path / "task").iterdir())
            found[int(path.name)] = Process(int(fields[1]), reaped_s + own_ns / 1e9)
    return found


def family(pid: int, everyone: dict[int, Process]) -> list[int]:
    return [pid, *(member for child, process in everyone.items() if process.parent == pid
                   for member in family(child, everyone))]


def family_cpu_s(pid: int, everyone: dict[int, Process]) -> float:
    return sum(everyone[member].cpu_s for member in family(pid, everyone))


def measure(clusters: Sequence[Cluster], seconds: float) -> list[float]:
    """For each cluster, in percent of a core."""
    since, before = time.monotonic(), processes()
    time.sleep(seconds)
    elapsed_s, after = time.monotonic() - since, processes()
    return [max(family_cpu_s(node.process.pid, after) - family_cpu_s(node.process.pid, before)
                for node in cluster.nodes if node.process) / elapsed_s * 100
            for cluster in clusters]


def run(effort: Effort) -> bool:
    kinds = [(FERRY, setup) for setup in LIMITS_PERCENT]
    kinds += [(STOCK, setup) for setup in LIMITS_PERCENT if setup.timeout is None]
    print(f"Starting {len(kinds)} clusters, to idle side by side", file=sys.stderr)
    with ExitStack() as stack:
        clusters = [stack.enter_context(laid_out(*kind)) for kind in kinds]
        at_once([partial(start_healthy, cluster, daemon)
                 for cluster, (daemon, _) in zip(clusters, kinds)])
        rounds = [measure(clusters, STRETCH * effort.seconds) for _ in range(effort.rounds)]
        for cluster in clusters:
            cluster.wait_healthy()
    values = dict(zip(kinds, zip(*rounds)))
    return judge("Idle node, % of a core", [
        Limited(f"Busiest of 3, {setup}", values[FERRY, setup], values.get((STOCK, setup), []),
                limit) for setup, limit in LIMITS_PERCENT.items()], digits=2)
