"""Files of persistent databases that are changed, damaged or lost."""
import os
import signal
import struct
from contextlib import closing
from pathlib import Path

import pytest

from tests.database.copies import (
    BRIEF, CLERK, LONG, NAME, Copies, assert_fenced, values_in, write_backup)
from tests.support.database import HEADER, PERSISTENT, SEQNUM_KEY, Record, db_id, rec_buffer
from tests.support.libtdb import Tdb
from tests.support.protocol import Control
from tests.support.scene import children
from tools.cluster import wait_for

GOOD = {b"password": b"correct horse", b"other": b"battery staple"}
LATER = {b"password": b"changed since"}


def raise_byte(path, landmark, offset=0):
    with path.open("r+b") as file:
        content = file.read()
        place = content.index(landmark) + offset
        file.seek(place)
        file.write(bytes([content[place] + 1]))


def change_value(path):
    raise_byte(path, b"correct horse")


def change_seqnum(path):
    raise_byte(path, SEQNUM_KEY, len(SEQNUM_KEY) + HEADER.size)


def truncate(path):
    os.truncate(path, 100000)


def empty(path):
    os.truncate(path, 0)


def scramble(path):
    with path.open("r+b") as file:
        file.write(os.urandom(path.stat().st_size))


def recover(copies, pnn):
    done = copies.scene[pnn].ctdb("recover")
    assert done.returncode == 0, done.stderr


@pytest.fixture
def start(make_scene, make_user):
    """Gives a function that starts a cluster whose database holds GOOD."""
    def start_nodes(count=3, timeout_s=LONG):
        copies = Copies(make_scene(count, timeout_s=timeout_s).start_bare(), make_user)
        copies.commit(0, GOOD)
        return copies

    return start_nodes


@pytest.mark.parametrize("count", [2, 3])
def test_a_byte_changed_while_all_are_down_is_outvoted(start, count):
    """Node 0 would win a tie, and the higher number would win with CTDB."""
    copies = start(count)
    for round_, change in enumerate([change_value, change_seqnum], 1):
        copies.stop(*range(count))
        change(copies.path(0))
        copies.join(*range(count))
        copies.assert_all_hold(GOOD)
        assert copies.seqnum(0) == 1
        assert [len(copies.kept(pnn, "*")) for pnn in range(2)] == [round_, 0]
    assert b"dorrect horse" in copies.kept(0, "imported")[0].read_bytes()


@pytest.mark.parametrize("count", [2, 3])
def test_a_byte_changed_under_a_running_node_is_outvoted(start, count):
    copies = start(count)
    for pnn, change in enumerate([change_value, change_seqnum]):
        change(copies.path(pnn))
        recover(copies, pnn)
        copies.assert_all_hold(GOOD)
        assert copies.seqnum(pnn) == 1
        kept, = copies.kept(pnn, "imported")
        assert str(kept) in copies.scene[pnn].log()


def test_a_commit_finds_a_changed_byte_and_does_not_build_on_it(start):
    copies = start(timeout_s=BRIEF)
    change_value(copies.path(2))
    assert copies.commit(0, {b"more": b"new"}) == 2
    copies.scene.wait_view({0, 1, 2})
    copies.assert_all_hold(GOOD | {b"more": b"new"})


def is_blocked_on_a_lock(pid):
    return any(line.split()[1] == "->" and line.split()[5] == str(pid)
               for line in Path("/proc/locks").read_text().splitlines())


def test_debians_script_finds_only_sound_files_even_after_a_crash_over_one(start, make_user):
    """The other file is checked later, so the crash costs it its first turn."""
    copies = start()
    node = copies.scene[0]
    fatal = make_user(node).attach("a.tdb", PERSISTENT).path
    copies.stop(0)
    scramble(copies.path(0))
    (node.base / "functions").symlink_to("/etc/ctdb/functions")
    node.script_path("00.ctdb").symlink_to("/usr/share/ctdb/events/legacy/00.ctdb.script")
    node.env["CTDB_SCRIPT_VARDIR"] = str(node.base / "var/scripts")
    node.env["ASAN_OPTIONS"] = f"{node.env.get('ASAN_OPTIONS', '')}:handle_sigbus=0"
    with closing(Tdb(fatal, 0)) as writer:
        writer.lock(b"key")
        node.launch()
        clerk = wait_for("the clerk", lambda: children(node.process.pid).get(CLERK))
        wait_for("it to read the file", lambda: is_blocked_on_a_lock(clerk))
        os.kill(clerk, signal.SIGBUS)
        wait_for("its end", lambda: "has died" in node.log())
    copies.scene.wait_view({0, 1, 2})
    assert "00.ctdb" in node.ctdb("scriptstatus", "init").stdout
    assert "a.tdb.0 is damaged: reading it ended in a crash" in node.log()
    copies.assert_all_hold(GOOD)


def test_a_file_found_damaged_at_the_start_is_set_aside_and_refilled(start):
    copies = start()
    for harm in truncate, empty, scramble, os.unlink:
        copies.stop(0)
        harm(copies.path(0))
        remains = copies.path(0).read_bytes() if harm is not os.unlink else None
        copies.join(0)
        copies.assert_all_hold(GOOD, {0})
        assert remains is None or copies.kept(0, "damaged")[-1].read_bytes() == remains
    assert len(copies.kept(0, "*")) == 3
    assert list(copies.path(0).parent.glob("*.tdb.*[0-9]")) == [copies.path(0)]


@pytest.mark.parametrize("harm", [truncate, os.unlink], ids=lambda harm: harm.__name__)
def test_a_file_damaged_in_use_costs_only_its_nodes_clients(start, harm):
    copies = start(timeout_s=BRIEF)
    writer, bystander, neighbour = (copies.attach(pnn) for pnn in range(3))
    harm(copies.path(2))
    assert writer.commit(LATER) == 2
    assert_fenced(neighbour)
    assert bystander.values() == GOOD | LATER
    copies.scene.wait_view({0, 1, 2})
    copies.assert_all_hold(GOOD | LATER)
    assert len(copies.kept(2, "damaged")) == 1


def test_the_same_damage_on_all_nodes_loses_no_byte(start):
    copies = start(2)
    copies.stop(0, 1)
    for pnn in 0, 1:
        raise_byte(copies.path(pnn), b"TDB file")
    copies.join(0, 1)
    for pnn in 0, 1:
        assert_unhealthy(copies, pnn)
        assert b"correct horse" in copies.kept(pnn, "damaged")[0].read_bytes()


def assert_unhealthy(copies, pnn):
    wait_for("an unhealthy database", lambda: copies.ailment(pnn))
    before = copies.seqnum(pnn)
    reply = copies.ask(pnn, Control.TRANS3_COMMIT, rec_buffer(db_id(NAME), [
        (SEQNUM_KEY, Record(100, pnn, 0, struct.pack("Q", before + 1)))]))
    assert reply.status != 0 and copies.seqnum(pnn) == before


@pytest.fixture
def orphaned(start):
    """Node 0 has missed a commit, node 1's file is damaged, and node 2 is down."""
    copies = start(timeout_s=BRIEF)
    copies.stop(0)
    copies.commit(1, LATER)
    copies.stop(2, 1)
    scramble(copies.path(1))
    copies.join(0, 1)
    for pnn in 0, 1:
        assert_unhealthy(copies, pnn)
    assert "damaged" in copies.ailment(1)
    assert values_in(copies.path(0)) == GOOD
    return copies


def test_an_unhealthy_database_stays_so_until_a_good_node_returns(orphaned):
    orphaned.stop(0, 1)
    orphaned.join(0, 1)
    assert_unhealthy(orphaned, 0)
    orphaned.join(2)
    orphaned.wait_healed(0, 1, 2)
    orphaned.assert_all_hold(GOOD | LATER)


def test_the_operator_can_make_do_with_an_older_copy(orphaned):
    assert orphaned.ask(1, Control.DB_SET_HEALTHY).status == 0
    orphaned.wait_healed(0, 1)
    orphaned.assert_all_hold(GOOD, {0, 1})
    assert orphaned.commit(1, {b"more": b"new"}) == 2
    orphaned.join(2)
    orphaned.assert_all_hold(GOOD | {b"more": b"new"})
    assert LATER[b"password"] in orphaned.kept(2, "*")[0].read_bytes()


def test_a_restore_makes_the_database_healthy(orphaned, short_dir):
    write_backup(short_dir / "backup", {b"from": b"the backup"})
    done = orphaned.scene[1].ctdb("restoredb", short_dir / "backup")
    assert done.returncode == 0, done.stderr
    orphaned.assert_all_hold({b"from": b"the backup"}, {0, 1})
    orphaned.join(2)
    orphaned.assert_all_hold({b"from": b"the backup"})
