"""Clusters as they are installed: outside test mode, with real addresses and Debian's scripts.

It takes root. What a node runs has the node's network, and sees the node's files in place of this
machine's. Either daemon and either `ctdb` will do.
"""
import select
import signal
import socket
from collections import namedtuple
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.support.address_watch import AddressWatch
from tests.support.network import CLIENT, PublicNetwork, public_address, run, with_bits
from tests.support.scene import view_of
from tools.cluster import RELEASE, Cluster, Node, wait_for

DEBIAN_ETC = Path("/etc/ctdb")
DEBIAN_SCRIPTS = Path("/usr/share/ctdb/events/legacy")
ENABLED_BY_DEBIAN = ("00.ctdb", "01.reclock", "05.system", "10.interface")
PORT = 7000

Connection = namedtuple("Connection", "pnn client server")


def floating(ipv4, ipv6=0):
    """So many public addresses of each family."""
    return [public_address(100 + i, is_ipv6)
            for is_ipv6, count in [(False, ipv4), (True, ipv6)] for i in range(count)]


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Host(Node):
    """`base` is its /etc/ctdb, `base/run` its /run/ctdb and `base/var` its /var/lib/ctdb."""

    def install(self, network, scripts):
        del self.env["CTDB_TEST_MODE"], self.env["CTDB_BASE"]
        self.env.update(CTDB=str(self.cli), PATH=f"{self.cli.parent}:{self.env['PATH']}")
        del self.settings["logging"], self.settings["database"]
        self.configure({"legacy": {"realtime scheduling": "false"}})
        (self.base / "functions").write_bytes((DEBIAN_ETC / "functions").read_bytes())
        for name in scripts:
            self.script_path(name).symlink_to(DEBIAN_SCRIPTS / f"{name}.script")
        for folder in ("logs", "all-of-run/ctdb", "var/scripts"):
            (self.base / folder).mkdir(parents=True)
        # All of /run is replaced, since this machine need not have a /run/ctdb to mount on.
        for source, target in [("all-of-run", "/run"), ("run", "/run/ctdb"), (".", DEBIAN_ETC),
                               ("var", "/var/lib/ctdb"), ("logs", "/var/log/ctdb")]:
            self.mount(self.base / source, target)
        # `ip netns exec` gives each command mounts of its own.
        self.prefix = self.cli_prefix = [
            *network.prefix(self.pnn), "sh", "-c", 'mount -n -a -T "$0" && exec "$@"',
            str(self.base / "fstab")]

    def mount(self, source, target):
        """For what is started from now on."""
        with (self.base / "fstab").open("a") as fstab:
            fstab.write("{} {} none bind\n".format(str(source).replace(" ", r"\040"), target))

    def run(self, *command, **kwargs):
        """The output of a command that must succeed."""
        return run(*self.prefix, *map(str, command), env=self.env, **kwargs)


class Site(Cluster):
    """Not yet started. Every node lists all of `public`, on all of `ifaces`."""

    node_type = Host

    def __init__(self, directory, public, count=3, ifaces=("pub0",), scripts=("10.interface",),
                 settings=None, tunables=None, ctdbd=RELEASE / "ctdbd", ctdb=RELEASE / "ctdb"):
        self.stack = ExitStack()
        self.network = self.stack.enter_context(closing(PublicNetwork(count, ifaces)))
        self.watch = self.stack.enter_context(closing(AddressWatch(self.network)))
        super().__init__(directory, self.network.addresses, settings, tunables, ctdbd, ctdb)
        self.public = public
        self.everyone = set(range(count))
        self.listeners = {}
        for node in self.nodes:
            node.install(self.network, scripts)
            (node.base / "public_addresses").write_text(
                "".join(f"{with_bits(address)} {','.join(ifaces)}\n" for address in public))

    def close(self):
        """Kills all that runs on the nodes."""
        self.stack.close()
        for node in self.nodes:
            if node.process is not None:
                node.wait()

    def start(self):
        super().start()
        self.wait_spread(self.everyone)
        self[0].ctdb("ipreallocate")  # Returns when no further move is planned.
        return self

    def stop(self):
        """All at once, so that no address is first moved to a node that is about to stop."""
        running = [node for node in self.nodes if node.process is not None]
        for node in running:
            node.send_signal(signal.SIGCONT)
            node.send_signal(signal.SIGTERM)
        return {node.pnn: node.wait() for node in running}

    def cast(self, role):
        """A node that is the "leader" or a "follower", and the set of the others."""
        leader = wait_for("a view", lambda: view_of(self[0])).leader
        pnn = leader if role == "leader" else max(self.everyone - {leader})
        return pnn, self.everyone - {pnn}

    @contextmanager
    def undisturbed(self, pnns):
        """Within this, these nodes lose no address, not even for a moment, and end up OK."""
        before = len(self.watch.changes())
        yield
        lost = [change for change in self.watch.changes()[before:]
                if change.host in pnns and not change.added]
        assert not lost, lost
        for pnn in pnns:
            assert self[pnn].ctdb("nodestatus").returncode == 0

    def holder(self, address):
        """The node whose kernel has the address, or None."""
        holders = self.watch.holders(address)
        assert len(holders) <= 1, f"{address} is on nodes {holders}"
        return min(holders, default=None)

    def held_by(self, pnn):
        return [address for address in self.public if self.holder(address) == pnn]

    def placement(self):
        return {address: self.holder(address) for address in self.public}

    def told_placement(self, pnn):
        """The same, according to `ctdb ip` on that node."""
        rows = [line.split("|") for line in self[pnn].ctdb("-X", "ip").stdout.splitlines()[1:]]
        return {row[1]: None if row[2] == "-1" else int(row[2]) for row in rows}

    def wait_placed(self, pnns, spread=False):
        """Until each address is on one of these nodes, and they all know which. Returns that."""
        def settled():
            placement = self.placement()
            holders = set(placement.values())
            return ((holders == set(pnns) if spread else holders <= set(pnns))
                    and all(self.told_placement(pnn) == placement for pnn in pnns) and placement)

        return wait_for(f"the addresses to be on nodes {pnns}", settled)

    def wait_spread(self, pnns):
        """Likewise, and each of the nodes has some, as far as there are enough."""
        return self.wait_placed(pnns, spread=len(self.public) >= len(pnns))

    def wait_moved(self, pnns):
        """Until these nodes, and all of them, have the addresses and serve them."""
        placement = self.wait_spread(pnns)
        self.wait_served(pnns)
        return placement

    def listen(self):
        for pnn in self.everyone - set(self.listeners.values()):
            listener = self.network.within(pnn, lambda: socket.create_server(
                ("::", PORT), family=socket.AF_INET6, dualstack_ipv6=True))
            self.listeners[self.stack.enter_context(listener)] = pnn

    def connect(self, address, timeout_s=0.2):
        """A TCP connection from the client to PORT, with both its ends; None if nobody answers."""
        self.listen()
        client = self.network.socket(CLIENT, family_of(address))
        client.settimeout(timeout_s)
        if client.connect_ex((address, PORT)) == 0:
            while ready := select.select(self.listeners, [], [], timeout_s)[0]:
                server, peer = ready[0].accept()
                if peer[1] == client.getsockname()[1]:
                    return Connection(self.listeners[ready[0]], self.stack.enter_context(client),
                                      self.stack.enter_context(server))
                server.close()  # Of an attempt that was given up.
        client.close()
        return None

    def served_by(self, address):
        """The node that answers the client, or None."""
        if (connection := self.connect(address)) is None:
            return None
        connection.client.close()
        connection.server.close()
        return connection.pnn

    def wait_served(self, pnns, patience_s=10):
        """Until the client reaches each address on one of these nodes.

        The patience is less than a client takes to doubt its neighbour cache unprompted.
        """
        for address in self.public:
            wait_for(f"nodes {pnns} to serve {address}", lambda: self.served_by(address) in pnns,
                     patience_s)
