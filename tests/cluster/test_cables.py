"""Nodes on hosts of their own, whose cables fail."""
import struct

import pytest

from tests.support.clusters import BOTH_WIRED_LINKS
from tests.support.protocol import DISCONNECTED, Control
from tools.cluster import wait_for

pytestmark = pytest.mark.parametrize("links", BOTH_WIRED_LINKS)


def test_ipv6_and_finding_the_own_address(make_wired, connect):
    cluster, _ = make_wired(ipv6=True)
    for node in cluster.nodes:
        del node.settings["cluster"]["node address"]
        node.configure({})
        node.start()
    cluster.wait_healthy()
    assert [connect(node).call(Control.GET_PNN).status for node in cluster.nodes] == [0, 1, 2]
    assert connect(cluster[0]).call(Control.GET_PNN, dest=2).status == 2


def test_cut_cable_is_noticed_on_both_sides(make_wired, connect, brief):
    cluster, network = make_wired(timeout=brief)
    cluster.start()
    inside, outside = connect(cluster[0]), connect(cluster[2])
    network.cut(2)
    assert inside.call(Control.PING, dest=2).status == -1
    assert outside.call(Control.PING, dest=0).status == -1
    wait_for("node 2 to be out", lambda: [f & DISCONNECTED for f in inside.flags()] == [0, 0, 1])
    assert outside.flags()[2] & DISCONNECTED
    network.heal(2)
    cluster.wait_healthy()
    inside.sync(2)


def test_nothing_is_lost_when_the_connection_is_replaced(make_wired, connect, brief):
    cluster, network = make_wired(2, timeout=brief)
    cluster.start()
    # With its half of the votes node 0 would go on alone, unless it cannot write its promise.
    state = cluster[0].base / "var/state"
    state.rename(state.with_name("away"))
    sender, listener = connect(cluster[0]), connect(cluster[1]).listen(1)
    payloads = [struct.pack("I", i) * 100 for i in range(900)]
    for i, data in enumerate(payloads):
        sender.tell(1, 1, data)
        if i == 300:
            network.cut(1)
        elif i == 600:
            wait_for("the connection to go", lambda: "is down" in cluster[0].log())
            network.heal(1)
    assert [listener.receive().data for _ in payloads] == payloads
    assert listener.received() == []
    assert "Reconnected to node 1" in cluster[0].log()


def test_node_that_restarts_unheard_replaces_its_connections(make_wired, connect):
    cluster, network = make_wired()
    cluster.start()
    client = connect(cluster[0])
    network.cut(2)
    cluster[2].kill()
    cluster[2].start()
    network.heal(2)
    wait_for("the new daemon",
             lambda: client.call(Control.GET_PID, dest=2).status == cluster[2].process.pid)
    cluster.wait_healthy()
