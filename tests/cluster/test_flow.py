"""Flow control between nodes: who waits for a full queue, and who does not."""
import struct
from concurrent.futures import ThreadPoolExecutor

from tests.support.protocol import MIB, REPLY_CONTROL, Control, control, counted, message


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
