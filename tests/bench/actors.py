"""Processes that play a part beside the daemons. Each ends when its input is closed."""
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
def actor(part: Callable[..., None], *args: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a function of this module in a process of its own."""
    with subprocess.Popen([sys.executable, "-m", __name__, part.__name__, *args], cwd=TOP,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            if process.stdout is None or not process.stdout.readline():
                raise RuntimeError(f"{part.__name__} did not start")
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
