"""Read-only copies: every node reads a record from its own file, until somebody writes it."""
import re
import signal
import struct

import pytest

from tests.database.acts import read_until
from tests.support import releases
from tests.support.commands import output
from tests.support.database import (
    CALL_FETCH, CALL_FETCH_WITH_HEADER, CALL_NULL, HAVE_DELEGATIONS, HAVE_READONLY,
    IMMEDIATE_MIGRATION, WANT_READONLY, Record, rec_buffer, u32)
from tests.support.protocol import Control
from tests.support.tenant import process_state
from tools.cluster import STOCK_CTDB, wait_for

# Enough for each node to be the home of some.
KEYS = [b"key%d" % number for number in range(12)]


def allow(*dbs):
    for db in dbs:
        db.user.fetch(Control.SET_DB_READONLY, u32(db.id))
    return dbs


def flags(db, key):
    record = db.local(key)
    return record.flags & (HAVE_DELEGATIONS | HAVE_READONLY) if record else 0


def lend(owner, holders, keys=(b"key",), value=b"old"):
    """I12 and I15."""
    for key in keys:
        owner.store(key, value)
        for holder in holders:
            assert holder.fetch(key, WANT_READONLY) == value
            copy = holder.local(key)
            assert (copy.dmaster, copy.value) == (owner.pnn, value)
            assert flags(holder, key) == HAVE_READONLY and copy.rsn < owner.local(key).rsn
        assert flags(owner, key) == HAVE_DELEGATIONS


def write_and_check(writer, dbs, keys=(b"key",), before=b"old"):
    """I16: once the writer has the lock, no copy is left."""
    for key in keys:
        assert writer.lock(key).value == before
        assert not any(flags(db, key) for db in dbs)
        writer.write(key, b"new")
        writer.unlock(key)
        assert {db.read(key) for db in dbs} == {b"new"}


def counts(db):
    """Of delegations and of revocations: in the database, and on its node."""
    return (struct.unpack_from("II", db.user.fetch(Control.GET_DB_STATISTICS, u32(db.id)), 144),
            struct.unpack_from("II", db.user.fetch(Control.STATISTICS), 480))


@pytest.fixture
def dbs(dbs):
    return allow(*dbs)


@pytest.mark.parametrize("writer", [0, 1, 2], ids=["the owner", "a holder", "another"])
def test_a_write_revokes_all_copies_first(dbs, writer):
    lend(dbs[0], dbs[1:2] if writer == 2 else dbs[1:], KEYS)
    write_and_check(dbs[writer], dbs, KEYS)


def test_reads_on_the_owner_revoke_nothing_and_all_is_counted(dbs):
    dbs[0].user.fetch(Control.STATISTICS_RESET)
    lend(dbs[0], dbs[1:])
    assert dbs[0].fetch(b"key") == dbs[1].fetch(b"key") == b"old"
    dbs[0].call(b"key", CALL_NULL, IMMEDIATE_MIGRATION | WANT_READONLY)
    assert Record.parse(dbs[2].call(b"key", CALL_FETCH_WITH_HEADER)).is_readable_on(2)
    assert counts(dbs[0]) == ((2, 0), (2, 0))
    dbs[0].call(b"key")  # I17
    assert counts(dbs[0]) == ((2, 1), (2, 1)) and not any(flags(db, b"key") for db in dbs)


@pytest.mark.parametrize("allowing", [0, 1], ids=["the owner", "the reader"])
def test_a_record_moves_unless_both_allow_copies(common, attach, allowing):
    owner, reader = both = attach(common.nodes[:2])
    allow(both[allowing])
    for key in KEYS:
        owner.store(key, b"value")
        assert reader.fetch(key, WANT_READONLY) == b"value" and reader.local(key).is_writable_on(1)


def test_a_reader_with_the_lock_holds_up_the_writer_and_later_readers_do_not(dbs, attach, common):
    late, = attach([common[2]])
    lend(dbs[0], dbs[1:])
    dbs[1].tdb.lock(b"key")
    writing = dbs[0].begin.store(b"key", b"new")
    wait_for("the free copy to be revoked", lambda: not flags(dbs[2], b"key"))
    reading = late.ask(b"key", CALL_FETCH, WANT_READONLY)
    wait_for("the wait to be listed", lambda: "|node|0|" in output(common[1], "-X", "locks"))
    assert dbs[2].store(b"other", b"value") == b"" and not writing.is_done()
    dbs[1].tdb.unlock(b"key")
    assert writing.result() == b"old"
    assert late.user.reply(reading).status == 0 and late.read(b"key") == b"new"


def test_a_writer_gets_its_turns_among_busy_readers(dbs):
    lend(dbs[0], dbs[1:], value=b"0")
    readers = [db.begin.run(read_until, b"key", 200) for db in dbs[1:]]
    for number in range(1, 201):
        assert dbs[0].increment(b"key") == number
    for seen in [reader.result() for reader in readers]:
        assert seen == sorted(seen)


def test_revocation_raises_the_holders_sequence_number(common, attach):
    owner, holder = allow(*attach(common.nodes[:2], seqnum=True))
    lend(owner, [holder])
    before = holder.tdb.seqnum()
    owner.lock(b"key")
    assert holder.tdb.seqnum() > before


def test_a_lent_tombstone_is_vacuumed(dbs):
    dbs[1].store(b"key", b"value")
    lend(dbs[0], dbs[1:], value=b"")
    wait_for("the copies to go", lambda: dbs[0].vacuum() or not any(db.dump() for db in dbs))


def test_traverse_update_and_wipe(dbs, common, name):
    lend(dbs[0], dbs[1:], KEYS)
    assert sorted((key, record.value) for key, record in dbs[1].traverse()) == [
        (key, b"old") for key in sorted(KEYS)]
    update = rec_buffer(dbs[0].id, [(KEYS[0], Record(1000, 0, 0, b"behind their backs"))])
    assert dbs[0].user.call(Control.UPDATE_RECORD, update).status == -1
    assert all(flags(db, key) for db in dbs for key in KEYS)
    assert common[1].ctdb("wipedb", name).returncode == 0
    assert {db.read(key) for db in dbs for key in KEYS} == {b""}


@pytest.mark.parametrize("program", [None, STOCK_CTDB], ids=["ours", "Debian's"])
def test_the_command_line(common, name, program):
    def run(node, command, *args):
        done = node.ctdb(command, name, *args, program=program)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def shown():
        return [re.findall(r"RO_\w+", run(node, "cattdb")) for node in common]

    run(common[0], "attach")
    for node in common:
        run(node, "setdbreadonly")
    run(common[0], "writekey", "key", "old")
    for node in common:
        assert run(node, "readkey", "key", "readonly").endswith("[old]\n")
    assert shown() == [["RO_HAVE_DELEGATIONS"], ["RO_HAVE_READONLY"], ["RO_HAVE_READONLY"]]
    run(common[1], "writekey", "key", "new")
    assert shown() == [[], [], []]
    assert re.search(r"db_ro_delegations +2\n db_ro_revokes +1\n", run(common[0], "dbstatistics"))
    assert run(common[2], "readkey", "key", "readonly").endswith("[new]\n")


def test_the_copies_of_a_lost_owner_are_revoked_before_the_next_write(start_scene, attach):
    scene = start_scene()
    owner, writer, holder = allow(*attach(scene.cluster))
    lend(owner, [writer, holder], KEYS)
    holder.tdb.lock(KEYS[0])
    scene[0].kill()
    scene.wait_view({1, 2})
    write_and_check(writer, [writer, holder], KEYS[1:])
    locking = writer.begin.lock(KEYS[0])
    wait_for("the wait to be listed", lambda: "|node|" in output(scene[2], "-X", "locks"))
    assert flags(holder, KEYS[0]) == HAVE_READONLY and not locking.is_done()
    holder.tdb.unlock(KEYS[0])
    assert locking.result().value == b"old" and not flags(holder, KEYS[0])


def test_a_writer_waits_until_a_silent_holder_is_fenced(start_scene, attach):
    scene = start_scene(1.5)
    silent, others = scene.cast("follower")
    owner, holder, victim = allow(*attach([scene[pnn] for pnn in [*others, silent]]))
    lend(owner, [holder, victim], KEYS)
    scene[silent].send_signal(signal.SIGSTOP)
    owner.store(b"key0", b"old")
    assert process_state(victim.user.pid) == "T"
    write_and_check(holder, [owner, holder], KEYS)
    scene[silent].send_signal(signal.SIGCONT)
    victim.user.wait_killed()


def test_an_owner_that_leaves_hands_over_no_read_only_flags(start_scene, attach):
    scene = start_scene()
    owner, holder, other = allow(*attach(scene.cluster))
    lend(owner, [holder], KEYS)
    assert scene[0].stop() == 0
    write_and_check(other, [holder, other], KEYS)


if releases.is_at_hand(releases.WITHOUT_ADDRESSES):
    def test_an_earlier_release_joins_and_takes_lent_records(start_scene, attach):
        scene = start_scene()
        owner, holder, lost = allow(*attach(scene.cluster))
        orphans = [key + b" of the lost" for key in KEYS]
        lend(owner, [holder, lost], KEYS)
        lend(lost, [owner, holder], orphans)
        scene[2].kill()
        scene.wait_view({0, 1})
        lend(owner, [holder], [key + b" since" for key in KEYS])
        scene[2].ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
        scene.launch(2)
        view = scene.wait_view(scene.everyone)
        old, = allow(*attach([scene[2]]))
        keys = KEYS + orphans + [key + b" since" for key in KEYS]
        write_and_check(old, [old, owner, holder], keys)
        assert not any(flags(db, key) for db in (owner, holder) for key in keys)
        assert scene.wait_view(scene.everyone) == view
