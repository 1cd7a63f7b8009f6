"""The two ends of an RDMA benchmark, and how programs are run at each."""
import argparse
import ipaddress
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from tools.cluster import PATIENCE_S, lab_addresses

# A shell reads this from its input, so no prefix gets to split or expand the command. The end of
# that input ends the program, which no signal to a prefix such as ssh would.
SCRIPT = ("exec 3<&0; {} & job=$!; (read -r _ <&3; kill $job) >/dev/null 2>&1 & guard=$!; "
          "wait $job; status=$?; kill $guard 2>/dev/null; exit $status\n")
# What the clients of perftest and of ibwrapper say while their server is still starting.
NOT_LISTENING = ("Unable to init the socket connection", "nobody listens")

Command = Sequence[object]


@dataclass(frozen=True)
class Program:
    name: str
    process: subprocess.Popen[bytes]
    stdout: IO[str]
    stderr: IO[str]

    def result(self, patience_s: float = PATIENCE_S) -> str:
        """Waits for the end and returns the output, or raises RuntimeError with its words."""
        try:
            status = self.process.wait(patience_s)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"{self.name} has not ended within {patience_s:g} s") from None
        self.stdout.seek(0)
        self.stderr.seek(0)
        if status != 0:
            words = self.stderr.read().strip() or self.stdout.read().strip()
            raise RuntimeError(f"{self.name} failed with status {status}: {words}")
        return self.stdout.read()


@dataclass(frozen=True)
class Host:
    address: str
    prefix: tuple[str, ...] = ()

    @contextmanager
    def start(self, command: Command) -> Iterator[Program]:
        """The program does not outlive the context."""
        with (tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr,
              subprocess.Popen([*self.prefix, "sh"], bufsize=0, stdin=subprocess.PIPE,
                               stdout=stdout, stderr=stderr) as process):
            assert process.stdin is not None
            try:
                with suppress(BrokenPipeError):  # The prefix has failed, and says why itself.
                    process.stdin.write(SCRIPT.format(shlex.join(map(str, command))).encode())
                yield Program(f"{command[0]} at {self.address}", process, stdout, stderr)
            finally:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()

    def run(self, command: Command, patience_s: float = PATIENCE_S) -> str:
        with self.start(command) as program:
            return program.result(patience_s)


@dataclass(frozen=True)
class Hosts:
    near: Host
    far: Host

    def converse(self, client: Command, server: Command, seconds: float) -> str:
        """Runs the server at the far host, and returns what its client at the near one prints."""
        deadline = time.monotonic() + PATIENCE_S
        with self.far.start(server) as serving:
            while True:
                time.sleep(0.05)
                try:
                    output = self.near.run(client, PATIENCE_S + 10 * seconds)
                    break
                except RuntimeError as error:
                    if not any(words in str(error) for words in NOT_LISTENING):
                        raise
                    if serving.process.poll() is not None or time.monotonic() > deadline:
                        serving.result(0)
                        raise
            serving.result()
        return output


def lab_hosts() -> Hosts:
    """Each keeps to one core: rxe reorders the packets of a sender that moves, and resends them."""
    cores = os.cpu_count() or 1
    return Hosts(*(Host(address, ("taskset", "--cpu-list", str(number % cores)))
                   for number, address in enumerate(lab_addresses(2))))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hosts", nargs=2, type=ipaddress.IPv4Address, metavar=("HERE", "THERE"),
                        help="with --rdma: not in the lab machine, but between these IPv4 "
                             "addresses of RDMA devices")
    parser.add_argument("--reach", type=shlex.split, default=[], metavar="PREFIX",
                        help="what runs a command on the host of THERE, as in 'ssh HOST'; "
                             "it needs perftest, and this build at the same path")


def chosen(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Hosts:
    if args.hosts and not args.rdma:
        parser.error("--hosts needs --rdma")
    if args.reach and not args.hosts:
        parser.error("--reach needs --hosts")
    if not args.hosts:
        return lab_hosts()
    here, there = map(str, args.hosts)
    if here == there:
        parser.error("--hosts needs two different addresses")
    return Hosts(Host(here), Host(there, tuple(args.reach)))
