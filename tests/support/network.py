"""Hosts in network namespaces of our own, joined by a switch that can fail on purpose."""
import secrets
import subprocess


def run(*command, **kwargs):
    return subprocess.run(command, check=True, text=True, capture_output=True, **kwargs).stdout


class Network:
    def __init__(self, count, ipv6=False):
        self.name = f"ferry-{secrets.token_hex(4)}"
        self.addresses = [f"2001:db8::{i + 1}" if ipv6 else f"192.0.2.{i + 1}"
                          for i in range(count)]
        self.spaces = []
        switch = self.add_space("switch")
        run("ip", "-n", switch, "link", "add", "fabric", "up", "type", "bridge",
            "mcast_snooping", "0")
        for i, address in enumerate(self.addresses):
            host = self.add_space(i)
            run("ip", "-n", switch, "link", "add", f"port{i}", "up", "master", "fabric", "type",
                "veth", "peer", "eth0", "netns", host)
            run("ip", "-n", host, "-batch", "-", input=(
                f"address add {address}/{'64 nodad' if ipv6 else '24'} dev eth0\n"
                "link set eth0 up\nlink set lo up\n"))

    def add_space(self, name):
        run("ip", "netns", "add", f"{self.name}-{name}")
        self.spaces.append(f"{self.name}-{name}")
        return self.spaces[-1]

    def close(self):
        for space in self.spaces:
            run("ip", "netns", "delete", space)

    def prefix(self, host):
        return ["ip", "netns", "exec", f"{self.name}-{host}"]

    def cut(self, host):
        """Silently, in both directions."""
        run(*self.prefix("switch"), "ip", "link", "set", f"port{host}", "nomaster")

    def heal(self, host):
        run(*self.prefix("switch"), "ip", "link", "set", f"port{host}", "master", "fabric")

    def filter(self, host, *rules):
        """Replaces the nftables rules for what `host` receives."""
        run(*self.prefix(host), "nft", "-f", "-", input=(
            "flush ruleset\ntable inet test { chain input { type filter hook input priority 0\n"
            + "\n".join(rules) + "\n}\n}\n"))


class LabNetwork:
    """The lab machine's fabric, with the same faults."""

    def cut(self, host):
        run("ip", "link", "set", f"port{host + 1}", "nomaster")

    def heal(self, host):
        run("ip", "link", "set", f"port{host + 1}", "master", "fabric")

    def close(self):
        for host in range(4):
            self.heal(host)
