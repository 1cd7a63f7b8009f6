"""The topic pages, followed to the letter, with the Debian package."""
from contextlib import closing

import pytest

from tests.install.machines import Machines
from tools.cluster import wait_for

pytestmark = [pytest.mark.xdist_group("install"), pytest.mark.timeout(900), pytest.mark.root]

LOG = "/var/log/ctdb/log.ctdb"
STOCK_SITE = """
    printf '%s\\n' 192.0.2.{1,2,3} >/etc/ctdb/nodes
    printf '%s/24 eth1\\n' 198.51.100.{100,101,102} >/etc/ctdb/public_addresses
    printf '%s\\n' '[cluster]' 'cluster lock = /clusterfs/lock' >/etc/ctdb/ctdb.conf
    echo RerecoveryTimeout = 0 >/etc/ctdb/ctdb.tunables
    printf '%s\\n' '[legacy]' 'realtime scheduling = false' >>/etc/ctdb/ctdb.conf
    printf '%s\\n' '[global]' 'clustering = yes' 'netbios name = FILES' 'registry shares = yes' \\
        >/etc/samba/smb.conf
    ctdb event script enable legacy 50.samba
    # A recovery of stock can end an smbd that is just starting. Only Ferry's unit sets CTDB.
    printf '%s\\n' '#!/bin/sh' '[ "$1$CTDB" != monitor ] || service smbd start' |
        install /dev/stdin /etc/ctdb/events/legacy/49.again.script
    for user in alice bob carol; do useradd $user; done
    systemctl enable --now ctdb
"""
EVERYTHING = "pdbedit --list --smbpasswd-style | sort; net conf list; net getlocalsid"


@pytest.fixture
def machines(made, short_dir):
    with closing(Machines(short_dir, made.package)) as started:
        yield started


def test_a_file_server_from_nothing_then_monitoring_and_an_upgrade(machines):
    machines.everywhere("dpkg --no-triggers --purge ctdb; rm -rf /etc/ctdb /var/{lib,log}/ctdb")
    machines.follow("samba.md")
    machines.follow("monitoring.md")
    node = machines.nodes[0]
    node.run("printf '%s\\n' '[cluster]' 'links = ib, tcp' >>/etc/ctdb/ctdb.conf")
    machines.follow("install.md")
    log = node.run(f"cat {LOG}")
    assert "Running without real-time scheduling" in log and "Going on without ib" in log
    node.run("setpriv --reuid=nobody curl -fs http://127.0.0.1:9379/healthz")
    node.run(f"""
        logrotate --force /etc/logrotate.d/0-ferry
        until [ -e {LOG} ]; do sleep 0.1; done
        ferry-ctdb setvar MonitorInterval 7
        grep MonitorInterval {LOG}; grep 'Going on without ib' {LOG}.1""")


def set_password(node, user, password):
    node.run(f"printf '%s\\n' {password} {password} | smbpasswd -s -a {user}")


def add_share(node, name):
    node.run(f"mkdir -m 777 /clusterfs/{name}; touch /clusterfs/{name}/in-{name};"
             f"net conf addshare {name} /clusterfs/{name}")


def assert_served(machines, logins, share):
    """On each address, where only the given password opens it."""
    def listing(host, login):
        return machines.client.attempt(
            f"smbclient //198.51.100.{host}/{share} -t 5 -U {login} -c ls").stdout

    for host in 100, 101, 102:
        for login in logins:
            wait_for(f"{login} to be served", lambda: f"in-{share}" in listing(host, login))
    assert "LOGON_FAILURE" in listing(100, logins[0] + "wrong")


def test_from_stock_to_ferry_and_back_with_nothing_lost(machines):
    first, second, third = machines.nodes
    machines.everywhere(STOCK_SITE)
    first.run("until ctdb nodestatus all; do sleep 0.5; done")
    set_password(first, "alice", "first")
    set_password(second, "bob", "second")
    for name in "kept", "dropped":
        add_share(third, name)
    before = first.run(EVERYTHING)
    assert all(word in before for word in ("alice:", "bob:", "[kept]", "[dropped]", "S-1-5-21-"))

    machines.follow("migration.md", "Prepare", "Move")
    assert "Ferry" in first.run(f"cat {LOG}") and "ferry_ok 1" in first.run("ferry-ctdb metrics")
    assert first.run("dpkg --verify ctdb | grep -v ' c /etc/\\| /usr/share/' || true") == ""
    first.run("logrotate --debug /etc/logrotate.d/{0-ferry,ctdb}")
    assert machines.everywhere(EVERYTHING) == [before] * 3
    assert_served(machines, ["alice%first", "bob%second"], "kept")

    set_password(third, "alice", "changed")
    set_password(first, "carol", "third")
    second.run("smbpasswd -x bob; net conf delshare dropped")
    add_share(first, "added")
    after = second.run(EVERYTHING)
    assert "bob:" not in after and "[dropped]" not in after and "[added]" in after
    machines.everywhere("printf '%s\\n' '[monitoring]' 'http listen = 9379' >>/etc/ctdb/ctdb.conf")

    machines.follow("migration.md", "Go back")
    assert first.attempt("ferry-ctdb metrics").returncode == 1
    assert machines.everywhere(EVERYTHING) == [after] * 3
    assert_served(machines, ["alice%changed", "carol%third"], "added")

    set_password(second, "bob", "again")
    last = third.run(EVERYTHING)
    machines.follow("migration.md", "Move")
    assert machines.everywhere(EVERYTHING) == [last] * 3
