"""What the RDMA device does per message, while two hosts flood each other."""
import json
from statistics import median

from tests.bench.compare import Effort, Figures, print_table, verdict
from tests.bench.rdma_hosts import Hosts
from tools.cluster import PATIENCE_S, RELEASE

SIZES = ["64", "1K", "64K", "1M"]
COUNTERS = ["work_requests", "doorbells", "completions", "copies", "registrations"]
LIMITS = {"work_requests": 0.1, "registrations": 0}  # For the first size.


def flood(hosts: Hosts, size: str, seconds: float) -> list[Figures]:
    near, far = hosts.near, hosts.far
    command = [RELEASE / "ctdb-harness", near.address, far.address, "--via=ib", "--json", "--quiet",
               "--pings=0", "--size", size, "--duration", seconds, "--address"]
    with near.start([*command, near.address]) as here, far.start([*command, far.address]) as there:
        return [json.loads(harness.result(PATIENCE_S + seconds))["per_message"]
                for harness in (there, here)]


def measure(hosts: Hosts, size: str, effort: Effort) -> Figures:
    floods = [figures for _ in range(effort.rounds)
              for figures in flood(hosts, size, effort.seconds)]
    return {counter: median(figures[counter] for figures in floods) for counter in COUNTERS}


def run(hosts: Hosts, effort: Effort) -> bool:
    results = {size: measure(hosts, size, effort) for size in SIZES}
    print_table([["Per message of", *(counter.replace("_", " ") for counter in COUNTERS)],
                 *([f"{size} bytes", *(f"{figures[counter]:.3g}" for counter in COUNTERS)]
                   for size, figures in results.items())])
    met = {counter: results[SIZES[0]][counter] <= limit for counter, limit in LIMITS.items()}
    for counter, limit in LIMITS.items():
        print(f"{verdict(met[counter])}: at most {limit} {counter.replace('_', ' ')} "
              f"per message of {SIZES[0]} bytes")
    return all(met.values())
