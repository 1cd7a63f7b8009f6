import pytest

from tests.addresses.rehearsal import Rehearsal, public


@pytest.fixture
def busy(make_cluster, connect):
    """Three running nodes that have scripts, public addresses and both kinds of database."""
    cluster = make_cluster(3, tunables={"DatabaseHashSize": 101})
    Rehearsal(cluster, connect, public(6))
    cluster.start()
    for command in ["attach moving.tdb", "attach kept.tdb persistent", "ipreallocate"]:
        assert cluster[0].ctdb(*command.split()).returncode == 0
    return cluster
