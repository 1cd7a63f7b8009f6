"""The longest that a client on a survivor gets nothing done, around a fault on one of 3 nodes."""
import json
import math
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from tests.bench.actors import started
from tests.bench.compare import Effort, Limited, NoSuchRow, judge
from tests.bench.failover import KILL, Case, Stage, silent_fault
from tests.bench.records import DB_LOAD, load
from tests.bench.watch import FERRY, GIVE_UP_S, STOCK, Daemon, Setup, at_once, part_of

FEW, MANY = 1000, 1_000_000
# With many records a case is slow to set up. It runs in one of this many rounds, and its clients
# go on this many times as long, to meet whatever the daemons do after the view change.
MANY_FACTOR = 5


@dataclass(frozen=True)
class Trial:
    case: Case
    records: int

    def __str__(self) -> str:
        role = "leader" if self.case.leader else "follower"
        return f"{self.case.fault}, {role}, {self.records:,} records"


def longest_ms(client: "subprocess.Popen[bytes]") -> float:
    try:
        output, _ = client.communicate(timeout=GIVE_UP_S)
    except subprocess.TimeoutExpired:
        return math.inf
    if client.returncode != 0:
        raise RuntimeError(f"a client on a survivor ended with {client.returncode}")
    return float(json.loads(output)["longest_ms"])


def measure(trial: Trial, daemon: Daemon, seconds: float) -> float:
    """Three nodes have clients. The victim is one, so that it owns records when it fails."""
    with ExitStack() as stack:
        stage = Stage(stack, trial.case, daemon)
        watched = stage.survivors[:2]
        loaded = part_of(stage.cluster, [stage.victim, *watched])
        load("fill", trial.records, loaded)
        with ExitStack() as running:
            clients = {node: running.enter_context(started(
                DB_LOAD, "touch", trial.records, 0, node.socket, quiet=node is stage.victim))
                for node in loaded.nodes}
            if stage.fail_over() == math.inf:
                return math.inf
            time.sleep(seconds)
            longest = max(longest_ms(clients[node]) for node in watched)
    return longest


def limits_ms() -> dict[Trial, float]:
    return {Trial(Case(fault, leader, Setup()), records): limit for records in (FEW, MANY)
            for fault, limit in [(KILL, 100), (silent_fault(), 3000)] for leader in (False, True)}


def measure_ferry(trials: list[Trial], effort: Effort) -> dict[Trial, list[float]]:
    values: dict[Trial, list[float]] = {trial: [] for trial in trials}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for trial in trials:
            factor = MANY_FACTOR if trial.records == MANY else 1
            if number % factor == 0:
                values[trial].append(measure(trial, FERRY, factor * effort.seconds))
    return values


def measure_stock(trials: list[Trial], effort: Effort) -> dict[Trial, list[float]]:
    few = [trial for trial in trials if trial.records == FEW]
    if not few:
        return {}
    print("One round of stock, all cases side by side", file=sys.stderr)
    values = at_once([partial(measure, trial, STOCK, effort.seconds) for trial in few])
    return {trial: [value] for trial, value in zip(few, values)}


def run(effort: Effort) -> bool:
    limits = limits_ms()
    trials = [trial for trial in limits if effort.wants(str(trial))]
    ferry = measure_ferry(trials, effort) if effort.ferry and trials else {}
    stock = measure_stock(trials, effort) if effort.stock else {}
    if not ferry and not stock:
        raise NoSuchRow
    return judge("Longest stall, ms", [
        Limited(str(trial), ferry.get(trial, []), stock.get(trial, []),
                limits[trial] if ferry else None) for trial in ferry or stock])
