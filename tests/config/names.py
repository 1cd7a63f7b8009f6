"""Clusters whose names come from a hosts file, in namespaces of our own."""
from tests.config.checking import write

BIND = """for name in hosts nsswitch.conf resolv.conf; do
    mount --bind "$0/$name" "/etc/$name" || exit
done
[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd || exit
exec "$@"
"""


def list_nodes(cluster, entries):
    for node in cluster.nodes:
        write(node, {"nodes": "".join(f"{entry}\n" for entry in entries)})


class Named:
    """Three nodes with the names a, b and c, which have yet to be put into the hosts file."""

    def __init__(self, make_wired, directory, ipv6=False):
        self.cluster, self.network = make_wired(3, ipv6)
        self.directory = directory
        self.hosts()
        (directory / "nsswitch.conf").write_text("hosts: files\n")
        (directory / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30\n")
        list_nodes(self.cluster, "abc")
        for node in self.cluster.nodes:
            node.prefix = node.cli_prefix = [*node.prefix, "sh", "-c", BIND, str(directory)]
            node.env["RESOLV_MULTI"] = "on"
            del node.settings["cluster"]["node address"]
            node.configure({})

    def hosts(self, **names):
        (self.directory / "hosts").write_text("".join(
            f"{address} {name}\n" for name, all_of_it in names.items()
            for address in all_of_it.split()))
