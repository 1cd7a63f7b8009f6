"""The controls behind restoredb and wipedb, on a volatile database and in the CLI's order."""
import struct

import pytest

from tests.support.database import HAVE_READONLY, Record, rec_buffer, u32
from tests.support.protocol import Control
from tools.cluster import wait_for

SRVID = 0xCE02 << 48
OLD = {b"both": b"old", b"only old": b"old"}
NEW = {b"both": b"new"} | {b"new%d" % number: b"new" for number in range(50)}


class Restore:
    def __init__(self, client, db):
        self.client = client
        self.db = u32(db)
        self.transaction = self.db + u32(client.generation())

    def step(self, control, data):
        return [self.client.fetch(control, data, pnn) for pnn in range(3)]

    def wipe(self):
        self.step(Control.DB_FREEZE, self.db)
        self.step(Control.DB_TRANSACTION_START, self.transaction)
        self.step(Control.WIPE_DATABASE, self.transaction)

    def push(self, values):
        """With the headers that a backup has: those of one node's file."""
        records = [(key, Record(1, index % 3, HAVE_READONLY * (index % 2), value))
                   for index, (key, value) in enumerate(values.items())]
        self.step(Control.DB_PUSH_START, self.db + struct.pack("=IQ", 0, SRVID))
        for block in records[:10], records[10:]:
            for pnn in range(3):
                self.client.tell(pnn, SRVID, rec_buffer(0xDEADBEEF, block))
        assert self.step(Control.DB_PUSH_CONFIRM, self.db) == [u32(len(records))] * 3

    def finish(self):
        self.step(Control.DB_SET_HEALTHY, self.db)
        self.step(Control.DB_TRANSACTION_COMMIT, self.transaction)
        self.step(Control.DB_THAW, self.db)


@pytest.fixture
def restore(common, connect, dbs):
    for db in dbs * 2:
        db.store_all(OLD)
    return Restore(connect(common[0]), dbs[0].id)


def assert_content(dbs, values):
    assert {key: record.value for key, record in dbs[1].traverse()} == values
    everything = dict.fromkeys(OLD | NEW, b"") | values
    for key in everything:
        assert sum(bool(copy and copy.is_readable_on(db.pnn))
                   for db in dbs for copy in [db.local(key)]) <= 1
    for db in dbs:
        assert db.read_all(everything) == everything


def test_restore_replaces_the_content(dbs, restore):
    restore.wipe()
    restore.push(NEW)
    restore.finish()
    assert_content(dbs, NEW)


def test_wipe_leaves_nothing(dbs, restore):
    restore.wipe()
    restore.finish()
    assert_content(dbs, {})


@pytest.mark.parametrize("ending", ["recovery", "disconnect"])
def test_interrupted_restore_leaves_the_old_content(common, connect, dbs, restore, ending):
    restore.wipe()
    restore.push(NEW)
    if ending == "recovery":
        generation = restore.client.generation()
        restore.client.fetch(Control.SET_RECMODE, u32(1))
        wait_for("a new view", lambda: restore.client.generation() not in (1, generation))
    else:
        restore.client.close()
    assert_content(dbs, OLD)

    again = Restore(connect(common[1]), dbs[0].id)
    again.wipe()
    again.finish()
    assert_content(dbs, {})


def test_steps_out_of_order_are_refused(dbs, restore):
    for control, data in [(Control.WIPE_DATABASE, restore.transaction),
                          (Control.DB_TRANSACTION_START, restore.transaction),
                          (Control.DB_TRANSACTION_COMMIT, restore.transaction),
                          (Control.DB_PUSH_CONFIRM, restore.db)]:
        assert restore.client.call(control, data).status == -1, control.name
    assert_content(dbs, OLD)
