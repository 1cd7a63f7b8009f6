"""From a fault on one of three nodes until both others serve in a generation without it."""
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from tests.bench.actors import actor, be_guarded
from tests.bench.compare import Effort, Limited, judge
from tests.bench.watch import (
    FERRY, GIVE_UP_S, SHORT_TIMEOUT, STOCK, Daemon, Setup, agreed_generation, at_once, connected,
    laid_out, leader_of, ms_until, start_healthy)
from tests.support.network import Network

KILL, CUT, HANG = "kill -9", "Cut cable", "SIGSTOP"
# A fault comes at a random moment within this time, to meet the heartbeats in every phase.
PHASE_S = 0.5


@dataclass(frozen=True)
class Case:
    fault: str
    leader: bool
    setup: Setup

    def __str__(self) -> str:
        return f"{self.fault}, {'leader' if self.leader else 'follower'}, {self.setup}"


class Stage:
    """A fresh, healthy cluster, in which one node is about to fail."""

    def __init__(self, stack: ExitStack, case: Case, daemon: Daemon) -> None:
        self.stack, self.case, self.daemon = stack, case, daemon
        self.network = stack.enter_context(closing(Network(3))) if case.fault == CUT else None
        self.cluster = stack.enter_context(laid_out(daemon, case.setup, self.network))
        start_healthy(self.cluster, daemon)
        leader = leader_of(self.cluster)
        self.victim = leader if case.leader else random.choice(
            [node for node in self.cluster.nodes if node is not leader])
        self.survivors = [node for node in self.cluster.nodes if node is not self.victim]

    def fail_over(self) -> float:
        """Brings the fault about, and returns the milliseconds until the others have gone on."""
        clients = self.stack.enter_context(connected(self.survivors))
        time.sleep(random.uniform(0, PHASE_S))
        old = {client.generation() for client in clients.values()}
        self.stack.callback(self.victim.kill)

        since = time.monotonic()
        if self.network:
            self.network.cut(self.victim.pnn)
        else:
            self.victim.send_signal(signal.SIGKILL if self.case.fault == KILL else signal.SIGSTOP)
        return ms_until(lambda: agreed_generation(clients) not in {None, *old}, since, self.daemon)


def measure(case: Case, daemon: Daemon) -> float:
    """With a client on the victim that has to be fenced."""
    with ExitStack() as stack:
        stage = Stage(stack, case, daemon)
        stack.enter_context(actor(be_guarded, stage.victim.socket))
        took = stage.fail_over()
    return took


def silent_fault() -> str:
    return CUT if os.geteuid() == 0 else HANG


def limits_ms(silent: str) -> dict[Case, float]:
    return {Case(fault, leader, Setup(lock, timeout)): limit
            for fault, timeout, limit in [(KILL, None, 100), (silent, None, 3000),
                                          (silent, SHORT_TIMEOUT, 600)]
            for lock in (False, True) for leader in (False, True)}


def measure_and_judge(heading: str, measure: Callable[[Case, Daemon], float],
                      limits: Mapping[Case, float | None], effort: Effort,
                      factor: float | None = None) -> bool:
    ferry: dict[Case, list[float]] = {case: [] for case in limits}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for case in limits:
            ferry[case].append(measure(case, FERRY))
    print("One round of stock, all cases side by side", file=sys.stderr)
    shared = [case for case in limits if case.setup.timeout is None]
    stock = dict(zip(shared, at_once([partial(measure, case, STOCK) for case in shared])))
    met = judge(heading, [
        Limited(str(case), ferry[case], [stock[case]] if case in stock else [], limit, factor)
        for case, limit in limits.items()])
    print(f"Stock has no majority rule: those rows are without a lock. "
          f"Never: not within {GIVE_UP_S} s.")
    return met


def run(effort: Effort) -> bool:
    met = measure_and_judge("Failover, ms", measure, limits_ms(silent_fault()), effort)
    if os.geteuid() != 0:
        print("As root, the silent failure is a cut cable instead of SIGSTOP.")
    return met
