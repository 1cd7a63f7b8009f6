"""Hosts in network namespaces of our own, joined by a switch that can fail on purpose."""
import ctypes
import os
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000
CLIENT = "client"
KILL_ALL = 'while p=$(ip netns pids "$space"); [ "$p" ]; do kill -KILL $p 2>/dev/null || :; done'
# Waits for the end of its input, so that it also cleans up after a test run that is killed.
UNDERTAKER = f'for space in $(cat); do {KILL_ALL}; ip netns delete "$space"; done'


def run(*command, **kwargs):
    return subprocess.run(command, check=True, text=True, capture_output=True, **kwargs).stdout


def public_address(number, ipv6=False):
    """1 is the client, 10 and up are the hosts, and 100 and up are free to move between them."""
    return f"2001:db8:1::{number}" if ipv6 else f"198.51.100.{number}"


def with_bits(address):
    return f"{address}/{64 if ':' in address else 24}"


class Network:
    """Each host has `eth0`. Closing kills all that still runs on the hosts."""

    def __init__(self, count, ipv6=False):
        self.name = f"ferry-{secrets.token_hex(4)}"
        self.addresses = [f"2001:db8::{i + 1}" if ipv6 else f"192.0.2.{i + 1}"
                          for i in range(count)]
        self.undertaker = subprocess.Popen(["sh", "-c", UNDERTAKER], stdin=subprocess.PIPE,
                                           bufsize=0, start_new_session=True)
        self.add_space("switch")
        self.add_bridge("fabric")
        for i, address in enumerate(self.addresses):
            self.add_space(i)
            self.ip("switch", f"netns set {self.name}-{i} {i}")
            self.plug(i, "eth0", "fabric", f"port{i}", address)

    def add_space(self, name):
        self.undertaker.stdin.write(f"{self.name}-{name}\n".encode())
        run("ip", "netns", "add", f"{self.name}-{name}")

    def add_bridge(self, name):
        self.ip("switch", f"link add name {name} up type bridge mcast_snooping 0")

    def plug(self, host, iface, bridge, port, *addresses):
        self.ip("switch", f"link add name {port} up master {bridge} type veth peer {iface} "
                          f"netns {self.name}-{host}")
        self.ip(host, *(f"address add {with_bits(address)} dev {iface}"
                        + (" nodad" if ":" in address else "") for address in addresses),
                f"link set {iface} up", "link set lo up")

    def close(self):
        self.undertaker.communicate()

    def ip(self, host, *commands):
        return run("ip", "-n", f"{self.name}-{host}", "-batch", "-", input="\n".join(commands))

    def within(self, host, work):
        """Calls `work` in a thread that is on `host`, and returns its result."""
        def enter_and_work():
            with open(f"/run/netns/{self.name}-{host}") as space:
                if ctypes.CDLL(None, use_errno=True).setns(space.fileno(), CLONE_NEWNET) != 0:
                    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            return work()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_work).result()

    def socket(self, host, *args):
        """A socket on `host`, for use by this process."""
        return self.within(host, lambda: socket.socket(*args))

    def prefix(self, host):
        return ["ip", "netns", "exec", f"{self.name}-{host}"]

    def cut(self, host):
        """Silently, in both directions."""
        self.ip("switch", f"link set port{host} nomaster")

    def heal(self, host):
        self.ip("switch", f"link set port{host} master fabric")

    def filter(self, host, *rules):
        """Replaces the nftables rules for what `host` receives."""
        run(*self.prefix(host), "nft", "-f", "-", input=(
            "flush ruleset\ntable inet test { chain input { type filter hook input priority 0\n"
            + "\n".join(rules) + "\n}\n}\n"))


class PublicNetwork(Network):
    """Also has a public network, on which the hosts have `ifaces` and the host CLIENT has `pub0`.

    Only `pub0` has addresses of its own, one of each family.
    """

    def __init__(self, count, ifaces=("pub0",)):
        super().__init__(count)
        self.ifaces = ifaces
        self.add_bridge("public")
        self.add_space(CLIENT)
        for host, number in [(CLIENT, 1), *((i, 10 + i) for i in range(count))]:
            self.within(host, self.tune)
            own = [public_address(number), public_address(number, ipv6=True)]
            for iface in ["pub0"] if host == CLIENT else ifaces:
                self.plug(host, iface, "public", f"{iface}-{host}", *own * (iface == "pub0"))

    @staticmethod
    def tune():
        """Duplicate address detection would add up to 2 s to each move of an IPv6 address."""
        for name, value in [("ipv6/conf/default/accept_dad", "0"),
                            ("ipv4/conf/all/ignore_routes_with_linkdown", "1"),
                            ("ipv6/conf/all/ignore_routes_with_linkdown", "1")]:
            Path("/proc/sys/net", name).write_text(value)

    def set_carrier(self, host, iface, up):
        self.ip("switch", f"link set {iface}-{host} {'up' if up else 'down'}")

    def power_off(self, host):
        """Its processes end, and nothing of that is heard outside. It keeps its addresses."""
        self.ip("switch", f"link set port{host} nomaster",
                *(f"link set {iface}-{host} nomaster" for iface in self.ifaces))
        run("sh", "-c", KILL_ALL, env={**os.environ, "space": f"{self.name}-{host}"})


class LabNetwork:
    """The lab machine's fabric, with the same faults."""

    def cut(self, host):
        run("ip", "link", "set", f"port{host + 1}", "nomaster")

    def heal(self, host):
        run("ip", "link", "set", f"port{host + 1}", "master", "fabric")

    def close(self):
        for host in range(4):
            self.heal(host)
