"""The lists of connections, on daemons in test mode."""
import signal
import struct

import pytest

from tests.addresses.rehearsal import Rehearsal
from tests.addresses.tickling import as_lines, fed, listed, pack, pack_end, wait_listed
from tests.support.fake_peer import WELCOME, FakePeer
from tests.support.protocol import Control
from tools.cluster import wait_for

PUBLIC, PUBLIC_6, PRIVATE = "203.0.113.100", "2001:db8:7::100", "203.0.113.1"
ALL = [0, 1, 2]
LIMIT = 65536
LANE = 6
ADD, REMOVE, WHOLE, OFFER = 0, 1, 2, 4


def connection(number, server=PUBLIC, port=445):
    return ("2001:db8:7::9" if ":" in server else "203.0.113.9", number), (server, port)


@pytest.fixture
def lay_out(make_cluster, connect):
    def make(count=3, **options):
        return Rehearsal(make_cluster(count, **options), connect, [PUBLIC, PUBLIC_6])

    return make


@pytest.fixture
def start(lay_out):
    """Gives a function that starts three nodes, of which node 0 hosts all, and its client."""
    def start_cluster(ignorant=(), **options):
        cluster = lay_out(**options)
        for pnn in ignorant:
            cluster.list_on(pnn, [])
        cluster.start()
        for pnn in (1, 2):
            cluster.client.fetch(Control.DISABLE_NODE, dest=pnn)
        cluster.wait_shares({0: 2})
        cluster.run()
        return cluster, cluster.client

    return start_cluster


def test_connections_of_smbd_last_as_long_as_it_serves_them(start, connect):
    cluster, client = start()
    smbd, heir = connect(cluster[0]), connect(cluster[0])
    ended, passed, inherited, lasting = map(connection, range(1, 5))
    for each in (ended, passed, inherited, lasting):
        smbd.fetch(Control.TCP_CLIENT, pack(each))
    smbd.fetch(Control.TCP_CLIENT, pack(connection(5, PUBLIC_6)))
    smbd.fetch(Control.TCP_CLIENT, pack([(f"::ffff:{host}", port) for host, port in lasting]))
    wait_listed(client, PUBLIC, ALL, [ended, passed, inherited, lasting])
    wait_listed(client, PUBLIC_6, ALL, [connection(5, PUBLIC_6)])

    heir.fetch(Control.TCP_CLIENT, pack(inherited))
    heir.fetch(Control.TCP_CLIENT_DISCONNECTED, pack(lasting))
    smbd.fetch(Control.TCP_CLIENT_DISCONNECTED, pack(ended))
    smbd.fetch(Control.TCP_CLIENT_PASSED, pack(passed))
    wait_listed(client, PUBLIC, ALL, [passed, inherited, lasting])
    smbd.close()
    wait_listed(client, PUBLIC, ALL, [passed, inherited])
    wait_listed(client, PUBLIC_6, ALL, [])
    heir.close()
    wait_listed(client, PUBLIC, ALL, [passed])

    nfs = connection(6, port=2049)
    client.fetch(Control.TCP_ADD_DELAYED_UPDATE, pack(nfs), 1)
    wait_listed(client, PUBLIC, ALL, [passed, nfs])
    assert listed(client, PUBLIC, port=2049) == {nfs}
    client.fetch(Control.TCP_REMOVE, pack(passed), 2)
    wait_listed(client, PUBLIC, ALL, [nfs])


def test_refusals(lay_out):
    client = lay_out(1, tunables={"NoIPTakeover": 1}).start().client
    private = pack(connection(1, PRIVATE))
    not_public = f"{PRIVATE} is not a public address of this node"

    assert client.call(Control.TCP_CLIENT, private) == (0, b"", "")
    assert client.call(Control.TCP_REMOVE, private) == (0, b"", "")
    assert client.call(Control.TCP_ADD_DELAYED_UPDATE, private) == (-1, b"", not_public)
    assert client.call(Control.GET_TCP_TICKLE_LIST, pack_end(PRIVATE)) == (1, b"", not_public)
    for opcode, data, cause in [
            (Control.TCP_CLIENT, pack(connection(1)), f"does not host {PUBLIC}"),
            (Control.TCP_CLIENT, bytes(56), "neither IPv4 nor IPv6"),
            (Control.TCP_CLIENT, bytes(32), "takes 56 bytes"),
            (Control.TCP_ADD_DELAYED_UPDATE, pack_end(PUBLIC_6) + pack_end(PUBLIC), "not both"),
            (Control.GET_TCP_TICKLE_LIST, bytes(28), "neither IPv4 nor IPv6"),
            (Control.SEND_GRATUITOUS_ARP, pack_end(PUBLIC), "malformed")]:
        reply = client.call(opcode, data)
        assert reply.status == -1 and cause in reply.error
    assert listed(client, PUBLIC) == set()


@pytest.mark.parametrize("order", [Control.DISABLE_NODE, Control.STOP_NODE])
def test_connections_stay_if_the_address_goes_first(start, connect, order):
    cluster, client = start()
    smbd = connect(cluster[0])
    connections = [connection(1), connection(2)]
    for each in connections:
        smbd.fetch(Control.TCP_CLIENT, pack(each))
    cluster.news()
    cluster.set(0, "hold.releaseip")
    client.fetch(order)
    cluster.wait_event(0, "releaseip")
    smbd.fetch(Control.TCP_CLIENT_DISCONNECTED, pack(connections[0]))
    smbd.close()
    wait_for("smbd to be gone", lambda: client.call(Control.PING).status == 1)
    cluster.set(0, "hold.releaseip", False)

    # Whatever node 0 has told the others comes before this.
    client.fetch(Control.TCP_ADD_DELAYED_UPDATE, pack(connection(3)))
    wait_listed(client, PUBLIC, ALL, [*connections, connection(3)])


def test_lists_outlive_the_holder_and_reach_newcomers(start, connect):
    cluster, smbd = start(ignorant=[2])
    client = connect(cluster[1])
    smbd.fetch(Control.TCP_CLIENT, pack(connection(1)))
    wait_listed(client, PUBLIC, [1], [connection(1)])

    cluster[0].kill()
    cluster.list_on(2, [PUBLIC])
    client.fetch(Control.RELOAD_PUBLIC_IPS, dest=2)
    wait_listed(client, PUBLIC, [2], [connection(1)])
    cluster[0].start()
    wait_listed(connect(cluster[0]), PUBLIC, [0], [connection(1)])


def test_node_that_was_away_takes_the_list_of_the_holder(start, connect):
    cluster, client = start(timeout="2s")
    client.fetch(Control.TCP_ADD_DELAYED_UPDATE, pack(connection(1)))
    wait_listed(client, PUBLIC, ALL, [connection(1)])
    generation = client.generation()
    cluster[2].send_signal(signal.SIGSTOP)
    wait_for("a view without node 2", lambda: client.generation() not in (1, generation))

    client.fetch(Control.TCP_REMOVE, pack(connection(1)))
    client.fetch(Control.TCP_ADD_DELAYED_UPDATE, pack(connection(2)))
    cluster[2].send_signal(signal.SIGCONT)
    wait_listed(connect(cluster[2]), PUBLIC, [2], [connection(2)])
    wait_listed(client, PUBLIC, [0, 1], [connection(2)])


def test_full_list_reaches_a_node_that_has_fallen_behind(start):
    cluster, client = start(ignorant=[1])
    connections = [connection(number) for number in range(LIMIT)]
    before = client.counters(2)["node_recv"]
    cluster[2].send_signal(signal.SIGSTOP)

    done = fed(cluster[0], as_lines([*connections, connection(1, port=139)]), "addtickle")
    assert done.returncode == 1
    assert f"add 1 of {LIMIT + 1} tickles: a node keeps {LIMIT} connections" in done.stderr
    client.fetch(Control.TCP_REMOVE, pack(connections[0]))
    cluster[2].send_signal(signal.SIGCONT)
    wait_listed(client, PUBLIC, [2], connections[1:])
    assert client.counters(2)["node_recv"] - before < LIMIT * 2 / 3


def test_packets_of_the_lane(lay_out, connect):
    cluster = lay_out(2)
    with FakePeer(cluster[1].address, cluster[0]) as peer:
        cluster[0].start()
        client = connect(cluster[0])
        link, _ = peer.answer()
        link.greet(WELCOME, 1, 0, session=5)
        sent = 0

        def send(kind, body):
            nonlocal sent
            link.put_frame(sent, struct.pack("II", 8 + len(body), kind) + body, lane=LANE)
            sent += 8 + len(body)

        def send_list(kind, *numbers):
            send(kind, pack_end(PUBLIC) + struct.pack("I", len(numbers))
                 + b"".join(pack(connection(number)) for number in numbers) + b"more to come")

        send(99, b"of a later release")
        send_list(OFFER, 1, 2)
        send_list(OFFER, 3)
        send_list(REMOVE, 1)
        wait_listed(client, PUBLIC, [0], [connection(2), connection(3)])
        send_list(WHOLE, 3, 4)
        send_list(OFFER, 5)
        send_list(ADD, 6)
        wait_listed(client, PUBLIC, [0], [connection(3), connection(4), connection(6)])
        send(ADD, pack_end(PUBLIC) + struct.pack("I", 1))
        wait_for("the complaint", lambda: "malformed tickle list" in cluster[0].log())
