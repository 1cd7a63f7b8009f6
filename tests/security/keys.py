"""Key files on the nodes of a cluster, and what the links make of them."""
import re
import shutil

from tests.paths.links import paths
from tests.support.commands import output
from tools.cluster import wait_for


def file_of(node):
    return node.base / "keys"


def newest(text):
    return re.search(r" has key (\w{8})\b", text)[1]


def hand_out(source, nodes):
    for node in nodes:
        if node is not source:
            shutil.copy(file_of(source), file_of(node))
        node.configure({"cluster": {"key file": str(file_of(node))}})


def give_key(nodes, *options):
    """Returns its id."""
    key = newest(output(nodes[0], "keygen", file_of(nodes[0]), *options))
    hand_out(nodes[0], nodes)
    return key


def change(nodes, edit):
    key = newest(output(nodes[0], "keyfile", file_of(nodes[0]), edit))
    hand_out(nodes[0], nodes)
    return key


def wait_keys(node, *keys):
    """Until each path is up, with that key; "" is none."""
    wait_for(f"node {node.pnn} to use {keys}", lambda: keys == tuple(
        path["Key"] if path["State"] != "down" else None for path in paths(node)))
