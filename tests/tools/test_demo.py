"""./dev demo, without its build step."""
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tools.cluster import TOP, wait_for

DEMO = [sys.executable, "-m", "tools.demo"]


def daemon_bases(session):
    """The CTDB_BASE of each process in the session that has one."""
    bases = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(process.name)) == session:
                bases |= {Path(os.fsdecode(entry.split(b"=", 1)[1]))
                          for entry in (process / "environ").read_bytes().split(b"\0")
                          if entry.startswith(b"CTDB_BASE=/tmp/ferry-demo-")}
    return bases


@pytest.mark.parametrize("args, links", [
    ([], "tcp"), pytest.param(["--rdma"], "ib", marks=pytest.mark.rdma)])
def test_demo_shows_status_and_harness(args, links):
    output = subprocess.check_output(DEMO + args, cwd=TOP, text=True)
    assert f"links = {links}" in output and "Number of nodes:3" in output
    assert " via daemon, " in output and f" via {links}, " in output
    assert output.count("  ok\n") == 4
    assert ("work requests" in output) == (links == "ib")


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)],
                         ids=["ctrl-c", "kill"])
def test_an_interrupted_demo_leaves_nothing(send, number):
    with subprocess.Popen(DEMO, cwd=TOP, text=True, start_new_session=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as demo:
        assert any("ctdb-harness" in line for line in demo.stdout)
        bases = wait_for("the daemons", lambda: daemon_bases(demo.pid))
        send(demo.pid, number)
        assert demo.communicate()[1] == ""
    assert demo.returncode == 128 + number
    assert not any(base.parent.exists() for base in bases)
    wait_for("its processes to end", lambda: not daemon_bases(demo.pid))
