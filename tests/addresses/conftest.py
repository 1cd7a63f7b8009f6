import pytest

from tests.addresses.rehearsal import Rehearsal, public


@pytest.fixture
def rehearse(make_cluster, connect):
    """Gives a function that lays out three nodes with public addresses, without starting them."""

    def make(addresses=tuple(public(6)), **tunables):
        return Rehearsal(make_cluster(tunables=tunables), connect, addresses)

    return make
