"""Each control, on the client's own node and on another."""
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time

import pytest

from tests.support.protocol import (
    BROADCAST_CONNECTED, CURRENT, DELETED, DISCONNECTED, MIB, NOREPLY, REPLY_ERROR, REQ_CALL,
    SRVID_LEADER, Control, counted, node_entry, packet, parse_counters, tunable)
from tools.cluster import TOP, wait_for

both_places = pytest.mark.parametrize("pnn", [0, 2], ids=["local", "remote"])


@pytest.fixture
def client(cluster, connect):
    return connect(cluster[0])


def test_every_control_of_the_table_is_tested():
    rows = re.findall(r"^\tCONTROL\((\w+),", (TOP / "server/clients/controls.c").read_text(), re.M)
    tests = "".join(path.read_text() for path in (TOP / "tests").glob("*/*.py"))
    assert len(rows) > 20
    assert [row for row in rows if not re.search(rf"Control\.{row}\b", tests)] == []


@both_places
def test_identity(cluster, client, pnn):
    assert client.call(Control.GET_PNN, dest=pnn).status == pnn
    assert client.call(Control.GET_PID, dest=pnn).status == cluster[pnn].process.pid
    assert client.fetch(Control.GET_RUNSTATE, dest=pnn) == struct.pack("I", 5)
    assert client.call(Control.GET_RECMODE, dest=pnn).status == 0
    assert client.fetch(Control.GET_IFACES, dest=pnn) == bytes(4)
    assert client.fetch(Control.GET_PUBLIC_IPS, dest=pnn) == bytes(4)
    assert b"struct links" in client.fetch(Control.DUMP_MEMORY, dest=pnn)


def test_ping_counts_clients(cluster, client, connect):
    others = [connect(cluster[1]) for _ in range(5)]
    wait_for("five clients", lambda: client.call(Control.PING, dest=1).status == 5)
    others[0].close()
    wait_for("four clients", lambda: client.call(Control.PING, dest=1).status == 4)


@both_places
def test_uptime(client, pnn):
    now, started, began, ended = (
        seconds + micros / 1e6
        for seconds, micros in struct.iter_unpack("qq", client.fetch(Control.UPTIME, dest=pnn)))
    assert time.time() - 600 < started <= began <= ended <= now <= time.time()


def test_node_maps(make_cluster, connect):
    cluster = make_cluster(4)
    a, b, c, _ = (node.address for node in cluster.nodes)
    for node in cluster.nodes[:3]:
        (node.base / "nodes").write_text(f"{a}\n{b}\n\n{c}\n#10.0.0.1\n")
        node.start()
    client = connect(cluster[0])
    wait_for("three members", lambda: client.flags() == [0, 0, 0, DELETED | DISCONNECTED])
    live = node_entry(0, 0, a) + node_entry(1, 0, b) + node_entry(2, 0, c)
    assert client.fetch(Control.GET_NODEMAP) == (
        struct.pack("I", 4) + live + node_entry(3, DELETED | DISCONNECTED, "0.0.0.0"))
    assert client.fetch(Control.GET_NODES_FILE, dest=1) == (
        struct.pack("I", 4) + live + node_entry(3, DELETED, "0.0.0.0"))
    assert client.call(Control.PING, dest=3) == (-1, b"", "node 3 does not exist")

    (cluster[0].base / "nodes").write_text("no sense\n")
    assert 'nodes:1: "no sense" is not' in client.call(Control.GET_NODES_FILE).error


def test_all_nodes_agree_on_vnn_map_and_leader(cluster, client, connect):
    maps = {client.fetch(Control.GETVNNMAP, dest=pnn) for pnn in range(3)}
    assert [struct.unpack("5I", each)[1:] for each in maps] == [(3, 0, 1, 2)]
    assert client.generation() > 1
    leaders = set()
    for node in cluster.nodes:
        listener = connect(node).listen(SRVID_LEADER)
        leaders |= {listener.receive().data, listener.receive().data}
    assert leaders in [{struct.pack("I", pnn)} for pnn in range(3)]


@both_places
def test_debug_level(cluster, client, pnn):
    assert client.fetch(Control.GET_DEBUG, dest=pnn) == struct.pack("i", 3)
    client.fetch(Control.SET_DEBUG, struct.pack("i", 10), dest=pnn)
    assert client.call(Control.SET_DEBUG, struct.pack("i", -1), dest=pnn).status == -1
    assert client.fetch(Control.GET_DEBUG, dest=pnn) == struct.pack("i", 10)
    assert client.fetch(Control.GET_DEBUG, dest=1) == struct.pack("i", 3)
    assert "-1 is no log level" in cluster[pnn].log()


@both_places
def test_tunables(client, pnn):
    def get(name):
        return client.call(Control.GET_TUNABLE, tunable(name), dest=pnn)

    def put(name, value):
        return client.call(Control.SET_TUNABLE, tunable(name, value), dest=pnn).status

    assert get("monitorinterval").data == struct.pack("I", 15)
    assert put("MONITORINTERVAL", 7) == 0
    assert (put("MaxRedirectCount", 1), put("Nothing", 1), get("Nothing").status) == (1, -1, -22)
    values = struct.unpack("62I", client.fetch(Control.GET_ALL_TUNABLES, dest=pnn))
    assert (values[0], values[10], values[53], values[60]) == (3, 7, 10485760, 2)
    names = client.fetch(Control.LIST_TUNABLES, dest=pnn)[4:-1].decode().split(":")
    assert len(names) == 49 and "MaxRedirectCount" not in names
    assert all(get(name).status == 0 for name in names)


def test_statistics_count_real_traffic(client):
    for pnn in (0, 1):
        client.fetch(Control.STATISTICS_RESET, dest=pnn)
    for _ in range(100):
        client.tell(1, 77)
    there, here = client.counters(1), client.counters()
    assert (here["client_message"], here["client_control"], here["client_recv"]) == (100, 3, 103)
    assert (here["node_reply"], there["node_message"], there["node_control"]) == (2, 100, 1)
    assert here["node_sent"] >= 102 and there["node_recv"] >= 101
    assert here["client_sent"] == 3 and here["memory_used"] > 10000


def test_history_holds_each_period_once(client):
    def periods():
        data = client.fetch(Control.GET_STAT_HISTORY)
        assert struct.unpack_from("i", data) == (100,)
        return [parse_counters(data[at:at + 488]) for at in range(8, len(data), 488)]

    for _ in range(42):
        client.tell(CURRENT, 77)
    wait_for("the messages", lambda: sum(p["client_message"] for p in periods()) == 42)
    wait_for("a period without", lambda: periods()[0]["client_message"] == 0)
    starts = [period["started"] for period in periods()]
    assert starts == sorted(starts, reverse=True) and starts[1] > 0 and starts[-1] == 0


@both_places
@pytest.mark.parametrize("size", [0, 5, 16 * MIB - 68])
def test_echo(client, pnn, size):
    data = bytes(4) + counted(os.urandom(size))
    assert client.fetch(Control.ECHO_DATA, data, dest=pnn) == data


@both_places
def test_bad_controls_fail_with_a_reason(client, pnn):
    for opcode, data, reason in [
        (31, b"", "unknown control 31"),
        (2**32 - 1, b"", "unknown control"),
        (Control.PING, b"x", "PING takes 0 bytes, not 1"),
        (Control.CHECK_PID_SRVID, bytes(16), "takes 12 bytes, not 16"),
        (Control.GET_TUNABLE, counted(b"no NUL"), "malformed"),
        (Control.SET_TUNABLE, struct.pack("II", 1, 2**32 - 1), "malformed"),
        (Control.ECHO_DATA, struct.pack("II", 0, 9), "cut short"),
    ]:
        reply = client.call(opcode, data, dest=pnn)
        assert reply.status == -1 and reply.data == b"" and reason in reply.error


def test_controls_about_the_connection_stay_local(client):
    for opcode in (Control.REGISTER_SRVID, Control.TUNNEL_REGISTER, Control.REGISTER_NOTIFY):
        assert "only on the client's own node" in client.call(opcode, dest=1).error


def test_noreply_and_broadcast(client):
    client.ask(999, flags=NOREPLY)
    client.ask(Control.PING, dest=9, flags=NOREPLY)
    client.ask(Control.SET_DEBUG, struct.pack("i", 5), dest=BROADCAST_CONNECTED, flags=NOREPLY)
    assert "NOREPLY" in client.call(Control.SET_DEBUG, bytes(4), dest=BROADCAST_CONNECTED).error
    assert {client.fetch(Control.GET_DEBUG, dest=pnn) for pnn in range(3)} == {struct.pack("i", 5)}
    assert client.replies == {}


def test_call_without_a_database_gets_an_error(client):
    client.send(packet(REQ_CALL, struct.pack("6I", 1, 0x1234, 0xFF000001, 0, 1, 0) + b"k", 0, 9))
    header, body = client.read()
    assert (header.operation, header.reqid) == (REPLY_ERROR, 9)
    assert b"no such database\0" in body


def test_pipelined_controls_are_all_answered(client):
    reqids = [(client.ask(Control.GET_PNN, dest=i % 3), i % 3) for i in range(15000)]
    assert all(client.reply(reqid).status == pnn for reqid, pnn in reqids)


def test_liveness_follows_the_connection(cluster, client, connect):
    def exists(srvid=None, pid=None):
        return client.reply(client.process_exists(1, pid, srvid)).status

    there = connect(cluster[1]).listen(5)
    assert (exists(), exists(5), exists(6), exists(pid=1), exists(5, pid=1)) == (0, 0, -1, -1, -1)
    assert (exists(pid=0), exists(pid=-1)) == (-1, -1)
    there.close()
    wait_for("the process to be gone", lambda: (exists(), exists(5)) == (-1, -1))


def test_process_that_left_its_connection_to_a_child_is_dead(cluster, client):
    with socket.socket(socket.AF_UNIX) as shared:
        code = f"import socket; socket.socket(fileno={shared.fileno()})" \
               f".connect({str(cluster[0].socket)!r})"
        with subprocess.Popen([sys.executable, "-c", code], pass_fds=[shared.fileno()]) as process:
            assert process.wait() == 0
        wait_for("its connection", lambda: client.call(Control.PING).status == 2)
        assert client.reply(client.process_exists(CURRENT, process.pid)).status == -1


def test_control_times_out_but_liveness_waits(cluster, client, connect):
    connect(cluster[2]).sync()
    client.fetch(Control.SET_TUNABLE, tunable("ControlTimeout", 1))
    cluster[2].send_signal(signal.SIGSTOP)
    alive = client.process_exists(2)
    assert "ControlTimeout" in client.call(Control.PING, dest=2).error
    assert client.counters()["control_timeouts"] == 1
    cluster[2].send_signal(signal.SIGCONT)
    assert client.reply(alive).status == 0
    client.sync(2)
    assert client.replies == {}


@both_places
def test_shutdown_delivers_what_was_sent_before(cluster, client, connect, pnn):
    listener = connect(cluster[1]).listen(5)
    sender = connect(cluster[pnn])
    for _ in range(8):
        sender.tell(1, 5, bytes(MIB))
        assert len(listener.receive().data) == MIB
    sender.tell(1, 5, bytes(4 * MIB))
    sender.sync()
    client.ask(Control.SHUTDOWN, dest=pnn, flags=NOREPLY)
    assert len(listener.receive().data) == 4 * MIB
    assert sender.wait_closed() == []
    assert not cluster[pnn].socket.exists() and not (cluster[pnn].base / "run/ctdbd.pid").exists()
    assert cluster[pnn].wait() == 0
