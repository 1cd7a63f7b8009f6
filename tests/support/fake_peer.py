"""Plays another node over TCP, following the format in doc/architecture.md."""
import socket
import struct
from collections import namedtuple

from tests.support.protocol import Framed, counted, node_entry
from tools.cluster import PATIENCE_S

PORT = 4379
KNOCK = b"KNOK"
TIMEOUT_MS = 600000  # This peer sends no heartbeats.
HELLO, WELCOME, CROSSED, REFUSAL = 1, 2, 3, 4
MEMBERSHIP, FLOW, RELAY = 0, 1, 2

Greeting = namedtuple("Greeting", "type versions from_pnn to_pnn incarnation serial session "
                                  "received reason")


def terms_of(node):
    """What a node with the same configuration announces."""
    addresses = (node.base / "nodes").read_text().split()
    nodes = struct.pack("I", len(addresses)) + b"".join(
        node_entry(pnn, 0, address) for pnn, address in enumerate(addresses))
    return bytes(32) + struct.pack("I", TIMEOUT_MS) + 2 * counted(b"\0") + counted(nodes)


class Link(Framed):
    def __init__(self, sock, terms):
        super().__init__(sock)
        self.terms = terms

    def put(self, data):
        self.send(struct.pack("I", 4 + len(data)) + data)

    def greet(self, kind, from_pnn, to_pnn, versions=(1, 1), incarnation=11, serial=1, session=0,
              received=(0, 0, 0), surplus=b"", reason=b""):
        self.put(b"FERY" + struct.pack("=5I3QI", kind, *versions, from_pnn, to_pnn, incarnation,
                                       serial, session, len(received))
                 + struct.pack(f"{len(received)}Q", *received) + counted(reason)
                 + counted(self.terms) + surplus)

    def greeting(self):
        raw = self.read_raw()
        assert raw[4:8] == b"FERY"
        kind, low, high, *fields, lanes = struct.unpack_from("=5I3QI", raw, 8)
        reason_at = 56 + 8 * lanes
        size, = struct.unpack_from("I", raw, reason_at)
        return Greeting(kind, (low, high), *fields, struct.unpack_from(f"={lanes}Q", raw, 56),
                        raw[reason_at + 4:reason_at + 4 + size].decode())

    def put_frame(self, offset, data, acked=0, lane=RELAY):
        self.put(struct.pack("IIQQ", lane, 0, offset, acked) + data)

    def relayed(self):
        """The offset and bytes of the next frame with client packets."""
        while True:
            raw = self.read_raw()
            lane, _, offset, _ = struct.unpack_from("=IIQQ", raw, 4)
            if lane == RELAY and raw[28:]:
                return offset, raw[28:]


class FakePeer:
    """Stands at `address` for the daemon of `node`, which has yet to start."""

    def __init__(self, address, node):
        node.configure({"cluster": {"failure timeout": f"{TIMEOUT_MS}ms"}})
        self.terms = terms_of(node)
        self.address = address
        self.listener = socket.create_server((address, PORT))
        self.listener.settimeout(PATIENCE_S)
        self.links = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for each in [self.listener, *self.links]:
            each.close()

    def dial(self, node):
        self.links.append(Link(socket.create_connection((node.address, PORT), PATIENCE_S,
                                                        (self.address, 0)), self.terms))
        return self.links[-1]

    def knock(self):
        """Takes the daemon's next dial, up to its knock."""
        link = Link(self.listener.accept()[0], self.terms)
        self.links.append(link)
        assert link.sock.recv(4, socket.MSG_WAITALL) == KNOCK
        return link

    def answer(self):
        """Takes the daemon's next dial, and returns it with its hello."""
        self.knock().send(KNOCK)
        return self.links[-1], self.links[-1].greeting()
