"""What those without the key can do and see. Open clusters show that the attempts are real."""
import os
import socket
import time
from contextlib import ExitStack, closing, suppress

import pytest

from tests.security.keys import give_key, wait_keys
from tests.support.commands import output
from tests.support.database import PERSISTENT, VOLATILE
from tests.support.fake_peer import HELLO, PORT, TIMEOUT_MS, WELCOME, Link, terms_of
from tests.support.protocol import Client
from tools.cluster import PATIENCE_S, loopback_addresses, wait_for

ALL_PROTOCOLS = socket.htons(3)
SO_RCVBUFFORCE = 33
SEATS_PER_HOST = 32


def dial(node, source):
    return closing(Link(socket.create_connection((node.address, PORT), PATIENCE_S, (source, 0)),
                        terms_of(node)))


@pytest.fixture
def pair(make_cluster):
    return make_cluster(2, timeout=f"{TIMEOUT_MS}ms")


@pytest.fixture
def guarded(pair):
    """A running pair with a key, whose connection must outlast the test."""
    key = give_key(pair.nodes)
    pair.start()
    before = [node.log().count("onnected to") for node in pair.nodes]
    with closing(Client(pair[0])) as client:
        generation = client.generation()
        yield pair
        client.sync(1)
        assert client.generation() == generation
    wait_keys(pair[0], key)
    assert [node.log().count("onnected to") for node in pair.nodes] == before


def test_without_a_key_a_forged_hello_ends_the_session(pair):
    pair.start()
    with dial(pair[0], pair[1].address) as link:
        link.greet(HELLO, 1, 0)
        assert link.greeting().type == WELCOME
    assert "Lost node 1" in pair[0].log()


def test_forged_hellos_get_no_answer_and_few_lines(guarded):
    node, began = guarded[0], time.monotonic()
    for _ in range(100):
        with dial(node, guarded[1].address) as link:
            link.greet(HELLO, 1, 0)
            assert link.wait_closed() == []
    lines = node.log().count(f"{guarded[1].address} over tcp: it uses no key")
    assert 0 < lines <= 20 * (1 + (time.monotonic() - began) // 10)


def test_broken_handshakes_are_refused(guarded):
    for length in range(0, 400, 20):
        with dial(guarded[0], guarded[1].address) as link:
            link.put(b"\x16\x03\x01" + (length + 4).to_bytes(2, "big")
                     + b"\x01" + length.to_bytes(3, "big") + os.urandom(length))
            assert b"FERY" not in b"".join(link.wait_closed())
    assert "it has not proved that it has the key" in guarded[0].log()
    with dial(guarded[0], loopback_addresses(1)[0]) as link:
        assert link.wait_closed() == []
    assert "which is not another node" in guarded[0].log()


def test_a_node_with_another_key_or_none_is_refused(guarded, make_cluster):
    node = guarded[0]
    impostor = make_cluster(addresses=[node.address, f"{guarded[1].address}:4400"])[1]
    impostor.start()
    wait_for("the refusal", lambda: "it uses no key" in node.log())
    give_key([impostor])
    output(impostor, "reloadkeys")
    wait_for("the refusal", lambda: "its key is not in this node's key file" in node.log())
    wait_for("the reason", lambda: "does not accept this node's key" in output(impostor, "status"))


def test_a_node_without_a_key_learns_what_it_lacks(pair):
    give_key(pair.nodes[:1])
    for node in pair.nodes:
        node.start()
    wait_for("the reason", lambda: "it uses a key, and this node has no key file" in pair[1].log())
    wait_for("the reason", lambda: "this node's key, or has none" in output(pair[0], "status"))


def test_silent_connections_keep_no_node_out(pair):
    key = give_key(pair.nodes)
    pair[0].start()
    with ExitStack() as stack:
        silent = [stack.enter_context(dial(pair[0], pair[1].address))
                  for _ in range(SEATS_PER_HOST + 1)]
        assert silent[0].wait_closed() == []
        assert "too many handshakes are unfinished" in pair[0].log()
        pair[1].start()
        wait_keys(pair[0], key)
        assert silent[-1].wait_closed() == []
    assert "it has not authenticated in time" in pair[0].log()


@pytest.mark.root
@pytest.mark.parametrize("encrypted", [False, True])
def test_what_a_capture_shows(make_wired, make_user, encrypted):
    cluster, network = make_wired(2)
    if encrypted:
        give_key(cluster.nodes)
    secrets = [b"a volatile key", b"a volatile value", b"a persistent key", b"a persistent value"]
    with network.socket("switch", socket.AF_PACKET, socket.SOCK_RAW, ALL_PROTOCOLS) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        cluster.start()
        users = [make_user(node) for node in cluster.nodes]
        here, there = (user.attach("a-volatile.tdb", VOLATILE) for user in users)
        here.store(*secrets[:2])
        assert there.read(secrets[0]) == secrets[1]
        here, there = (user.attach("a-persistent.tdb", PERSISTENT) for user in users)
        here.transaction({secrets[2]: secrets[3]})
        assert there.local(secrets[2]).value == secrets[3]
        capture = b""
        tap.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                capture += tap.recv(1 << 17)
    assert len(capture) > 5000
    for text in [*secrets, b"a-persistent.tdb", b"FERY"]:
        assert (text in capture) != encrypted, text
