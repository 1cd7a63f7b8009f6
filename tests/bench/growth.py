"""What a larger cluster or database costs: packets, the stall at a crash, and an idle node."""
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from tests.bench import idle, memory, messages, records, stall
from tests.bench.compare import (
    Effort, Figures, Limited, NoSuchRow, Row, Work, compare, judge, print_table)
from tests.bench.failover import KILL, Case
from tests.bench.watch import (
    FERRY, STOCK, Setup, agreed_generation, connected, laid_out, leader_of, part_of, start_healthy)
from tools.cluster import Cluster, Node, wait_for

STALL_LIMIT_MS = 100
FIRST_TRY_S = 0.05
QUIET_S = 0.25


@dataclass(frozen=True)
class Size:
    nodes: int
    records: int = stall.FEW

    def __str__(self) -> str:
        return f"{self.nodes} nodes, {self.records:,} records"


MORE_NODES = [Size(nodes) for nodes in (3, 8, 16, 32)]
MORE_RECORDS = [Size(3, 100_000), Size(3, 1_000_000)]


@dataclass(frozen=True)
class Operation:
    title: str
    load: Callable[[Cluster, float], Figures]
    limit: int  # Of packets, whatever the size.
    least: int = 100  # So many make the chance cost of setting them up vanish.
    reaches_all: bool = False


OPERATIONS = [
    Operation("Migration", partial(records.load, "migrate", 100), 3, least=300),
    Operation("Remote control", partial(messages.load, "control", 64), 2),
    Operation("Message and its answer", partial(messages.load, "round-trip", 64), 2),
    Operation("Commit, per other member", partial(records.load, "commit", 100), 2, least=20,
              reaches_all=True),
]


def packets_sent(cluster: Cluster, counter: str = "node_sent") -> int:
    """`node_sent` leaves out those of membership, which are `keepalive_sent`."""
    with connected(cluster.nodes) as clients:
        return sum(client.counters()[counter] for client in clients.values())


def leader_and_two(cluster: Cluster) -> Cluster:
    leader = leader_of(cluster)
    return part_of(cluster, [leader, *[node for node in cluster.nodes if node is not leader][:2]])


def packets_per(operation: Operation, cluster: Cluster) -> float:
    """What a long run takes beyond a run of one operation, so that setting up does not count."""
    loaded = leader_and_two(cluster)

    def count(seconds: float) -> tuple[int, float]:
        before = packets_sent(cluster)
        done = operation.load(loaded, seconds)["count"]
        return packets_sent(cluster) - before, done

    count(0)  # Creates the database.
    base_packets, base_done = packets, done = count(0)
    seconds = FIRST_TRY_S
    while done - base_done < operation.least:
        packets, done = count(seconds)
        seconds *= 2
    receivers = len(cluster.nodes) - 1 if operation.reaches_all else 1
    return round((packets - base_packets) / (done - base_done) / receivers, 1)


def usage(cluster: Cluster) -> Figures:
    """What a node has spent so far, on average."""
    everyone = idle.processes()
    totals = {"CPU, ms": sum(1000 * idle.family_cpu_s(node.process.pid, everyone)
                             for node in cluster.nodes if node.process),
              "membership packets": packets_sent(cluster, "keepalive_sent"),
              "other packets": packets_sent(cluster)}
    return {name: total / len(cluster.nodes) for name, total in totals.items()}


def spent(cluster: Cluster, work: Callable[[], None]) -> tuple[Figures, float]:
    """The usage during `work`, and the seconds that it has taken."""
    since, before = time.monotonic(), usage(cluster)
    work()
    elapsed_s, after = time.monotonic() - since, usage(cluster)
    return {name: after[name] - before[name] for name in after}, elapsed_s


def crash(leader: Node, rest: Cluster) -> None:
    """Returns when the others have also reported their records to the new homes."""
    def is_quiet() -> bool:
        before = packets_sent(rest)
        time.sleep(QUIET_S)
        return packets_sent(rest) == before

    leader.kill()
    with connected(rest.nodes) as clients:
        wait_for("a view without the leader", lambda: agreed_generation(clients))
    wait_for("the reports", is_quiet)


def costs_of_a_node(cluster: Cluster, seconds: float) -> Figures:
    """At rest, and on top of that when the leader is killed while no client works."""
    leader = leader_of(cluster)
    rest = part_of(cluster, [node for node in cluster.nodes if node is not leader])
    resting, resting_s = spent(rest, partial(time.sleep, seconds))
    crashing, crashing_s = spent(rest, partial(crash, leader, rest))
    rates = {name: value / resting_s for name, value in resting.items()}
    return {**{f"A second at rest: {name}": rate for name, rate in rates.items()},
            # A few statuses would drown in the heartbeats. The simulator counts those.
            **{f"A crash: {name}": crashing[name] - rates[name] * crashing_s
               for name in ("CPU, ms", "other packets")}}


def survey(size: Size, effort: Effort) -> tuple[list[Limited], Figures]:
    """The packets of each operation, and what each node pays for being in the cluster."""
    print(f"Counting with {size}", file=sys.stderr)
    with laid_out(FERRY, Setup(count=size.nodes)) as cluster:
        start_healthy(cluster, FERRY)
        records.load("fill", size.records, leader_and_two(cluster))
        packets = [Limited(f"{operation.title}, {size}", [packets_per(operation, cluster)], [],
                           operation.limit) for operation in OPERATIONS]
        costs = costs_of_a_node(cluster, idle.STRETCH * effort.seconds)
    return packets, costs


def print_costs(sizes: Sequence[Size], costs: Sequence[Figures]) -> None:
    print_table([["Spent by each node", *map(str, sizes)],
                 *([title, *(f"{figures[title]:,.1f}" for figures in costs)]
                   for title in costs[0])])


def count_packets(sizes: Sequence[Size], effort: Effort) -> bool:
    packets, costs = zip(*(survey(size, effort) for size in sizes))
    met = judge("Packets between nodes", [row for rows in zip(*packets) for row in rows], digits=1)
    print_costs(sizes, costs)
    return met


def time_stalls(sizes: Sequence[Size], effort: Effort) -> bool:
    values: dict[Size, list[float]] = {size: [] for size in sizes}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for size in sizes:
            trial = stall.Trial(Case(KILL, True, Setup(count=size.nodes)), size.records)
            # Reporting the records to their new homes takes longer, the more there are.
            factor = stall.MANY_FACTOR if size in MORE_RECORDS else 0.5
            values[size].append(stall.measure(trial, FERRY, factor * effort.seconds))
    return judge("Longest stall when the leader is killed, ms",
                 [Limited(str(size), values[size], [], STALL_LIMIT_MS) for size in sizes])


def largest_node(cluster: Cluster, seconds: float) -> Figures:
    everyone = idle.processes()
    return {"kib": max(sum(memory.proportional_bytes(pid)
                           for pid in idle.family(node.process.pid, everyone))
                       for node in cluster.nodes if node.process) / 1024}


def weigh_idle_node(effort: Effort) -> bool:
    work = Work(largest_node, [Row("Idle node, PSS of all its processes, KiB", "kib", 1.0)])
    with ExitStack() as stack:
        ferry = records.healthy_cluster(stack, FERRY) if effort.ferry else None
        stock = records.healthy_cluster(stack, STOCK) if effort.stock else None
        met = compare([work], ferry, stock, Effort(1, effort.seconds))
    return met


def run(effort: Effort) -> bool:
    parts: dict[str, Callable[[Effort], bool]] = {}
    if effort.ferry:
        parts["packets with more nodes"] = partial(count_packets, MORE_NODES)
        parts["stall with more nodes"] = partial(time_stalls, MORE_NODES)
    if effort.ferry and "more records" in effort.row.lower():  # These take minutes.
        parts["packets with more records"] = partial(count_packets, MORE_RECORDS)
        parts["stall with more records"] = partial(time_stalls, MORE_RECORDS)
    parts["idle node"] = weigh_idle_node
    met = [part(effort) for title, part in parts.items() if effort.wants(title)]
    if not met:
        raise NoSuchRow
    return all(met)
