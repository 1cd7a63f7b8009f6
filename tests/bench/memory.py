"""What a record adds to the anonymous memory of three nodes together, with all their processes."""
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.bench.compare import Effort, Limited, NoSuchRow, judge
from tests.bench.idle import family, processes
from tests.bench.records import healthy_cluster, load
from tests.bench.watch import FERRY, STOCK, Daemon
from tools.cluster import Cluster

TITLE = "Memory per record"
LIMIT_BYTES = 100
RECORDS = {FERRY: 1_000_000, STOCK: 100_000}
# So many come first, so that the database and the buffers are not counted.
WARM_UP = 3000


def proportional_bytes(pid: int, kind: str = "Pss") -> int:
    """A page that processes share is divided among them."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith(f"{kind}:"):
                return int(line.split()[1]) * 1024
    return 0


def anonymous_bytes(pid: int) -> int:
    return proportional_bytes(pid, "Pss_Anon")


def cluster_bytes(cluster: Cluster) -> int:
    everyone = processes()
    return sum(anonymous_bytes(pid) for node in cluster.nodes if node.process
               for pid in family(node.process.pid, everyone))


def measure(daemon: Daemon) -> float:
    with ExitStack() as stack:
        cluster = healthy_cluster(stack, daemon)
        load("fill", WARM_UP, cluster)
        before = cluster_bytes(cluster)
        load("fill", RECORDS[daemon], cluster)
        grown = cluster_bytes(cluster) - before
    return grown / (RECORDS[daemon] - WARM_UP)


def run(effort: Effort) -> bool:
    if not effort.wants(TITLE):
        raise NoSuchRow
    return judge("Bytes", [Limited(TITLE, [measure(FERRY)] if effort.ferry else [],
                                   [measure(STOCK)] if effort.stock else [],
                                   LIMIT_BYTES if effort.ferry else None)])
