"""Which host has which address, as the kernel tells it."""
import socket
import struct
from collections import namedtuple

SOL_NETLINK, NETLINK_LISTEN_ALL_NSID, SO_RCVBUFFORCE = 270, 8, 33
RTMGRP_IPV4_IFADDR, RTMGRP_IPV6_IFADDR = 0x10, 0x100
RTM_NEWADDR = 20
IFA_ADDRESS = 1

# `holders` are the hosts that have the address after the change.
Change = namedtuple("Change", "address host added holders")


def parse(message):
    """Whether an address came or went, the address, and the index of its interface."""
    kind, family, index = struct.unpack_from("4xH10xB3xI", message)
    size, attribute = struct.unpack_from("HH", message, 24)
    assert attribute == IFA_ADDRESS
    return kind == RTM_NEWADDR, socket.inet_ntop(family, message[28:24 + size]), index


class AddressWatch:
    """One socket hears all hosts, so their changes arrive in the order in which they were made."""

    def __init__(self, network):
        self.sock = network.socket("switch", socket.AF_NETLINK, socket.SOCK_RAW)
        self.sock.setsockopt(SOL_NETLINK, NETLINK_LISTEN_ALL_NSID, 1)
        self.sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        self.sock.bind((0, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR))
        self.sock.setblocking(False)
        self.places = {}
        self.seen = []

    def close(self):
        self.sock.close()

    def note(self, host, added, address, index):
        places = self.places.setdefault(address, set())
        if added != ((host, index) in places):  # The kernel also reports changes of state.
            places ^= {(host, index)}
            self.seen.append(Change(address, host, added, {host for host, _ in places}))

    def changes(self):
        """All so far."""
        try:
            while True:
                message, ancillary, _, _ = self.sock.recvmsg(4096, socket.CMSG_SPACE(4))
                for _, _, nsid in ancillary:  # None for the switch itself.
                    self.note(*struct.unpack("i", nsid), *parse(message))
        except BlockingIOError:
            return self.seen

    def holders(self, address):
        self.changes()
        return {host for host, _ in self.places.get(address, ())}

    def forget(self):
        """The changes so far, for a test that has itself put an address on two hosts."""
        self.changes().clear()

    def assert_never_shared(self):
        shared = [change for change in self.changes() if len(change.holders) > 1]
        assert not shared, f"an address has been on two nodes: {shared}"
