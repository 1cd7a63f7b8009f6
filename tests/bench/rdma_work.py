"""What the RDMA device does per message, while two nodes of the lab flood each other."""
from statistics import median

from tests.bench.compare import Effort, Figures, print_table, verdict
from tools.cluster import lab_addresses
from tools.harness import Harnesses

SIZES = ["64", "1K", "64K", "1M"]
COUNTERS = ["work_requests", "doorbells", "completions", "copies", "registrations"]
LIMITS = {"work_requests": 0.1, "registrations": 0}  # For the first size.


def flood(size: str, seconds: float) -> list[Figures]:
    with Harnesses() as harnesses:
        both = harnesses.direct(lab_addresses(2), "--via=ib", "--json", "--quiet", "--pings=0",
                                "--size", size, "--duration", seconds)
        harnesses.check()
        return [harness.report()["per_message"] for harness in both]


def measure(size: str, effort: Effort) -> Figures:
    floods = [figures for _ in range(effort.rounds) for figures in flood(size, effort.seconds)]
    return {counter: median(figures[counter] for figures in floods) for counter in COUNTERS}


def run(effort: Effort) -> bool:
    results = {size: measure(size, effort) for size in SIZES}
    print_table([["Per message of", *(counter.replace("_", " ") for counter in COUNTERS)],
                 *([f"{size} bytes", *(f"{figures[counter]:.3g}" for counter in COUNTERS)]
                   for size, figures in results.items())])
    met = {counter: results[SIZES[0]][counter] <= limit for counter, limit in LIMITS.items()}
    for counter, limit in LIMITS.items():
        print(f"{verdict(met[counter])}: at most {limit} {counter.replace('_', ' ')} "
              f"per message of {SIZES[0]} bytes")
    return all(met.values())
