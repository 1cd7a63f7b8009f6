"""Clusters in test mode whose one script touches no address, and writes a common journal."""
import socket
import struct
from collections import Counter, namedtuple

from tests.support.protocol import BROADCAST_CONNECTED, Control
from tools.cluster import wait_for

NO_NODE = 0xFFFFFFFF
SRVID_ANSWER = 0xAE << 56
SRVID_TAKEOVER_RUN = 0xFB00 << 48

# A file `fail.EVENT` or `hold.EVENT` in a node's directory makes that event fail or wait there.
SCRIPT = """#!/bin/sh
[ "$1" = monitor ] || echo "{pnn} $*" >>{journal}
while [ -e "$CTDB_BASE/hold.$1" ]; do sleep 0.02; done
[ ! -e "$CTDB_BASE/fail.$1" ]
"""

Entry = namedtuple("Entry", "pnn event args")


def public(count):
    return [f"198.51.100.{host + 1}" for host in range(count)]


def pack_address(host):
    if ":" in host:
        return struct.pack("H6x16s4x", socket.AF_INET6, socket.inet_pton(socket.AF_INET6, host))
    return struct.pack("H2x4s20x", socket.AF_INET, socket.inet_aton(host))


def unpack_address(data):
    family, = struct.unpack_from("H", data)
    return socket.inet_ntop(family, data[8:24] if family == socket.AF_INET6 else data[4:8])


def public_ips(client, pnn, flags=0):
    """The holder of each address that the node lists."""
    data = client.fetch(Control.GET_PUBLIC_IPS, dest=pnn, flags=flags)
    assert len(data) == 4 + 32 * struct.unpack_from("I", data)[0]
    return {unpack_address(address): None if holder == NO_NODE else holder
            for holder, address in struct.iter_unpack("I28s", data[4:])}


class Rehearsal:
    def __init__(self, cluster, connect, addresses):
        self.cluster = cluster
        self.connect = connect
        self.client = None
        self.journal = cluster[0].base.parent / "journal"
        self.journal.touch()
        self.skipped = 0
        for node in cluster.nodes:
            script = node.base / "events/legacy/10.journal.script"
            script.write_text(SCRIPT.format(pnn=node.pnn, journal=self.journal))
            script.chmod(0o755)
            self.list_on(node.pnn, addresses)

    def __getitem__(self, pnn):
        return self.cluster[pnn]

    def list_on(self, pnn, addresses, ifaces="lo", bits=24):
        (self[pnn].base / "public_addresses").write_text(
            "".join(f"{address}/{bits} {ifaces}\n" for address in addresses))

    def start(self):
        self.cluster.start()
        self.client = self.connect(self[0]).listen(SRVID_ANSWER)
        assert self.run() >= 0
        self.news()
        return self

    def set(self, pnn, name, on=True):
        path = self[pnn].base / name
        path.touch() if on else path.unlink()

    def ask(self, srvid, rest=b"", dest=BROADCAST_CONNECTED):
        self.client.tell(dest, srvid, struct.pack("=I4xQ", 0, SRVID_ANSWER) + rest)

    def answer(self):
        return struct.unpack("i", self.client.receive().data)[0]

    def run(self):
        """Has a takeover run made, and returns the leader's answer."""
        self.ask(SRVID_TAKEOVER_RUN)
        return self.answer()

    def holders(self, pnn=0):
        return public_ips(self.client, pnn)

    def hosted_by(self, pnn):
        return sorted(address for address, holder in self.holders(pnn).items() if holder == pnn)

    def shares(self):
        return Counter(self.holders().values())

    def wait_shares(self, shares):
        wait_for(f"the shares {shares}", lambda: self.shares() == shares)

    def entries(self):
        lines = self.journal.read_text().splitlines()
        return [Entry(int(pnn), event, args) for pnn, event, *args in map(str.split, lines)]

    def wait_event(self, pnn, event):
        wait_for(f"{event} on node {pnn}",
                 lambda: any(entry[:2] == (pnn, event) for entry in self.entries()[self.skipped:]))

    def news(self, *events):
        """The entries since the last call; if events are named, only theirs."""
        entries = self.entries()
        entries, self.skipped = entries[self.skipped:], len(entries)
        return [entry for entry in entries if not events or entry.event in events]

    def assert_never_twice(self):
        """No address has been taken before its last taker had begun to release it."""
        holders = {}
        for pnn, event, args in self.entries():
            if event == "takeip":
                assert holders.setdefault(args[1], pnn) == pnn, f"{args[1]} was on two nodes"
            elif event == "releaseip" and holders.get(args[1]) == pnn:
                del holders[args[1]]
