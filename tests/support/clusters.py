"""The fixtures that start sanitized daemons, and fail a test if one crashes or leaks."""
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.network import LabNetwork, Network
from tests.support.protocol import Client
from tests.support.user import User
from tools.cluster import SANITIZED, Cluster, lab_addresses, loopback_addresses

# For `@pytest.mark.parametrize("links", BOTH_LINKS)`.
BOTH_LINKS = ["tcp", pytest.param("ib", marks=pytest.mark.rdma)]
BOTH_WIRED_LINKS = [pytest.param("tcp", marks=pytest.mark.root), BOTH_LINKS[1]]


def stop_and_check(clusters):
    statuses = [cluster.stop() for cluster in clusters]
    logs = [node.log() for cluster in clusters for node in cluster.nodes]
    print(*logs, sep="\n")
    assert not any(status for each in statuses for status in each.values())
    assert not any("Sanitizer" in log or "runtime error" in log for log in logs)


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
def brief(links):
    """A failure timeout that a test can wait out, and that a busy machine still keeps to."""
    return "6s" if links == "ib" else "2s"


@pytest.fixture
def networks():
    """Those that are put here last until the clusters on them have stopped."""
    made = []
    yield made
    for network in made:
        network.close()


@pytest.fixture
def make_cluster(short_dir, links, networks):
    """Gives a function that lays out a cluster over `links`, without starting it."""
    clusters = []

    def make(count=3, addresses=None, tunables=None, ctdbd=SANITIZED / "ctdbd", timeout=None,
             lock=None):
        """The default `timeout` is long, so that only tests of failures depend on it."""
        settings = {"links": links, "failure timeout": timeout or "60s"}
        if lock:
            settings["cluster lock"] = lock
        addresses = addresses or (lab_addresses if links == "ib" else loopback_addresses)(count)
        clusters.append(Cluster(short_dir / str(len(clusters)), addresses,
                                {"cluster": settings}, tunables, ctdbd,
                                SANITIZED / "ctdb"))
        return clusters[-1]

    yield make
    stop_and_check(clusters)


@pytest.fixture
def cluster(make_cluster):
    """Three running, healthy nodes."""
    started = make_cluster(3)
    started.start()
    return started


@pytest.fixture
def connect():
    """Gives a function that connects to a node's socket."""
    clients = []

    def connect_to(node):
        clients.append(Client(node))
        return clients[-1]

    yield connect_to
    for client in clients:
        client.close()


@pytest.fixture
def make_user(make_cluster):
    """Gives a function that starts a database client on a node. They end before the daemons."""
    users = []

    def make(node):
        users.append(User(node))
        return users[-1]

    yield make
    for user in users:
        user.close()


@pytest.fixture
def make_wired(make_cluster, links, networks):
    """Like make_cluster, with a cable for each node; also gives the network. Needs root."""

    def make(count=3, ipv6=False, **options):
        if links == "ib":
            networks.append(LabNetwork())
            return make_cluster(addresses=lab_addresses(count, ipv6), **options), networks[-1]
        networks.append(Network(count, ipv6))
        wired = make_cluster(addresses=networks[-1].addresses, **options)
        for node in wired.nodes:
            node.prefix = networks[-1].prefix(node.pnn)
        return wired, networks[-1]

    return make
