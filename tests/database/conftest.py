"""Clusters with database clients on them."""
import itertools
import tempfile
from pathlib import Path

import pytest

from tests.support.clusters import stop_and_check
from tests.support.database import VOLATILE
from tools.cluster import SANITIZED, Cluster, loopback_addresses

# Nothing happens by itself, so that a test sees the effects of its own requests only.
STILL = {"VacuumInterval": 3600, "SeqnumInterval": 3600 * 1000}

# A sanitized daemon is slow to go through the usual 100001 chains.
TUNABLES = STILL | {"DatabaseHashSize": 1009}

numbers = itertools.count()


@pytest.fixture(scope="module")
def common():
    """Three nodes for all tests of a file, which must leave them as they were."""
    with tempfile.TemporaryDirectory(prefix="ferry-") as directory:
        cluster = Cluster(Path(directory), loopback_addresses(3),
                          {"cluster": {"failure timeout": "60s"}}, TUNABLES,
                          SANITIZED / "ctdbd", SANITIZED / "ctdb")
        try:
            cluster.start()
            yield cluster
        finally:
            stop_and_check([cluster])


@pytest.fixture
def name():
    """Of a database that no other test uses."""
    return f"test{next(numbers)}.tdb"


@pytest.fixture
def attach(make_user, name):
    """Gives a function that attaches the database with a new user on each of some nodes."""
    def attach_on(nodes, kind=VOLATILE, seqnum=False):
        return [user.attach(name, kind, seqnum) for user in [make_user(node) for node in nodes]]

    return attach_on


@pytest.fixture
def dbs(common, attach):
    """A volatile database, as a user on each of the common nodes has it."""
    return attach(common)


@pytest.fixture
def start_scene(make_scene):
    """Gives a function that starts three nodes for a test to harm."""
    def start(timeout_s=60, **tunables):
        return make_scene(timeout_s=timeout_s, tunables=TUNABLES | tunables).start_bare()

    return start
