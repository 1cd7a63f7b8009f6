"""A node that goes by names runs with nodes of the release that had none."""
import pytest

from tests.config.checking import expect, write
from tests.config.names import Named, list_nodes
from tests.support import releases

__test__ = releases.is_at_hand(releases.WITHOUT_ADDRESSES)


@pytest.mark.root
def test_names_meet_the_addresses_of_an_earlier_release(make_wired, short_dir):
    named = Named(make_wired, short_dir)
    cluster, (a, b, c) = named.cluster, named.network.addresses
    named.hosts(a=a, b=b, c=c)
    list_nodes(cluster, [a, b, c])
    write(cluster[0], {"nodes": "a\nb\nc\n"})
    cluster[2].ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
    cluster.start()
    assert "unknown control" in expect(cluster[0], "warning: cannot compare with node 2")
