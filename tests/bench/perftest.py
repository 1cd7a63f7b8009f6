"""Runs the programs of Debian's perftest, and reads their reports."""
from functools import cache

from tests.bench.compare import Figures
from tests.bench.rdma_hosts import Host, Hosts
from tools.cluster import TOP

LARGEST_INLINE = 64  # Every device can do as much.
FEWEST = 5  # Messages; perftest refuses less.
TRIAL_MESSAGES = 500
TRIAL_BYTES = 8 << 20


@cache
def port_options(host: Host) -> list[str]:
    return host.run([TOP / "build/bench/rdma-port", host.address]).split()


def read_report(report: str) -> Figures:
    """In the units of ibw-load: whole round trips, where perftest gives half of one."""
    lines = [line.split() for line in report.splitlines()]
    for heading, row in zip(lines, lines[1:]):
        if "t_typical[usec]" in heading and len(row) == 9 and float(row[5]) > 0:
            return {"p50_us": 2 * float(row[4]), "per_s": 1e6 / (2 * float(row[5]))}
        if "MsgRate[Mpps]" in heading and len(row) == 5 and float(row[3]) > 0:
            size, mebibytes, millions = int(row[0]), float(row[3]), float(row[4])
            # Both are rounded, so the one with more digits counts.
            return {"per_s": millions * 1e6 if size < 10000 else mebibytes * 2**20 / size}
    raise RuntimeError(f"perftest has reported no figures:\n{report}")


class Perftest:
    """One program at one size. Waiting for events, it cannot be given a time, only a count."""

    def __init__(self, hosts: Hosts, program: str, size: int) -> None:
        self.hosts = hosts
        self.command = [program, f"--size={size}", "--CPU-freq"]
        if program != "ib_write_bw":  # That one can only poll.
            self.command.append("--events")
        if program.endswith("_bw"):
            self.command.append("--noPeak")
        if size <= LARGEST_INLINE:
            self.command.append(f"--inline_size={size}")
        self.trial_count = min(TRIAL_MESSAGES, TRIAL_BYTES // size)
        self.per_s = 0.0

    def run(self, count: int, seconds: float) -> Figures:
        near, far = self.hosts.near, self.hosts.far
        command = [*self.command, f"--iters={max(count, FEWEST)}"]
        figures = read_report(self.hosts.converse([*command, *port_options(near), far.address],
                                                  [*command, *port_options(far)], seconds))
        self.per_s = figures["per_s"]
        return figures

    def measure(self, seconds: float) -> Figures:
        """Takes the count from the pace of the previous run, or of a short trial."""
        if not self.per_s:
            trial = self.run(self.trial_count, seconds)
            if self.per_s * seconds <= self.trial_count:
                return trial
        return self.run(round(self.per_s * seconds), seconds)
