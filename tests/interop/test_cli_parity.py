"""Our ctdb and Debian's must print the same and exit alike, whichever daemon they ask."""
import errno
import os
import re
import socket
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import holders_seen_by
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
    ip; -v ip; -X ip; ip -v -X; ip all; ip all -v; -X ip all; -Xv -x , ip all; -n 2 ip -v; -n 4 ip
    -n 4 ip -X; ip some; ipinfo 198.51.100.9; -n 2 ipinfo 2001:DB8:0::10; ipinfo 203.0.113.1
    ipinfo 2001:DB8:0::11; ipinfo junk; ifaces; -X ifaces; -n 4 ifaces; -n 4 -X ifaces
    setifacelink lo up; setifacelink lo UP; setifacelink eth9 up; -n 4 setifacelink lo up
    setifacelink sixteen-letters- up; setifacelink seventeen-letters up
    addip 198.51.100.9/24 lo; addip 198.51.100.77 lo; addip junk/8 lo; delip 203.0.113.1; delip junk
    moveip junk 0; moveip 198.51.100.9 x; -n 2 moveip 198.51.100.9 0; reloadips 9; reloadips 3
    -n 2 reloadips; natgw; -n 2 lvs list
"""
PUBLIC = ["198.51.100.10/24", "2001:db8::10/64", "198.51.100.9/24", "2001:db8::2/64"]
# Their numbers differ from one run to the next.
CHANGING = "ping; -n 2 ping; uptime; -n 2 uptime; statistics; -X statistics; stats 1; -X stats 1"


def lines(text):
    return [line.split() for line in re.split("[;\n]", text) if line.strip()]


def both(node, *args):
    """Leaves out the reasons that end our `status`, and the usage that Debian's prints."""
    ours, theirs = node.ctdb(*args), node.ctdb(*args, program=STOCK_CTDB)
    return [(ours.returncode, re.sub(r"(?<=\n)(Node \d+ [a-z ]+: .*\n)+$", "", ours.stdout)),
            (theirs.returncode, "" if theirs.stdout.startswith("Usage: ") else theirs.stdout)]


def assert_same(node, text):
    """Side by side, as Debian's waits a second to hear of the leader. None may change a thing."""
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda args: (args, *both(node, *args)), lines(text))
    for args, ours, theirs in results:
        assert ours == theirs, args


def shape(text):
    return re.sub(r" *\d+", "#", re.sub(r"\w{3} \w{3} +\d+ ", "", text))


def start_with_gaps(cluster):
    for node in cluster.nodes:
        nodes = node.base / "nodes"
        nodes.write_text(nodes.read_text().replace("\n", "\n#", 1))
    for pnn, public in [(0, PUBLIC), (2, PUBLIC + ["203.0.113.1/24"])]:
        (cluster[pnn].base / "public_addresses").write_text(
            "".join(f"{prefix} lo\n" for prefix in public))
    running = [cluster[0], cluster[2], cluster[4]]
    for node in running:
        node.launch()
    for node in running:
        node.wait_serving()
        wait_for("three healthy nodes", lambda: node.ctdb("nodestatus", "0,2,4").returncode == 0)
    wait_for("their recovery", lambda: re.search(
        r"Size:3\n.*NORMAL.*Leader:\d", cluster[0].ctdb("status").stdout, re.DOTALL))
    assert cluster[0].ctdb("ipreallocate").returncode == 0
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


def manage_addresses(node, program):
    """Has `program` change things, and the other one look."""
    def do(*args):
        done = node.ctdb(*args, program=program)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr

    def holders():
        return holders_seen_by(node, None if program else STOCK_CTDB)

    for address in "198.51.100.9", "2001:db8::2":
        target = 2 - holders()[address]
        do("moveip", address, target)
        assert holders()[address] == target

    do("addip", "2001:db8::77/64", "lo")
    with (node.base.parent / "node2/public_addresses").open("a") as file:
        file.write("203.0.113.2/24 lo\n")
    do("delip", "198.51.100.10")
    do("reloadips", 2)
    assert holders().items() >= {"2001:db8::77": 0, "203.0.113.2": 2, "198.51.100.10": 2}.items()

    do("-n", 2, "disable")
    assert {address for address, pnn in holders().items() if pnn != 0} == {
        "203.0.113.1", "203.0.113.2", "198.51.100.10"}
    assert_same(node, "ip; -v ip all; ipinfo 198.51.100.9; status")
    do("-n", 2, "enable")
    assert holders()["203.0.113.1"] == 2
    for command in "dumpmemory", "rddumpmemory":
        assert re.search(r"\d bytes in +\d+ blocks", node.ctdb(command, program=program).stdout)


def test_against_our_daemon(make_cluster):
    node = start_with_gaps(make_cluster(5, timeout="3s"))
    compare_all(node)
    manage_addresses(node, STOCK_CTDB)


def test_against_debians_daemon(make_cluster):
    cluster = make_cluster(5, tunables={"RerecoveryTimeout": 0}, ctdbd=STOCK_CTDBD)
    node = start_with_gaps(cluster)
    compare_all(node)
    manage_addresses(node, None)
    for pnn in [4, 2, 0]:
        assert node.ctdb("-n", pnn, "shutdown").returncode == 0
        assert cluster[pnn].wait() == 0


STATISTICS, PING, GETVNNMAP, GET_RECMODE, REGISTER_SRVID, GET_PNN = 1, 3, 5, 15, 23, 35
UPTIME, GET_NODEMAP, GET_IFACES, GET_RUNSTATE, GET_REASON = 69, 91, 124, 138, 1000
GET_PUBLIC_IPS, GET_PUBLIC_IP_INFO, GET_STAT_HISTORY, GET_KEY_WARNING = 90, 123, 127, 1008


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
            GET_KEY_WARNING: (-1, b""),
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
    answers[GET_STAT_HISTORY] = (0, struct.pack("=I4x", 5) + (counters + bytes(488)) * 2 + counters)
    node.env["TZ"] = "XYZ-5:30"
    assert "(115 17:46:39)" in node.ctdb("uptime").stdout
    assert_same(node, "statistics; -X statistics; uptime; stats; stats 2; -X stats; -X stats 0")


def test_an_address_on_several_interfaces(recital):
    node, answers = recital
    ip = struct.pack("=IH2x4B20x", 0, socket.AF_INET, 192, 0, 2, 1)
    ifaces = b"".join(struct.pack("=18sHI", *each) for each in [
        (b"eth2", 0, 0), (b"bond0.100", 1, 7), (b"eth0", 1, 0)])
    answers[GET_PUBLIC_IPS] = (0, struct.pack("=I", 1) + ip)
    answers[GET_PUBLIC_IP_INFO] = (0, ip + struct.pack("=II", 1, 3) + ifaces)
    assert "active[bond0.100] available[bond0.100,eth0]" in node.ctdb("-v", "ip").stdout
    assert_same(node, "-v ip; -Xv ip; ipinfo 192.0.2.1; ifaces; -X ifaces")


@pytest.mark.parametrize("command", ["natgw", "lvs"])
def test_gateway_commands_pass_on_what_their_helper_says(recital, command):
    node, _ = recital
    helper = node.base / "helper"
    node.env[f"CTDB_{command.upper()}_HELPER"] = str(helper)
    assert both(node, command, "list") == [(errno.ENOENT, "")] * 2
    assert f"cannot run {helper}: No such file" in node.ctdb(command, "list").stderr
    node.add_program(helper, 'echo "$# $1"; [ "$1" != status ] || kill $$; exit 3')
    assert both(node, command, "leader") == [(3, "1 leader\n")] * 2
    assert_same(node, f"{command} status")


def test_debians_gateway_helpers_can_use_our_program(recital):
    node, _ = recital
    (node.base / "functions").symlink_to("/etc/ctdb/functions")
    node.env["CTDB"] = str(node.cli)
    for command in "natgw", "lvs":
        (node.base / f"{command}_nodes").write_text("127.0.0.3\n127.0.0.1\n")
        assert node.ctdb(command, "leader").stdout.split()[0] == "0"
        assert "127.0.0.1" in node.ctdb(command, "list").stdout
        assert len(node.ctdb(command, "status").stdout.splitlines()) == 2


def test_refusals_and_silence(recital):
    node, answers = recital
    assert both(node, "-t", 2, "ping") == [(110, "")] * 2
    answers[PING] = answers[UPTIME] = (-1, b"")
    assert both(node, "ping") == both(node, "uptime") == [(1, "")] * 2
