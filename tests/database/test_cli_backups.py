"""Backing up, restoring, wiping and undoing. tests/unit/test_backup.c covers the file itself."""
import errno
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.commands import complaint, content, output, records
from tests.support.database import PERSISTENT, REPLICATED, VOLATILE
from tests.support.protocol import Control
from tests.support.relay import HangUp, Relay
from tools.cluster import PATIENCE_S, STOCK_CTDB, wait_for


@pytest.fixture
def db(common, attach):
    """A persistent database with one record, as a user on node 1 has it."""
    made, = attach([common[1]], PERSISTENT)
    made.commit({b"key": b"old"})
    return made


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup"


def replace(node, *args):
    """Gives the arguments that undo it."""
    done = node.ctdb(*args)
    assert done.returncode == 0, done.stderr
    return re.fullmatch(r"To undo this: ctdb (.+)\n", done.stderr)[1].split()


@pytest.mark.parametrize("kind", [PERSISTENT, REPLICATED, VOLATILE], ids=lambda kind: kind.name)
def test_a_restore_and_a_wipe_can_be_undone(common, attach, name, file, kind):
    attach([common[0]], kind)
    write = "writekey" if kind == VOLATILE else "pstore"
    output(common[0], write, name, "a", "1")
    output(common[1], write, name, "b", "2")
    output(common[2], "backupdb", name, file)
    output(common[1], write, name, "a", "3")
    output(common[2], write, name, "c", "4")

    undo_restore = replace(common[0], "restoredb", file)
    assert content(common[1], name) == {"a": "1", "b": "2"}
    undo_wipe = replace(common[0], "wipedb", name)
    assert content(common[2], name) == {}
    output(common[0], *undo_wipe)
    assert content(common[1], name) == {"a": "1", "b": "2"}
    replace(common[0], *undo_restore)
    assert content(common[2], name) == {"a": "3", "b": "2", "c": "4"}


def test_a_damaged_backup_touches_nothing(common, db, name, file):
    output(common[0], "backupdb", name, file)
    whole, databases = file.read_bytes(), output(common[0], "getdbmap")
    for damaged in [whole[:-1], whole[:104], b"", whole.replace(b"old", b"odd")]:
        file.write_bytes(damaged)
        assert str(file) in complaint(common[0], "restoredb", file, status=errno.EINVAL)
        complaint(common[0], "restoredb", file, "new.tdb", status=errno.EINVAL)
    assert db.values() == {b"key": b"old"} and output(common[0], "getdbmap") == databases


@pytest.mark.parametrize("step", [
    Control.WIPE_DATABASE, Control.DB_PUSH_CONFIRM, Control.DB_TRANSACTION_COMMIT],
    ids=lambda step: step.name)
@pytest.mark.parametrize("refuse", [False, True], ids=["cut off", "refused"])
def test_an_interrupted_restore_leaves_the_old_content(common, db, name, file, step, refuse):
    def interrupt(opcode):
        if opcode == step and not refuse:
            raise HangUp
        return (-1, b"", b"out of order") if opcode == step else None

    output(common[0], "backupdb", name, file)
    db.commit({b"key": b"new"})
    done = Relay(common[0], interrupt).ctdb("restoredb", file)
    assert done.returncode == 1 and "restored" not in done.stdout
    assert ("out of order" if refuse else "lost the connection") in done.stderr
    output(common[2], "pstore", name, "later", "1")
    assert db.values() == {b"key": b"new", b"later": b"1"}
    replace(common[0], "restoredb", file)
    assert db.values() == {b"key": b"old"}


def test_a_backup_is_a_state_between_commits(common, db, name, file):
    keys = [b"key"] + [b"%d" % i for i in range(500)]
    states, enough = set(), threading.Event()

    def rewrite():
        db.commit(dict.fromkeys(keys, b"%d" % db.sequence_number()))
        return enough.is_set()

    def look():
        output(common[1], "backupdb", name, file)
        found = records(output(common[1], "dumpdbbackup", file))
        assert len({found[key.decode()] for key in keys}) == 1
        states.add(found["key"])
        return len(states) == 10

    rewrite()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: list(iter(rewrite, True)))
        try:
            wait_for("backups of several states", look)
        finally:
            enough.set()
    writing.result()


def test_a_slow_target_holds_up_no_commit(common, db, name, file):
    db.commit({b"large": b"x" * 300000})
    with subprocess.Popen([common[0].cli, "backupdb", name, "/dev/stdout"], env=common[0].env,
                          stdout=subprocess.PIPE) as backup:
        start = backup.stdout.read(1)
        db.commit({b"key": b"new"})
        assert backup.poll() is None
        file.write_bytes(start + backup.stdout.read())
        assert backup.wait(PATIENCE_S) == 0
    assert records(output(common[0], "dumpdbbackup", file))["key"] == "old"


def test_a_backup_is_not_written_over_a_database(common, db, name):
    inode = os.stat(db.path).st_ino
    assert "is a database" in complaint(common[1], "backupdb", name, db.path)
    assert os.stat(db.path).st_ino == inode
    assert "No space" in complaint(common[1], "backupdb", name, "/dev/full", status=errno.ENOSPC)


def test_the_longest_name_is_restored_and_undone(common, name, file):
    long_name = name.rjust(200, "n")
    output(common[0], "attach", long_name, "persistent")
    output(common[0], "pstore", long_name, "key", "value")
    output(common[0], "backupdb", long_name, file)
    output(common[0], *replace(common[0], "wipedb", long_name))
    assert content(common[1], long_name) == {"key": "value"}
    assert common[0].ctdb("restoredb", file, program=STOCK_CTDB).returncode != 0
    assert common[0].ctdb("restoredb", file, name, program=STOCK_CTDB).returncode == 0
    assert content(common[1], name) == {"key": "value"}


@pytest.fixture
def sick(make_cluster, tmp_path):
    """A lone node whose a.tdb, of which tmp_path has a backup, is damaged; b.tdb is sound."""
    cluster = make_cluster(1)
    cluster.start()
    node = cluster[0]
    output(node, "attach", "scratch.tdb")
    for each in ["a.tdb", "b.tdb"]:
        output(node, "attach", each, "persistent")
        output(node, "pstore", each, "key", each)
    assert len(output(node, "backupall", tmp_path / "all").splitlines()) == 2
    path = Path(re.search("path: (.*)", output(node, "getdbstatus", "a.tdb"))[1])
    assert node.stop() == 0
    os.truncate(path, 1000)
    node.start()
    wait_for("b.tdb to serve", lambda: node.ctdb("pfetch", "b.tdb", "key").returncode == 0)
    return node


def test_an_unhealthy_database_shows_its_reason_and_is_restored(sick, tmp_path):
    reason = re.search("HEALTH: (.*)", output(sick, "getdbstatus", "a.tdb"))[1]
    assert reason != "OK"
    for args in [["catdb"], ["cattdb"], ["pfetch", "key"], ["pstore", "key", "value"],
                 ["backupdb", tmp_path / "one"], ["attach", "persistent"]]:
        assert reason in complaint(sick, args[0], "a.tdb", *args[1:])
    for options in [[], ["-X"]]:
        done = sick.ctdb(*options, "getdbmap")
        assert reason in done.stderr
        assert done.stdout == sick.ctdb(*options, "getdbmap", program=STOCK_CTDB).stdout

    done = sick.ctdb("backupall", tmp_path / "some")
    assert done.returncode == 1 and reason in done.stderr
    assert os.listdir(tmp_path / "some") == ["b.tdb.backup"]
    assert sick.ctdb("restoredb", tmp_path / "all/a.tdb.backup").returncode == 0
    assert content(sick, "a.tdb") == {"key": "a.tdb"}


@pytest.mark.parametrize("command", ["wipedb", "setdbhealthy"])
def test_an_unhealthy_database_can_start_afresh(sick, command):
    assert sick.ctdb(command, "a.tdb").returncode == 0
    output(sick, "pstore", "a.tdb", "new", "1")
    assert content(sick, "a.tdb") == {"new": "1"}
