"""Our ctdb and Debian's must print the same and exit alike, whichever daemon they ask."""
import os
import re
import socket
import socketserver
import struct
import threading

import pytest

from tools.cluster import STOCK_CTDB, STOCK_CTDBD, wait_for

# For a cluster in which nodes 0, 2 and 4 run, 1 is deleted and 3 is down.
STEADY = """
    status; -X status; -Y status; -X -x , status; -x , status; -v status; -n 2 status
    nodestatus; nodestatus all; nodestatus 4,0,4; nodestatus 1; nodestatus 3; nodestatus 0,3
    nodestatus 9; nodestatus x; -n 2 nodestatus; nodestatus all -X; -X nodestatus 1
    pnn; -n 0 pnn; -n 2 pnn; listnodes; -X listnodes; -n 0 listnodes
    getpid; getpid -n 2; -n 1 getpid; -n 3 getpid; -n 9 getpid
    runstate; runstate setup RUNNING; runstate startup; getdebug; -n 4 getdebug
    listvars; getvar controltimeout; getvar Nothing; getvar VacuumLimit; setvar VacuumLimit 1
    setvar VacuumInterval junk; setdebug loud; statisticsreset
    process-exists 1; process-exists 1 16; -n 2 process-exists 1; stauts
    leader; getreclock; getcapabilities; -X getcapabilities; -n 2 getcapabilities
    continue; enable; -n 2 unban; ban 0; setleaderrole on
"""
# Their numbers differ from one run to the next.
CHANGING = "ping; -n 2 ping; uptime; -n 2 uptime; statistics; -X statistics"


def lines(text):
    return [line.split() for line in re.split("[;\n]", text) if line.strip()]


def both(node, *args):
    """Ours ends `status` with the reasons why nodes do not serve, which Debian's cannot know."""
    return [(done.returncode, re.sub(r"(Node \d+ does not serve: .*\n)+$", "", done.stdout))
            for done in (node.ctdb(*args), node.ctdb(*args, program=STOCK_CTDB))]


def assert_same(node, text):
    for args in lines(text):
        ours, theirs = both(node, *args)
        assert ours == theirs, args


def shape(text):
    return re.sub(r" *\d+", "#", re.sub(r"\w{3} \w{3} +\d+ ", "", text))


def start_with_gaps(cluster):
    for node in cluster.nodes:
        nodes = node.base / "nodes"
        nodes.write_text(nodes.read_text().replace("\n", "\n#", 1))
    running = [cluster[0], cluster[2], cluster[4]]
    for node in running:
        node.launch()
    for node in running:
        node.wait_serving()
        wait_for("three healthy nodes", lambda: node.ctdb("nodestatus", "0,2,4").returncode == 0)
    wait_for("their recovery", lambda: re.search(
        r"Size:3\n.*NORMAL.*Leader:\d", cluster[0].ctdb("status").stdout, re.DOTALL))
    return cluster[0]


def compare_all(node):
    assert_same(node, STEADY)
    for args in lines(CHANGING):
        ours, theirs = ((status, shape(text)) for status, text in both(node, *args))
        assert ours == theirs and ours[0] == 0, args

    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(node.socket))
        assert both(node, "process-exists", os.getpid()) == [
            (0, f"PID {os.getpid()} exists\n")] * 2

    for program, level, value in [(None, "INFO", 17), (STOCK_CTDB, "WARNING", 18)]:
        assert node.ctdb("-n", 2, "setdebug", level, program=program).returncode == 0
        assert node.ctdb("-n", 2, "setvar", "RepackLimit", value, program=program).returncode == 0
        assert both(node, "-n", 2, "getdebug") == [(0, f"{level}\n")] * 2
        assert both(node, "-n", 2, "getvar", "RepackLimit") == [
            (0, f"{'RepackLimit':26} = {value}\n")] * 2


def test_against_our_daemon(make_cluster):
    compare_all(start_with_gaps(make_cluster(5, timeout="3s")))


def test_against_debians_daemon(make_cluster):
    cluster = make_cluster(5, tunables={"RerecoveryTimeout": 0}, ctdbd=STOCK_CTDBD)
    node = start_with_gaps(cluster)
    compare_all(node)
    for pnn in [4, 2, 0]:
        assert node.ctdb("-n", pnn, "shutdown").returncode == 0
        assert cluster[pnn].wait() == 0


STATISTICS, PING, GETVNNMAP, GET_RECMODE, REGISTER_SRVID, GET_PNN = 1, 3, 5, 15, 23, 35
UPTIME, GET_NODEMAP, GET_IFACES, GET_RUNSTATE, GET_REASON = 69, 91, 124, 138, 1000


class Recital(socketserver.StreamRequestHandler):
    """Answers each control from a table, to show states that a daemon cannot be held in."""

    def handle(self):
        while head := self.rfile.read(60):
            length, reqid, opcode = struct.unpack_from("=I24xII", head)
            self.rfile.read(length - len(head))
            if opcode in self.server.answers:
                status, data = self.server.answers[opcode]
                self.wfile.write(struct.pack("=8IiII", 44 + len(data), 0x43544442, 1, 0, 8, 0, 0,
                                             reqid, status, len(data), 0) + data)


def node_map(flags):
    return struct.pack("=I", len(flags)) + b"".join(
        struct.pack("=IIH2x4B20x", pnn, bits, socket.AF_INET, 127, 0, 0, pnn + 1)
        for pnn, bits in enumerate(flags))


@pytest.fixture
def recital(make_cluster):
    """A node whose socket recites the table that comes with it. It never names a leader."""
    node = make_cluster(1)[0]
    with socketserver.ThreadingUnixStreamServer(str(node.socket), Recital) as server:
        server.answers = {
            GET_PNN: (0, b""),
            REGISTER_SRVID: (0, b""),
            GET_NODEMAP: (0, node_map(range(0x40))),
            GET_RUNSTATE: (0, struct.pack("=I", 5)),
            GET_IFACES: (0, struct.pack("=I18sHI18sHI", 2, b"eth0", 1, 0, b"eth1", 0, 0)),
            GETVNNMAP: (0, struct.pack("=4I", 1, 2, 4, 6)),
            GET_RECMODE: (1, b""),
            GET_REASON: (-1, b""),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield node, server.answers
        server.shutdown()


def test_every_flag_in_recovery_and_without_a_leader(recital):
    node, _ = recital
    assert "PARTIALLYONLINE" in node.ctdb("nodestatus").stdout
    assert_same(node, "-t 2 status; -X status; nodestatus all; nodestatus 4,32; nodestatus 16")


@pytest.mark.parametrize("state", range(7))
def test_every_run_state(recital, state):
    node, answers = recital
    answers[GET_RUNSTATE] = (0, struct.pack("=I", state))
    assert_same(node, "nodestatus all; -X status; runstate; runstate init first_recovery shutdown")


def test_times_and_counters(recital):
    node, answers = recital
    now, start = struct.pack("=qq", 1700000000, 5), struct.pack("=qq", 1690000001, 999999)
    counters = bytearray(struct.pack("=122I", *range(1000, 1122)))
    for offset in [104, 136, 184, 376, 408]:
        struct.pack_into("=i4x3d", counters, offset, offset // 8, 1 / offset, offset, 7 * offset)
    counters[448:480] = start + now
    answers[STATISTICS] = (0, bytes(counters))
    answers[UPTIME] = (0, now + start + struct.pack("=4q", 1699046000, 900000, 1699046002, 250))
    node.env["TZ"] = "XYZ-5:30"
    assert "(115 17:46:39)" in node.ctdb("uptime").stdout
    assert_same(node, "statistics; -X statistics; uptime")


def test_refusals_and_silence(recital):
    node, answers = recital
    assert both(node, "-t", 2, "ping") == [(110, "")] * 2
    answers[PING] = answers[UPTIME] = (-1, b"")
    assert both(node, "ping") == both(node, "uptime") == [(1, "")] * 2
