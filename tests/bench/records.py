"""Migration, contention, read-only copies and commits, on three loopback TCP nodes."""
import json
import subprocess
import sys
from contextlib import ExitStack
from functools import partial

from tests.bench.compare import Effort, Figures, NoSuchRow, Row, Work, compare, tail
from tests.bench.watch import FERRY, STOCK, Daemon, Setup, laid_out, start_healthy
from tools.cluster import RELEASE, Cluster

DB_LOAD = RELEASE.parent / "bench/db-load"


def load(work: str, keys: int, cluster: Cluster, seconds: float = 0) -> Figures:
    figures: Figures = json.loads(subprocess.check_output(
        [DB_LOAD, work, str(keys), f"{seconds * 1000:.0f}",
         *(node.socket for node in cluster.nodes)]))
    return figures


def writers(keys: int, name: str, target: float | None) -> Work[Cluster]:
    return Work(partial(load, "write", keys), [
        Row(f"12 writers, {name}, per s", "per_s", target, more_is_better=True),
        Row(f"12 writers, {name}, least % of a fair share", "least_percent", None,
            more_is_better=True, least=50),
        *([tail(f"12 writers, {name}")] if target else [])])


WORKS = [
    Work(partial(load, "migrate", 100),
         [Row("Migration, median us", "p50_us", 1.8), tail("Migration")]),
    writers(1000, "1,000 keys", 2.2),
    writers(1, "hot key", None),
    Work(partial(load, "tour", 1),
         [Row("Hot record, 1% writes, nodes in turn, per s", "per_s", 3.0, more_is_better=True),
          tail("Hot record, a write and 99 reads, nodes in turn")]),
    Work(partial(load, "share", 1), [
        Row("Hot record, 1% writes, 12 at once, per s", "per_s", 3.0, more_is_better=True),
        Row("Hot record, 1% writes, least % of a fair share", "least_percent", None,
            more_is_better=True)]),
    Work(partial(load, "commit", 100),
         [Row("Commit, median us", "p50_us", 3.0), tail("Commit")]),
]


def healthy_cluster(stack: ExitStack, daemon: Daemon) -> Cluster:
    print(f"Starting 3 nodes of {daemon.ctdbd}", file=sys.stderr)
    cluster = stack.enter_context(laid_out(daemon, Setup()))
    start_healthy(cluster, daemon)
    return cluster


def run(effort: Effort) -> bool:
    works = [work for work in WORKS if any(effort.wants(row.title) for row in work.rows)]
    if not works:
        raise NoSuchRow
    with ExitStack() as stack:
        ferry = healthy_cluster(stack, FERRY) if effort.ferry else None
        stock = healthy_cluster(stack, STOCK) if effort.stock else None
        met = compare(works, ferry, stock, effort)
    return met
