"""What a client connection costs the daemon among 10,000, beside the same among 1,000."""
import resource
import struct
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from tests.bench.compare import Effort, Figures, print_table, verdict, with_spread
from tests.bench.memory import anonymous_bytes
from tests.bench.watch import FERRY, Setup, laid_out, start_healthy
from tests.support.protocol import Client, Control
from tools.cluster import Node, wait_for

FEW, MANY = 1000, 10_000
LIMIT = 1.5
TITLES = {"join": "Connect and register, us", "serve": "Liveness check and message, us",
          "leave": "Disconnect, us", "allocated": "Allocated, bytes",
          "resident": "All of the daemon's anonymous memory, bytes"}
COMMON_SRVID = 1 << 40
# So many clients act before the first waits for its answer, however many there are.
BATCH = 100


def allow_descriptors(count: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < count * 5 // 4:
        raise RuntimeError(f"{count} clients need more than {hard} open files (ulimit -Hn)")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def join(stack: ExitStack, node: Node, numbers: range) -> list[Client]:
    clients = [stack.enter_context(closing(Client(node))) for _ in numbers]
    for number, client in zip(numbers, clients):
        client.ask(Control.REGISTER_SRVID, srvid=COMMON_SRVID)
        client.ask(Control.REGISTER_SRVID, srvid=number)
    for client in clients:
        assert client.reply(1).status == client.reply(2).status == 0
    return clients


def serve(clients: list[Client], numbers: range) -> None:
    for number in numbers:
        clients[number].process_exists(0, srvid=number)
        clients[number].tell(0, number, struct.pack("I", number))
    for number in numbers:
        client = clients[number]
        assert client.reply(client.last_reqid).status == 0
        assert client.receive() == (number, struct.pack("I", number))


def measure(node: Node, count: int) -> Figures:
    """Per client. The times are the daemon's on a core."""
    assert node.process is not None
    pid = node.process.pid

    def cpu_us() -> float:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1000

    allow_descriptors(count)
    batches = [range(first, first + BATCH) for first in range(0, count, BATCH)]
    with ExitStack() as stack:
        observer = stack.enter_context(closing(Client(node)))
        empty, begun = observer.counters()["memory_used"], cpu_us()
        clients = [client for batch in batches for client in join(stack, node, batch)]
        joined = cpu_us()
        for batch in batches:
            serve(clients, batch)
        served, full = cpu_us(), observer.counters()["memory_used"]
        resident = anonymous_bytes(pid)
        observer.tell(0, COMMON_SRVID, b"all")
        assert all(client.receive().data == b"all" for client in clients)
        told = cpu_us()
        for client in clients:
            client.close()
        wait_for("the clients to be gone", lambda: bool(observer.call(Control.PING).status == 1))
        totals = {"join": joined - begun, "serve": served - joined, "leave": cpu_us() - told,
                  "allocated": full - empty, "resident": resident}
    return {key: total / count for key, total in totals.items()}


def run(effort: Effort) -> bool:
    rounds: dict[int, list[Figures]] = {FEW: [], MANY: []}
    for number in range(effort.rounds):
        print(f"Round {number + 1} of {effort.rounds}", file=sys.stderr)
        for count, figures in rounds.items():
            with laid_out(FERRY, Setup(count=1)) as cluster:
                start_healthy(cluster, FERRY)
                figures.append(measure(cluster[0], count))
    lines = [["Per client: median (lowest to highest)", f"{FEW:,}", f"{MANY:,}", "Ratio", "Target",
              ""]]
    for key, title in TITLES.items():
        few, many = ([figures[key] for figures in rounds[count]] for count in (FEW, MANY))
        ratio = median(many) / median(few)
        lines.append([title, with_spread(few, 1), with_spread(many, 1), f"{ratio:.2f}",
                      f"{LIMIT}", verdict(ratio <= LIMIT)])
    print_table(lines)
    return all(line[-1] == verdict(True) for line in lines[1:])
