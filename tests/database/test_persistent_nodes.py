"""Persistent databases while nodes come, go and fall sick."""
import os
import shutil
import signal
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.database.copies import (
    BRIEF, CLERK, LONG, NAME, Copies, assert_fenced, path_on, records_in, values_in)
from tests.support.database import PERSISTENT, REPLICATED
from tests.support.libtdb import Tdb
from tests.support.protocol import MIB
from tests.support.user import User
from tools.cluster import STOCK_CTDB, STOCK_CTDBD, Cluster, loopback_addresses, wait_for

OLD = {b"password": b"old", b"deleted later": b"old"}
CHANGES = {b"password": b"new", b"deleted later": b""}
NEW = {b"password": b"new"}


@pytest.fixture
def copies(start_scene, make_user):
    started = Copies(start_scene(), make_user)
    started.commit(0, OLD)
    return started


@pytest.fixture(scope="module")
def ctdbs_files():
    """The bytes of a file that Debian's ctdbd has written, with OLD and then with NEW."""
    with (tempfile.TemporaryDirectory(prefix="ferry-") as directory,
          Cluster(Path(directory), loopback_addresses(1), tunables={"RerecoveryTimeout": 0},
                  ctdbd=STOCK_CTDBD, ctdb=STOCK_CTDB) as stock):
        stock[0].start()
        user = User(stock[0])
        try:
            db, files = user.attach(NAME, PERSISTENT), []
            for changes in OLD, CHANGES:
                db.commit(changes)
                files.append(Path(db.path).read_bytes())
            return files
        finally:
            user.close()


def test_a_node_that_joins_has_the_content_before_its_clients_do(copies, make_user):
    copies.stop(2)
    copies.commit(1, CHANGES)
    user = make_user(copies.scene[0])
    user.attach("later.tdb", PERSISTENT).commit({b"key": b"persistent"})
    user.attach("replicated.tdb", REPLICATED).commit({b"key": b"replicated"})

    copies.scene.launch(2)
    user = make_user(copies.scene[2])
    assert user.attach(NAME, PERSISTENT).values() == NEW
    assert user.attach("later.tdb", PERSISTENT).values() == {b"key": b"persistent"}
    assert user.attach("replicated.tdb", REPLICATED).values() == {b"key": b"replicated"}
    kept, = copies.kept(2, "superseded")
    assert b"deleted later" in kept.read_bytes() and str(kept) in copies.scene[2].log()

    copies.stop(0, 1, 2)
    copies.join(0, 1, 2)
    copies.assert_all_hold(NEW)
    assert make_user(copies.scene[2]).attach("replicated.tdb", REPLICATED).dump() == {}


def test_a_database_larger_than_a_packet_catches_up(copies):
    copies.stop(2)
    for part in range(3):
        copies.commit(part % 2, {b"%d.%d" % (part, each): os.urandom(MIB // 4)
                                 for each in range(23)})
    copies.scene.launch(2)
    assert copies.attach(2).sequence_number() == 4
    assert records_in(copies.path(2)) == records_in(copies.path(0))


def test_of_ctdbs_files_the_highest_number_wins(make_scene, make_user, ctdbs_files):
    copies = Copies(make_scene(timeout_s=LONG), make_user)
    old, new = ctdbs_files
    for pnn, content in enumerate([old, old, new]):
        copies.path(pnn).write_bytes(content)
    inodes = [copies.path(pnn).stat().st_ino for pnn in range(3)]
    copies.join(0, 1, 2)
    copies.assert_all_hold(NEW)
    assert copies.path(2).read_bytes() == new
    assert [copies.path(pnn).stat().st_ino for pnn in range(3)] == inodes
    assert [len(copies.kept(pnn, "imported")) for pnn in range(3)] == [1, 1, 0]
    assert copies.commit(0, OLD) == 3


@pytest.mark.parametrize("arbiter", ["lock"])
def test_ctdbs_newest_file_wins_even_if_it_comes_last(make_scene, make_user, ctdbs_files):
    copies = Copies(make_scene(2, timeout_s=BRIEF), make_user)
    for pnn, content in enumerate(ctdbs_files):
        copies.path(pnn).write_bytes(content)
    copies.join(0)
    copies.assert_all_hold(OLD, {0})
    copies.join(1)
    copies.assert_all_hold(NEW)


@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_a_stale_node_that_starts_first_rolls_nothing_back(start_scene, make_user):
    copies = Copies(start_scene(timeout_s=BRIEF), make_user)
    scene = copies.scene
    copies.commit(0, OLD)
    scene[0].kill()
    copies.commit(1, CHANGES)
    for pnn in 1, 2:
        scene[pnn].send_signal(signal.SIGSTOP)
    for pnn in 1, 2:
        scene[pnn].kill()

    scene.launch(0)
    user = make_user(scene[0])
    attaching = user.begin.call(PERSISTENT, NAME.encode() + b"\0")
    scene.wait_reason(0, "waiting for")
    assert not attaching.is_done(0.3)
    scene.launch(1, 2)
    assert attaching.result().status == 0
    assert values_in(copies.path(0)) == NEW
    copies.assert_all_hold(NEW)


def test_nodes_replaced_one_at_a_time_keep_the_data(copies):
    for node in copies.scene.cluster.nodes:
        copies.stop(node.pnn)
        for folder in (node.base / "var").iterdir():
            shutil.rmtree(folder)
            folder.mkdir()
        copies.join(node.pnn)
        wait_for("the copy, which no client has asked for",
                 lambda: path_on(node).exists() and values_in(path_on(node)) == OLD)
    copies.assert_all_hold(OLD)


def test_a_reader_that_keeps_a_lock_takes_out_only_its_node(start_scene, make_user):
    """One such is a client of the daemon. The other is not, so nothing ends it."""
    copies = Copies(start_scene(timeout_s=BRIEF), make_user)
    copies.commit(0, OLD)
    writer, bystander, neighbour = (copies.attach(pnn) for pnn in range(3))
    with closing(Tdb(copies.path(2), 0)) as reader:
        reader.lock(b"password")
        neighbour.tdb.lock(b"deleted later")
        assert writer.commit(CHANGES) == 2
        assert_fenced(neighbour)
        assert bystander.values() == NEW
        copies.scene.wait_reason(2, f"{NAME} is held up by pid ")
        assert bystander.commit({b"more": b"new"}) == 3
    copies.scene.wait_view({0, 1, 2})
    copies.assert_all_hold(NEW | {b"more": b"new"})


def test_a_clerk_that_dies_in_a_commit_costs_only_its_nodes_clients(start_scene, make_user):
    copies = Copies(start_scene(timeout_s=BRIEF), make_user)
    copies.commit(0, OLD)
    victim, others = copies.scene.cast("leader")
    writer, witness, neighbour = (copies.attach(pnn) for pnn in [*others, victim])
    clerk = copies.scene.child(victim, CLERK)
    os.kill(clerk, signal.SIGSTOP)
    committing = writer.begin.commit(CHANGES)
    wait_for("the others to have the commit", lambda: witness.values() == NEW)
    assert not committing.is_done()
    os.kill(clerk, signal.SIGKILL)
    assert committing.result() == 2
    assert_fenced(neighbour)
    copies.scene.wait_view({0, 1, 2})
    copies.assert_all_hold(NEW)
    assert witness.commit(OLD) == 3
