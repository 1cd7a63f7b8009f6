"""Names and ports in the nodes file."""
import socket

import pytest

from tests.config.checking import append, expect, findings, write
from tests.config.names import Named, list_nodes
from tests.support.commands import output
from tools.cluster import loopback_addresses, wait_for


def wait_logged(node, text):
    wait_for(f'"{text}" in the log', lambda: text in node.log())


def shown(node):
    return [row.split("|")[2] for row in output(node, "-X", "status").splitlines()[1:]]


def test_nodes_on_one_host(make_cluster):
    host, = loopback_addresses(1)
    entries = [f"{host}:4401", host, f"{host}:4402"]
    cluster = make_cluster(addresses=entries)
    cluster[2].configure({"cluster": {"node address": f"{host}:4403"}})
    expect(cluster[2], f"error: the node address {host}:4403 is not in the nodes file")
    cluster[2].configure({"cluster": {"node address": entries[2]}})
    cluster.start()
    assert [output(node, "pnn") for node in cluster.nodes] == ["0\n", "1\n", "2\n"]
    assert output(cluster[0], "listnodes").split() == entries
    expect(cluster[1])

    # Well within the failure timeout, so only the guard's word can have done it.
    cluster[2].kill()
    wait_for("a view of two", lambda: "\nSize:2\n" in output(cluster[0], "status"), 40)
    with socket.create_connection((host, 4401), source_address=(host, 0)) as stranger:
        stranger.sendall(b"\x08\0\0\0SSH-")
        wait_logged(cluster[0], f"Refused a connection from {host}: it does not speak")

    list_nodes(cluster, [*entries[:2], f"{host}:4403"])
    assert f"node 2 is no longer {entries[2]}" in cluster[0].ctdb("reloadnodes").stderr
    list_nodes(cluster, entries)
    cluster[2].start()
    cluster.wait_healthy()


@pytest.mark.root
def test_names_are_looked_up_again(make_wired, short_dir):
    named = Named(make_wired, short_dir)
    cluster, (a, b, c) = named.cluster, named.network.addresses
    named.hosts(a=f"2001:db8::1 {a}", b=b)
    cluster[1].configure({"cluster": {"node address": "B"}})
    cluster[2].launch()
    assert cluster[2].wait() == 1
    assert "no address in the nodes file is on this machine (cannot look up c" in cluster[2].log()

    for node in cluster.nodes[:2]:
        node.start()
    wait_logged(cluster[0], "Connected to node 1 (b)")
    assert shown(cluster[0]) == [a, b, "0.0.0.0"]
    assert output(cluster[0], "listnodes") == "a\nb\nc\n"
    assert "cannot look up c" in expect(cluster[0], "warning: node 2: cannot look up c",
                                        "warning: cannot compare with node 2").splitlines()[1]
    named.hosts(a=a, b=b, c=c)
    cluster[2].start()
    cluster.wait_healthy()

    cluster[2].stop()
    named.network.ip(2, "address flush dev eth0", "address add 192.0.2.99/24 dev eth0")
    named.hosts(a=a, b=b, c="192.0.2.99")
    cluster[2].start()
    cluster.wait_healthy()
    assert [shown(node) for node in cluster.nodes] == [[a, b, "192.0.2.99"]] * 3
    assert "Node 2 (c) is now at 192.0.2.99" in cluster[0].log()

    # Its guard has heard of the new address: the failure timeout is longer than this wait.
    cluster[0].kill()
    wait_for("a view of two", lambda: "\nSize:2\n" in output(cluster[2], "status"), 40)

    append(cluster[1], "nodes", "d:5\n")
    append(cluster[2], "nodes", "e:5\n")
    assert "the nodes file of node 2 differs" in cluster[1].ctdb("reloadnodes").stderr
    list_nodes(cluster, ["a", "b", "192.0.2.99", "d:5"])
    assert "Node 3 is added" in cluster[1].ctdb("reloadnodes").stderr
    named.hosts(d="192.0.2.4")
    wait_for("the new name", lambda: shown(cluster[2]) == [a, b, "192.0.2.99", "192.0.2.4"])


@pytest.mark.root
def test_names_and_addresses_mix_and_a_name_has_several(make_wired, short_dir):
    named = Named(make_wired, short_dir, ipv6=True)
    cluster, (a, b, c) = named.cluster, named.network.addresses
    # The first of b's is nobody's, and unreachable.
    named.hosts(a=a, b=f"2001:db7::1 {b}", c=c)
    write(cluster[0], {"nodes": f"{a}\n[{b}]:4379\n{c}\n"})
    write(cluster[2], {"nodes": f"a\nb\n{c}\n"})
    cluster[1].configure({"cluster": {"node address": b}})
    cluster.start()
    assert [shown(node) for node in cluster.nodes] == [[a, b, c]] * 3
    expect(cluster[0])


@pytest.mark.root
def test_a_silent_name_server_holds_nothing_up(make_wired, short_dir):
    named = Named(make_wired, short_dir)
    cluster, (_, b, c) = named.cluster, named.network.addresses
    named.hosts(b=b, c=c)
    (short_dir / "nsswitch.conf").write_text("hosts: files dns\n")
    with named.network.socket(1, socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 53))
        for node in cluster.nodes[1:]:
            node.launch()
        wait_logged(cluster[1], "Connected to node 2 (c)")
        assert b"\x01a\0" in server.recv(512)
        assert output(cluster[1], "pnn") == "1\n" and cluster[1].stop() == 0
        assert "cannot look up" not in cluster[1].log()


@pytest.mark.root
def test_checkconfig_looks_names_up(make_wired, short_dir):
    named = Named(make_wired, short_dir)
    node = named.cluster[0]
    named.hosts(a="127.0.1.1", b="192.0.2.2", c="192.0.2.100")
    write(node, {"public_addresses": "192.0.2.100/24 eth0\n"})
    assert findings(node) == [
        "error: public_addresses: 192.0.2.100 is the address of node 2, which must not move",
        "warning: nodes 0 (a) and 1 (b) cannot connect: one is at a loopback address; for a name, "
        "see /etc/hosts"]
