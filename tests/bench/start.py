"""From starting the first daemon of a new cluster until every node says that all are healthy."""
import sys
from functools import partial

from tests.bench.compare import Effort, Limited, judge
from tests.bench.watch import FERRY, STOCK, Daemon, Setup, at_once, laid_out, start_ms

LIMITS_MS = {Setup(lock, count=count): limit
             for count, limit in [(3, 1000), (32, 5000)] for lock in (False, True)}


def measure(setup: Setup, daemon: Daemon) -> float:
    with laid_out(daemon, setup) as cluster:
        took = start_ms(cluster, daemon)
    return took


def run(effort: Effort) -> bool:
    ferry: dict[Setup, list[float]] = {setup: [] for setup in LIMITS_MS}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for setup in LIMITS_MS:
            ferry[setup].append(measure(setup, FERRY))
    print("One round of stock, both cases side by side", file=sys.stderr)
    shared = [setup for setup in LIMITS_MS if setup.count == 3]
    stock = dict(zip(shared, at_once([partial(measure, setup, STOCK) for setup in shared])))
    return judge("Start, ms", [
        Limited(f"{setup.count} nodes, {setup}", ferry[setup],
                [stock[setup]] if setup in stock else [], limit)
        for setup, limit in LIMITS_MS.items()])
