"""Clusters of daemons on one machine, in test mode: for the demo, the tests and the benchmark."""
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

TOP = Path(__file__).resolve().parent.parent
RELEASE = TOP / "build/bin"
SANITIZED = TOP / "build/sanitize/bin"
STOCK_CTDBD = Path("/usr/sbin/ctdbd")
STOCK_CTDB = Path("/usr/bin/ctdb")
PATIENCE_S = 90

T = TypeVar("T")
Settings = Mapping[str, Mapping[str, str]]


def wait_for(what: str, probe: Callable[[], T], patience_s: float = PATIENCE_S) -> T:
    """Repeats `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + patience_s
    pause_s = 0.002
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience_s} s for {what}")
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.1)
    return result


def loopback_addresses(count: int) -> list[str]:
    """From a random corner of 127/8, so that several clusters can run side by side."""
    network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
    return [f"{network}.{host + 1}" for host in range(count)]


def lab_addresses(count: int, ipv6: bool = False) -> list[str]:
    """The addresses of the lab machine's RDMA devices."""
    return [f"fd77::{host + 1}" if ipv6 else f"10.77.0.{host + 1}" for host in range(count)]


class Node:
    """One node's directory (its CTDB_BASE) and, once started, its daemon."""

    def __init__(self, base: Path, pnn: int, address: str, ctdbd: Path, ctdb: Path) -> None:
        self.base = base
        self.pnn = pnn
        self.address = address
        self.ctdbd = ctdbd
        self.cli = ctdb
        self.socket = base / "run/ctdbd.socket"
        self.log_file = base / "log"
        self.prefix: list[str] = []  # Goes before the daemon's command, as `ip netns exec` does.
        self.cli_prefix: list[str] = []
        self.process: subprocess.Popen[bytes] | None = None
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith("CTDB_")}
        self.env.update(CTDB_TEST_MODE="yes", CTDB_BASE=str(base))
        self.settings = {
            "logging": {"location": f"file:{self.log_file}"},
            "cluster": {"node address": address},
            "database": {f"{kind} database directory": str(base / "var" / kind)
                         for kind in ("volatile", "persistent", "state")},
        }
        for folder in ["run", "events/legacy", *self.settings["database"].values()]:
            (base / folder).mkdir(parents=True, exist_ok=True)

    def configure(self, settings: Settings) -> None:
        """Adds to ctdb.conf."""
        for section, values in settings.items():
            self.settings.setdefault(section, {}).update(values)
        (self.base / "ctdb.conf").write_text("".join(
            f"[{section}]\n" + "".join(f"\t{key} = {value}\n" for key, value in values.items())
            for section, values in self.settings.items()))

    def script_path(self, name: str, component: str = "legacy") -> Path:
        return self.base / f"events/{component}/{name}.script"

    def add_program(self, path: Path, code: str) -> None:
        """A shell script. It appears whole, since the daemon may run it at any time."""
        draft = self.base / "draft"
        draft.write_text(f"#!/bin/sh\n{code}\n")
        draft.chmod(0o755)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(path)

    def add_script(self, name: str, code: str, component: str = "legacy") -> None:
        self.add_program(self.script_path(name, component), code)

    def on(self, event: str, code: str) -> None:
        """Runs shell code at each such event, before Debian's script that handles addresses."""
        self.add_script(f"09.{event}", f'[ "$1" = {event} ] || exit 0\n{code}')

    def no_more(self, event: str) -> None:
        """An empty script stays behind, since an event under way may have listed it."""
        self.on(event, ":")

    def keep_diary(self) -> None:
        """Begins a new one."""
        (self.base / "diary").write_text("")
        self.add_script("00.a-diary", 'echo "$*" >>"$CTDB_BASE/diary"')

    def diary(self) -> list[str]:
        """The events that have begun, each with its arguments."""
        return (self.base / "diary").read_text().splitlines()

    def addresses_of(self, event: str) -> set[str]:
        """Those for which the diary has that event."""
        return {line.split()[-2] for line in self.diary() if line.startswith(f"{event} ")}

    def launch(self) -> None:
        """Runs `ctdbd -i`. Its input is a pipe from this process, so it cannot outlive us."""
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([*self.prefix, self.ctdbd, "-i"], env=self.env,
                                            stdin=subprocess.PIPE, stdout=log, stderr=log)

    def start(self) -> None:
        self.launch()
        self.wait_serving()

    def wait_serving(self) -> None:
        wait_for(f"the socket of node {self.pnn}", self.is_serving)

    def is_serving(self) -> bool:
        if self.process is not None and self.process.poll() is not None:
            raise RuntimeError(f"node {self.pnn} exited with {self.wait()}:\n{self.log()}")
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def send_signal(self, number: int) -> None:
        assert self.process is not None
        self.process.send_signal(number)

    def wait(self) -> int:
        """Waits for the daemon to exit, and returns its status."""
        assert self.process is not None and self.process.stdin is not None
        process, self.process = self.process, None
        try:
            return process.wait(PATIENCE_S)
        finally:
            process.kill()
            process.communicate()

    def stop(self) -> int:
        self.send_signal(signal.SIGCONT)
        self.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.wait()

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def ctdb(self, *args: object, program: Path | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self.cli_prefix, program or self.cli, *map(str, args)],
                              env=self.env, text=True, stdin=subprocess.DEVNULL,
                              capture_output=True, check=False)


class Cluster:
    """Writes the nodes' directories below `directory`. As a context, it stops what it started."""

    node_type = Node

    def __init__(self, directory: Path, addresses: Sequence[str], settings: Settings | None = None,
                 tunables: Mapping[str, int] | None = None, ctdbd: Path = RELEASE / "ctdbd",
                 ctdb: Path = RELEASE / "ctdb") -> None:
        self.nodes = [self.node_type(directory / f"node{pnn}", pnn, address, ctdbd, ctdb)
                      for pnn, address in enumerate(addresses)]
        for node in self.nodes:
            node.configure(settings or {})
            (node.base / "nodes").write_text("".join(f"{address}\n" for address in addresses))
            (node.base / "ctdb.tunables").write_text(
                "".join(f"{name} = {value}\n" for name, value in (tunables or {}).items()))

    def __getitem__(self, pnn: int) -> Node:
        return self.nodes[pnn]

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        for node in self.nodes:
            node.launch()
        self.wait_healthy()

    def wait_healthy(self) -> None:
        """Until every node says that every node is OK."""
        for node in self.nodes:
            node.wait_serving()
            wait_for(f"node {node.pnn} to see a healthy cluster",
                     lambda: node.is_serving() and node.ctdb("nodestatus", "all").returncode == 0)

    def stop(self) -> dict[int, int]:
        """Stops the running daemons, and returns their exit statuses by pnn."""
        return {node.pnn: node.stop() for node in self.nodes if node.process is not None}
