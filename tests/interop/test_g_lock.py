"""Our transactions exclude Samba's named locks and the transactions of Debian's ctdb."""
import re
import signal
import struct
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.database import PERSISTENT, db_id
from tests.support.user import User
from tools.cluster import PATIENCE_S, STOCK_CTDB, wait_for

LOCK = f"transaction_db_0x{db_id('p.tdb'):08x}"
KEY = LOCK.encode() + b"\0"


class Stage(ExitStack):
    """Two nodes, on which a commit can be held up while it has the lock."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.user = User(cluster[0])
        self.callback(self.user.close)
        self.db = self.user.attach("p.tdb", PERSISTENT)
        self.locks = self.user.attach("g_lock.tdb")

    def spawn(self, node, *command):
        process = self.enter_context(subprocess.Popen(
            command, env=node.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.callback(process.kill)
        return process

    def pstore(self, pnn, key, program=None):
        node = self.cluster[pnn]
        return self.spawn(node, program or node.cli, "pstore", "p.tdb", key, "value")

    def hold(self, pnn, program=None):
        """Gives a stopped pstore that has the lock."""
        def is_holder():
            return struct.pack("Q", holder.pid) in self.locks.read(KEY)

        self.db.tdb.lock(b"held")
        holder = self.pstore(pnn, "held", program)
        wait_for("the holder", is_holder)
        self.locks.lock(KEY)  # So that the holder is not stopped with the chain locked.
        holder.send_signal(signal.SIGSTOP)
        self.locks.unlock(KEY)
        self.db.tdb.unlock(b"held")
        return holder

    def net(self, pnn):
        """Samba's own locking. Prints a line when it has the lock, and keeps it until EOF."""
        node = self.cluster[pnn]
        folder = node.base / "samba"
        folder.mkdir(exist_ok=True)
        (folder / "smb.conf").write_text(
            f"[global]\nclustering = yes\nctdbd socket = {node.socket}\n" + "".join(
                f"{name} = {folder}\n" for name in [
                    "lock directory", "state directory", "cache directory", "pid directory",
                    "private dir", "ncalrpc dir"]))
        return self.spawn(node, "net", "-s", folder / "smb.conf", "g_lock", "do", LOCK,
                          str(1000 * PATIENCE_S), "echo locked; cat")

    def assert_waits(self, pnn, waiter):
        """Until the node has served many more controls than a pstore that need not wait sends."""
        def controls():
            text = self.cluster[pnn].ctdb("statistics").stdout
            return int(re.findall(r"req_control +(\d+)", text)[1])

        start, looks = controls(), []
        wait_for("the waiter to ask again and again", lambda: waiter.poll() is not None or (
            looks.append(1) or controls() - start - 2 * len(looks) > 30))
        assert waiter.poll() is None


@pytest.fixture
def stage(make_cluster):
    cluster = make_cluster(2)
    cluster.start()
    with Stage(cluster) as made:
        yield made


def test_we_wait_for_samba(stage):
    holder = stage.net(0)
    assert holder.stdout.readline() == b"locked\n"
    record = stage.locks.read(KEY)
    waiter = stage.pstore(1, "k")
    stage.assert_waits(1, waiter)
    assert stage.locks.read(KEY) == record
    holder.stdin.close()
    assert holder.wait(PATIENCE_S) == waiter.wait(PATIENCE_S) == 0
    assert stage.locks.read(KEY) == b""


def test_samba_waits_for_us_on_any_node(stage):
    holder = stage.hold(0)
    waiters = [stage.net(0), stage.net(1)]
    wait_for("both to queue", lambda: all(
        struct.pack("Q", each.pid) in stage.locks.read(KEY) for each in waiters))
    record = stage.locks.read(KEY)
    watchers, = struct.unpack_from("I", record)
    assert struct.unpack_from("Q", record, 4 + 32 * watchers) == (holder.pid,)
    assert stage.pstore(1, "k", STOCK_CTDB).wait(PATIENCE_S) != 0
    assert (stage.locks.read(KEY), stage.db.values()) == (record, {})
    holder.send_signal(signal.SIGCONT)
    for waiter in waiters:
        waiter.stdin.close()
    assert [each.wait(PATIENCE_S) for each in [holder, *waiters]] == [0, 0, 0]
    assert [each.stdout.read() for each in waiters] == [b"locked\n"] * 2


@pytest.mark.parametrize("first, second", [(None, STOCK_CTDB), (STOCK_CTDB, None)])
def test_debians_ctdb_and_ours_wait_for_the_other_until_it_dies(stage, first, second):
    holder = stage.hold(0, first)
    record = stage.locks.read(KEY)
    waiter = stage.pstore(1, "k", second)
    stage.assert_waits(1, waiter)
    assert stage.locks.read(KEY) == record
    holder.kill()
    assert waiter.wait(PATIENCE_S) == 0
    assert stage.db.values() == {b"k": b"value"}


def test_a_record_of_unknown_layout_is_left_alone(stage):
    stage.locks.store(KEY, b"something else")
    done = stage.cluster[1].ctdb("pstore", "p.tdb", "k", "value")
    assert done.returncode == 1 and "unknown layout" in done.stderr
    assert (stage.locks.read(KEY), stage.db.values()) == (b"something else", {})


def test_a_watcher_is_kept_and_woken(stage, connect):
    watcher = struct.pack("=QIIQ", 4321, 0, 0, 99)
    record = struct.pack("I", 1) + watcher + struct.pack("Q", 7)
    listener = connect(stage.cluster[0]).listen(4321)
    stage.locks.store(KEY, record)
    assert stage.pstore(1, "k").wait(PATIENCE_S) == 0
    message = listener.receive().data
    assert (message[:24], message[48:]) == (watcher, struct.pack("=IQ", 4003, 7))
    assert stage.locks.read(KEY) == record
