"""Messages between two of three loopback TCP nodes, with a key file and without."""
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.compare import Effort, Row, Work, compare
from tests.bench.messages import load
from tools.cluster import Cluster, loopback_addresses
from tools.command import SHORT_TMP

WORKS = [
    Work(partial(load, "flood", 64),
         [Row("64-byte messages per s", "per_s", 0.7, more_is_better=True)]),
    Work(partial(load, "round-trip", 64),
         [Row("64-byte round trip, median us", "p50_us", 1 / 1.3)]),
    Work(partial(load, "flood", 64 * 1024),
         [Row("64 KiB messages per s", "per_s", None, more_is_better=True)]),
]


def start_encrypted(cluster: Cluster, key_file: Path) -> None:
    cluster[0].ctdb("keygen", key_file).check_returncode()
    for node in cluster.nodes:
        node.configure({"cluster": {"key file": str(key_file)}})
    cluster.start()
    if ", key " not in cluster[0].ctdb("links").stdout:
        raise RuntimeError("the links are not encrypted")


def run(effort: Effort) -> bool:
    settings = {"legacy": {"realtime scheduling": "false"}}
    with (tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=SHORT_TMP) as directory,
          Cluster(Path(directory, "encrypted"), loopback_addresses(3), settings) as encrypted,
          Cluster(Path(directory, "plain"), loopback_addresses(3), settings) as plain):
        start_encrypted(encrypted, Path(directory, "keys"))
        plain.start()
        return compare(WORKS, encrypted, plain, effort, ("Encrypted", "Plain"))
