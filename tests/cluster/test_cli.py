"""The ctdb command against our daemons. tests/interop compares its output with Debian's ctdb."""
import errno
import json
import os
import re
import signal
import socket
import subprocess

import pytest

from tests.support.commands import complaint, output
from tools.cluster import SANITIZED, TOP, wait_for

CHAT = SANITIZED.parent / "examples/client_chat"
CHAT_SRVID = 0xAE0000000000C4A7


@pytest.fixture
def offline(make_cluster):
    """A node whose daemon is not running."""
    return make_cluster(3)[0]


@pytest.fixture
def node(make_cluster):
    """The only node of a running cluster."""
    alone = make_cluster(1)
    alone.start()
    return alone[0]


def counters(node, *options):
    titles, values = output(node, "-X", "statistics", *options).splitlines()
    return dict(zip(titles.split("|"), values.split("|"), strict=True))


def test_status(cluster):
    lines = output(cluster[1], "status").splitlines()
    assert lines[:4] == ["Number of nodes:3",
                         f"pnn:0 {cluster[0].address:16} OK",
                         f"pnn:1 {cluster[1].address:16} OK (THIS NODE)",
                         f"pnn:2 {cluster[2].address:16} OK"]
    assert re.fullmatch(r"Generation:\d+", lines[4])
    assert lines[5:-2] == ["Size:3", "hash:0 lmaster:0", "hash:1 lmaster:1", "hash:2 lmaster:2",
                           "Recovery mode:NORMAL (0)"]
    assert re.fullmatch("Leader:[012]", lines[-2])
    assert lines[-1].startswith("Node 1 has unprotected links: ")
    assert output(cluster[1], "status", "-v").splitlines() == lines


def test_status_as_json(cluster):
    cluster[2].stop()
    wait_for("node 2 to be missed", lambda: re.search(
        "Size:2.*NORMAL.*has ended.*refused", cluster[0].ctdb("status").stdout, re.DOTALL))
    text = output(cluster[0], "status")
    status = json.loads(output(cluster[0], "-j", "status"))

    def entry(pnn, raw, *names, reason=""):
        flags = ["disconnected", "unknown", "disabled", "banned", "unhealthy", "deleted",
                 "stopped", "inactive"]
        return {"pnn": pnn, "address": cluster[pnn].address, "partially_online": False,
                "flags_raw": raw, "flags_ok": not names, "this_node": pnn == 0,
                "reason": reason,
                "flags": {flag: flag in names for flag in flags}}

    assert status == {
        "node_status": {"node_count": 3, "deleted_node_count": 0, "nodes": {
            "0": entry(0, 0), "1": entry(1, 0),
            "2": entry(2, 3, "disconnected", "unhealthy", "inactive",
                       reason=re.search("Node 2 does not serve: (.+)", text)[1])}},
        "vnn_status": {"generation": int(re.search(r"Generation:(\d+)", text)[1]), "size": 2,
                       "vnn_map": [{"hash": 0, "lmaster": 0}, {"hash": 1, "lmaster": 1}]},
        "recovery_mode": "NORMAL", "recovery_mode_raw": 0,
        "leader": int(re.search(r"Leader:(\d)", text)[1])}


def test_nodestatus_exits_with_the_flags(cluster):
    cluster[2].stop()
    wait_for("node 2 to be missed", lambda: cluster[0].ctdb("nodestatus", 2).returncode)
    assert output(cluster[0], "nodestatus") == f"pnn:0 {cluster[0].address:16} OK (THIS NODE)\n"
    assert output(cluster[0], "nodestatus", "2,1", status=3).splitlines() == [
        f"pnn:2 {cluster[2].address:16} DISCONNECTED|UNHEALTHY|INACTIVE",
        f"pnn:1 {cluster[1].address:16} OK"]
    assert "node 2: it is disconnected" in complaint(cluster[0], "-n", 2, "ping")


def test_tables_take_any_separator(node):
    row = f"|0|{node.address}|0|0|0|0|0|0|0|0|Y|"
    assert output(node, "-X", "status").splitlines()[1:] == [row]
    assert output(node, "nodestatus", "-Y").splitlines()[1:] == [row]
    assert output(node, "-X", "-x", "%s", "status").splitlines()[1:] == [row.replace("|", "%s")]


def test_n_chooses_the_node(cluster):
    assert output(cluster[2], "pnn") == output(cluster[2], "pnn", "-n", 2) == "2\n"
    assert "only on the local node" in complaint(cluster[2], "pnn", "-n", 1)
    assert "no node 3" in complaint(cluster[0], "-n", 3, "ping")
    for node in cluster.nodes:
        assert output(cluster[0], "getpid", f"--node={node.pnn}") == f"{node.process.pid}\n"
    assert re.fullmatch(r"response from 1 time=\d+\.\d{6} sec  \(\d+ clients\)\n",
                        output(cluster[0], "-n1", "ping"))
    assert output(cluster[0], "-n", 1, "uptime").startswith("Current time of node 1 ")


def test_settings_change_one_node(cluster):
    assert output(cluster[0], "-n", 1, "setdebug", "info") == ""
    assert output(cluster[0], "-n", 1, "setvar", "vacuuminterval", "0xffffffff") == ""
    assert [output(node, "getdebug") for node in cluster.nodes] == [
        "NOTICE\n", "INFO\n", "NOTICE\n"]
    assert output(cluster[0], "getvar", "VacuumInterval") == "VacuumInterval             = 10\n"
    assert "\nVacuumInterval             = 4294967295\n" in output(cluster[1], "listvars")


def test_unknown_and_obsolete_tunables(node):
    assert output(node, "getvar", "Nothing", status=1) == "No such tunable Nothing\n"
    done = node.ctdb("setvar", "VacuumLimit", 1)
    assert (done.returncode, done.stdout) == (1, "No such tunable VacuumLimit\n")


def test_mistyped_names_get_a_suggestion(node):
    done = node.ctdb("getvar", "MonitorIntervall")
    assert (done.returncode, done.stdout, done.stderr) == (
        1, "No such tunable MonitorIntervall\n", "ctdb: did you mean MonitorInterval?\n")
    output(node, "attach", "locking.tdb")
    for name in "locking", "lokcing.tdb":
        assert "did you mean locking.tdb?" in complaint(node, "catdb", name)
    assert "`ctdb getdbmap` lists them" in complaint(node, "catdb", "secrets.tdb")


def test_bad_arguments_are_named_and_change_nothing(node):
    before = output(node, "listvars")
    for value in ["junk", "12x", "", "1.5", 2 ** 32]:
        assert f'"{value}"' in complaint(node, "setvar", "VacuumInterval", value, status=22)
    assert output(node, "listvars") == before
    for args, cause in [
            (["setdebug", "loud"], '"loud" is not a log level'),
            (["runstate", "running", "jogging"], '"jogging" is not a run state'),
            (["nodestatus", "0,x"], '"x" is not a node number'),
            (["nodestatus", "0,,0"], '"" is not a node number'),
            (["nodestatus", "1"], "no node 1"),
            (["process-exists", "12ab"], '"12ab" is not a process id'),
            (["process-exists", 1, 2 ** 64], "is not a srvid")]:
        assert cause in complaint(node, *args)


def test_runstate(node):
    assert output(node, "runstate") == output(node, "runstate", "setup", "Running") == "RUNNING\n"
    assert "(got RUNNING)" in output(node, "runstate", "startup", status=1)


def test_statistics_count_and_reset(node):
    output(node, "listvars")
    busy = int(counters(node)["client.req_control"])
    assert busy > 40
    assert output(node, "statisticsreset") == ""
    assert int(counters(node)["client.req_control"]) < 5
    assert re.search(r"^ num_clients +1$", output(node, "statistics"), re.MULTILINE)


def test_process_exists_follows_the_example_client(cluster):
    def ask(*srvid):
        return cluster[0].ctdb("-n", 1, "process-exists", hearer.pid, *srvid)

    hearer = subprocess.Popen([CHAT], env=cluster[1].env, stdout=subprocess.PIPE, text=True)
    try:
        wait_for("the listener", lambda: ask(CHAT_SRVID).returncode == 0)
        assert ask().stdout == f"PID {hearer.pid} exists\n"
        assert ask(16).stdout == f"PID {hearer.pid} with SRVID 0x10 does not exist\n"
        assert cluster[2].ctdb("good morning", program=CHAT).returncode == 0
        assert hearer.communicate()[0] == "good morning\n"
        assert hearer.returncode == 0
    finally:
        hearer.kill()
    assert (ask().returncode, ask().stdout) == (1, f"PID {hearer.pid} does not exist\n")


def test_shutdown_of_the_local_node_waits_for_it(node):
    assert output(node, "shutdown") == ""
    with socket.socket(socket.AF_UNIX) as probe:
        assert probe.connect_ex(str(node.socket)) != 0
    assert node.wait() == 0


def test_shutdown_of_another_node(cluster):
    assert output(cluster[0], "-n", 2, "shutdown") == ""
    assert cluster[2].wait() == 0
    assert output(cluster[0], "pnn") == "0\n"


def test_time_limits_end_a_run_on_a_stopped_daemon(node):
    node.send_signal(signal.SIGSTOP)
    assert f"{node.socket} within 1 s" in complaint(node, "-t", 1, "pnn")
    assert "(-T)" in complaint(node, "-t", 0, "-T", 1, "pnn")
    node.env["CTDB_TIMEOUT"] = "1"
    assert "(-T)" in complaint(node, "pnn")
    assert "within 2 s" in complaint(node, "-T", 0, "-t", 2, "pnn")


def test_debug_option_logs_to_standard_error(node):
    done = node.ctdb("-d", "debug", "pnn")
    assert done.stdout == "0\n"
    assert "connected to node 0" in done.stderr


def test_a_missing_daemon_is_named_by_its_socket(offline):
    assert f"{offline.socket}: No such file" in complaint(offline, "status")
    offline.env["CTDB_SOCKET"] = str(offline.base / "elsewhere")
    assert f"{offline.base}/elsewhere" in complaint(offline, "status")


def test_listnodes_needs_no_daemon(offline):
    (offline.base / "nodes").write_text("127.0.0.1\n#127.0.0.2\n\n::1\n")
    assert output(offline, "listnodes") == "127.0.0.1\n::1\n"
    assert output(offline, "listnodes", "-X") == "|0|127.0.0.1|\n|2|::1|\n"
    offline.configure({"cluster": {"nodes list": "!/bin/echo 127.0.0.9"}})
    assert output(offline, "listnodes") == "127.0.0.9\n"
    offline.configure({"cluster": {"nodes list": f"{offline.base}/absent"}})
    assert f"{offline.base}/absent" in complaint(offline, "listnodes")


def test_version(offline):
    version = output(offline, "version")
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", version)
    assert json.loads(output(offline, "version", "-j")) == {"version": version.strip()}


def test_help_and_the_manual_have_every_command_and_option(offline):
    overview = output(offline, "help")
    assert output(offline, "--help") == overview
    commands = re.findall(r"^  ([a-z]\S*)", overview, re.MULTILINE)
    options = re.findall(r"^  (-.)", overview, re.MULTILINE)
    assert "status" in commands and "-n" in options
    manual = (TOP / "doc/ctdb.md").read_text()
    assert [word for word in commands + options if f"`{word}" not in manual] == []
    for command in commands:
        details = output(offline, "help", command)
        assert details.startswith(f"usage: ctdb {command}")
        assert re.search(rf"\nExample:\n  .*ctdb (.+ )?{command}\b.*\n$", details), details


@pytest.mark.parametrize("line, cause", [
    ("", "no command given"),
    ("stauts", 'no command "stauts"'),
    ("help stauts", 'no command "stauts"; did you mean status?'),
    ("reload-ips", "did you mean reloadips?"),
    ("xyzzy", "`ctdb help` lists them"),
    ("status -n all", "status takes no -n all"),
    ("listnodes -n all", "listnodes takes no -n all"),
    ("status now", "too many arguments; usage: ctdb status\n"),
    ("setvar Name", "too few arguments; usage: ctdb setvar NAME VALUE\n"),
    ("--loud status", "--loud: unknown option"),
    ("status -n", "-n: missing argument"),
    ("status -n 1x", '-n: "1x" is not a node number'),
    ("status -n 0xF0000002", "is not a node number"),
    ("status -t -1", '-t: "-1" is not a number of seconds'),
    ("status -T soon", '-T: "soon" is not a number of seconds'),
    ("status -d loud", '-d: "loud" is not a log level'),
    ("status -j -X", "exclude each other"),
    ("recover -j", "recover has no JSON output"),
    ("listnodes -n 0", "takes no -n"),
])
def test_bad_command_lines(offline, line, cause):
    assert cause in complaint(offline, *line.split())


def test_bad_environment(offline):
    offline.env["CTDB_TIMEOUT"] = "1m"
    assert 'CTDB_TIMEOUT: "1m"' in complaint(offline, "version")


def test_lost_output_is_a_failure(offline):
    with open("/dev/full", "w") as full:
        done = subprocess.run([offline.cli, "listnodes"], env=offline.env, stdout=full,
                              stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert os.strerror(errno.ENOSPC) in done.stderr
