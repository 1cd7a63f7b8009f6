"""Malformed database requests are refused with a reason, and change nothing."""
import struct

import pytest

from tests.support.database import (
    CALL_FETCH, CALL_NULL, PERSISTENT, SEQNUM_KEY, Record, call_packet, key_data, push_record,
    rec_buffer, rec_data, u32)
from tests.support.protocol import Control

UNKNOWN = 0x12345678
RECORD = Record(1000, 0, 0, b"intruder")
TAKE_AN_ID = [
    Control.GETDBPATH, Control.GET_DBNAME, Control.ENABLE_SEQNUM, Control.DB_SET_HEALTHY,
    Control.DB_GET_HEALTH, Control.SET_DB_READONLY, Control.SET_DB_STICKY, Control.DB_DETACH,
    Control.GET_DB_STATISTICS, Control.DB_FREEZE, Control.DB_THAW, Control.DB_PUSH_CONFIRM,
    Control.DB_OPEN_FLAGS]

# Each holds one record, so what follows that cannot be a further one that is lost.
IGNORE_SURPLUS = [Control.SCHEDULE_FOR_DELETION, Control.PUSH_RECORD]


def payloads(db, generation):
    """A well-formed one for each control."""
    records = rec_buffer(db, [(b"key", RECORD)])
    transaction = struct.pack("II", db, generation)
    return dict.fromkeys(TAKE_AN_ID, u32(db)) | {
        Control.GET_DB_SEQNUM: u32(db) + bytes(4),
        Control.DB_VACUUM: u32(db) + b"\1",
        Control.TRAVERSE_START: struct.pack("IIQ", db, 1, 1),
        Control.TRAVERSE_START_EXT: struct.pack("IIQ8x", db, 1, 1),
        Control.DB_PUSH_START: struct.pack("IIQ", db, 0, 1),
        Control.DB_TRANSACTION_START: transaction,
        Control.DB_TRANSACTION_COMMIT: transaction,
        Control.WIPE_DATABASE: transaction,
        Control.UPDATE_RECORD: records,
        Control.TRANS3_COMMIT: records,
        Control.SCHEDULE_FOR_DELETION: key_data(db, b"key", RECORD),
        Control.PUSH_RECORD: push_record(generation, db, b"key", RECORD),
    }


def assert_refused(client, control, data, dest=0):
    reply = client.call(control, data, dest)
    assert reply.status == -1 and reply.error and not reply.data, (control.name, data, reply)


@pytest.fixture
def client(common, connect):
    return connect(common[0])


@pytest.fixture
def targets(common, attach, client):
    """A volatile and a persistent database, which must be unchanged after the test."""
    volatile, = attach([common[0]])
    persistent = volatile.user.attach(f"persistent{volatile.id}.tdb", PERSISTENT)
    volatile.store(b"key", b"value")
    persistent.commit({b"key": b"value"})
    before = volatile.dump(), persistent.dump(), client.generation()
    yield volatile, persistent
    assert (volatile.dump(), persistent.dump(), client.generation()) == before
    assert persistent.commit({b"key": b"next"}) == 2


@pytest.mark.parametrize("dest", [0, 1], ids=["local", "remote"])
def test_payloads_of_the_wrong_size(client, targets, dest):
    for db in targets:
        for control, data in payloads(db.id, client.generation()).items():
            for size in range(len(data)):
                assert_refused(client, control, data[:size], dest)
            if control not in IGNORE_SURPLUS:
                assert_refused(client, control, data + b"surplus", dest)
    assert_refused(client, Control.GET_DBMAP, b"surplus", dest)


def test_unknown_database(client):
    for control, data in payloads(UNKNOWN, client.generation()).items():
        assert_refused(client, control, data)


def test_lengths_that_lie(client, targets):
    good = rec_data(b"key", RECORD)
    headless = struct.pack("4I", 23, 0, 3, 4) + b"keydata"
    bodies = [u32(2) + good, u32(0) + good, u32(2**32 - 1) + good, u32(1) + headless]
    for offset in 0, 8, 12:
        bodies += [u32(1) + good[:offset] + u32(lie) + good[offset + 4:]
                   for lie in (0, 1, 2**31, 2**32 - 1)]
    for db in targets:
        for body in bodies:
            assert_refused(client, Control.TRANS3_COMMIT, u32(db.id) + body)
            assert_refused(client, Control.UPDATE_RECORD, u32(db.id) + body)
        for control in Control.SCHEDULE_FOR_DELETION, Control.PUSH_RECORD:
            data = payloads(db.id, client.generation())[control]
            assert_refused(client, control, data[:32] + u32(2**32 - 1) + data[36:])


def test_controls_for_the_other_kind_of_database(client, targets):
    volatile, persistent = targets
    number = Record(1, 0, 0, struct.pack("Q", 1))
    assert_refused(client, Control.TRANS3_COMMIT,
                   rec_buffer(volatile.id, [(b"key", RECORD), (SEQNUM_KEY, number)]))
    for control in Control.PUSH_RECORD, Control.DB_VACUUM:
        assert_refused(client, control, payloads(persistent.id, client.generation())[control])


def test_calls_that_cannot_be_served(targets):
    volatile, persistent = targets
    for reqid, (db, function) in enumerate([
            (UNKNOWN, CALL_NULL), (UNKNOWN, CALL_FETCH), (volatile.id, 0),
            (volatile.id, 0xFF000004), (persistent.id, CALL_NULL)], start=1 << 20):
        volatile.user.send(call_packet(db, b"key", function, reqid=reqid))
        reply = volatile.user.reply(reqid)
        assert reply.status != 0 and reply.error, (db, function)
