"""Options, files, the log and the ways in which the daemon starts and ends."""
import os
import re
import signal
import stat
import struct
import subprocess
import sys

import pytest

from tests.support.protocol import Control, tunable
from tools.cluster import PATIENCE_S, wait_for


@pytest.fixture
def node(make_cluster):
    return make_cluster(1)[0]


def run_ctdbd(node, *args, **env):
    return subprocess.run([node.ctdbd, *args], env=node.env | env, text=True, timeout=PATIENCE_S,
                          stdin=subprocess.DEVNULL, capture_output=True)


@pytest.fixture
def background(node):
    """Starts the node as a service manager would, and gives its pid."""
    assert run_ctdbd(node).returncode == 0
    pid_file = node.base / "run/ctdbd.pid"
    pid = int(pid_file.read_text())
    yield pid
    os.kill(pid, signal.SIGTERM)
    wait_for("the pid file to go", lambda: not pid_file.exists())


def test_background_daemon_is_ready_when_the_command_returns(node, background, connect):
    assert connect(node).call(Control.GET_PID).status == background
    assert os.getsid(background) == background
    assert stat.S_IMODE(node.socket.stat().st_mode) == 0o700
    date = r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6}[+-]\d\d:\d\d"
    assert re.match(rf"{date} \S+ ctdbd\[{background}\]: ", node.log())


def test_sighup_reopens_the_log(node, background, connect):
    node.log_file.rename(node.base / "log.1")
    os.kill(background, signal.SIGHUP)
    wait_for("a new log", node.log_file.exists)
    connect(node).fetch(Control.SET_TUNABLE, tunable("MonitorInterval", 9))
    assert "MonitorInterval is now 9" in node.log()


def test_second_daemon_leaves_the_first_alone(node, background, connect):
    second = run_ctdbd(node)
    assert second.returncode == 1 and f"already running, with pid {background}" in second.stderr
    assert int((node.base / "run/ctdbd.pid").read_text()) == background
    connect(node).sync()


def test_socket_of_another_daemon_is_left_alone(node, make_cluster, connect):
    node.start()
    second = run_ctdbd(make_cluster(1)[0], "-i", CTDB_SOCKET=str(node.socket))
    assert second.returncode == 1 and "another daemon is listening" in second.stderr
    connect(node).sync()


def test_socket_override_and_missing_run_directory(node, connect):
    (node.base / "run").rmdir()
    node.socket = node.base / "elsewhere"
    node.env["CTDB_SOCKET"] = str(node.socket)
    node.start()
    connect(node).sync()


def test_closing_stdin_ends_the_daemon_in_test_mode(node):
    node.start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), node.process.stdin.fileno())
    assert node.wait() == 0 and "standard input has closed" in node.log()


@pytest.mark.parametrize("argument", ["--nonsense", "extra"])
def test_other_arguments_are_refused(node, argument):
    done = run_ctdbd(node, argument)
    assert done.returncode == 1 and argument in done.stderr


@pytest.mark.parametrize("name, text, cause", [
    ("nodes", "", "lists no node"),
    ("nodes", "127.0.0.1\n127.0.0.256\n", 'nodes:2: "127.0.0.256" is not'),
    ("nodes", "127.0.0.1\n", "is not in the nodes file"),
    ("ctdb.conf", "[cluster]\nlinks = udp\n", 'ctdb.conf:2: invalid value "udp" for "links"'),
    ("ctdb.conf", "[logging]\nlocation = file:/proc/none/log\n", "cannot open the log"),
    ("ctdb.tunables", "ControlTimeout = soon\n", 'ctdb.tunables:1: invalid value "soon"'),
])
def test_bad_file_stops_the_start_and_names_the_cause(node, name, text, cause):
    (node.base / name).write_text(text)
    done = run_ctdbd(node)
    assert done.returncode == 1 and cause in done.stderr
    assert not node.socket.exists()


def test_test_mode_needs_a_base(node):
    done = run_ctdbd(node, "-i", CTDB_BASE="")
    assert done.returncode == 1 and "CTDB_BASE" in done.stderr


def test_ib_without_a_device(node, connect):
    node.configure({"cluster": {"links": "ib"}})
    done = run_ctdbd(node)
    assert done.returncode == 1 and "RDMA device" in done.stderr
    node.configure({"cluster": {"links": "ib, tcp"}})
    node.start()
    connect(node).sync()
    assert "Going on without ib" in node.log()


def test_tunables_files(node, connect):
    (node.base / "ctdb.tunables").write_text(
        "# comment\nmonitorinterval = 0x10\nVacuumInterval=1\nNothing = 1\nVacuumLimit = 2\n")
    (node.base / "tunables.d").mkdir()
    for name, value in [("20.tunables", 20), ("10.tunables", 10), ("30.tunables~", 30)]:
        (node.base / "tunables.d" / name).write_text(f"VacuumInterval = {value}\n")
    node.start()
    values = struct.unpack("62I", connect(node).fetch(Control.GET_ALL_TUNABLES))
    assert (values[10], values[32], values[35]) == (16, 20, 5000)
    assert "ctdb.tunables:4: skipping the unknown tunable Nothing" in node.log()
    assert "ctdb.tunables:5: skipping the obsolete tunable VacuumLimit" in node.log()


def test_text_from_a_client_cannot_forge_a_log_line(node, connect):
    node.configure({"logging": {"log level": "debug"}})
    node.start()
    connect(node).call(Control.GET_TUNABLE, tunable("x\nforged\x1b"))
    assert "no tunable x?forged?\n" in node.log()


# Runs in namespaces of its own, where it can play the machine's syslog.
SYSLOG = """
import os, socket, subprocess, sys
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.run("mount -t tmpfs tmpfs /dev && mknod /dev/null c 1 3", shell=True, check=True)
udp = "udp" in sys.argv[2]
log = socket.socket(socket.AF_INET if udp else socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind(("127.0.0.1", 514) if udp else "/dev/log")
subprocess.run([sys.argv[1]], stdin=subprocess.PIPE, check=True)
while b"Shutting down" not in (line := log.recv(2000)):
    print(line.decode())
"""
BSD_DATE = r"[A-Z][a-z]{2} [ \d]\d [\d:]{8}"


@pytest.mark.root
@pytest.mark.parametrize("location, header", [
    ("syslog", rf"<29>{BSD_DATE} ctdbd\[\d+\]:"),
    ("syslog:nonblocking", rf"<29>{BSD_DATE} ctdbd\[\d+\]:"),
    ("syslog:udp", rf"<29>{BSD_DATE} \S+ ctdbd\[\d+\]:"),
    ("syslog:udp-rfc5424", r"<29>1 [-\d]+T[\d:.]+[+-]\d\d:\d\d \S+ ctdbd \d+ - -"),
], ids=["syslog", "nonblocking", "udp", "rfc5424"])
def test_syslog(node, location, header):
    node.configure({"logging": {"location": location}})
    lines = subprocess.check_output(["unshare", "--net", "--mount", sys.executable, "-c", SYSLOG,
                                     node.ctdbd, location],
                                    env=node.env, text=True, timeout=PATIENCE_S)
    assert re.search(f"^{header} Ferry .* is node 0", lines, re.M)
    wait_for("the daemon to end", lambda: not node.socket.exists())
