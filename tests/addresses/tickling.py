"""What the tests of tickles share. A connection is ((client, port), (server, port))."""
import struct
import subprocess

from tests.addresses.rehearsal import pack_address, unpack_address
from tests.support.protocol import CURRENT, Control
from tools.cluster import wait_for


def pack_end(host, port=0):
    packed = pack_address(host)
    return packed[:2] + struct.pack("!H", port) + packed[4:]


def unpack_end(data):
    return unpack_address(data), *struct.unpack_from("!H", data, 2)


def pack(connection):
    return b"".join(pack_end(*end) for end in connection)


def as_lines(connections):
    return "".join("{}:{} {}:{}\n".format(*client, *server) for client, server in connections)


def listed(client, address, dest=CURRENT, port=0):
    data = client.fetch(Control.GET_TCP_TICKLE_LIST, pack_end(address, port), dest)
    assert data[:32] == pack_end(address, port) + struct.pack("I", (len(data) - 32) // 56)
    return {tuple(map(unpack_end, ends)) for ends in struct.iter_unpack("28s28s", data[32:])}


def wait_listed(client, address, pnns, connections):
    for pnn in pnns:
        wait_for(f"node {pnn} to list {len(connections)} connections",
                 lambda: listed(client, address, pnn) == set(connections))


def fed(node, text, *args, program=None):
    """Like node.ctdb(), with input."""
    return subprocess.run([*node.cli_prefix, program or node.cli, *args], env=node.env, input=text,
                          text=True, capture_output=True)
