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


def test_cut_cable_is_noticed_on_both_sides(make_wired, connect):
    cluster, network = make_wired(tunables=dict(KeepaliveInterval=1, KeepaliveLimit=5))
    cluster.start()
    inside, outside = connect(cluster[0]), connect(cluster[2])
    network.cut(2)
    assert inside.call(Control.PING, dest=2).status == -1
    assert outside.call(Control.PING, dest=0).status == -1
    assert [flags & DISCONNECTED for flags in inside.flags()] == [0, 0, 1]
    network.heal(2)
    cluster.wait_healthy()
    inside.sync(2)


def test_nothing_is_lost_when_the_connection_is_replaced(make_wired, connect):
    cluster, network = make_wired(tunables=dict(KeepaliveInterval=1, KeepaliveLimit=20))
    cluster.start()
    sender, listener = connect(cluster[0]), connect(cluster[2]).listen(1)
    payloads = [struct.pack("I", i) * 100 for i in range(900)]
    for i, data in enumerate(payloads):
        sender.tell(2, 1, data)
        if i == 300:
            network.cut(2)
        elif i == 600:
            wait_for("the connection to go", lambda: "to node 2" in "".join(
                line for line in cluster[0].log().splitlines() if "is down" in line))
            network.heal(2)
    sender.sync(2)
    assert [message.data for message in listener.received()] == payloads
    assert "Reconnected to node 2" in cluster[0].log()


def test_node_that_restarts_unheard_replaces_its_connections(make_wired, connect):
    cluster, network = make_wired(tunables=dict(KeepaliveLimit=1000))
    cluster.start()
    client = connect(cluster[0])
    network.cut(2)
    cluster[2].kill()
    cluster[2].start()
    network.heal(2)
    wait_for("the new daemon",
             lambda: client.call(Control.GET_PID, dest=2).status == cluster[2].process.pid)
    cluster.wait_healthy()
