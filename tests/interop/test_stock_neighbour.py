"""A stock daemon and Ferry in one nodes file, as in a move that was left half done."""
import socket

import pytest

from tests.support.commands import output
from tools.cluster import STOCK_CTDB, STOCK_CTDBD, wait_for

ADVICE = "it is a stock CTDB daemon, which cannot share a cluster with Ferry. Stop it on all nodes"


def has_event_daemon(node):
    """Stock's outlives its parent by some seconds."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(node.base / "run/eventd.socket")) == 0


@pytest.mark.parametrize("first, has_key", [("stock", False), ("ferry", True)])
def test_stock_is_recognised_and_left_running(make_cluster, short_dir, first, has_key):
    cluster = make_cluster(2)
    ferry, stock = cluster.nodes
    ctdbd, stock.ctdbd = stock.ctdbd, STOCK_CTDBD
    if has_key:
        output(ferry, "keygen", short_dir / "keys")
        for node in cluster.nodes:
            node.configure({"cluster": {"key file": f"{short_dir}/keys"}})
    try:
        for node in (stock, ferry) if first == "stock" else (ferry, stock):
            node.start()
        wait_for("the log to say so", lambda: any(
            stock.address in line and ADVICE in line for line in ferry.log().splitlines()))
        wait_for("the status to say so", lambda: ADVICE in ferry.ctdb("-t", 1, "status").stdout)
        wait_for("stock to serve",
                 lambda: stock.is_serving()
                 and stock.ctdb("nodestatus", program=STOCK_CTDB).returncode == 0)
    finally:
        if stock.process is not None:
            stock.stop()
    wait_for("stock to be gone", lambda: not has_event_daemon(stock))
    stock.ctdbd = ctdbd
    stock.launch()
    cluster.wait_healthy()
