"""Measures Ferry against its targets, and exits with 1 if it misses one."""
import argparse
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.bench import (
    addresses, clients, encryption, failover, growth, idle, memory, messages, paths, placement,
    rdma_hosts, rdma_speed, rdma_work, records, samba, stall, start, under_load)
from tests.bench.chart import draw
from tests.bench.compare import Effort, NoSuchRow
from tools.command import run_command

# A suite is a module whose `run` prints its table and returns whether it met its targets.
Suites = dict[str, Callable[[Effort], bool]]
DATABASE_SUITES: Suites = {"records": records.run, "stall": stall.run, "memory": memory.run,
                           "growth": growth.run}
HOST_SUITES: Suites = {"messages": messages.run, "failover": failover.run, "start": start.run,
                       "idle": idle.run, "load": under_load.run, "placement": placement.run,
                       "addresses": addresses.run, "encryption": encryption.run,
                       "clients": clients.run, "samba": samba.run, "paths": paths.run,
                       **DATABASE_SUITES}
RDMA_SUITES = {"rdma-speed": rdma_speed.run, "rdma-work": rdma_work.run,
               "rdma-verbs": rdma_speed.run_verbs}
ONLY_BY_NAME = ["load", "rdma-verbs"]
TOLERABLE_THEFT = 0.05


def run_suites(suites: list[Callable[[Effort], bool]], effort: Effort) -> bool:
    met = []
    for suite in suites:
        before = under_load.core_ticks()
        with suppress(NoSuchRow):
            met.append(suite(effort))
        total, _, stolen = (now - then for now, then in zip(under_load.core_ticks(), before))
        if stolen > TOLERABLE_THEFT * total:
            print(f"The host has withheld the cores for {stolen / total:.0%} of that time.")
    if not met:
        raise RuntimeError(f'no row to measure has "{effort.row}" in its title')
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--rdma", action="store_true", help="the RDMA suites, in the lab machine")
    rdma_hosts.add_options(parser)
    parser.add_argument("--rounds", type=int, default=5, help="measurements of each figure (5)")
    parser.add_argument("--seconds", type=float, default=1, help="the length of each (1)")
    parser.add_argument("--minutes", type=float, default=Effort.minutes,
                        help="the length of the load suite, which runs only if named (%(default)s)")
    parser.add_argument("--row", default="", metavar="TEXT",
                        help="of the database suites, only the rows with TEXT in their title")
    parser.add_argument("--daemon", choices=["ferry", "stock"],
                        help="the database suites, for this daemon alone")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="draw the ratios to stock into FILE, as SVG")
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"only these, of: {', '.join(HOST_SUITES)}; "
                             f"with --rdma: {', '.join(RDMA_SUITES)}")
    args = parser.parse_args()
    hosts = rdma_hosts.chosen(parser, args)
    rdma_suites: Suites = {name: partial(suite, hosts) for name, suite in RDMA_SUITES.items()}
    suites = rdma_suites if args.rdma else HOST_SUITES
    if args.row or args.daemon:
        if args.rdma:
            parser.error("--row and --daemon do not go with --rdma")
        suites = DATABASE_SUITES
    if args.rounds < 1 or not args.seconds >= 0.01:
        parser.error("it takes at least 1 round of 0.01 seconds")
    if not args.minutes > 0:
        parser.error("--minutes must be more than 0")
    if not set(args.suites) <= set(suites):
        parser.error(f"the suites are: {', '.join(suites)}")
    names = args.suites or [name for name in suites if name not in ONLY_BY_NAME]
    effort = Effort(args.rounds, args.seconds, args.minutes, args.row,
                    ferry=args.daemon != "stock", stock=args.daemon != "ferry")
    met = run_suites([suites[name] for name in names], effort)
    if args.chart:
        if not effort.bars:
            raise RuntimeError("only messages, records and samba, beside stock, make a chart")
        args.chart.write_text(draw(effort.bars))
    return 0 if met else 1


if __name__ == "__main__":
    run_command("bench", main)
