"""libibwrapper beside perftest's bare verbs, both sleeping until the device has an event."""
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from tests.bench.compare import Effort, Figures, print_table, verdict, with_spread
from tests.bench.perftest import Perftest
from tests.bench.rdma_hosts import Hosts
from tools.cluster import TOP

LARGE = {"64 KiB": 64 << 10, "1 MiB": 1 << 20}
PERFTEST = {"round-trip": "ib_send_lat", "flood": "ib_send_bw"}


@dataclass(frozen=True)
class Case:
    """`target` is for ibwrapper's figure divided by perftest's."""
    title: str
    work: str
    size: int
    target: float
    unit: float = 1

    @property
    def is_time(self) -> bool:
        return self.work == "round-trip"

    def values(self, runs: Sequence[Figures]) -> list[float]:
        return [figures["p50_us" if self.is_time else "per_s"] * self.unit for figures in runs]

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.target if self.is_time else ratio >= self.target


BANDWIDTHS = [Case(f"{name} messages, MB per s", "flood", size, 0.85, size / 1e6)
              for name, size in LARGE.items()]
CASES = [Case("64-byte round trip, median us", "round-trip", 64, 1.3),
         Case("64-byte messages per s", "flood", 64, 5), *BANDWIDTHS]


def ibwrapper(hosts: Hosts, case: Case, seconds: float) -> Figures:
    command = [TOP / "build/bench/ibw-load", case.work, case.size]
    figures: Figures = json.loads(hosts.converse(
        [*command, hosts.near.address, hosts.far.address, seconds],
        [*command, hosts.far.address], seconds))
    return figures


def in_turns(case: Case, sides: Sequence[Callable[[float], Figures]],
             effort: Effort) -> list[list[float]]:
    """The values of each side, one for each round."""
    print(f"Measuring: {case.title}", file=sys.stderr)
    runs: list[list[Figures]] = [[] for _ in sides]
    for number in range(effort.rounds):
        for side, figures in list(zip(sides, runs))[::-1 if number % 2 else 1]:
            figures.append(side(effort.seconds))
    return [case.values(figures) for figures in runs]


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Round by round, so that a change in the machine's load touches both sides of each."""
    return [one / other for one, other in zip(ours, theirs)]


def judge(results: Sequence[tuple[Case, Sequence[float], Sequence[float]]]) -> bool:
    lines = [["Median (lowest to highest)", "ibwrapper", "perftest", "Ratio", "Target", ""]]
    met = []
    for case, ours, theirs in results:
        met.append(case.is_met(median(ratios(ours, theirs))))
        digits = 1 if median(theirs) < 100 else 0
        lines.append([case.title, with_spread(ours, digits), with_spread(theirs, digits),
                      with_spread(ratios(ours, theirs), 2),
                      f"at {'most' if case.is_time else 'least'} {case.target:g}",
                      verdict(met[-1])])
    print_table(lines)
    return all(met)


def run(hosts: Hosts, effort: Effort) -> bool:
    results = []
    for case in CASES:
        perftest = Perftest(hosts, PERFTEST[case.work], case.size)
        ours, theirs = in_turns(case, [partial(ibwrapper, hosts, case), perftest.measure], effort)
        results.append((case, ours, theirs))
    return judge(results)


def run_verbs(hosts: Hosts, effort: Effort) -> bool:
    """The most that RDMA READ or WRITE could gain over SEND. It has no target."""
    lines = [["Median (lowest to highest)", "SEND", "READ / SEND", "WRITE / SEND"]]
    for case in BANDWIDTHS:
        send, *others = in_turns(case, [Perftest(hosts, f"ib_{verb}_bw", case.size).measure
                                        for verb in ("send", "read", "write")], effort)
        lines.append([case.title, with_spread(send, 1),
                      *(with_spread(ratios(other, send), 2) for other in others)])
    print_table(lines)
    return True
