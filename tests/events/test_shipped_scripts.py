"""The scripts in packaging/, on nodes that have nothing of Debian's ctdb package."""
import os
import socket
import subprocess

import pytest

from tests.events.rig import HANG, lines, wait_hanging, wait_lines, wait_logged
from tests.support.site import floating
from tools.cluster import TOP, wait_for

PACKAGING = TOP / "packaging"
V4, OTHER_V4, V6 = ADDRESSES = floating(2, 1)


@pytest.fixture
def make_plain(make_site):
    """Gives a function that lays out a site with the shipped scripts of these names."""
    def make(*names, count=1, **options):
        site = make_site(ADDRESSES, count=count, scripts=(), ifaces=("pub0", "pub1"), **options)
        for node in site.nodes:
            (node.base / "functions").unlink()
            (node.base / "bin").mkdir()
            node.mount(node.base / "bin", "/usr/libexec/ctdb")
            node.mount(PACKAGING / "events", "/usr/share/ctdb/events")
            node.env["PATH"] = f"{node.base}/bin:{node.env['PATH']}"
            for name in names:
                node.run("ctdb", "event", "script", "enable", "legacy", name)
        return site

    return make


def call(node, name, *args):
    """Runs a script by hand."""
    done = subprocess.run([*node.prefix, node.script_path(name), *map(str, args)], env=node.env,
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout


def places(node):
    rows = [line.split() for line in node.run("ip", "-o", "address", "show").splitlines()]
    return sorted((row[3], row[1]) for row in rows if row[3].split("/")[0] in ADDRESSES)


@pytest.mark.root
def test_each_step_with_an_address_may_be_repeated(make_plain):
    node = make_plain("10.addresses")[0]

    def twice(*args):
        assert [call(node, "10.addresses", *args) for _ in range(2)] == [(0, "")] * 2
        return places(node)

    node.run("sysctl", "-w", *(f"net.ipv4.conf.{name}.promote_secondaries=0"
                               for name in ("all", "pub1")))
    twice("init")
    twice("takeip", "pub1", V4, 24)
    twice("takeip", "pub1", OTHER_V4, 24)
    assert twice("takeip", "pub1", V6, 64) == [
        (f"{V4}/24", "pub1"), (f"{OTHER_V4}/24", "pub1"), (f"{V6}/64", "pub1")]
    twice("updateip", "pub1", "pub0", V6, 64)
    assert twice("releaseip", "pub1", V4, 24) == [(f"{OTHER_V4}/24", "pub1"), (f"{V6}/64", "pub0")]
    twice("updateip", "pub1", "pub0", OTHER_V4, 24)
    assert twice("releaseip", "pub0", V6, 64) == [(f"{OTHER_V4}/24", "pub0")]
    status, said = call(node, "10.addresses", "takeip", "none0", V4, 24)
    assert status == 1 and "none0" in said

    (node.base / "public_addresses").write_text(
        f"\ufeff{V6.upper()}/64\tpub0\r\n# {V4}/24 pub0\r\n\r\n  {OTHER_V4}/24 pub0 # ours")
    twice("takeip", "pub0", V4, 24)
    for event in ["init", "shutdown"]:
        twice("takeip", "pub0", OTHER_V4, 24)
        twice("takeip", "pub1", V6, 64)
        assert twice(event) == [(f"{V4}/24", "pub0")]


@pytest.mark.root
def test_a_release_resets_the_connections_to_that_address(make_plain):
    site = make_plain("10.addresses")
    node, connections = site[0], {}
    for address in ADDRESSES:
        call(node, "10.addresses", "takeip", "pub0", address, 64 if ":" in address else 24)
        connections[address] = wait_for("a connection", lambda: site.connect(address)).client
        connections[address].settimeout(30)
    for address in [V4, V6]:
        assert call(node, "10.addresses", "releaseip", "pub0", address, 0) == (0, "")
        with pytest.raises(ConnectionResetError):
            connections[address].recv(1)
    assert OTHER_V4 in node.run("ss", "-Htn", "state", "established")


@pytest.mark.root
def test_addresses_follow_the_links(make_plain):
    site = make_plain("10.addresses", "11.links", count=2, tunables={"MonitorInterval": 1}).start()
    node = site[1]
    (node.base / "script.options").write_text("CTDB_PARTIALLY_ONLINE_INTERFACES=yes\n")
    site.network.set_carrier(1, "pub0", False)
    wait_for("the other interface", lambda: {iface for _, iface in places(node)} == {"pub1"})
    wait_for("the flag", lambda: "PARTIALLYONLINE" in node.ctdb("nodestatus").stdout)

    (node.base / "script.options").unlink()
    site.wait_placed({0})
    assert "11.links exited with status 1: no link on pub0\n" in node.ctdb("status").stdout
    site.network.set_carrier(1, "pub0", True)
    site.wait_spread({0, 1})
    assert "|pub0|1|" in node.ctdb("-X", "ifaces").stdout


@pytest.mark.root
def test_services_are_started_watched_and_stopped(make_plain):
    site = make_plain("49.winbindd", "50.smbd")
    node = site[0]
    for manager in ["service", "systemctl"]:
        node.add_program(node.base / "bin" / manager, 'echo "${0##*/} $*" >>/etc/ctdb/orders')
    node.add_program(node.base / "bin/wbinfo", '[ "$*" = -p ] && [ -e /etc/ctdb/answers ]')
    (node.base / "samba").mkdir()
    (node.base / "samba/smb.conf").write_text("[global]\nsmb ports = 4450, 1390\n")
    node.mount(node.base / "samba", "/etc/samba")

    def listen(port):
        return site.network.within(0, lambda: socket.create_server(("", port)))

    assert call(node, "49.winbindd", "monitor") == (1, "winbindd does not answer wbinfo -p\n")
    (node.base / "answers").touch()
    with listen(4450):
        assert call(node, "50.smbd", "monitor") == (1, "smbd does not listen on TCP port 1390\n")
        with listen(1390):
            for event in ["init", "startup", "monitor", "shutdown"]:
                assert call(node, "49.winbindd", event) == call(node, "50.smbd", event) == (0, "")
                if event == "startup":
                    (node.base / "all-of-run/systemd/system").mkdir(parents=True)
    assert lines(node, "orders") == ["service winbind start", "service smbd start",
                                     "systemctl stop winbind", "systemctl stop smbd"]
    node.add_program(node.base / "bin/systemctl", "exit 1")
    (node.base / "script.options").write_text("CTDB_SERVICE_SMB=samba\n")
    assert call(node, "50.smbd", "startup") == (1, "cannot start the service samba\n")


def test_the_hooks(idle, start, dial):
    for name in ["notify.sh", "debug-hung-script.sh"]:
        os.symlink(PACKAGING / "examples" / name, idle.base / name)
    idle.configure({"event": {"debug script": "debug-hung-script.sh"}})
    idle.add_script("10.fails", "exit 3", "notification")
    idle.add_script("20.notes", 'echo $1 >>"$CTDB_BASE/notices"', "notification")
    idle.add_script("10.hangs", HANG, "test")
    start()
    assert wait_lines(idle, "notices", 2) == ["init", "setup"]
    wait_logged(idle, "10.fails.script init has failed with status 3\n")
    dial().run("go", timeout_s=1)
    wait_logged(idle, f"debug-hung-script.sh: {wait_hanging(idle)} T sleep 600\n")
