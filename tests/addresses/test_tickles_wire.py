"""What is sent to neighbours and clients, and what it does to them."""
import json
import select
import socket
import struct
from contextlib import closing

import pytest

from tests.addresses.tickling import as_lines, fed, listed, pack, wait_listed
from tests.support.commands import complaint, output
from tests.support.file_server import start_smbd
from tests.support.network import CLIENT, public_address
from tests.support.protocol import Control
from tests.support.site import family_of, floating
from tools.cluster import PATIENCE_S, STOCK_CTDB, Cluster, wait_for

pytestmark = pytest.mark.root

ETH_P_ALL = 3
TICKLE = struct.pack("!8xBBH", 0x50, 0x10, 1234)


def ends(sock):
    return sock.getsockname()[:2], sock.getpeername()[:2]


def binary(address):
    return socket.inet_pton(family_of(address), address)


def mac_of(node):
    return json.loads(node.run("ip", "-j", "link", "show", "pub0"))[0]["address"]


def neighbour(site, address):
    return site.network.ip(CLIENT, f"neighbour show {address}")


class Sniffer:
    def __init__(self, site):
        self.sock = site.network.socket(CLIENT, socket.AF_PACKET, socket.SOCK_RAW)
        self.sock.bind(("pub0", ETH_P_ALL))
        self.sock.settimeout(PATIENCE_S)

    def close(self):
        self.sock.close()

    def frames(self, count, *marks):
        """The next that reach the client and contain one of `marks`."""
        found = []
        while len(found) < count:
            frame = self.sock.recv(2048)
            found += [frame] * any(mark in frame for mark in marks)
        return found


@pytest.mark.parametrize("fault", ["crash", "cable"])
def test_idle_clients_turn_to_the_new_holder(make_site, connect, fault):
    site = make_site(floating(1, 1), timeout="2s" if fault == "cable" else "60s").start()
    smbd, client = connect(site[0]), connect(site[1])
    for pnn in (1, 2):
        client.fetch(Control.DISABLE_NODE, dest=pnn)
    site.wait_placed({0})
    site.wait_served({0})
    idle = [site.connect(address, PATIENCE_S).client for address in site.public]
    connections = dict(zip(site.public, map(ends, idle)))
    for address, connection in connections.items():
        smbd.fetch(Control.TCP_CLIENT, pack(connection))
        wait_listed(client, address, [1, 2], [connection])
        assert mac_of(site[0]) in neighbour(site, address)
    assert not select.select(idle, [], [], 0)[0]

    if fault == "crash":
        site[0].kill()
    else:
        site.network.cut(0)
    client.fetch(Control.ENABLE_NODE)
    for address, sock in zip(site.public, idle):
        sock.settimeout(PATIENCE_S)
        with pytest.raises(ConnectionResetError):
            sock.recv(1)
        assert mac_of(site[1]) in neighbour(site, address)


def test_three_rounds_go_to_all_clients_and_then_the_old_are_forgotten(make_site, connect):
    site = make_site(floating(1), count=2, tunables={"NoIPTakeover": 1})
    Cluster.start(site)
    client, address = connect(site[0]), site.public[0]
    client.fetch(Control.DISABLE_NODE, dest=1)
    # More than a socket's usual buffer holds, while the kernel looks for them in vain.
    absent = [((public_address(200 + i % 40), i), (address, 2049)) for i in range(2000)]
    present = ((public_address(1), 871), (address, 2049))
    lines = as_lines([*absent[:1000], present, *absent[1000:]])
    assert fed(site[0], lines, "addtickle").returncode == 0

    with closing(Sniffer(site)) as sniffer:
        marks = binary(address) + bytes(6) + binary(address), TICKLE
        client.tune("NoIPTakeover", 0, 0, 1)
        output(site[0], "ipreallocate")
        frames = sniffer.frames(2, *marks)
        # The client comes back from the same port, as those of NFS do.
        assert listed(client, address) == set()
        client.fetch(Control.TCP_ADD_DELAYED_UPDATE, pack(present))
        frames += sniffer.frames(4, *marks)
    assert [TICKLE in frame for frame in frames] == [False, True] * 3
    wait_listed(client, address, [1, 0], [present])


def test_gratarp_has_three_rounds_and_an_address_that_has_left_no_more(make_site, connect):
    site = make_site(floating(1), count=1).start()
    node, mac = site[0], bytes.fromhex(mac_of(site[0]).replace(":", ""))
    connect(node).fetch(Control.DISABLE_NODE)
    wait_for("the release", lambda: site.holder(site.public[0]) is None)
    ipv4, ipv6 = public_address(50), public_address(50, ipv6=True)

    with closing(Sniffer(site)) as sniffer:
        output(node, "gratarp", ipv4, "pub0")
        output(node, "gratarp", ipv6, "pub0")
        frames = sniffer.frames(9, mac + b"\x08\x06", binary(ipv6))
    assert frames == 3 * frames[:3]
    arp, sender = b"\xff" * 6 + mac + bytes.fromhex("0806 0001 0800 0604"), mac + binary(ipv4)
    assert frames[:2] == [arp + b"\0\1" + sender + bytes(6) + binary(ipv4),
                          arp + b"\0\2" + sender + sender]
    assert frames[2].startswith(b"\x33\x33\0\0\0\1" + mac + b"\x86\xdd")

    site.network.ip(0, "tuntap add tun0 mode tun", "link add down0 type veth peer down1")
    for iface in ("lo", "tun0"):
        assert output(node, "gratarp", ipv4, iface) == ""
    for iface, cause in [("none0", "No such device"), ("down0", "Network is down"),
                         ("x" * 16, "not the name of an interface")]:
        assert cause in complaint(node, "gratarp", ipv4, iface)


def test_tickle_command_sends_what_debians_does(make_site):
    site = make_site([], count=1)
    lines = as_lines(((public_address(1, ipv6), 871), (public_address(100, ipv6), 2049))
                     for ipv6 in (False, True))

    with closing(Sniffer(site)) as sniffer:
        def tickles(program):
            assert fed(site[0], lines, "tickle", program=program).returncode == 0
            return {frame[-28:] for frame in sniffer.frames(2, TICKLE)}

        theirs = tickles(STOCK_CTDB)
        site.network.ip(0, "route del 198.51.100.0/24", "route add default dev pub0 table 7")
        assert "Network is unreachable" in complaint(site[0], "tickle", *lines.split()[:2])
        site.network.ip(0, f"rule add from {public_address(100)} table 7")
        assert tickles(None) == theirs


def test_smbd_reports_its_connections(make_site, connect):
    site = make_site(floating(1, 1), count=1).start()
    start_smbd(site)
    client = connect(site[0])
    for address in site.public:
        with site.network.socket(CLIENT, family_of(address)) as sock:
            wait_for("smbd to listen", lambda: sock.connect_ex((address, 445)) == 0)
            wait_listed(client, address, [0], [ends(sock)])
        wait_listed(client, address, [0], [])
