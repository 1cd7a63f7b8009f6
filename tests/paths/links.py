"""What `ctdb links` says, and clusters whose nodes have several addresses."""
from tests.support.commands import output
from tools.cluster import wait_for

SPARE = ["203.0.113.1", "203.0.113.2"]


def paths(node):
    heading, *rows = (line.split("|")[1:-1] for line in output(node, "-X", "links").splitlines())
    return [dict(zip(heading, row)) for row in rows]


def states(node):
    return [path["State"] for path in paths(node)]


def wait_active(nodes, index):
    """Until each of two nodes sends on that path."""
    for node in nodes:
        wait_for(f"node {node.pnn} to use path {index}", lambda: states(node)[index] == "active")


def wait_whole(nodes):
    for node in nodes:
        wait_for(f"node {node.pnn}'s paths", lambda: not {"down", "silent"} & set(states(node)))


def lay_spare_network(network):
    network.add_bridge("spare")
    for host, address in enumerate(SPARE):
        network.plug(host, "eth1", "spare", f"spare{host}", address)
    return SPARE


def add_addresses(cluster, further):
    for node in cluster.nodes:
        (node.base / "nodes").write_text(
            "".join(f"{each.address} {more}\n" for each, more in zip(cluster.nodes, further)))


def assert_undisturbed(cluster, client, generation):
    assert client.generation() == generation
    assert not any("Lost node" in node.log() or "run out" in node.log() for node in cluster.nodes)
