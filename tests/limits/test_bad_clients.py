"""A client that sends nonsense, reads slowly or not at all harms nobody else."""
import resource
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor, wait

from tests.limits.rig import both_places
from tests.support.protocol import (
    CURRENT, MIB, REPLY_CONTROL, REQ_CONTROL, REQ_MESSAGE, Control, control, message, packet)
from tools.cluster import wait_for

MESSAGE_BODY = struct.pack("=QI", 1, 0)


def test_malformed_packet_closes_that_connection_alone(cluster, connect):
    bystander = connect(cluster[0]).listen(1)
    for data, cause in [
        (bytes(4), "impossible length 0"),
        (struct.pack("I", 8) + bytes(4), "8 bytes has no whole header"),
        (struct.pack("I", 16 * MIB + 1), "16777217 bytes exceeds the limit of 16777216"),
        (b"GET / HTTP/1.1\r\n\r\n", "exceeds the limit"),
        (packet(REQ_MESSAGE, MESSAGE_BODY, magic=1), "wrong magic 0x00000001"),
        (packet(REQ_MESSAGE, MESSAGE_BODY, version=2), "unknown version 2"),
        (packet(99, b""), "unknown operation 99"),
        (packet(REPLY_CONTROL, bytes(12)), "operation 8 is no request"),
        (packet(REQ_CONTROL, bytes(27)), "59 bytes is too short"),
        (packet(REQ_MESSAGE, struct.pack("=QI", 1, 2**32 - 1)), "44 bytes is too short"),
    ]:
        client = connect(cluster[0])
        logged = len(cluster[0].log())
        client.send(message(CURRENT, 1, b"before") + data + message(CURRENT, 1, b"after"))
        assert client.wait_closed() == []
        assert bystander.received() == [(1, b"before")]
        assert cause in cluster[0].log()[logged:]


def test_half_a_packet_is_logged(cluster, connect):
    client = connect(cluster[0])
    client.send(message(CURRENT, 1)[:-1])
    client.close()
    wait_for("the log line", lambda: "in the middle of a packet" in cluster[0].log())


def flood(sender, pnn, count):
    for i in range(count):
        sender.tell(pnn, 1, struct.pack("I", i) + bytes(64 * 1024))


@both_places
def test_slow_reader_slows_only_its_senders_and_loses_nothing(cluster, connect, pnn):
    count = 1600  # 100 MiB, which is more than may queue up.
    reader, sender = connect(cluster[pnn]).listen(1), connect(cluster[0])
    other_reader, other_sender = connect(cluster[pnn]).listen(2), connect(cluster[0])
    peak = 0
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(flood, sender, pnn, count)
        for i in range(count):
            assert reader.receive().data[:4] == struct.pack("I", i)
            if i < 200:
                time.sleep(0.002)
                other_sender.tell(pnn, 2)
                other_reader.receive()
                peak = max(peak, other_sender.counters(pnn)["memory_used"])
        sent.result()
    assert MIB / 2 < peak < 16 * MIB


@both_places
def test_client_that_stops_reading_is_dropped(cluster, connect, pnn):
    deaf, sender = connect(cluster[pnn]).listen(1), connect(cluster[0])
    flood(sender, pnn, 1200)
    sender.sync(pnn)
    wait_for("the log line", lambda: "it has stopped reading" in cluster[pnn].log())
    assert len(deaf.wait_closed()) < 100
    assert sender.counters(pnn)["memory_used"] < 4 * MIB


def test_backlog_of_a_stalled_reader_does_not_block_its_senders(cluster, connect):
    reader, sender = connect(cluster[0]).listen(1), connect(cluster[0])
    flood(sender, 0, 320)
    sender.sync()
    for _ in range(16):
        reader.receive()
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(lambda: (flood(sender, 0, 16), sender.sync()))
        taken = 0
        while taken < 320 and not wait([sent], timeout=0.02).done:
            reader.receive()
            taken += 1
        sent.result()
    assert taken < 160


def test_client_that_writes_without_reading_gets_everything_later(cluster, connect):
    client = connect(cluster[0]).listen(1)
    flood(client, CURRENT, 200)
    assert [m.data[:4] for m in client.received()] == [struct.pack("I", i) for i in range(200)]


def test_registrations_have_a_limit(cluster, connect):
    client = connect(cluster[0])
    client.send(b"".join(control(Control.REGISTER_SRVID, srvid=i, flags=1) for i in range(99999)))
    client.listen(2**40)
    assert "100000 srvids" in client.call(Control.REGISTER_SRVID, srvid=2**41).error


def test_running_out_of_descriptors_only_delays(cluster, connect):
    first = connect(cluster[0])
    first.sync()
    resource.prlimit(cluster[0].process.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd = [connect(cluster[0]) for _ in range(80)]
    wait_for("the log line", lambda: "Too many open files" in cluster[0].log())
    first.sync(0, 1)
    for client in crowd[:-1]:
        client.sock.shutdown(socket.SHUT_RDWR)
    crowd[-1].sync()
    assert cluster[0].log().count("Too many open files") < 5
