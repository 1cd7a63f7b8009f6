"""What operators do to membership, with our ctdb and with Debian's."""
import signal
import struct

import pytest

from tests.support.protocol import (
    BANNED, DELETED, DISABLED, DISCONNECTED, GONE, SRVID_RECONFIGURE, STOPPED, UNHEALTHY,
    Control, tunable)
from tools.cluster import STOCK_CTDB, wait_for

both_programs = pytest.mark.parametrize("program", [None, STOCK_CTDB], ids=["ours", "debian"])


def succeed(node, *args, program=None):
    done = node.ctdb(*args, program=program)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(node, *args):
    done = node.ctdb(*args)
    assert done.returncode == 1
    return done.stderr


def leader(node):
    return succeed(node, "leader").strip()


def lmasters(client):
    return [pnn for pnn, in struct.iter_unpack("I", client.fetch(Control.GETVNNMAP)[8:])]


@both_programs
@pytest.mark.parametrize("order, undo, flag", [(["stop"], "continue", STOPPED),
                                               (["ban", 600], "unban", BANNED)],
                         ids=["stop", "ban"])
def test_leader_is_taken_out_of_service_and_back(cluster, connect, program, order, undo, flag):
    pnn = int(leader(cluster[0]))
    other = cluster[(pnn + 1) % 3]
    there, here = connect(cluster[pnn]), connect(other)
    succeed(other, "-n", pnn, *order, program=program)
    assert here.flags() == [flag if i == pnn else 0 for i in range(3)]
    assert pnn not in lmasters(here) and leader(other) != str(pnn)
    assert (there.generation(), there.call(Control.GET_RECMODE).status) == (1, 1)
    assert f"Node {pnn} does not serve: it is" in succeed(other, "status")
    here.sync(pnn)

    succeed(other, "-n", pnn, undo, program=program)
    assert here.flags() == [0, 0, 0] and lmasters(here) == [0, 1, 2]
    assert there.generation() == here.generation()


def test_continue_cancels_a_stop_that_has_not_taken_effect(cluster, connect):
    client = connect(cluster[0])
    cluster[2].send_signal(signal.SIGSTOP)  # No view can be formed meanwhile.
    client.fetch(Control.STOP_NODE)
    succeed(cluster[0], "continue")
    cluster[2].send_signal(signal.SIGCONT)
    succeed(cluster[1], "recover")
    wait_for("node 0 to serve", lambda: client.flags() == [0, 0, 0])


def test_stopped_nodes_still_vote(cluster, connect):
    client = connect(cluster[0])
    client.fetch(Control.STOP_NODE, dest=1)
    cluster[2].kill()
    wait_for("node 0 to serve alone", lambda: lmasters(client) == [0] and client.generation() > 1)
    client.fetch(Control.CONTINUE_NODE, dest=1)
    wait_for("node 1 to serve", lambda: client.flags() == [0, 0, GONE])


@both_programs
def test_disabling_changes_no_view(cluster, connect, program):
    client = connect(cluster[0])
    generation = client.generation()
    succeed(cluster[0], "-n", 1, "disable", program=program)
    assert client.flags() == client.flags(1) == [0, DISABLED, 0]
    succeed(cluster[0], "-n", 1, "enable", program=program)
    client.fetch(Control.DISABLE_NODE, dest=2)
    wait_for("the flag", lambda: client.flags() == [0, 0, DISABLED])
    client.fetch(Control.ENABLE_NODE, dest=2)
    wait_for("no flag", lambda: client.flags() == [0, 0, 0])
    assert client.generation() == generation


def test_ban_expires(cluster, connect):
    client = connect(cluster[1])
    assert "not node 2" in client.call(Control.SET_BAN_STATE, struct.pack("II", 2, 1)).error
    reqids = [client.ask(Control.SET_BAN_STATE, struct.pack("II", 1, 1)),
              client.ask(Control.GET_BAN_STATE)]
    assert [client.reply(reqid)[:2] for reqid in reqids] == [(0, b""), (0, struct.pack("II", 1, 1))]
    wait_for("the ban to expire", lambda: "The ban has expired" in cluster[1].log())
    cluster.wait_healthy()
    assert client.fetch(Control.GET_BAN_STATE) == struct.pack("II", 1, 0)
    client.fetch(Control.SET_TUNABLE, tunable("EnableBans", 0))
    assert "EnableBans" in refusal(cluster[1], "ban", 5)


@both_programs
def test_recover_brings_a_generation_and_a_message(cluster, connect, program):
    listeners = [connect(node).listen(SRVID_RECONFIGURE) for node in cluster.nodes]
    before = listeners[1].generation()
    succeed(cluster[1], "recover", program=program)
    assert [listener.receive() for listener in listeners] == [(SRVID_RECONFIGURE, b"")] * 3
    generations = {listener.generation() for listener in listeners}
    assert len(generations) == 1 and not generations & {1, before}
    assert listeners[0].call(Control.SET_RECMODE, bytes(4)).status == -1


def test_roles(cluster, connect):
    pnn = int(leader(cluster[0]))
    node, client = cluster[pnn], connect(cluster[pnn])
    succeed(node, "setleaderrole", "off")
    assert succeed(node, "getcapabilities") == "LEADER: NO\nLMASTER: YES\n"
    wait_for("another leader", lambda: leader(node) not in (str(pnn), "UNKNOWN"))
    succeed(node, "setlmasterrole", "off")
    wait_for("another vnn map", lambda: lmasters(client) == [i for i in range(3) if i != pnn])
    assert client.flags() == [0, 0, 0]
    for opcode in (Control.SET_RECMASTERROLE, Control.SET_LMASTERROLE):
        client.fetch(opcode, struct.pack("I", 1))
    assert client.fetch(Control.GET_CAPABILITIES) == struct.pack("I", 3)
    wait_for("the whole vnn map", lambda: lmasters(client) == [0, 1, 2])
    assert "on or off" in refusal(node, "setleaderrole", "maybe")


def test_configuration_sets_flags_and_roles(make_cluster, connect):
    cluster = make_cluster(4)
    cluster[0].configure({"cluster": {"leader capability": "no"}})
    cluster[1].configure({"legacy": {"start as stopped": "yes"}})
    cluster[2].configure({"legacy": {"start as disabled": "yes", "lmaster capability": "no"}})
    for node in cluster.nodes:
        node.start()
    client = connect(cluster[0])
    wait_for("the flags", lambda: client.flags() == [0, STOPPED | UNHEALTHY, DISABLED, 0])
    assert lmasters(client) == [0, 3] and leader(cluster[0]) in ("2", "3")


def test_getreclock(make_cluster, short_dir, connect):
    cluster = make_cluster(1, lock=str(short_dir / "lock"))
    cluster.start()
    assert succeed(cluster[0], "getreclock") == f"{short_dir}/lock\n"
    assert connect(cluster[0]).fetch(Control.GET_RECLOCK_FILE) == f"{short_dir}/lock\0".encode()


def write_nodes(nodes, lines):
    for node in nodes:
        (node.base / "nodes").write_text("".join(f"{line}\n" for line in lines))


@both_programs
def test_nodes_are_added_and_deleted_while_serving(make_cluster, connect, program):
    cluster = make_cluster(4)
    a, b, c, d = (node.address for node in cluster.nodes)
    write_nodes(cluster.nodes[:2], [a, b])
    for node in cluster.nodes[:2]:
        node.start()
    client = connect(cluster[1])
    wait_for("two members", lambda: client.flags() == [0, 0])

    write_nodes(cluster.nodes, [a, b, c, d])
    succeed(cluster[0], "reloadnodes", program=program)
    for node in cluster.nodes[2:]:
        node.start()
    cluster.wait_healthy()

    cluster[0].stop()
    wait_for("three members", lambda: lmasters(client) == [1, 2, 3]
             and client.call(Control.GET_RECMODE).status == 0)
    write_nodes(cluster.nodes, [f"#{a}", b, c, d])
    generation = client.generation()
    succeed(cluster[1], "reloadnodes", program=program)
    wait_for("the new electorate", lambda: client.generation() != generation)

    # Two of three is a majority. Two of four, without the lowest, was none.
    cluster[3].kill()
    wait_for("two members", lambda: client.flags() == [DELETED | DISCONNECTED, 0, 0, GONE]
             and lmasters(client) == [1, 2])
    assert "out of service" not in cluster[1].log() and "paused" not in cluster[1].log()


def test_bad_reloads_change_nothing(cluster, connect):
    a, b, c = (node.address for node in cluster.nodes)
    write_nodes(cluster.nodes[:2], [a, b, c, "127.0.0.9"])
    assert "the nodes file of node 2 differs" in refusal(cluster[0], "reloadnodes")
    for lines, cause in [([a, b, f"#{c}"], "node 2 is still a member"),
                         ([a, c, b], f"node 1 is no longer {b}"),
                         ([a, b], f"node 2 is no longer {c}"),
                         ([a, b, "c?"], '"c?" is not an address')]:
        write_nodes(cluster.nodes, lines)
        assert cause in refusal(cluster[0], "reloadnodes")
    assert connect(cluster[0]).call(Control.RELOAD_NODES_FILE, dest=1).status == -1
    assert [connect(node).flags() for node in cluster.nodes] == [[0, 0, 0]] * 3
