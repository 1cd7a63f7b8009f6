"""Real daemons finding, losing and finding each other again, over each transport."""
import os
import signal
from pathlib import Path

import pytest

from tests.support.clusters import BOTH_LINKS
from tests.support.protocol import GONE, Control, tunable
from tools.cluster import wait_for

pytestmark = pytest.mark.parametrize("links", BOTH_LINKS)


def test_nodes_start_in_any_order(make_cluster, connect, links, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster[2].start()
    last = connect(cluster[2])
    assert last.flags()[:2] == [GONE, GONE]
    assert last.call(Control.PING, dest=0) == (-1, b"", "node 0 is disconnected")
    cluster[0].start()
    last.wait_flags([0, GONE, 0])
    cluster[1].start()
    cluster.wait_healthy()
    for node in cluster.nodes:
        assert node.log().count(f"over {links}") == 2 and "Lost node" not in node.log()


def test_killed_node_fails_requests_and_comes_back(cluster, connect):
    client = connect(cluster[1])
    generation = client.generation()
    cluster[0].send_signal(signal.SIGSTOP)
    pending = [client.ask(Control.PING, dest=0), client.process_exists(0)]
    client.sync()
    cluster[0].kill()
    assert [client.reply(reqid).status for reqid in pending] == [-1, -1]
    client.wait_flags([GONE, 0, 0])
    assert client.generation() != generation
    client.sync(2)

    cluster[0].start()
    cluster.wait_healthy()
    assert client.call(Control.GET_PID, dest=0).status == cluster[0].process.pid


def test_silent_node_is_given_up_and_taken_back(make_cluster, connect, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster.start()
    client = connect(cluster[0])
    cluster[2].send_signal(signal.SIGSTOP)
    assert client.call(Control.PING, dest=2) == (-1, b"", "node 2 was lost before it answered")
    client.wait_flags([0, 0, GONE])
    counters = client.counters()
    assert counters["keepalive_sent"] > 0 and counters["keepalive_recv"] > 0

    cluster[2].send_signal(signal.SIGCONT)
    cluster.wait_healthy()
    client.sync(2)


def test_keepalives_give_up_a_silent_node_that_is_no_member(make_cluster, connect):
    cluster = make_cluster(4)
    cluster[0].start()
    cluster[1].start()
    client = connect(cluster[0])
    wait_for("node 1 to answer", lambda: client.call(Control.GET_PNN, dest=1).status == 1)
    cluster[1].send_signal(signal.SIGSTOP)
    client.fetch(Control.SET_TUNABLE, tunable("KeepaliveInterval", 1))
    client.fetch(Control.SET_TUNABLE, tunable("KeepaliveLimit", 2))
    assert client.call(Control.PING, dest=1) == (-1, b"", "node 1 was lost before it answered")
    assert "does not answer keepalives" in cluster[0].log()


def test_stranger_is_refused(make_cluster, connect):
    cluster = make_cluster(4)
    for node in cluster.nodes[:3]:
        (node.base / "nodes").write_text("".join(f"{n.address}\n" for n in cluster.nodes[:3]))
    cluster[0].start()
    cluster[3].start()
    refusal = f"Refused a connection from {cluster[3].address}"
    wait_for("the refusal", lambda: refusal in cluster[0].log())
    assert connect(cluster[3]).flags()[:3] == [GONE] * 3


def test_different_nodes_files_are_named(make_cluster):
    cluster = make_cluster(2)
    (cluster[1].base / "nodes").write_text(f"{cluster[1].address}\n{cluster[0].address}\n")
    for node in cluster.nodes:
        node.start()
    for node in cluster.nodes:
        wait_for("the reason", lambda: "refused: the nodes files differ" in node.log())
        assert "Connected to" not in node.log()


def tcp_sockets(pid):
    inodes = {line.split()[9] for table in ("tcp", "tcp6")
              for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]}
    return [fd for fd in Path(f"/proc/{pid}/fd").iterdir() if os.readlink(fd)[8:-1] in inodes]


def test_tcp_sockets_are_used_only_for_tcp(cluster, links):
    expected = 0 if links == "ib" else 3  # The listener, and one for each peer.
    for node in cluster.nodes:
        wait_for(f"{expected} TCP sockets", lambda: len(tcp_sockets(node.process.pid)) == expected)
