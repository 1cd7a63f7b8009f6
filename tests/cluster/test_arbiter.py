"""Who may form a cluster: votes, their lending, overriding them, and settings that must agree."""
import shutil
import signal
import struct

import pytest

from tests.support.protocol import GONE, Control
from tools.cluster import STOCK_CTDB, TOP, wait_for


def reason(client, pnn):
    return client.fetch(Control.GET_REASON, struct.pack("I", pnn)).rstrip(b"\0").decode()


def wait_reason(client, pnn, text):
    wait_for(f'the reason "{text}"', lambda: text in reason(client, pnn))


def state_file(node):
    return node.base / f"var/state/membership.{node.pnn}"


def test_lone_node_says_what_it_waits_for(make_cluster, connect):
    node = make_cluster(3)[0]
    node.start()
    client = connect(node)
    assert client.flags()[0] == GONE and client.generation() == 1
    assert client.fetch(Control.GET_RUNSTATE) == struct.pack("I", 3)
    status = node.ctdb("status").stdout
    assert "Node 0 does not serve: waiting for a majority" in status
    assert "has 1 of 3 votes. Start or reconnect nodes 1, 2" in status and "force-quorum" in status
    old = node.ctdb("-t", 1, "status", program=STOCK_CTDB).stdout
    assert "INACTIVE (THIS NODE)" in old and "Recovery mode:RECOVERY" in old
    assert "no node within reach serves" in node.ctdb("recover").stderr


def test_orderly_shutdowns_lend_votes_until_the_nodes_return(make_cluster, connect, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster.start()
    client = connect(cluster[2])
    cluster[0].stop()
    client.wait_flags([GONE, 0, 0])
    cluster[1].stop()
    client.wait_flags([GONE, GONE, 0])
    assert "paused" not in cluster[2].log()

    # The loan is on both disks: the lenders wait for the borrower, who needs neither.
    cluster[2].stop()
    cluster[0].start()
    cluster[1].start()
    wait_reason(connect(cluster[1]), 1, "(nodes 0, 1) has 1 of 3 votes")
    cluster[0].kill()
    cluster[1].kill()
    cluster[2].start()
    client = connect(cluster[2])
    client.wait_flags([GONE, GONE, 0])

    cluster[0].start()
    cluster[1].start()
    cluster.wait_healthy()
    assert cluster[2].ctdb("recover").returncode == 0
    cluster[2].kill()
    connect(cluster[0]).wait_flags([0, 0, GONE])


@pytest.mark.parametrize("lost", [0, 1])
def test_of_two_nodes_the_lower_breaks_the_tie(make_cluster, connect, brief, lost):
    cluster = make_cluster(2, timeout=brief)
    cluster.start()
    client = connect(cluster[1 - lost])
    cluster[lost].kill()
    if lost == 1:
        client.wait_flags([0, GONE])
    else:
        wait_reason(client, 1, "has 1 of 2 votes")


def test_force_quorum(make_cluster, connect, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster.start()
    client = connect(cluster[2])
    assert "nothing to force" in client.call(Control.FORCE_QUORUM).error
    cluster[0].kill()
    client.wait_flags([GONE, 0, 0])
    cluster[1].kill()
    wait_reason(client, 2, "waiting for a majority")
    assert cluster[2].ctdb("force-quorum").returncode == 0
    assert client.flags() == [GONE, GONE, 0] and client.generation() > 1

    cluster[0].start()
    cluster[1].start()
    cluster.wait_healthy()


def test_deleting_the_majority_from_the_file_needs_an_override(make_cluster, connect, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster.start()
    for node in cluster.nodes:
        node.send_signal(signal.SIGSTOP)
    for node in cluster.nodes:
        node.kill()
    (cluster[0].base / "nodes").write_text(f"{cluster[0].address}\n#\n#\n")
    cluster[0].start()
    wait_reason(connect(cluster[0]), 0, "the votes of deleted nodes still count")
    assert cluster[0].ctdb("force-quorum").returncode == 0


def test_empty_disks_have_no_vote_until_all_are_there(make_cluster, connect, brief):
    cluster = make_cluster(3, timeout=brief)
    cluster.start()
    for node in cluster.nodes:
        node.kill()
    state_file(cluster[1]).write_bytes(b"\xff" + state_file(cluster[1]).read_bytes()[1:])
    state_file(cluster[2]).unlink()
    cluster[0].start()
    cluster[1].start()
    wait_reason(connect(cluster[0]), 0, "an empty state directory has none")
    assert "is damaged and has been set aside" in cluster[1].log()
    assert state_file(cluster[1]).with_name("membership.1.damaged").exists()
    cluster[2].start()
    cluster.wait_healthy()


def test_node_of_another_cluster_waits_for_the_operator(make_cluster, connect, brief):
    other = make_cluster(3)
    other.start()
    other.stop()
    cluster = make_cluster(3, timeout=brief)
    shutil.copy(state_file(other[2]), state_file(cluster[2]))
    for node in cluster.nodes[:2]:
        node.start()
    client = connect(cluster[0])
    client.wait_flags([0, 0, GONE])
    cluster[2].start()
    wait_reason(client, 2, "belongs to another cluster")
    wait_reason(connect(cluster[2]), 0, "belongs to another cluster")
    assert client.flags() == [0, 0, GONE]
    stranger = connect(cluster[2])
    assert stranger.call(Control.RELOAD_NODES_FILE, dest=0).error == "node 0 is disconnected"
    cluster[2].stop()
    state_file(cluster[2]).unlink()
    cluster[2].start()
    cluster.wait_healthy()


@pytest.mark.parametrize("settings, added, difference", [
    ({"cluster lock": "!true"}, "", '"cluster lock" differs: it is'),
    ({"failure timeout": "59s"}, "", "59000ms on node 2"),
    ({}, "127.0.0.9\n", "127.0.0.9 on node 2"),
], ids=["lock", "timeout", "nodes"])
def test_different_settings_are_refused_and_named(make_cluster, connect, settings, added,
                                                  difference):
    cluster = make_cluster(3)
    cluster[2].configure({"cluster": settings})
    with (cluster[2].base / "nodes").open("a") as nodes:
        nodes.write(added)
    for node in (cluster[0], cluster[2]):
        node.start()
    wait_reason(connect(cluster[0]), 2, difference)
    wait_reason(connect(cluster[2]), 0, difference)
    assert "Connected to" not in cluster[0].log()


def test_giving_up_the_lock_needs_every_node(make_cluster, connect, short_dir, brief):
    cluster = make_cluster(3, timeout=brief, lock=str(short_dir / "lock"))
    cluster.start()
    for node in cluster.nodes:
        node.kill()
        del node.settings["cluster"]["cluster lock"]
        node.configure({})
    cluster[0].start()
    cluster[1].start()
    wait_reason(connect(cluster[0]), 0, "has had a lock until now, so it is waiting for node 2")
    cluster[2].start()
    cluster.wait_healthy()


def test_files_of_format_1_keep_opening(make_cluster, connect, short_dir):
    """Written by a single node under a lock, whose last view had the epoch 0x300."""
    cluster = make_cluster(1, lock=str(short_dir / "lock"))
    for name, place in [("membership", state_file(cluster[0])), ("note", short_dir / "lock.note")]:
        place.write_bytes(bytes.fromhex((TOP / f"tests/cluster/data/{name}.v1.hex").read_text()))
    (short_dir / "lock.note.draft-0123").touch()
    cluster.start()
    assert connect(cluster[0]).generation() == 0x400 + 2
    assert "damaged" not in cluster[0].log()
    assert not (short_dir / "lock.note.draft-0123").exists()


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def test_file_of_a_later_release_stops_the_start_and_stays(make_cluster):
    node = make_cluster(1)[0]
    content = (b"FerryMem" + struct.pack("II", 2, 400)).ljust(504, b"\0")
    content += struct.pack("Q", fnv1a(content))
    state_file(node).write_bytes(content)
    node.launch()
    assert node.wait() == 1 and "format 2 of a later release" in node.log()
    assert state_file(node).read_bytes() == content
