"""What the tests of limits share."""
import os
import time
from pathlib import Path

import pytest

from tests.support.protocol import Control
from tools.cluster import wait_for

MEMORY_PROMISE = 150_000_000

both_places = pytest.mark.parametrize("pnn", [0, 1], ids=["local", "remote"])


def memory(node, figure="VmHWM"):
    """A figure of the daemon's /proc/PID/status, in bytes: by default the peak of its RSS."""
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(status.partition(f"{figure}:")[2].split()[0]) * 1024


def descriptors(node):
    return len(os.listdir(f"/proc/{node.process.pid}/fd"))


def assert_at_rest(node):
    """A daemon that spins is running or ready to run all the time, however busy the machine."""
    def busy_s():
        running_ns, ready_ns, _ = Path(f"/proc/{node.process.pid}/schedstat").read_text().split()
        return (int(running_ns) + int(ready_ns)) / 1e9

    def rests():
        before = busy_s()
        time.sleep(0.3)
        return busy_s() - before < 0.06

    wait_for("the daemon to rest", rests, 20)


def wait_logged(node, text):
    wait_for(f'"{text}" in the log', lambda: text in node.log())


def wait_clients(client, count):
    wait_for(f"{count} clients", lambda: client.call(Control.PING).status == count)
