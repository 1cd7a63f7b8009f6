"""Flow control between nodes: who waits for a full queue, and who does not."""
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.fake_peer import FLOW, RELAY, WELCOME, FakePeer
from tests.support.protocol import (
    BROADCAST_CONNECTED, CURRENT, MIB, REPLY_CONTROL, Control, control, counted, message)
from tools.cluster import wait_for

SRVID, WITNESS = 9, 10


class Gatekeeper:
    """A scripted node that closes and opens node 0's gate for SRVID."""

    def __init__(self, peer, pnn, witness):
        self.link, _ = peer.answer()
        self.link.greet(WELCOME, pnn, 0, session=5)
        self.witness = witness
        self.offsets = {FLOW: 0, RELAY: 0}

    def put(self, lane, data):
        self.link.put_frame(self.offsets[lane], data, lane=lane)
        self.offsets[lane] += len(data)

    def hold(self, held):
        self.put(FLOW, struct.pack("=IIQ", 16, held, SRVID))
        self.put(RELAY, message(0, WITNESS))
        self.witness.receive()

    def wait_relayed(self, text):
        """Returns all that has come up to there."""
        data = b""
        while text not in data:
            data += self.link.relayed()[1]
        return data


@pytest.fixture
def gated(make_cluster, connect):
    """Node 0, and gatekeepers in the places of nodes 1 and 2."""
    cluster = make_cluster(3)
    with (FakePeer(cluster[1].address, cluster[0]) as one,
          FakePeer(cluster[2].address, cluster[0]) as two):
        cluster[0].start()
        witness = connect(cluster[0]).listen(WITNESS)
        keepers = Gatekeeper(one, 1, witness), Gatekeeper(two, 2, witness)
        wait_for("both sessions", lambda: cluster[0].log().count("Connected to node") == 2)
        yield cluster[0], *keepers


def send_until_held(client, keeper, packets):
    """Returns once the daemon has come to the first of `packets`."""
    client.send(message(CURRENT, WITNESS) + packets)
    keeper.witness.receive()


def ask_for_much(client, pnn, count):
    """Small requests with large replies, each followed by a numbered message."""
    client.send(b"".join(control(Control.GET_STAT_HISTORY, dest=pnn, reqid=i)
                         + message(pnn, 1, struct.pack("I", i)) for i in range(count)))


def read_replies(client, count):
    for i in range(count):
        header, body = client.read()
        assert (header.operation, header.reqid, body[:4]) == (REPLY_CONTROL, i, bytes(4))


def test_nodes_that_ask_each_other_for_much_get_all_in_order(cluster, connect):
    count = 4000
    listeners = [connect(cluster[pnn]).listen(1) for pnn in (0, 1)]
    with ThreadPoolExecutor(4) as pool:
        jobs = []
        for pnn in (0, 1):
            client = connect(cluster[pnn])
            jobs += [pool.submit(ask_for_much, client, 1 - pnn, count),
                     pool.submit(read_replies, client, count)]
        for job in jobs:
            job.result()
    for listener in listeners:
        assert [listener.receive().data for _ in range(count)] == [
            struct.pack("I", i) for i in range(count)]
    assert not any("Lost node" in node.log() for node in cluster.nodes)


def test_flood_behind_waiting_requests_is_held_back(cluster, connect):
    asker, sender, observer = connect(cluster[0]), connect(cluster[0]), connect(cluster[1])
    peak = 0
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(read_replies, asker, 4000)
        pool.submit(ask_for_much, asker, 1, 4000)
        while not answered.done():
            sender.ask(Control.ECHO_DATA, bytes(4) + counted(bytes(MIB)), dest=1, flags=1)
            peak = max(peak, observer.counters()["memory_used"])
        answered.result()
    sender.sync(1)
    assert peak < 32 * MIB


def test_broadcast_passes_gates_that_are_never_open_together(gated, connect):
    node, one, two = gated
    one.hold(True)
    two.hold(True)
    send_until_held(connect(node), one, message(BROADCAST_CONNECTED, SRVID, b"to all"))
    one.hold(False)
    one.hold(True)
    two.hold(False)
    one.wait_relayed(b"to all")
    two.wait_relayed(b"to all")


def test_client_that_closes_at_a_gate_is_gone_and_loses_nothing(gated, connect):
    node, one, _ = gated
    leaver, observer = connect(node).listen(77), connect(node)
    leaver.fetch(Control.REGISTER_NOTIFY, struct.pack("Q", 78) + counted(b"farewell"))
    one.hold(True)
    send_until_held(leaver, one, message(1, SRVID, b"first"))
    leaver.tell(1, SRVID, b"second")
    leaver.close()
    wait_for("the client to be gone",
             lambda: observer.reply(observer.process_exists(0, srvid=77)).status == -1)
    relayed = one.wait_relayed(b"farewell")
    assert relayed.index(b"first") < relayed.index(b"second") < relayed.index(b"farewell")


def test_closed_clients_overdraw_a_gate_only_so_far(gated, connect):
    """Node 1 acknowledges nothing: one packet fills its lane, and one more overdraws that."""
    node, _, two = gated
    observer = connect(node)
    two.hold(True)
    before = observer.counters()
    for _ in range(4):
        leaver = connect(node)
        leaver.tell(1, SRVID, bytes(8 * MIB))
        leaver.close()
    last = connect(node)
    last.tell(2, SRVID, b"noticed last")
    last.close()
    two.wait_relayed(b"noticed last")
    assert observer.counters()["client_message"] == before["client_message"] + 3
