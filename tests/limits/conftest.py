"""Daemons with limits of their own."""
import pytest

from tools.cluster import RELEASE, SANITIZED


@pytest.fixture
def start(make_cluster):
    """Gives a function that starts a cluster. Memory is measured on the `plain` build."""
    def start_cluster(count=1, limits=None, plain=False, timeout=None):
        cluster = make_cluster(count, tunables={"DatabaseHashSize": 101}, timeout=timeout,
                               ctdbd=(RELEASE if plain else SANITIZED) / "ctdbd")
        for node in cluster.nodes:
            node.configure({"limits": limits} if limits else {})
        cluster.start()
        return cluster

    return start_cluster
