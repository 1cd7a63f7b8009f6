"""Messages, broadcasts, tunnels and notifications."""
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.clusters import BOTH_LINKS
from tests.support.protocol import (
    BROADCAST_ACTIVE, BROADCAST_ALL, BROADCAST_CONNECTED, CURRENT, MIB, REQ_TUNNEL, SRVID_ALL,
    SRVID_LEADER, Control, counted, message, packet)
from tools.cluster import wait_for


@pytest.mark.parametrize("links", BOTH_LINKS)
def test_all_sizes_arrive_whole_and_in_order(cluster, connect):
    sizes = [0, 1, 7, 64, 32700, 32768, 65536, 256 * 1024, MIB + 3, 16 * MIB - 44, 5]
    sizes += random.Random(1).choices(range(3000), k=500)
    payloads = [os.urandom(size) for size in sizes]
    listener, sender = connect(cluster[2]).listen(0), connect(cluster[0])
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(sender.send, b"".join(message(2, 0, data) for data in payloads))
        assert all(listener.receive().data == data for data in payloads)
        sent.result()


@pytest.mark.parametrize("links", BOTH_LINKS)
def test_broadcasts_reach_every_node_and_the_sender(cluster, connect):
    clients = [connect(node).listen(9) for node in cluster.nodes]
    for text, dest in enumerate([BROADCAST_ALL, BROADCAST_ACTIVE, BROADCAST_CONNECTED]):
        clients[1].tell(dest, 9, bytes([text]))
    clients[1].sync(0, 1, 2)
    for client in clients:
        assert client.received() == [(9, b"\0"), (9, b"\1"), (9, b"\2")]


def test_header_names_the_local_node(cluster, connect):
    listener = connect(cluster[1]).listen(9)
    generation = listener.generation()
    connect(cluster[2]).send(packet(5, struct.pack("=QI", 9, 3) + b"abc" + bytes(9), 1, reqid=77))
    header, body = listener.read()
    assert header[3:] == (generation, 5, 0, 1, 0)
    assert body == struct.pack("=QI", 9, 3) + b"abc\0"


def test_who_gets_a_message(cluster, connect):
    once, twice = connect(cluster[1]).listen(9), connect(cluster[1]).listen(9, 9)
    everything, other = connect(cluster[1]).listen(SRVID_ALL), connect(cluster[1]).listen(10)
    elsewhere = connect(cluster[0]).listen(9)
    for dest in (1, 3, 2**31):
        elsewhere.tell(dest, 9, b"x")
    elsewhere.sync(1)
    assert (once.received(), twice.received()) == ([(9, b"x")], [(9, b"x")] * 2)
    assert [m for m in everything.received() if m.srvid != SRVID_LEADER] == [(9, b"x")]
    assert other.received() == elsewhere.received() == []


def test_deregistering_undoes_one_registration(cluster, connect):
    client, other = connect(cluster[0]).listen(9, 9), connect(cluster[0])
    assert other.call(Control.DEREGISTER_SRVID, srvid=9).status == 2
    for left in (1, 0):
        client.fetch(Control.DEREGISTER_SRVID, srvid=9)
        client.tell(CURRENT, 9)
        assert len(client.received()) == left
    assert client.call(Control.DEREGISTER_SRVID, srvid=9).status == 2


def test_packets_may_come_in_any_pieces(cluster, connect):
    client, bystander = connect(cluster[0]).listen(9), connect(cluster[0])
    for byte in message(CURRENT, 9, b"one") + message(CURRENT, 9, b"two"):
        client.send(bytes([byte]))
        bystander.sync()
    assert client.received() == [(9, b"one"), (9, b"two")]


def test_messages_sent_just_before_closing_arrive(cluster, connect):
    listener, sender = connect(cluster[1]).listen(9), connect(cluster[0])
    sender.ask(Control.PING)  # Its reply stays unread, which makes the close a reset.
    sender.send(b"".join(message(1, 9, b"%d" % i) for i in range(1000)))
    sender.close()
    assert [listener.receive().data for _ in range(1000)] == [b"%d" % i for i in range(1000)]


def tunnel(dest, tunnel_id, data, reqid, flags=1):
    return packet(REQ_TUNNEL, struct.pack("=QII", tunnel_id, flags, len(data)) + data, dest, reqid)


def test_tunnel_carries_source_and_reqid(cluster, connect):
    near, far = connect(cluster[0]), connect(cluster[2])
    far.fetch(Control.TUNNEL_REGISTER, srvid=7)
    near.send(tunnel(2, 7, b"not yet", 1))
    near.fetch(Control.TUNNEL_REGISTER, srvid=7)
    near.send(tunnel(BROADCAST_ALL, 7, b"to all", 2) + tunnel(2, 7, b"question", 3))
    header, body = far.read()
    assert (header.operation, header.srcnode, header.reqid) == (REQ_TUNNEL, 0, 3)
    assert body == struct.pack("=QII", 7, 1, 8) + b"question"
    far.send(tunnel(header.srcnode, 7, b"answer!!", header.reqid, flags=2))
    header, body = near.read()
    assert (header.srcnode, header.reqid, body[8:]) == (2, 3, struct.pack("II", 2, 8) + b"answer!!")
    assert "not registered on this node" in cluster[0].log()


def test_tunnel_has_one_owner(cluster, connect):
    first, second = connect(cluster[0]), connect(cluster[0])
    first.fetch(Control.TUNNEL_REGISTER, srvid=7)
    assert second.call(Control.TUNNEL_REGISTER, srvid=7).status == -1
    assert second.call(Control.TUNNEL_DEREGISTER, srvid=7).status == -1
    first.fetch(Control.TUNNEL_DEREGISTER, srvid=7)
    second.fetch(Control.TUNNEL_REGISTER, srvid=7)
    second.close()
    wait_for("the tunnel to be free",
             lambda: first.call(Control.TUNNEL_REGISTER, srvid=7).status == 0)


def test_notifications_go_out_when_the_client_does(cluster, connect):
    def notify(srvid, data):
        return leaver.call(Control.REGISTER_NOTIFY, struct.pack("Q", srvid) + counted(data))

    listeners = [connect(node).listen(1, 2) for node in cluster.nodes]
    leaver = connect(cluster[1])
    assert [notify(1, b"withdrawn").status, notify(2, b"bye").status] == [0, 0]
    assert "already" in notify(2, b"again").error
    assert "1 MiB" in notify(3, bytes(MIB)).error
    assert leaver.call(Control.REGISTER_NOTIFY, bytes(11)).status == -1
    leaver.fetch(Control.DEREGISTER_NOTIFY, struct.pack("Q", 1))
    assert leaver.call(Control.DEREGISTER_NOTIFY, struct.pack("Q", 1)).status == -1
    leaver.close()
    for listener in listeners:
        assert listener.receive() == (2, b"bye")
        assert listener.received() == []
