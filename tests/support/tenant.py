"""A process under a node's guard, and the record of when it has run."""
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support.protocol import SRVID_SAMBA_PROCESS, Control, control
from tools.cluster import wait_for

PROGRAM = Path(__file__).with_name("tenant_process.py")


def process_state(pid):
    """The letter that ps shows; None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


class Tenant:
    def __init__(self, node, diary, listener=False):
        self.name = f"the tenant of node {node.pnn}"
        self.diary = diary
        self.diary.touch()
        request = control(Control.REGISTER_SRVID, srvid=SRVID_SAMBA_PROCESS)
        self.process = subprocess.Popen(
            [sys.executable, "-IS", PROGRAM, node.socket, request.hex(), diary,
             "listener" if listener else "worker"], stdin=subprocess.PIPE)
        self.pid = self.process.pid

    def close(self):
        self.process.kill()
        self.process.communicate()

    def times(self):
        """When it has run, by time.monotonic()."""
        return [float(line) for line in self.diary.read_text().split("\n")[:-1]]

    def ran_between(self, start, end):
        return any(start < moment < end for moment in self.times())

    def ran_after(self, start):
        return self.ran_between(start, float("inf"))

    def is_alive(self):
        return self.process.poll() is None

    def wait_running(self):
        now = time.monotonic()
        wait_for(f"{self.name} to run", lambda: self.ran_after(now) or not self.is_alive())
        assert self.is_alive(), f"{self.name} has ended with {self.process.returncode}"

    def wait_paused(self):
        wait_for(f"{self.name} to be paused", lambda: process_state(self.pid) == "T")

    def wait_killed(self, silent_since=None):
        wait_for(f"{self.name} to be killed", lambda: not self.is_alive())
        assert self.process.returncode == -signal.SIGKILL
        if silent_since is not None:
            late_s = self.times()[-1] - silent_since
            assert late_s < 0, f"{self.name} ran {late_s:.3f} s too long"
