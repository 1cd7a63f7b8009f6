"""What ctdb shows during long work, and what it leaves behind when it is killed."""
import os
import pty
import re
import resource
import select
import signal
import subprocess

import pytest

from tests.support.commands import output
from tools.cluster import PATIENCE_S


class OnTerminal:
    """A run of ctdb whose standard error is a terminal."""

    def __init__(self, node, *args):
        self.screen, side = pty.openpty()
        self.process = subprocess.Popen([node.cli, *map(str, args)], env=node.env, stderr=side,
                                        stdout=subprocess.PIPE, text=True)
        os.close(side)
        self.shown = ""

    def read(self):
        assert select.select([self.screen], [], [], PATIENCE_S)[0], self.shown
        try:
            self.shown += os.read(self.screen, 4096).decode()
        except OSError:
            return False
        return True

    def wait_for(self, pattern):
        while not re.search(pattern, self.shown):
            assert self.read(), self.shown

    def finish(self):
        """Gives the standard output, once the line has been wiped."""
        while self.read():
            pass
        os.close(self.screen)
        assert re.search(r"\r +\r(To undo.*\n)?$", self.shown), self.shown
        printed = self.process.communicate()[0]
        assert self.process.returncode == 0
        return printed


@pytest.fixture
def node(make_cluster):
    """The only node of a cluster, with one record in a.tdb."""
    alone = make_cluster(1)
    alone.start()
    output(alone[0], "attach", "a.tdb", "persistent")
    output(alone[0], "pstore", "a.tdb", "key", "value" * 1000)
    return alone[0]


def test_a_slow_backup_and_restore(node, tmp_path):
    pipe = tmp_path / "a.tdb.backup"
    os.mkfifo(pipe)
    run = OnTerminal(node, "backupall", tmp_path)
    run.wait_for(r"\r\[\d+ s\] a.tdb: write 0.0 MiB to ")
    backup = pipe.read_bytes()
    assert run.finish() == f"Database backed up to {pipe}\n"

    run = OnTerminal(node, "restoredb", pipe)
    run.wait_for("Reading and checking")
    pipe.write_bytes(backup)
    assert run.finish().endswith("Database a.tdb restored\n")


def test_a_wait_tells_its_reason_and_only_on_a_terminal(make_cluster):
    cluster = make_cluster(3)
    cluster[0].start()
    with subprocess.Popen([cluster[0].cli, "-t", "0", "attach", "a.tdb"], env=cluster[0].env,
                          stderr=subprocess.PIPE, text=True) as unseen:
        run = OnTerminal(cluster[0], "-t", 0, "attach", "a.tdb")
        run.wait_for(r"\[[1-9]\d* s\] Attaching a.tdb: waiting for a majority")
        assert max(map(len, run.shown.split("\r"))) == 79
        for node in cluster.nodes[1:]:
            node.launch()
        assert run.finish() == ""
        assert (unseen.stderr.read(), unseen.wait()) == ("", 0)


def test_a_backup_that_is_killed_while_it_writes_leaves_no_file(node, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = subprocess.run([node.cli, "backupdb", "a.tdb", tmp_path / "backup"], env=node.env,
                          preexec_fn=limit)
    assert done.returncode == -signal.SIGXFSZ
    assert list(tmp_path.iterdir()) == []
