"""RDMA with TCP beside it, on the lab's devices, under a checked flood."""
from pathlib import Path

import pytest

from tests.paths.links import add_addresses, assert_undisturbed, paths, wait_active, wait_whole
from tests.support.flood import Flood
from tests.support.network import run
from tools.cluster import lab_addresses, wait_for

FIRST_IB, SECOND_IB, FIRST_TCP, SECOND_TCP = range(4)
DEVICE = Path("/sys/class/infiniband/rxe4")
DROP_RDMA = "pref 5 ipproto udp blackhole".split()

pytestmark = [pytest.mark.rdma, pytest.mark.parametrize("links", ["ib, tcp"])]


def add_device():
    if not DEVICE.exists():
        run("rdma", "link", "add", "rxe4", "type", "rxe", "netdev", "node4")


@pytest.fixture(autouse=True)
def mend_lab():
    yield
    run("ip", "link", "set", "port4", "up")
    if "blackhole" in run("ip", "rule"):
        run("ip", "rule", "del", *DROP_RDMA)
    add_device()
    wait_for("the port", lambda: "ACTIVE" in (DEVICE / "ports/1/state").read_text())


def test_a_device_that_comes_goes_and_returns(make_cluster, connect):
    first, _, _, last = lab_addresses(4)
    run("rdma", "link", "delete", "rxe4")
    cluster = make_cluster(addresses=[first, last], timeout="6s")
    cluster.start()
    client = connect(cluster[0])
    generation = client.generation()
    assert [(path["Kind"], path["State"]) for path in paths(cluster[1])] == [
        ("ib", "down"), ("tcp", "active")]
    add_device()
    wait_active(cluster.nodes, 0)
    with Flood(cluster.nodes) as flood:
        run("rdma", "link", "delete", "rxe4")
        wait_active(cluster.nodes, 1)
        flood.wait_progress()
    add_device()
    wait_active(cluster.nodes, 0)
    client.sync(1)
    assert_undisturbed(cluster, client, generation)


def test_a_port_goes_down_and_then_all_rdma_is_dropped(make_cluster, connect):
    one, two, three, four = lab_addresses(4)
    cluster = make_cluster(addresses=[one, four], timeout="6s")
    add_addresses(cluster, [two, three])
    cluster.start()
    wait_whole(cluster.nodes)
    wait_active(cluster.nodes, FIRST_IB)
    client = connect(cluster[0])
    generation = client.generation()
    with Flood(cluster.nodes) as flood:
        run("ip", "link", "set", "port4", "down")
        wait_active(cluster.nodes, SECOND_IB)
        flood.wait_progress()
        run("ip", "rule", "add", *DROP_RDMA)
        wait_active(cluster.nodes, SECOND_TCP)
        flood.wait_progress()
    assert_undisturbed(cluster, client, generation)
