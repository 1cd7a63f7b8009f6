"""Records move to the node that needs them, and have one writer."""
import struct
import time

import pytest

from tests.support.database import (
    CALL_FETCH, CALL_FETCH_WITH_HEADER, CALL_NULL, IMMEDIATE_MIGRATION, RECORD_IN_PROGRESS,
    RECORD_PERSISTENT, WANT_READONLY, Record, rec_buffer, u32)
from tests.support.protocol import MIB, Control
from tools.cluster import wait_for

# Enough for each node to be the home of some.
KEYS = [b"key%d" % number for number in range(12)]


def assert_sole_owner(dbs, key, owner):
    """I5 and I12."""
    copies = {db.pnn: copy for db in dbs if (copy := db.local(key))}
    owned = copies.pop(owner.pnn)
    assert owned.is_writable_on(owner.pnn)
    for pnn, copy in copies.items():
        assert not copy.is_readable_on(pnn) and copy.rsn < owned.rsn


def hot_keys(db):
    data = db.user.fetch(Control.GET_DB_STATISTICS, u32(db.id))
    slots = list(struct.iter_unpack("I12xQ", data[224:464]))[:struct.unpack_from("I", data, 216)[0]]
    found, offset = {}, 464
    for count, size in slots:
        found[data[offset:offset + size]] = count
        offset += size
    assert offset == len(data)
    return {key: count for key, count in found.items() if count}


def test_call_for_a_new_key_leaves_a_bare_header(dbs):
    for key in KEYS:
        assert dbs[1].call(key) == b""
        assert dbs[1].local(key).value == b""
        assert_sole_owner(dbs, key, dbs[1])


def test_record_follows_its_writers_and_each_giver_keeps_a_copy(dbs):
    for key in KEYS:
        giver, value = None, b""
        for step, db in enumerate(dbs[pnn] for pnn in (0, 1, 2, 1, 0, 2)):
            assert db.store(key, b"step %d" % step) == value
            assert_sole_owner(dbs, key, db)
            assert giver is None or giver.local(key).value == value
            giver, value = db, b"step %d" % step


def test_call_for_an_owned_record_changes_no_value(dbs):
    dbs[0].store(b"key", b"value")
    dbs[0].call(b"key")
    assert dbs[0].local(b"key").value == dbs[0].fetch(b"key") == b"value"
    assert_sole_owner(dbs, b"key", dbs[0])


def test_flags_of_the_client_move_with_the_record(dbs):
    both = RECORD_PERSISTENT | RECORD_IN_PROGRESS
    for db, expected, flags in zip(dbs * 2, [0, both, 1, 2], [both, 1, 2, 0]):
        record = db.lock(b"key")
        assert record.flags & both == expected
        db.put(b"key", record._replace(flags=record.flags & ~both | flags, value=b"value"))
        db.unlock(b"key")
    assert dbs[1].lock(b"key").flags & both == 0


@pytest.mark.parametrize("flags", [0, WANT_READONLY])
def test_fetch_gives_the_current_value(dbs, flags):
    for db in dbs:
        db.user.fetch(Control.SET_DB_READONLY, u32(db.id))
    assert dbs[1].fetch(b"absent", flags) == b""
    for value in b"first", b"second", b"":
        dbs[0].store(b"key", value)
        assert [db.fetch(b"key", flags) for db in reversed(dbs)] == [value] * 3
        assert [db.read(b"key") for db in dbs] == [value] * 3


@pytest.mark.parametrize("flags", [0, WANT_READONLY])
def test_fetch_with_header_gives_one_that_smbd_accepts(dbs, flags):
    dbs[0].store(b"key", b"value")
    for db in reversed(dbs):
        for key, value in (b"key", b"value"), (b"absent", b""):
            record = Record.parse(db.call(key, CALL_FETCH_WITH_HEADER, flags))
            assert record.value == value and record.is_readable_on(db.pnn)


def test_call_for_reading_leaves_a_readable_record(dbs):
    dbs[0].store(b"key", b"value")
    dbs[1].call(b"key", CALL_NULL, IMMEDIATE_MIGRATION | WANT_READONLY)
    record = dbs[1].local(b"key")
    assert record.value == b"value" and record.is_readable_on(1)
    dbs[2].store(b"key", b"next")
    assert_sole_owner(dbs, b"key", dbs[2])


def test_value_is_taken_only_when_the_chain_lock_is_free(dbs):
    dbs[0].store(b"key", b"early")
    dbs[0].lock(b"key")
    waiting = dbs[1].begin.read(b"key")
    assert not waiting.is_done(0.1)
    dbs[0].write(b"key", b"late")
    dbs[0].unlock(b"key")
    assert waiting.result() == b"late"


def test_death_of_a_lock_holder_frees_the_record(dbs):
    dbs[0].lock(b"key")
    dbs[0].write(b"key", b"last words")
    waiting = dbs[1].begin.read(b"key")
    assert not waiting.is_done(0.1)
    dbs[0].user.kill()
    assert waiting.result() == b"last words"


def test_death_of_a_waiting_client_loses_nothing(dbs):
    dbs[0].lock(b"key")
    dbs[1].ask(b"key")
    dbs[1].user.sync(0, 1, 2)
    dbs[1].user.kill()
    dbs[0].write(b"key", b"value")
    dbs[0].unlock(b"key")
    assert dbs[2].read(b"key") == b"value"


def test_waiting_calls_hold_up_nothing_else_on_their_connection(dbs):
    dbs[0].store(b"free", b"free")
    dbs[0].lock(b"held")
    waiting = [dbs[1].ask(b"held", CALL_FETCH) for _ in range(5)]
    assert dbs[1].fetch(b"free") == b"free"
    dbs[0].write(b"held", b"held")
    dbs[0].unlock(b"held")
    assert [dbs[1].user.reply(reqid).data for reqid in waiting] == [b"held"] * 5


def test_holder_of_a_lock_gets_records_of_another_database(dbs):
    inner = [db.user.attach(f"inner{db.id}.tdb") for db in dbs]
    inner[2].store(b"key", b"inner")
    dbs[0].lock(b"key")
    waiting = dbs[1].begin.store(b"key", b"outer")
    assert inner[0].lock(b"key").value == b"inner"
    assert not waiting.is_done()
    dbs[0].unlock(b"key")
    assert waiting.result() == b""


def test_contending_writers_all_finish_and_lose_no_update(common, attach):
    writers = attach([*common, *common])
    running = [db.begin.increment(b"hot", 2000) for db in writers]
    assert max(each.result() for each in running) == 2000 * len(writers)


@pytest.mark.parametrize("key, size", [(b"\0", 1), (bytes(range(256)) * 40, 70000),
                                       (b"large", 6 * MIB)], ids=["tiny", "long-key", "large"])
def test_sizes(dbs, key, size):
    value = (bytes(range(251)) * (size // 251 + 1))[:size]
    dbs[0].store(key, value)
    assert dbs[1].fetch(key) == value
    assert dbs[2].store(key, b"small") == value
    assert dbs[0].read(key) == b"small"


def test_remote_write_raises_the_sequence_number_of_a_reader_at_once(common, attach):
    writer, reader, _ = attach(common, seqnum=True)
    for value in b"first", b"second", b"":
        reader.read(b"key")
        before = reader.tdb.seqnum()
        assert reader.read(b"key") != value and reader.tdb.seqnum() == before
        writer.store(b"key", value)
        assert reader.tdb.seqnum() != before


def test_local_write_raises_the_sequence_numbers_elsewhere_in_the_end(start_scene, attach):
    writer, *readers = attach(start_scene(SeqnumInterval=20).cluster, seqnum=True)

    def numbers():
        return [db.tdb.seqnum() for db in readers]

    def stand_still():
        before = numbers()
        time.sleep(0.2)
        return numbers() == before

    writer.store(b"key", b"first")
    wait_for("the numbers to stand still", stand_still)
    before = numbers()
    writer.store(b"key", b"second")
    wait_for("higher numbers", lambda: all(now > then for now, then in zip(numbers(), before)))
    wait_for("the numbers to stand still", stand_still)


def test_statistics_name_the_hot_key(dbs):
    client = dbs[0].user
    client.fetch(Control.STATISTICS_RESET)
    for number in range(30):
        dbs[0].increment(b"cold%d" % number)
        for db in dbs:
            db.increment(b"hot")
    hot = wait_for("a hot key", lambda: hot_keys(dbs[0]))
    assert max(hot, key=hot.get) == b"hot"
    counters = client.counters()
    assert counters["client_call"] == 60 <= counters["total_calls"]
    assert counters["pending_calls"] == 0

    client.fetch(Control.STATISTICS_RESET)
    assert hot_keys(dbs[0]) == {}


def test_update_changes_only_an_older_record_of_this_node(dbs):
    def update(key, record):
        dbs[1].user.call(Control.UPDATE_RECORD, rec_buffer(dbs[1].id, [(key, record)]))

    dbs[0].store(b"key", b"given away")
    dbs[1].store(b"key", b"owned")
    copy, owned = dbs[0].local(b"key"), dbs[1].local(b"key")
    update(b"absent", owned)
    update(b"key", owned._replace(rsn=owned.rsn - 1, value=b"older"))
    assert dbs[1].dump() == {b"key": owned}
    update(b"key", owned._replace(rsn=owned.rsn + 1, value=b"newer"))
    assert dbs[1].local(b"key").value == b"newer" and dbs[0].local(b"key") == copy
    assert dbs[2].read(b"key") == b"newer"
