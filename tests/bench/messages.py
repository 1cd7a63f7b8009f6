"""Controls and messages through the client socket, on three loopback TCP nodes."""
import json
import subprocess
from functools import partial

from tests.bench.compare import Effort, Figures, Row, Work, both_clusters, compare
from tools.cluster import RELEASE, Cluster

LOAD = RELEASE.parent / "bench/load"


def load(work: str, size: int, cluster: Cluster, seconds: float) -> Figures:
    figures: Figures = json.loads(subprocess.check_output(
        [LOAD, work, str(size), f"{seconds * 1000:.0f}", cluster[0].socket, cluster[1].socket]))
    return figures


WORKS = [
    Work(partial(load, "flood", 64),
         [Row("64-byte messages per s", "per_s", 2.5, more_is_better=True)]),
    Work(partial(load, "control", 64),
         [Row("Remote control, median us", "p50_us", 1.2),
          Row("Remote control, p99 us", "p99_us", None)]),
    Work(partial(load, "round-trip", 64),
         [Row("64-byte round trip, median us", "p50_us", 1.2),
          Row("64-byte round trip, p99 us", "p99_us", None)]),
    Work(partial(load, "flood", 64 * 1024),
         [Row("64 KiB messages per s", "per_s", 1.0, more_is_better=True)]),
]


def run(effort: Effort) -> bool:
    with both_clusters(3) as (ferry, stock):
        return compare(WORKS, ferry, stock, effort)
