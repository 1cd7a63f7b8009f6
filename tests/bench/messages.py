"""Controls and messages through the client socket, on three loopback TCP nodes."""
import json
import subprocess
from functools import partial

from tests.bench.compare import Effort, Figures, Row, Work, both_clusters, compare, tail
from tools.cluster import RELEASE, Cluster

LOAD = RELEASE.parent / "bench/load"


def load(work: str, size: int, cluster: Cluster | None, seconds: float) -> Figures:
    """Without a cluster, through the floor."""
    sockets = [cluster[0].socket, cluster[1].socket] if cluster else []
    figures: Figures = json.loads(subprocess.check_output(
        [LOAD, work, str(size), f"{seconds * 1000:.0f}", *sockets]))
    return figures


def timed(title: str, work: str, size: int, target: float) -> Work[Cluster]:
    row = (Row(f"{title}, per s", "per_s", target, more_is_better=True) if work == "flood"
           else Row(f"{title}, median us", "p50_us", target))
    return Work(partial(load, work, size), [row, tail(title)], partial(load, work, size, None))


WORKS = [
    timed("Remote control", "control", 64, 1.8),
    timed("64-byte round trip", "round-trip", 64, 1.6),
    timed("64-byte messages", "flood", 64, 3.3),
    timed("64 KiB messages", "flood", 64 * 1024, 1.2),
]


def run(effort: Effort) -> bool:
    with both_clusters(3) as (ferry, stock):
        return compare(WORKS, ferry, stock, effort)
