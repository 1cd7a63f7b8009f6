"""The time that the leader takes to decide where the public addresses go."""
import json
import subprocess

from tests.bench.compare import Effort, Figures, Limited, judge
from tools.cluster import RELEASE

PLACEMENT = RELEASE.parent / "bench/placement"
CASES = {"free": "all free", "join": "one node has all, the others join",
         "lost": "one node lost", "back": "one node back"}
LIMITS_MS = {(1000, 32): 100, (1000, 3): 100, (16384, 32): None}


def measure(addresses: int, nodes: int) -> Figures:
    figures: Figures = json.loads(subprocess.check_output([PLACEMENT, str(addresses), str(nodes)]))
    return figures


def run(effort: Effort) -> bool:
    rows = []
    for (addresses, nodes), limit_ms in LIMITS_MS.items():
        rounds = [measure(addresses, nodes) for _ in range(effort.rounds)]
        rows += [Limited(f"{addresses:,} addresses on {nodes} nodes, {title}",
                         [figures[key] for figures in rounds], [], limit_ms)
                 for key, title in CASES.items()]
    return judge("Placement, ms", rows, digits=2)
