"""Encryption comes, changes its key and goes, under a checked flood and in one view."""
import os

import pytest

from tests.paths.links import add_addresses, assert_undisturbed
from tests.security.keys import change, file_of, give_key, wait_keys
from tests.support import releases
from tests.support.commands import complaint, output
from tests.support.flood import Flood
from tools.cluster import loopback_addresses

SRVID = 0xAE << 56


def forget_key_file(node):
    del node.settings["cluster"]["key file"]
    node.configure({})


def test_turning_on_rotating_and_turning_off(cluster, connect):
    def reload_in_turn(before, after):
        for node in cluster.nodes:
            output(node, "reloadkeys")
            wait_keys(cluster[0], *(after if pnn <= node.pnn else before for pnn in (1, 2)))
        flood.wait_progress()

    def reload_all(key):
        assert len(output(cluster[1], "-n", "all", "reloadkeys").splitlines()) == 3
        for node in cluster.nodes[:2]:
            wait_keys(node, key, key)
        flood.wait_progress()

    client = connect(cluster[0])
    generation = client.generation()
    with Flood(cluster.nodes[:2]) as flood:
        first = give_key(cluster.nodes, "open")
        reload_in_turn("", first)
        reload_all(change(cluster.nodes, "close"))

        second = change(cluster.nodes, "add")
        reload_in_turn(first, second)
        reload_all(change(cluster.nodes, "drop"))
        reload_all(change(cluster.nodes, "add"))

        reload_all(change(cluster.nodes, "open"))
        for node in cluster.nodes:
            forget_key_file(node)
        reload_all("")
    assert_undisturbed(cluster, client, generation)


def test_a_reload_that_would_do_harm_changes_nothing(make_cluster):
    cluster = make_cluster(2)
    node, other = cluster.nodes
    cluster.start()
    key = give_key(cluster.nodes)
    assert f"{other.address} is connected without a key" in complaint(node, "reloadkeys")
    for each in cluster.nodes:
        output(each, "reloadkeys", "force")
    wait_keys(node, key)
    connections = node.log().count("onnected to")

    forget_key_file(node)
    assert '"key file" is no longer set' in complaint(node, "reloadkeys")
    file_of(node).unlink()
    give_key([node])
    assert f"with key {key}, which the file lacks" in complaint(node, "reloadkeys")
    file_of(node).chmod(0o644)
    assert "chmod 600" in complaint(node, "reloadkeys", "force")
    wait_keys(node, key)
    assert node.log().count("onnected to") == connections

    file_of(node).chmod(0o600)
    output(node, "reloadkeys", "force")
    wait_keys(other, None)
    key = change(cluster.nodes, "close")
    output(other, "reloadkeys")
    wait_keys(other, key)


def test_every_path_is_protected(make_cluster, connect):
    cluster = make_cluster(2, timeout="2s")
    add_addresses(cluster, loopback_addresses(2))
    key = give_key(cluster.nodes)
    cluster.start()
    client = connect(cluster[0])
    generation = client.generation()
    wait_keys(cluster[0], key, key)
    with Flood(cluster.nodes) as flood:
        key = change(cluster.nodes, "add")
        output(cluster[0], "-n", "all", "reloadkeys")
        for node in cluster.nodes:
            wait_keys(node, key, key)
        flood.wait_progress()
    assert output(cluster[0], "links").count(f", key {key}\n") == 2
    assert_undisturbed(cluster, client, generation)


@pytest.mark.rdma
@pytest.mark.parametrize("links", ["ib"])
def test_over_rdma(make_cluster, connect):
    cluster = make_cluster(2)
    key = give_key(cluster.nodes, "open")
    forget_key_file(cluster[1])
    cluster.start()
    client = connect(cluster[0])
    generation = client.generation()
    change(cluster.nodes, "open")
    output(cluster[1], "reloadkeys")
    wait_keys(cluster[0], key)
    listener = connect(cluster[1]).listen(SRVID)
    for data in b"short", os.urandom(300000):
        client.tell(1, SRVID, data)
        assert listener.receive().data == data
    assert_undisturbed(cluster, client, generation)


if releases.is_at_hand(releases.WITHOUT_ADDRESSES):
    def test_an_open_file_takes_a_release_without_encryption(make_cluster):
        cluster = make_cluster(3)
        key = give_key(cluster.nodes[:2], "open")
        cluster[2].ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
        cluster.start()
        wait_keys(cluster[0], key, "")
        change(cluster.nodes[:2], "close")
        assert f"{cluster[2].address} is connected without" in complaint(cluster[0], "reloadkeys")
