"""Persistent databases on disks that fill up."""
import errno
import os
import subprocess
import time

import pytest

from tests.database.copies import BRIEF, LONG, Copies, assert_fenced, write_backup
from tests.support.protocol import MIB

pytestmark = pytest.mark.root

OLD = {b"password": b"old"}
BULK = {b"%d" % number: bytes(1000) for number in range(1000)}
SHUTDOWN_PATIENCE_S = 6
MOUNT = 'mount -t tmpfs -o size="$1" tmpfs "$0"; echo mounted; exec cat'


@pytest.fixture
def give_small_disk():
    """Its mount is private to a process, through whose root everybody else reaches it."""
    holders = []

    def give(node, size):
        mount_point = node.base / "disk"
        mount_point.mkdir()
        holders.append(subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", MOUNT, mount_point, str(size)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holders[-1].stdout.readline() == b"mounted\n"
        (node.base / "var/persistent").rmdir()
        (node.base / "var/persistent").symlink_to(f"/proc/{holders[-1].pid}/root{mount_point}")

    yield give
    for holder in holders:
        holder.communicate()


def fill(path):
    with pytest.raises(OSError) as raised, path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(MIB))
    assert raised.value.errno == errno.ENOSPC


def test_a_full_disk_takes_out_its_node_until_there_is_room(give_small_disk, make_scene, make_user):
    scene = make_scene(timeout_s=BRIEF)
    for node in scene.cluster.nodes:
        give_small_disk(node, 16 * MIB)
    copies = Copies(scene.start_bare(), make_user)
    copies.commit(0, OLD)
    victim, others = scene.cast("leader")
    writer, bystander, neighbour = (copies.attach(pnn) for pnn in [*others, victim])
    ballast = copies.path(victim).with_name("ballast")
    fill(ballast)

    assert writer.commit(BULK) == 2
    assert_fenced(neighbour)
    assert bystander.values() == OLD | BULK
    scene.wait_reason(victim, os.strerror(errno.ENOSPC))
    assert bystander.commit({b"more": b"new"}) == 3

    ballast.unlink()
    scene.wait_view(scene.everyone)
    copies.assert_all_hold(OLD | BULK | {b"more": b"new"})
    assert writer.commit(OLD) == 4


def test_a_node_that_is_out_for_a_full_disk_shuts_down_without_waiting(give_small_disk, make_scene,
                                                                       make_user):
    scene = make_scene(timeout_s=BRIEF)
    give_small_disk(scene[2], 4 * MIB)
    copies = Copies(scene.start_bare(), make_user)
    copies.commit(0, OLD)
    fill(copies.path(2).with_name("ballast"))
    copies.commit(0, BULK)
    scene.wait_view({0, 1})
    began = time.monotonic()
    copies.stop(2)
    assert time.monotonic() - began < SHUTDOWN_PATIENCE_S


def test_what_no_disk_can_take_fails_and_leaves_the_old_content(give_small_disk, make_scene,
                                                                make_user, short_dir):
    scene = make_scene(timeout_s=LONG)
    for node in scene.cluster.nodes:
        give_small_disk(node, 4 * MIB)
    copies = Copies(scene.start_bare(), make_user)
    dbs = [copies.attach(pnn) for pnn in range(3)]
    dbs[0].commit(OLD)

    write_backup(short_dir / "backup", {key: 4 * value for key, value in BULK.items()})
    done = scene[1].ctdb("restoredb", short_dir / "backup")
    assert done.returncode != 0 and done.stderr
    assert [db.values() for db in dbs] == [OLD] * 3
    assert not any(copies.kept(pnn, "*") for pnn in range(3))
    assert dbs[2].commit({b"more": b"new"}) == 2
    copies.assert_all_hold(OLD | {b"more": b"new"})
