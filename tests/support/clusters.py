"""The fixtures that start sanitized daemons, and fail a test if one crashes or leaks."""
import shutil
import tempfile
from pathlib import Path

import pytest

from tools.cluster import SANITIZED, Cluster, lab_addresses, loopback_addresses

# For `@pytest.mark.parametrize("links", BOTH_LINKS)`.
BOTH_LINKS = ["tcp", pytest.param("ib", marks=pytest.mark.rdma)]


@pytest.fixture
def short_dir():
    """Like tmp_path, but short enough to hold unix sockets."""
    directory = Path(tempfile.mkdtemp(prefix="ferry-"))
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def links():
    return "tcp"


@pytest.fixture
def make_cluster(short_dir, links):
    """Gives a function that lays out a cluster over `links`, without starting it."""
    clusters = []

    def make(count=3, addresses=None, tunables=None, ctdbd=SANITIZED / "ctdbd"):
        addresses = addresses or (lab_addresses if links == "ib" else loopback_addresses)(count)
        clusters.append(Cluster(short_dir / str(len(clusters)), addresses,
                                {"cluster": {"links": links}}, tunables, ctdbd,
                                SANITIZED / "ctdb"))
        return clusters[-1]

    yield make
    statuses = [cluster.stop() for cluster in clusters]
    logs = [node.log() for cluster in clusters for node in cluster.nodes]
    print(*logs, sep="\n")
    assert not any(status for each in statuses for status in each.values())
    assert not any("Sanitizer" in log or "runtime error" in log for log in logs)


@pytest.fixture
def cluster(make_cluster):
    """Three running, healthy nodes."""
    started = make_cluster(3)
    started.start()
    return started
