"""The harness through running daemons."""
import os

import pytest

from tests.harness.checks import ENDLESS, assert_clean, assert_fault, wait_flooding
from tests.support.clusters import BOTH_LINKS


@pytest.mark.parametrize("links", BOTH_LINKS)
def test_all_to_all(cluster, harnesses):
    started = harnesses.through(cluster.nodes, "--json", "--size=0-128K", "--pings=5",
                                "--count=200", "--timeout=60")
    reports = assert_clean(started, 205)
    assert [report["address"] for report in reports] == [node.address for node in cluster.nodes]


def test_largest_messages_between_chosen_nodes(cluster, harnesses):
    chosen = cluster.nodes[1:]
    assert_clean(harnesses.through(chosen, "--json", "--size=16777152", "--pings=1", "--count=2",
                                   "--timeout=60", *(node.address for node in chosen)), 3)


def test_a_node_without_a_harness(cluster, harnesses):
    harness, = harnesses.through([cluster[0]], "--json", "--wait=0.3", cluster[0].address,
                                 cluster[2].address)
    assert_fault(harness, cluster[2].address, "missing")


def test_a_killed_daemon(cluster, harnesses):
    addresses = [cluster[0].address, cluster[1].address]
    survivor, orphan = harnesses.through(cluster.nodes[:2], *ENDLESS, "--timeout=3", *addresses)
    wait_flooding(survivor, orphan)
    cluster[1].kill()
    assert "the local daemon is gone" in assert_fault(orphan, addresses[0], "closed")
    assert_fault(survivor, addresses[1], "silent")


def test_a_new_harness_is_not_taken_for_the_old(cluster, harnesses):
    addresses = [cluster[0].address, cluster[1].address]
    survivor, victim = harnesses.through(cluster.nodes[:2], *ENDLESS, "--timeout=80", *addresses)
    wait_flooding(survivor, victim)
    victim.process.kill()
    victim.wait()
    successor, = harnesses.through([cluster[1]], "--json", "--count=10", *addresses)
    assert "another harness" in assert_fault(survivor, addresses[1], "closed")
    assert_clean([successor, *harnesses.through([cluster[0]], "--json", "--count=10", *addresses)])


def test_hosts_must_be_nodes(cluster, harnesses):
    stranger, = harnesses.through([cluster[0]], cluster[0].address, "127.0.0.9")
    outsider, = harnesses.through([cluster[0]], cluster[1].address, cluster[2].address)
    assert (stranger.wait(), outsider.wait()) == (2, 2)
    assert "127.0.0.9 is not a node of this cluster" in stranger.messages()
    assert f"this node, {cluster[0].address}, is not among the hosts" in outsider.messages()


def test_no_daemon(harnesses, short_dir):
    socket = short_dir / "socket"
    harness = harnesses.start("--via=daemon", env={
        "PATH": os.defpath, "CTDB_TEST_MODE": "yes", "CTDB_BASE": str(short_dir),
        "CTDB_SOCKET": str(socket)})
    assert harness.wait() == 2
    assert str(socket) in harness.messages()
