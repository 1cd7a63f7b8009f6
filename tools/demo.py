"""Starts three local nodes, shows their status and a harness run, and cleans up."""
import argparse
import tempfile
from pathlib import Path

from tools import rdma
from tools.cluster import Cluster, loopback_addresses
from tools.command import SHORT_TMP, run_command
from tools.harness import Harnesses

NODES = 3
NO_RDMA_HERE = 3  # The exit status that sends ./dev to the lab machine.


def show_status(cluster: Cluster) -> None:
    print("\n$ ctdb status", flush=True)
    done = cluster[0].ctdb("status")
    if done.returncode != 0:
        raise RuntimeError(f"ctdb status failed: {done.stderr}")
    print(done.stdout, end="")


def show_harness(cluster: Cluster, via: str, size: str) -> None:
    args = ["--size", size, "--duration", "1"]
    addresses = [node.address for node in cluster.nodes]
    hosts = [] if via == "daemon" else addresses
    print("\n$ ctdb-harness --via", via, *args, *hosts, " # on every node", flush=True)
    with Harnesses() as harnesses:
        if via == "daemon":
            started = harnesses.through(cluster.nodes, "--quiet", *args)
        else:
            started = harnesses.direct(addresses, "--quiet", "--via", via, *args)
        harnesses.check()
        print(started[0].output(), end="")


def demonstrate(links: str, addresses: list[str]) -> None:
    print(f"Starting {NODES} nodes with links = {links}", flush=True)
    with (tempfile.TemporaryDirectory(prefix="ferry-demo-", dir=SHORT_TMP) as directory,
          Cluster(Path(directory), addresses, {"cluster": {"links": links}}) as cluster):
        cluster.start()
        show_status(cluster)
        show_harness(cluster, "daemon", "64")
        show_harness(cluster, links, "0-64K")
        if any(cluster.stop().values()):
            raise RuntimeError("a daemon failed:\n" + "".join(n.log() for n in cluster.nodes))
    print("\nEvery message arrived intact and in order. The nodes are stopped and removed.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__, allow_abbrev=False)
    parser.add_argument("--rdma", action="store_true", help="link the nodes over RDMA")
    if not parser.parse_args().rdma:
        demonstrate("tcp", loopback_addresses(NODES))
        return 0
    try:
        addresses = rdma.usable_addresses(NODES)
    except RuntimeError as reason:
        print(f"RDMA cannot be used here: {reason}")
        return NO_RDMA_HERE
    demonstrate("ib", addresses)
    return 0


if __name__ == "__main__":
    run_command("demo", main)
