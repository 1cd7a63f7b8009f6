"""Whether healthy clusters see a failure that is none, while every core and the disk are busy."""
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from tests.bench.actors import actor, be_guarded, keep_core_busy, keep_disk_busy
from tests.bench.compare import Effort, print_table, verdict, with_spread
from tests.bench.watch import (
    DISK_TMP, FERRY, SHORT_TIMEOUT, Setup, connected, laid_out, picture, start_healthy)
from tools.cluster import Cluster

SETUPS = [Setup(lock, timeout) for timeout in (None, SHORT_TIMEOUT) for lock in (False, True)]
SPINNERS_PER_CORE = 2
WRITERS = 2
LOOK_EVERY_S = 0.1
LOGGED_PAUSE = "The lease has run out"


def was_fenced(client: "subprocess.Popen[bytes]") -> bool:
    """The kernel keeps word of a stop or a continuation for the parent, however short it was."""
    changes = os.WEXITED | os.WSTOPPED | os.WCONTINUED
    return os.waitid(os.P_PID, client.pid, changes | os.WNOHANG | os.WNOWAIT) is not None


class Witness:
    """Keeps a guarded client on each node of a healthy cluster, and notes what befalls them."""

    def __init__(self, stack: ExitStack, cluster: Cluster) -> None:
        self.nodes = cluster.nodes
        self.guarded = [stack.enter_context(actor(be_guarded, node.socket)) for node in self.nodes]
        self.clients = stack.enter_context(connected(self.nodes)).values()
        self.earlier_pauses = self.logged_pauses()
        self.generations: set[int] = set()
        self.bad_looks = 0
        self.answers_ms: list[float] = []
        self.look()

    def logged_pauses(self) -> int:
        return sum(node.log().count(LOGGED_PAUSE) for node in self.nodes)

    def look(self) -> None:
        for client in self.clients:
            since = time.monotonic()
            seen = picture(client)
            self.answers_ms.append((time.monotonic() - since) * 1000)
            if seen.normal and len(seen.serving) == len(self.nodes):
                self.generations.add(seen.generation)
            else:
                self.bad_looks += 1

    def failures(self) -> dict[str, int]:
        return {"New generations": len(self.generations) - 1,
                "Seen unwell": self.bad_looks,
                "Pauses": self.logged_pauses() - self.earlier_pauses,
                "Clients fenced": sum(map(was_fenced, self.guarded))}


def core_ticks() -> tuple[int, int, int]:
    """In all, idle, and those in which the host of a virtual machine ran something else."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks), ticks[3] + ticks[4], ticks[7]


def watch_under_load(witnesses: list[Witness], seconds: float) -> float:
    """Returns how busy the cores were, in percent."""
    with ExitStack() as stack:
        for _ in range(WRITERS):
            stack.enter_context(actor(keep_disk_busy, DISK_TMP))
        for _ in range(SPINNERS_PER_CORE * len(os.sched_getaffinity(0))):
            stack.enter_context(actor(keep_core_busy))
        all_before, idle_before, _ = core_ticks()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(LOOK_EVERY_S)
            for witness in witnesses:
                witness.look()
        all_after, idle_after, _ = core_ticks()
    return 100 - 100 * (idle_after - idle_before) / max(all_after - all_before, 1)


def run(effort: Effort) -> bool:
    print(f"Watching {len(SETUPS)} clusters for {effort.minutes:g} minutes", file=sys.stderr)
    with ExitStack() as stack:
        witnesses = {}
        for setup in SETUPS:
            cluster = stack.enter_context(laid_out(FERRY, setup))
            start_healthy(cluster, FERRY)
            witnesses[setup] = Witness(stack, cluster)
        busy = watch_under_load(list(witnesses.values()), effort.minutes * 60)
        failures = {setup: witness.failures() for setup, witness in witnesses.items()}
    met = {setup: not any(failures[setup].values()) for setup in SETUPS if setup.timeout is None}
    print_table([
        [f"{effort.minutes:g} minutes, cores {busy:.0f}% busy", *failures[SETUPS[0]],
         "Answer, ms", "Target", ""],
        *([f"3 nodes, {setup}", *map(str, failures[setup].values()),
           with_spread(witness.answers_ms, digits=1),
           *(["none", verdict(met[setup])] if setup in met else ["", ""])]
          for setup, witness in witnesses.items())])
    return all(met.values())
