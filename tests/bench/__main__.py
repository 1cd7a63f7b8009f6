"""Measures Ferry against its targets, and exits with 1 if it misses one."""
import argparse
from collections.abc import Callable

from tests.bench import messages, rdma_work
from tests.bench.compare import Effort
from tools.command import run_command

# A suite is a module whose `run` prints its table and returns whether it met its targets.
Suites = dict[str, Callable[[Effort], bool]]
HOST_SUITES: Suites = {"messages": messages.run}
RDMA_SUITES: Suites = {"rdma-work": rdma_work.run}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--rdma", action="store_true", help="the RDMA suites, in the lab machine")
    parser.add_argument("--rounds", type=int, default=5, help="measurements of each figure (5)")
    parser.add_argument("--seconds", type=float, default=1, help="the length of each (1)")
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"only these, of: {', '.join(HOST_SUITES)}; "
                             f"with --rdma: {', '.join(RDMA_SUITES)}")
    args = parser.parse_args()
    suites = RDMA_SUITES if args.rdma else HOST_SUITES
    if args.rounds < 1 or not args.seconds >= 0.01:
        parser.error("it takes at least 1 round of 0.01 seconds")
    if not set(args.suites) <= set(suites):
        parser.error(f"the suites are: {', '.join(suites)}")
    met = [suites[name](Effort(args.rounds, args.seconds)) for name in args.suites or suites]
    return 0 if all(met) else 1


if __name__ == "__main__":
    run_command("bench", main)
