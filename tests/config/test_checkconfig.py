"""What `ctdb checkconfig` finds, without and with a daemon."""
import shutil
from pathlib import Path

import pytest

from tests.config.checking import append, expect, findings, write
from tests.support.commands import output
from tools.cluster import wait_for

DEBIAN_SCRIPTS = Path("/usr/share/ctdb/events/legacy")


def test_sound_files_bring_no_word(node):
    write(node, {"public_addresses": "192.0.2.1/24 lo\n", "home_nodes": "192.0.2.1 2\n"})
    node.add_script("10.fine", "true")
    assert output(node, "checkconfig") == "0 errors, 0 warnings; no running node was compared\n"


def test_every_problem_of_every_file_is_listed(node):
    write(node, {
        "ctdb.conf": "[cluster]\nlinks = udp\nwords\n[database]\nstate database directory = /no\n",
        "nodes": f"{node.address}\n127.0.0.256\n{node.address}:4379\n",
        "public_addresses": "192.0.2.1 lo\n192.0.2.2/33 lo\n192.0.2.3/24\n192.0.2.4/24 lo up\n"
                            "192.0.2.4/8 lo\n224.0.0.1/8 lo\n::2/64 a-name-that-is-too-long\n"
                            "::3/64 lo,absent0\n::4/64 absent0\n",
        "home_nodes": "192.0.2.4 7\n::3 256\nsomewhere 0\n",
        "ctdb.tunables": "[all]\nMonitorInterval = -1\nVacuumLimit = 1\n",
        "tunables.d/a.tunables": "NoIPTakeover\n",
    })
    expect(node, 'error: ctdb.conf:2: invalid value "udp"', "error: ctdb.conf:3: expected",
           'error: ctdb.conf:5: invalid value "/no"', 'error: nodes:2: "127.0.0.256" is not',
           f"error: nodes:3: {node.address}:4379 is already the address of node 0",
           "error: public_addresses:1: expected ADDRESS/BITS",
           "error: public_addresses:2: the prefix of 192.0.2.2 has at most 32 bits",
           "error: public_addresses:3: 192.0.2.3 has no interface",
           'warning: public_addresses:4: ignoring "up"',
           "error: public_addresses:5: 192.0.2.4 is listed twice",
           "error: public_addresses:6: 224.0.0.1 cannot be", "error: public_addresses:7: the inter",
           "warning: public_addresses: this machine has no interface absent0, which ::3 needs",
           "warning: home_nodes: the home of 192.0.2.4 is node 7, which does not exist",
           "error: home_nodes:2: expected a node's number", 'error: home_nodes:3: "somewhere"',
           "warning: ctdb.tunables:1: ignoring [all]", "error: ctdb.tunables:2: invalid value",
           "warning: ctdb.tunables:3: skipping the obsolete", "error: tunables.d/a.tunables:1:")


def test_further_addresses_of_a_node(node):
    write(node, {"public_addresses": "192.0.2.1/24 lo\n", "nodes": (
        f"{node.address}, 192.0.2.1\n127.1.0.2 192.0.2.1\n127.1.0.3 files3\n"
        "127.1.0.4 127.2.0.4 127.3.0.4 127.4.0.4 127.5.0.4\n")})
    expect(node, "error: nodes:2: 192.0.2.1 is already an address of node 0",
           'error: nodes:3: "127.1.0.3 files3" is not a node',
           "error: nodes:4: a node can have at most 4 addresses",
           "error: public_addresses: 192.0.2.1 is the address of node 0")


def test_endless_mistakes_are_counted(node):
    write(node, {"public_addresses": "x\n" * 5000})
    assert output(node, "checkconfig", status=1).endswith(
        "(4000 more are not shown)\n5000 errors, 0 warnings; no running node was compared\n")


def test_risky_setups(make_cluster):
    node = make_cluster(2)[0]
    expect(node, 'warning: with two nodes and no "cluster lock", the cluster stops when node 0')
    node.configure({"cluster": {"cluster lock": "/dev/shm/lock"},
                    "database": {"state database directory": "/dev/shm",
                                 "persistent database directory": node.base / "var/volatile"}})
    expect(node, "warning: the cluster lock /dev/shm/lock is on a local file system (tmpfs)",
           "warning: the state database directory /dev/shm is on tmpfs",
           "warning: the persistent database directory var/volatile also holds the volatile")


def test_more_addresses_than_the_guard_can_remove_in_time(node):
    write(node, {"public_addresses": "".join(f"2001:db8::{n:x}/64 lo\n" for n in range(1, 2001))})
    node.configure({"cluster": {"failure timeout": "2s"}})
    expect(node, "warning: public_addresses: removing all 2000 addresses takes about 200 ms")
    assert 'set "failure timeout" to 5s' in output(node, "checkconfig")
    node.configure({"cluster": {"failure timeout": "5s"}})
    expect(node)


def test_what_the_machine_lacks(node):
    del node.settings["database"]
    shutil.rmtree(node.base / "var/volatile")
    node.configure({"cluster": {"cluster lock": "/no/lock", "node address": "192.0.2.77"},
                    "logging": {"location": "file:/"}})
    write(node, {"nodes": "192.0.2.77\n2001:db8::1\n"})
    expect(node, "error: the database directory var/volatile does not exist",
           "error: the directory /no, for the cluster lock, does not exist",
           "error: the log / is a directory",
           "error: the node address 192.0.2.77 is not on this machine",
           "warning: nodes 0 (192.0.2.77) and 1 (2001:db8::1) cannot connect: one has IPv4")
    node.configure({"cluster": {"cluster lock": "!/no/helper x"}})
    said = "\n".join(findings(node))
    assert "error: cannot run /no/helper" in said and 'without "cluster lock note"' in said


def test_scripts_that_will_not_run(node):
    for name in ["10.idle", "20.windows"]:
        node.add_script(name, "true")
    node.script_path("10.idle").chmod(0o644)
    node.script_path("20.windows").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\ntrue\r\n")
    node.script_path("30.gone").symlink_to("/no")
    write(node, {"events/legacy/50.samba": "", "events/legacy/README": "", "notify.sh": "",
                 "events/legacy/10.idle.script.dpkg-old": "", "script.options": "A=1\r\n"})
    node.configure({"event": {"debug script": "/elsewhere/debug.sh"}})
    expect(node, "warning: events/legacy/10.idle.script: it will not run, as it is not executable",
           "error: events/legacy/20.windows.script: it begins with a byte-order mark",
           "error: events/legacy/20.windows.script: its lines end with CRLF",
           "warning: events/legacy/30.gone.script: it will not run: No such file",
           "warning: events/legacy/50.samba: it will not run, as its name",
           "warning: notify.sh: it will not run", "warning: debug.sh: it will not run",
           "warning: script.options: its lines end with CRLF")


def enable_debians(node, name):
    node.script_path(name).symlink_to(DEBIAN_SCRIPTS / f"{name}.script")


def test_what_debians_ctdb_config_misreads(node):
    sound = (node.base / "ctdb.conf").read_text()
    append(node, "ctdb.conf", "[logging]\nlog level = INFO # for now\n")
    expect(node)
    enable_debians(node, "00.ctdb")
    assert '"log level"' in expect(node, "error: ctdb.conf: Debian's event scripts will stop")
    write(node, {"ctdb.conf": sound.replace("state database", "State Database")})
    expect(node, "warning: ctdb.conf: Debian's event scripts take \"state database directory\" to "
                 'be "/var/lib/ctdb/state"')
    write(node, {"ctdb.conf": sound.replace("\n", "\r\n")})
    expect(node)


@pytest.mark.parametrize("text, flaw", [
    ("192.0.2.1/24 lo\r\n192.0.2.2/24 lo\r\n", "the CR at its end"),
    ("192.0.2.1/24 lo # first\n", "the comment"),
    ("; our addresses\n", "the comment"),
    (" 192.0.2.1/24 lo\n", "the blanks at its start"),
    ("\ufeff# our addresses\n", "the byte-order mark"),
    ("\ufeff192.0.2.1/24\tlo, lo \n# a b\r\n\r\n#\n", None),
], ids=["cr", "comment", "semicolon", "indent", "mark", "harmless"])
def test_what_debians_interface_script_misreads(node, text, flaw):
    write(node, {"public_addresses": text})
    enable_debians(node, "10.interface")
    expect(node, *[f"warning: public_addresses:1: Debian's 10.interface script misreads this line "
                   f"because of {flaw}"] * (flaw is not None))


def test_running_nodes_are_compared(make_cluster):
    cluster = make_cluster(3)
    here, other, last = cluster.nodes
    cluster.start()
    assert output(here, "checkconfig") == "0 errors, 0 warnings; compared with 3 running nodes\n"

    last.stop()
    wait_for("the reason", lambda: "its daemon has ended" in output(here, "status"))
    output(other, "setvar", "MonitorInterval", 3)
    other.add_script("50.extra", "true")
    write(other, {"home_nodes": "192.0.2.1 1\n"})
    append(here, "nodes", "127.0.0.9\n")
    write(here, {"public_addresses": "192.0.2.1/24 lo\n", "ctdb.tunables": "EnableBans = 0\n"})
    here.configure({"cluster": {"failure timeout": "3s"}, "database": {"tdb mutexes": "no"}})
    expect(
        here, "warning: cannot compare with node 2: its daemon has ended",
        "warning: the tunable MonitorInterval is 15 on node 0, but 3 on node 1",
        "warning: the event script 50.extra.script is not enabled on node 0, but enabled on node 1",
        "warning: the home of 192.0.2.1 is not set on node 0, but node 1 on node 1",
        "warning: node 3 is new in the nodes file; `ctdb reloadnodes`",
        "error: the nodes files differ: node 3 is 127.0.0.9 here, but missing on node 1",
        "warning: the public address 192.0.2.1 is /24 in the files, but not listed on node 0",
        "warning: the tunable EnableBans is 0 in the files, but 1 on node 0",
        "error: [cluster] failure timeout is 3000ms in the files, but 60000ms on node 0",
        "warning: [database] tdb mutexes is false in the files, but true on node 0; a restart")
