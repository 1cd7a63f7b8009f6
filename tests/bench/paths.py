"""How long messages wait when the cable of the preferred path is cut, and a spare one is there."""
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.bench.compare import Effort, Limited, judge
from tests.bench.watch import FERRY, SHORT_TIMEOUT, Setup, connected, laid_out, start_healthy
from tests.paths.links import add_addresses, lay_spare_network, wait_active, wait_whole
from tests.support.network import Network

HALF_TIMEOUTS_MS = {Setup(count=2): 1000, Setup(timeout=SHORT_TIMEOUT, count=2): 150}


def measure(setup: Setup) -> float:
    """The longest round trip of a client that asks the other node without pause, in ms."""
    def cut() -> None:
        network.cut(1)
        wait_active(cluster.nodes, 1)

    with closing(Network(2)) as network, laid_out(FERRY, setup, network) as cluster:
        add_addresses(cluster, lay_spare_network(network))
        start_healthy(cluster, FERRY)
        wait_whole(cluster.nodes)
        wait_active(cluster.nodes, 0)
        with connected(cluster.nodes[:1]) as clients, ThreadPoolExecutor() as pool:
            generation, longest_s, moved = clients[0].generation(), 0.0, pool.submit(cut)
            while not moved.done():
                asked = time.monotonic()
                clients[0].sync(1)
                longest_s = max(longest_s, time.monotonic() - asked)
            moved.result()
            if clients[0].generation() != generation:
                raise RuntimeError("the loss of one path has changed the view")
    return longest_s * 1000


def run(effort: Effort) -> bool:
    if os.geteuid() != 0:
        print("The paths suite needs root, and is left out.")
        return True
    return judge("Longest wait when a path is cut, ms", [
        Limited(f"Timeout {setup.timeout or '2s'}", [measure(setup) for _ in range(effort.rounds)],
                [], limit) for setup, limit in HALF_TIMEOUTS_MS.items()])
