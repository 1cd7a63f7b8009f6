"""./dev cluster, without its build step and apart from the user's own cluster."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools.cluster import TOP, wait_for
from tools.play import nodes_in


@pytest.fixture
def play(tmp_path):
    def run(*args):
        return subprocess.run([sys.executable, "-m", "tools.play", "--state", tmp_path, *args],
                              cwd=TOP, text=True, capture_output=True)

    yield run
    assert run("down").returncode == 0


def nodes_of(done):
    assert done.returncode == 0, done.stderr
    return nodes_in(Path(re.search(r"CTDB_BASE=(\S+)", done.stdout)[1]).parent)


def pids(nodes):
    return [int(node.ctdb("getpid").stdout) for node in nodes]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_up_and_down_can_be_repeated(play):
    first = play("up", "2")
    nodes = nodes_of(first)
    daemons = pids(nodes)
    advice = "\n".join(line for line in first.stdout.splitlines() if line.startswith("  "))
    assert "Number of nodes:2" in subprocess.check_output(["sh", "-ec", advice], text=True)

    assert play("up").stdout == first.stdout
    refused = play("up", "3")
    assert refused.returncode == 1 and "cluster of 2" in refused.stderr
    assert pids(nodes) == daemons

    assert "stopped and removed" in play("down").stdout
    assert all(map(has_ended, daemons)) and not nodes[0].base.parent.exists()
    assert "no cluster" in play("down").stdout


def test_up_restarts_only_what_has_stopped(play):
    nodes = nodes_of(play("up"))
    before = pids(nodes)
    nodes[1].ctdb("shutdown")
    wait_for("the shutdown", lambda: has_ended(before[1]))
    after = pids(nodes_of(play("up")))
    assert [old == new for old, new in zip(before, after)] == [True, False, True]


def test_down_spares_a_process_that_a_stale_pid_file_names(play, cluster):
    node, = nodes_of(play("up", "1"))
    daemon, = pids([node])
    node.ctdb("shutdown")
    wait_for("the shutdown", lambda: has_ended(daemon))
    (node.base / "run/ctdbd.pid").write_text(f"{cluster[0].process.pid}\n")
    assert play("down").returncode == 0
    assert cluster[0].ctdb("ping").returncode == 0
