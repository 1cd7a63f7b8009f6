"""Sets up clusters for the membership suites, and watches them through their client sockets."""
import copy
import math
import signal
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tests.support.network import Network
from tests.support.protocol import Client, Control
from tools.cluster import (
    RELEASE, STOCK_CTDB, STOCK_CTDBD, Cluster, Node, Settings, loopback_addresses, wait_for)

T = TypeVar("T")

# Not /tmp, which may be in memory: a view change waits for the disk.
DISK_TMP = Path("/var/tmp")
GIVE_UP_S = 45
RUNSTATE_RUNNING = 5
SHORT_TIMEOUT = "300ms"

interrupted = threading.Event()


@dataclass(frozen=True)
class Daemon:
    ctdbd: Path
    ctdb: Path
    poll_s: float


FERRY = Daemon(RELEASE / "ctdbd", RELEASE / "ctdb", poll_s=0.0005)
# Watched less closely, since its clusters are slow and therefore run side by side.
STOCK = Daemon(STOCK_CTDBD, STOCK_CTDB, poll_s=0.01)


@dataclass(frozen=True)
class Setup:
    lock: bool = False
    timeout: str | None = None  # Ferry's failure timeout, if not the default.
    count: int = 3

    def __str__(self) -> str:
        return ("lock" if self.lock else "majority") + (f", {self.timeout}" if self.timeout else "")


def settings_of(setup: Setup, directory: str) -> Settings:
    settings = {"legacy": {"realtime scheduling": "false"}, "cluster": {"links": "tcp"}}
    if setup.lock:
        settings["cluster"]["cluster lock"] = f"{directory}/lock"
    if setup.timeout:
        settings["cluster"]["failure timeout"] = setup.timeout
    return settings


def tunables_of(daemon: Daemon) -> dict[str, int]:
    return {"RerecoveryTimeout": 0} if daemon is STOCK else {}


@contextmanager
def laid_out(daemon: Daemon, setup: Setup, network: Network | None = None) -> Iterator[Cluster]:
    """A cluster without event scripts, not yet started."""
    with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=DISK_TMP) as directory:
        addresses = network.addresses if network else loopback_addresses(setup.count)
        with Cluster(Path(directory), addresses, settings_of(setup, directory),
                     tunables_of(daemon), daemon.ctdbd, daemon.ctdb) as cluster:
            for node in cluster.nodes:
                node.prefix = network.prefix(node.pnn) if network else []
            yield cluster
            for node in cluster.nodes:  # Together, since in turn each would wait for a view change.
                if node.process:
                    node.send_signal(signal.SIGTERM)


def part_of(cluster: Cluster, nodes: Sequence[Node]) -> Cluster:
    """For a load or a question that is meant for these nodes only."""
    part = copy.copy(cluster)
    part.nodes = list(nodes)
    return part


@dataclass(frozen=True)
class Picture:
    """What one node tells its clients."""
    generation: int
    serving: frozenset[int]  # In the vnn map, and without flags.
    normal: bool  # Running, and not in recovery.


def picture(client: Client) -> Picture:
    asked = [client.ask(control) for control in (
        Control.GETVNNMAP, Control.GET_NODEMAP, Control.GET_RECMODE, Control.GET_RUNSTATE)]
    vnn_map, node_map, mode, state = map(client.reply, asked)
    if vnn_map.status or node_map.status or state.status:
        return Picture(0, frozenset(), False)
    generation, _, *lmasters = (word for word, in struct.iter_unpack("I", vnn_map.data))
    well = {pnn for pnn, flags in struct.iter_unpack("II28x", node_map.data[4:]) if not flags}
    running = struct.unpack("I", state.data) == (RUNSTATE_RUNNING,)
    return Picture(generation, frozenset(lmasters), running and mode.status == 0
                   and well == set(lmasters))


def agreed_generation(clients: dict[int, Client]) -> int | None:
    """The generation in which exactly these nodes serve, if each of them says so."""
    generation = None
    for client in clients.values():
        seen = picture(client)
        if not seen.normal or seen.serving != set(clients):
            return None
        if generation not in (None, seen.generation):
            return None
        generation = seen.generation
    return generation


@contextmanager
def connected(nodes: Sequence[Node]) -> Iterator[dict[int, Client]]:
    with ExitStack() as stack:
        yield {node.pnn: stack.enter_context(closing(Client(node))) for node in nodes}


def ms_until(probe: Callable[[], object], since: float, daemon: Daemon) -> float:
    """From `since` on the monotonic clock until `probe` is true; infinite if it never is."""
    while not probe():
        if interrupted.wait(daemon.poll_s):
            raise InterruptedError
        if time.monotonic() - since > GIVE_UP_S:
            return math.inf
    return (time.monotonic() - since) * 1000


def start_ms(cluster: Cluster, daemon: Daemon) -> float:
    """Starts the nodes, and times that until each says that all are healthy."""
    since = time.monotonic()
    for node in cluster.nodes:
        node.launch()
    for node in cluster.nodes:
        ms_until(node.is_serving, since, daemon)
    with connected(cluster.nodes) as clients:
        return ms_until(lambda: agreed_generation(clients), since, daemon)


def start_healthy(cluster: Cluster, daemon: Daemon) -> None:
    if start_ms(cluster, daemon) == math.inf:
        raise RuntimeError(f"{daemon.ctdbd} did not become healthy:\n{cluster[0].log()}")


def leader_of(cluster: Cluster) -> Node:
    def named() -> str:
        answer = cluster[0].ctdb("leader").stdout.strip()
        return answer if answer.isdigit() else ""

    return cluster[int(wait_for("a leader", named))]


def at_once(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """For jobs that mostly wait. If one fails or a signal comes, the others stop waiting."""
    interrupted.clear()
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            return [future.result() for future in [pool.submit(job) for job in jobs]]
        except BaseException:
            interrupted.set()
            raise
