"""The rules for connections between nodes, each forced by a scripted peer."""
import signal
import struct

import pytest

from tests.support.fake_peer import (
    CROSSED, FLOW, HELLO, MEMBERSHIP, REFUSAL, RELAY, WELCOME, FakePeer)
from tests.support.protocol import MIB, Control, message, packet
from tools.cluster import wait_for


@pytest.fixture
def pair(make_cluster):
    """Gives a function that starts node `real` of two, and plays the other."""
    peers = []

    def start(real=0, tunables=None):
        cluster = make_cluster(2, tunables=tunables)
        peers.append(FakePeer(cluster[1 - real].address, cluster[real]))
        cluster[real].start()
        wait_logged(cluster[real], "does not serve")  # Until `setup` has run, it hangs up on all.
        return cluster[real], peers[-1]

    yield start
    for peer in peers:
        peer.__exit__()


def joined(peer, **hello):
    """Welcomes the dial of node 0."""
    link, _ = peer.answer()
    link.greet(WELCOME, 1, 0, session=5, **hello)
    return link


def wait_logged(node, text):
    wait_for(f'"{text}" in the log', lambda: text in node.log())


def test_lower_node_keeps_its_own_dial(pair, connect):
    node, peer = pair(0)
    theirs, _ = peer.answer()
    ours = peer.dial(node)
    ours.greet(HELLO, 1, 0)
    assert ours.greeting().type == CROSSED
    theirs.greet(WELCOME, 1, 0, serial=2, session=5)
    wait_logged(node, "Connected to node 1")
    connect(node).tell(1, 9, b"over this one")
    assert b"over this one" in theirs.relayed()[1]


def test_higher_node_gives_up_its_own_dial(pair):
    node, peer = pair(1)
    theirs, _ = peer.answer()
    ours = peer.dial(node)
    ours.greet(HELLO, 0, 1)
    assert ours.greeting().type == WELCOME
    assert theirs.wait_closed() == []


def test_late_hello_leaves_the_connection_alone(pair, connect):
    node, peer = pair()
    link = joined(peer, serial=2)
    wait_logged(node, "Connected to node 1")
    late = peer.dial(node)
    late.greet(HELLO, 1, 0, serial=1)
    assert late.greeting().type == CROSSED
    connect(node).tell(1, 9, b"still here")
    assert b"still here" in link.relayed()[1]


def test_restarted_peer_replaces_its_stale_connection(pair, connect):
    node, peer = pair()
    stale = joined(peer)
    wait_logged(node, "Connected to node 1")
    client = connect(node)
    pending = client.ask(Control.PING, dest=1)
    stale.relayed()

    fresh = peer.dial(node)
    fresh.greet(HELLO, 1, 0, incarnation=12)
    welcome = fresh.greeting()
    assert welcome.type == WELCOME and welcome.session not in (0, 5)
    stale.wait_closed()
    assert client.reply(pending) == (-1, b"", "node 1 was lost before it answered")
    client.tell(1, 9, b"from the start")
    assert fresh.relayed()[0] == 0
    assert "it has restarted" in node.log()


def test_session_goes_on_over_the_next_connection(pair, connect):
    node, peer = pair()
    first = joined(peer)
    wait_logged(node, "Connected to node 1")
    client = connect(node).listen(9)
    client.tell(1, 9, b"outbound")
    _, sent = first.relayed()
    inbound = message(0, 9, b"inbound")
    first.put_frame(0, inbound + inbound[:10])
    assert client.receive().data == b"inbound"
    first.close()

    second, hello = peer.answer()
    assert (hello.session, hello.received[RELAY]) == (5, len(inbound) + 10)
    second.greet(WELCOME, 1, 0, serial=2, session=5, received=(0, 0, 20))
    assert second.relayed() == (20, sent[20:])
    second.put_frame(len(inbound) + 10, inbound[10:], acked=len(sent))
    assert client.receive().data == b"inbound"
    assert client.received() == [] and "Lost node" not in node.log()


def test_peer_that_only_shakes_hands_is_given_up(pair):
    node, peer = pair(tunables={"KeepaliveInterval": 1, "KeepaliveLimit": 2})
    joined(peer)
    for serial in range(2, 6):
        link, hello = peer.answer()
        if hello.session == 0:
            break
        link.greet(WELCOME, 1, 0, serial=serial, session=5)
    assert hello.session == 0
    wait_logged(node, "Lost node 1")


def test_host_that_hangs_up_on_the_knock_is_not_greeted_but_may_dial(pair):
    node, peer = pair()
    for _ in range(5):
        peer.knock().close()
    link = peer.dial(node)
    link.greet(HELLO, 1, 0)
    assert link.greeting().type == WELCOME
    wait_logged(node, "Connected to node 1")


def test_host_that_has_sent_a_stock_packet_gets_no_greeting(pair):
    node, peer = pair()
    knocked = peer.knock()
    theirs = peer.dial(node)
    theirs.send(packet(9, bytes(8)))
    theirs.wait_closed()
    knocked.close()
    wait_logged(node, f"Cannot connect to node 1 ({peer.address}): tcp: it is a stock CTDB daemon")
    peer.knock()


def test_later_release_is_accepted(pair):
    node, peer = pair(1)
    link = peer.dial(node)
    link.greet(HELLO, 0, 1, versions=(1, 7), received=(0,) * 9, surplus=b"new fields")
    assert link.greeting().type == WELCOME


@pytest.mark.parametrize("hello, reason", [
    (dict(kind=HELLO, from_pnn=0, to_pnn=1, versions=(8, 9)), "versions 8 to 9"),
    (dict(kind=HELLO, from_pnn=1, to_pnn=0), "the nodes files differ"),
    (dict(kind=WELCOME, from_pnn=0, to_pnn=1), "wrong type"),
], ids=["version", "nodes", "type"])
def test_mismatch_is_refused_with_the_reason(pair, hello, reason):
    node, peer = pair(1)
    link = peer.dial(node)
    link.greet(**hello)
    answer = link.greeting()
    assert answer.type == REFUSAL and reason in answer.reason
    assert answer.reason in node.log() and "Connected to" not in node.log()


def test_nonsense_instead_of_a_hello(pair):
    node, peer = pair(1)
    for data, cause in [
        (packet(9, bytes(8)), "it is a stock CTDB daemon"),
        (struct.pack("I", 8) + b"SSH-", "does not speak Ferry's protocol"),
        (struct.pack("I", 12) + b"FERY" + bytes(4), "cut short"),
        (struct.pack("I", MIB), "exceeds the limit"),
        (b"", "no answer"),
    ]:
        link = peer.dial(node)
        link.send(data)
        assert link.wait_closed() == []
        wait_for("the log line", lambda: any(
            "Refused" in line and cause in line for line in node.log().splitlines()))


@pytest.mark.parametrize("frame, cause", [
    (dict(offset=0, data=b"", lane=99), "malformed frame"),
    (dict(offset=8, data=b""), "offset 8 instead of 0"),
    (dict(offset=0, data=b"", acked=1), "acknowledges 1 bytes"),
    (dict(offset=0, data=struct.pack("I", 16 * MIB + 1)), "a packet of 16777217 bytes"),
    (dict(offset=0, data=bytes(8)), "a packet of 0 bytes"),
    (dict(offset=0, data=packet(5, b"short")), "too short"),
    (dict(offset=0, data=struct.pack("II", 8, 0), lane=FLOW), "flow packet of 8 bytes"),
    (dict(offset=0, data=struct.pack("II", 8, 0), lane=MEMBERSHIP), "heartbeat of 8 bytes"),
    (dict(offset=0, data=bytes(MIB // 4)), "exceeds the limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_malformed_frame_ends_the_session(pair, connect, frame, cause):
    node, peer = pair()
    link = joined(peer)
    link.put_frame(**frame)
    link.wait_closed()
    assert peer.answer()[1].session == 0
    assert any("Lost node 1" in line and cause in line for line in node.log().splitlines())
    connect(node).sync()


def test_unfinished_handshakes_are_bounded(pair):
    node, peer = pair(1)
    idle = [peer.dial(node) for _ in range(5)]
    idle[0].wait_closed()
    idle[4].greet(HELLO, 0, 1)
    assert idle[4].greeting().type == WELCOME


def test_only_the_newest_of_the_waiting_dials_is_answered(pair):
    node, peer = pair(1)
    node.send_signal(signal.SIGSTOP)
    dials = [peer.dial(node) for _ in range(4)]
    for serial, link in enumerate(dials, 1):
        link.greet(HELLO, 0, 1, serial=serial)
    node.send_signal(signal.SIGCONT)
    assert dials[-1].greeting().type == WELCOME
    assert [link.wait_closed() for link in dials[:-1]] == [[], [], []]
    assert "Lost node" not in node.log()
