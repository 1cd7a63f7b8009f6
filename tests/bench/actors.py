"""Processes that play a part beside the daemons. Each ends when its input is closed."""
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.protocol import MIB, SRVID_SAMBA_PROCESS, Client
from tools.cluster import TOP

FILE_MIB = 64


def perform(work: Callable[[], object], pause_s: float | None = 0) -> None:
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], pause_s)[0]:
        work()


def be_guarded(socket: str) -> None:
    """Registers as smbd does, after which the guard stops and kills this process with the node."""
    client = Client(SimpleNamespace(socket=socket)).listen(SRVID_SAMBA_PROCESS)
    perform(client.sync, pause_s=None)


def keep_core_busy() -> None:
    perform(lambda: sum(range(1_000_000)))


def keep_disk_busy(directory: str) -> None:
    block = os.urandom(MIB)
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        def rewrite() -> None:
            file.seek(0)
            file.truncate()
            for _ in range(FILE_MIB):
                file.write(block)
            os.fsync(file.fileno())

        perform(rewrite)


@contextmanager
def started(*command: object, quiet: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a program, from when it has printed its first line."""
    with subprocess.Popen(list(map(str, command)), cwd=TOP, bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL if quiet else None) as process:
        try:
            if process.stdout is None or not process.stdout.readline():
                raise RuntimeError(f"did not start: {process.args!r}")
            yield process
        finally:
            process.kill()


def actor(part: Callable[..., None],
          *args: Path) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """Runs a function of this module in a process of its own."""
    return started(sys.executable, "-m", __name__, part.__name__, *args)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
