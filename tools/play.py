"""Keeps a local cluster running to play with."""
import argparse
import fcntl
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tools.cluster import PATIENCE_S, RELEASE, TOP, Cluster, Node, loopback_addresses, wait_for
from tools.command import SHORT_TMP, run_command

PREFIX = "ferry-play-"
MAX_NODES = 254


def find_directory(link: Path) -> Path | None:
    """The cluster's directory, unless it has vanished, as /tmp does in a reboot."""
    directory = link.resolve()
    ours = (link.is_symlink() and directory.name.startswith(PREFIX) and directory.is_dir()
            and directory.stat().st_uid == os.geteuid())
    return directory if ours else None


def lay_out(link: Path, count: int) -> Path:
    directory = Path(tempfile.mkdtemp(prefix=PREFIX, dir=SHORT_TMP))
    link.unlink(missing_ok=True)
    link.symlink_to(directory)
    addresses = loopback_addresses(count)
    Cluster(directory, addresses)
    (directory / "addresses").write_text("\n".join(addresses))
    return directory


def nodes_in(directory: Path) -> list[Node]:
    """Leaves their configuration as the user has edited it."""
    record = directory / "addresses"
    addresses = record.read_text().split() if record.exists() else []
    return [Node(directory / f"node{pnn}", pnn, address, RELEASE / "ctdbd", RELEASE / "ctdb")
            for pnn, address in enumerate(addresses)]


def start(node: Node) -> None:
    with node.log_file.open("ab") as log:
        status = subprocess.call([node.ctdbd], env=node.env, stdin=subprocess.DEVNULL,
                                 stdout=log, stderr=log)
    if status != 0:
        raise RuntimeError(f"node {node.pnn} did not start:\n{node.log()}")


def open_daemon(node: Node) -> int | None:
    """A pidfd for the node's daemon. A stale pid file may name a stranger, so check."""
    with suppress(OSError, ValueError):
        pid = int((node.base / "run/ctdbd.pid").read_text())
        pidfd = os.pidfd_open(pid)
        with suppress(OSError):
            environment = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            program = Path(f"/proc/{pid}/comm").read_text().strip()
            if program == "ctdbd" and os.fsencode(f"CTDB_BASE={node.base}") in environment:
                return pidfd
        os.close(pidfd)
    return None


def stop(node: Node) -> None:
    pidfd = open_daemon(node)
    if pidfd is None:
        return
    with suppress(ProcessLookupError):
        for number in (signal.SIGTERM, signal.SIGKILL):
            signal.pidfd_send_signal(pidfd, number)
            signal.pidfd_send_signal(pidfd, signal.SIGCONT)
            if select.select([pidfd], [], [], PATIENCE_S)[0]:
                break
    os.close(pidfd)


def explain(nodes: list[Node]) -> None:
    print(f"A cluster of {len(nodes)} is running. To talk to node 0:\n\n"
          f"  export CTDB_TEST_MODE=yes CTDB_BASE={nodes[0].base}\n"
          f"  {shlex.quote(str(nodes[0].cli))} status\n\n"
          f"Each node has its ctdb.conf and its log in {nodes[0].base.parent}/nodeN.\n"
          "`./dev cluster up` restarts stopped nodes; `./dev cluster down` removes everything.")


def bring_up(directory: Path) -> None:
    nodes = nodes_in(directory)
    for node in nodes:
        if not node.is_serving():
            start(node)
    for node in nodes:
        wait_for(f"node {node.pnn} to see a healthy cluster",
                 lambda: node.ctdb("nodestatus", "all").returncode == 0)
    explain(nodes)


def up(link: Path, count: int | None) -> None:
    directory = find_directory(link)
    if directory is None:
        try:
            bring_up(lay_out(link, count or 3))
        except BaseException:
            down(link)
            raise
    elif count in (None, present := len(nodes_in(directory))):
        bring_up(directory)
    else:
        raise RuntimeError(f"there is a cluster of {present}; run `./dev cluster down` first")


def down(link: Path) -> None:
    directory = find_directory(link)
    if directory is not None:
        for node in nodes_in(directory):
            stop(node)
        shutil.rmtree(directory)
    link.unlink(missing_ok=True)
    print("The cluster is stopped and removed." if directory else "There is no cluster.")


def node_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_NODES:
        raise argparse.ArgumentTypeError(f"must be 1 to {MAX_NODES}")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev cluster", description=__doc__)
    parser.add_argument("--state", type=Path, default=TOP / ".cache/play", metavar="DIRECTORY",
                        help="where the cluster is remembered, to keep several")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("up", help="start it, or those of its nodes that have stopped").add_argument(
        "nodes", metavar="NODES", nargs="?", type=node_count, help="how many (3)")
    actions.add_parser("down", help="stop it and remove its files")
    args = parser.parse_args()

    args.state.mkdir(parents=True, exist_ok=True)
    with (args.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if args.action == "up":
            up(args.state / "cluster", args.nodes)
        else:
            down(args.state / "cluster")
    return 0


if __name__ == "__main__":
    run_command("cluster", main)
