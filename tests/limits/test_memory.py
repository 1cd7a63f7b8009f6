"""Who is disconnected, who is not, and what the daemon takes up meanwhile."""
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.limits.rig import MEMORY_PROMISE, both_places, memory, wait_clients, wait_logged
from tests.support.database import CALL_FETCH, call_packet, u32
from tests.support.protocol import CURRENT, MIB, message
from tools.cluster import wait_for


def read_numbered(reader, count):
    for number in range(count):
        assert reader.receive().data[:4] == u32(number)


@both_places
def test_listener_that_crawls_outlasts_a_flood(start, connect, pnn):
    """For 2.5 s it reads so little that its socket takes no more."""
    cluster = start(2, {"client queue": "1M"})
    reader, sender = connect(cluster[pnn]).listen(1), connect(cluster[0])
    size, count = 1024, 16000
    flood = b"".join(message(pnn, 1, u32(i).ljust(size - 44)) for i in range(count))
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(sender.send, flood)
        got = trickle(reader, lambda got: len(got) >= 50 * 64)
        got += reader.file.read(size * count - len(got))
        sent.result()
    assert [number for number, in struct.iter_unpack(f"44xI{size - 48}x", got)] == [*range(count)]


def trickle(reader, until):
    got = b""
    while not until(got):
        got += (piece := reader.sock.recv(64))
        assert piece, "the reader was dropped"
        time.sleep(0.05)
    return got


def test_a_listener_that_takes_up_reading_slowly_is_kept(start, connect):
    node = start(1, {"client queue": "4M"})[0]
    reader, sender = connect(node).listen(1), connect(node)
    batch = message(0, 1, bytes(MIB // 8 - 44)) * 24
    sender.send(batch)
    sender.sync()
    got = trickle(reader, lambda got: len(got) > 10 * 64)
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(sender.send, batch)
        got += trickle(reader, lambda got: len(got) > 20 * 64)
        assert len(got + reader.file.read(2 * len(batch) - len(got))) == 2 * len(batch)
        sent.result()


def test_slow_listeners_do_not_hold_up_the_controls_of_other_nodes_for_good(start, connect):
    cluster = start(2, {"client queue": "1M"})
    slow, other = connect(cluster[0]).listen(1), connect(cluster[0]).listen(2)
    connect(cluster[0]).tell(0, 1, bytes(12 * MIB))
    slow.sock.recv(64)
    remote = connect(cluster[1])
    remote.tell(0, 2, bytes(8192))
    with ThreadPoolExecutor() as pool:
        synced = pool.submit(remote.sync, 0)
        trickle(slow, lambda got: synced.done())
        synced.result()
    assert len(other.receive().data) == 8192


@both_places
@pytest.mark.parametrize("deaf_count, size", [(1, 4000), (1, 16 * MIB - 44), (40, MIB)],
                         ids=["small", "largest", "many"])
def test_listeners_that_stop_go_and_the_others_get_all(start, connect, pnn, deaf_count, size):
    cluster = start(2, plain=True)
    reader, sender = connect(cluster[pnn]).listen(1), connect(cluster[0])
    for _ in range(deaf_count):
        connect(cluster[pnn]).listen(1)
    count = max(80 * MIB // size, 12)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(read_numbered, reader, count)
        for number in range(count):
            sender.tell(pnn, 1, u32(number) + bytes(size - 4))
        read.result()
    wait_clients(reader, 2 - pnn)
    assert "it has stopped reading" in cluster[pnn].log()
    assert size >= MIB or '"client queue" of 64 MiB' in cluster[pnn].log()
    assert max(map(memory, cluster.nodes)) < MEMORY_PROMISE


@both_places
def test_many_queues_share_one_budget(start, connect, pnn):
    cluster = start(2, plain=True)
    sender = connect(cluster[0])
    for srvid in range(200):
        connect(cluster[pnn]).listen(srvid)
    for srvid in [*range(200)] * 6:
        sender.tell(pnn, srvid, bytes(MIB // 4))
    sender.sync(pnn)
    assert "72 MiB wait for all clients together" in cluster[pnn].log()
    assert max(map(memory, cluster.nodes)) < MEMORY_PROMISE


def test_unfinished_packets_make_way(start, connect):
    node = start(plain=True)[0]
    reader, sender = connect(node).listen(1), connect(node)
    for _ in range(2):
        connect(node).send(message(CURRENT, 2, bytes(15 * MIB))[:-1])
    waiting = [connect(node) for _ in range(10)]
    for client in waiting:
        client.sock.setblocking(False)
        with suppress(BlockingIOError):
            client.send(message(CURRENT, 2, bytes(15 * MIB)))
    sender.tell(0, 1, bytes(64 * 1024))
    reader.receive()
    assert sender.counters()["memory_used"] < 40 * MIB
    for client in waiting:
        client.close()
    sender.tell(0, 1, bytes(15 * MIB))
    reader.receive()
    wait_logged(node, "has not finished its packet in 3 s, while others wait for room")


def test_quiet_clients_give_their_buffers_back(start, connect):
    node = start()[0]
    observer = connect(node)
    before = observer.counters()["memory_used"]
    for _ in range(30):
        client = connect(node)
        client.tell(0, 1, bytes(100_000))
        client.sock.sendall(message(0, 1, bytes(100_000)))
    wait_for("the buffers to go", lambda: observer.counters()["memory_used"] < before + MIB // 4)
    assert observer.counters()["client_message"] == 60


def test_small_calls_for_a_large_record(start, connect, make_user):
    cluster = start(2, plain=True)
    db = make_user(cluster[1]).attach("test.tdb")
    db.store(b"key", bytes(MIB))
    make_user(cluster[0]).attach("test.tdb")
    client = connect(cluster[0])
    client.send(b"".join(call_packet(db.id, b"key", CALL_FETCH, reqid=i) for i in range(200)))
    assert {len(client.read()[1]) // MIB for _ in range(200)} == {1}
    assert max(map(memory, cluster.nodes)) < MEMORY_PROMISE
