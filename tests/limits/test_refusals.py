"""Each limit lets through what is within it, and is named when it is reached."""
import signal
import socket
import struct
import subprocess

import pytest

from tests.events.rig import until
from tests.limits.rig import memory, wait_clients, wait_logged
from tests.support.database import Record, rec_buffer, u32
from tests.support.fake_peer import HELLO, WELCOME, FakePeer
from tests.support.protocol import (
    CURRENT, MIB, NOREPLY, Control, Framed, control, counted, message)
from tools.cluster import PATIENCE_S, RELEASE, wait_for

MESSAGE_HEADER = len(message(CURRENT, 1))


def failed_start(node):
    done = subprocess.run([node.ctdbd, "-i"], env=node.env, stdin=subprocess.DEVNULL, text=True,
                          capture_output=True, timeout=PATIENCE_S)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize("limits, size", [(None, 16 * MIB), ({"packet size": "2 MiB"}, 2 * MIB)])
def test_packet_size(start, connect, limits, size):
    cluster = start(2, limits)
    listener, sender = connect(cluster[1]).listen(1), connect(cluster[0])
    sender.tell(1, 1, bytes(size - MESSAGE_HEADER))
    assert len(listener.receive().data) == size - MESSAGE_HEADER
    sender.send(u32(size + 1))
    assert sender.wait_closed() == []
    wait_logged(cluster[0], f'exceeds the limit of {size} ("packet size")')


def test_clients(start, connect):
    node = start(limits={"clients": "5"})[0]
    first = connect(node)
    wait_clients(first, 1)
    others = [connect(node) for _ in range(4)]
    wait_clients(first, 5)
    surplus, silent = connect(node), connect(node)
    assert surplus.call(Control.GET_PNN) == (-1, b"", 'the limit of 5 "clients" is reached')
    assert surplus.wait_closed() == silent.wait_closed() == []
    assert 'the limit of 5 "clients" is reached' in node.log()
    assert node.ctdb("pnn").stdout == "0\n"
    others[0].close()
    wait_clients(first, 4)
    connect(node).sync()


def test_srvids_of_all_clients(start, connect):
    node = start(plain=True)[0]
    hoard = b"".join(control(Control.REGISTER_SRVID, srvid=i, flags=NOREPLY) for i in range(90000))
    hoarders = [connect(node) for _ in range(3)]
    for hoarder in hoarders:
        hoarder.send(hoard)
        hoarder.sync()
    assert "all clients may take up 64 MiB" in hoarder.call(Control.REGISTER_SRVID, srvid=1).error
    assert memory(node) < 80 * MIB
    modest = connect(node).listen(*range(20))
    hoarders[0].close()
    wait_clients(modest, 3)
    hoarder.listen(1)


@pytest.mark.parametrize("count, size", [(1024, 1), (4, MIB // 4)])
def test_notifications(start, connect, count, size):
    client = connect(start()[0])
    replies = [client.call(Control.REGISTER_NOTIFY, struct.pack("Q", i) + counted(bytes(size)))
               for i in range(count + 1)]
    assert [reply.status for reply in replies] == [0] * count + [-1]
    assert "1024 notifications, of 1 MiB in all" in replies[-1].error


def test_pending_requests_of_a_client(start, connect):
    cluster = start(2)
    asker, other = connect(cluster[0]), connect(cluster[0])
    before = other.counters()["client_control"]
    cluster[1].send_signal(signal.SIGSTOP)
    reqids = [asker.ask(Control.GET_PNN, dest=1) for _ in range(4100)]
    wait_logged(cluster[0], "has to wait: at most 4096 requests")
    assert other.counters()["client_control"] == before + 4096 + 1
    cluster[1].send_signal(signal.SIGCONT)
    assert {asker.reply(reqid).status for reqid in reqids} == {1}


def test_pending_requests_of_all_clients(start, connect):
    cluster = start(2, plain=True)
    modest = connect(cluster[0])
    before = modest.counters()["client_control"]
    cluster[1].send_signal(signal.SIGSTOP)
    askers = [connect(cluster[0]) for _ in range(40)]
    for asker in askers:
        asker.send(b"".join(control(Control.GET_PNN, dest=1, reqid=i) for i in range(1000)))
    wait_logged(cluster[0], "all clients may take up 32 MiB")
    assert 32768 <= modest.counters()["client_control"] - before < 32768 + 40 * 8 + 2
    cluster[1].send_signal(signal.SIGCONT)
    assert {asker.reply(i).status for asker in askers for i in range(1000)} == {1}


def test_traverses(start, connect, make_user):
    node = start()[0]
    db = make_user(node).attach("test.tdb")
    db.lock(b"key")
    client = connect(node)
    replies = [client.call(Control.TRAVERSE_START, struct.pack("IIQ", db.id, i, 1))
               for i in range(17)]
    assert [reply.status for reply in replies] == [0] * 16 + [-1]
    assert "16 traverses at once" in replies[-1].error


def test_pending_requests_of_a_node(start, connect):
    cluster = start(2)
    cluster[1].on("ipreallocated", until("never"))
    first, second = connect(cluster[0]), connect(cluster[0])
    first.send(control(Control.IPREALLOCATED, dest=1) * 4095)
    first.sync(1)
    second.ask(Control.IPREALLOCATED, dest=1)
    assert "at most 4096 controls from one node" in second.call(Control.IPREALLOCATED, dest=1).error
    cluster[1].kill()


def test_queue_for_a_node(make_cluster, connect):
    cluster = make_cluster(2, ctdbd=RELEASE / "ctdbd")
    with FakePeer(cluster[1].address, cluster[0]) as peer:
        cluster[0].start()
        peer.answer()[0].greet(WELCOME, 1, 0, session=5)
        wait_logged(cluster[0], "Connected to node")
        sender, observer = connect(cluster[0]), connect(cluster[0])
        sender.sock.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(1024):
                sender.tell(1, 1, bytes(MIB // 16))
        wait_for("a full queue", lambda: observer.counters()["client_message"] >= 32)
        assert observer.counters()["client_message"] == 32


def test_unfinished_handshakes(make_cluster):
    cluster = make_cluster(2)
    with FakePeer(cluster[0].address, cluster[1]) as peer:
        cluster[1].start()
        wait_logged(cluster[1], "does not serve")
        older, newer = peer.dial(cluster[1]), peer.dial(cluster[1])
        assert older.wait_closed() == []
        wait_logged(cluster[1], "1 unfinished handshake")
        newer.greet(HELLO, 0, 1)
        assert newer.greeting().type == WELCOME


def test_connections_to_the_event_socket(start):
    node = start()[0]
    crowd = [Framed(socket.socket(socket.AF_UNIX)) for _ in range(65)]
    for each in crowd:
        each.sock.connect(str(node.base / "run/eventd.socket"))
    assert crowd[-1].wait_closed() == []
    assert "the event socket, which takes 64 at once" in node.log()
    for each in crowd:
        each.close()
    wait_for("room", lambda: node.ctdb("event", "status", "legacy", "init").returncode == 0)


def test_restore_size(start, connect, make_user):
    node = start(limits={"restore size": "1M"})[0]
    db = make_user(node).attach("test.tdb")
    db.store(b"key", b"kept")
    client, name = connect(node), u32(db.id)
    transaction = name + u32(client.generation())
    client.fetch(Control.DB_FREEZE, name)
    client.fetch(Control.DB_TRANSACTION_START, transaction)
    client.fetch(Control.WIPE_DATABASE, transaction)
    client.fetch(Control.DB_PUSH_START, name + struct.pack("=IQ", 0, 1))
    for key in b"a", b"b":
        client.tell(0, 1, rec_buffer(db.id, [(key, Record(1, 0, 0, bytes(MIB // 2)))]))
    assert '"restore size"' in client.call(Control.DB_PUSH_CONFIRM, name).error
    assert client.call(Control.DB_TRANSACTION_COMMIT, transaction).status == -1
    assert db.read(b"key") == b"kept"


def test_nodes(make_cluster):
    node = make_cluster(1)[0]
    with open(node.base / "nodes", "a") as nodes:
        nodes.write("#127.0.0.1\n" * 255)
        nodes.flush()
        node.start()
        assert node.stop() == 0
        nodes.write("#127.0.0.1\n")
    assert "nodes:257: more than 256 nodes" in failed_start(node)


@pytest.mark.parametrize("name", ["ctdb.conf", "nodes", "ctdb.tunables", "public_addresses"])
def test_file_size(make_cluster, name):
    node = make_cluster(1)[0]
    with open(node.base / name, "a") as file:
        file.write("\n" * (MIB + 1))
    assert f"{name} is larger than 1 MiB" in failed_start(node)


@pytest.mark.parametrize("key, value, expected", [
    ("packet size", "17M", "from 1MiB to 16MiB"), ("client queue", "64", "with its unit"),
    ("client queue", "-1G", "from 1MiB to 4GiB"), ("clients", "0", "above 0")])
def test_bad_limit_stops_the_start(make_cluster, key, value, expected):
    node = make_cluster(1)[0]
    node.configure({"limits": {key: value}})
    said = failed_start(node)
    assert f'invalid value "{value}" for "{key}"' in said and expected in said
