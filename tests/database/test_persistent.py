"""Commits to persistent and replicated databases, on a cluster in which nothing fails."""
import os
import struct

import pytest

from tests.support.database import PERSISTENT, REPLICATED, SEQNUM_KEY, Record, rec_buffer
from tests.support.protocol import Control
from tests.support.user import Ended

both_kinds = pytest.mark.parametrize("kind", [PERSISTENT, REPLICATED], ids=lambda kind: kind.name)


def outcome_of(pending):
    try:
        return pending.result().status
    except Ended:
        return "ended"


@both_kinds
def test_a_commit_is_in_every_file_when_it_succeeds(common, attach, name, kind):
    dbs = attach(common, kind)
    folder, flags = ("persistent", 0x400) if kind == PERSISTENT else ("volatile", 0xC41)
    for db, node in zip(dbs, common):
        assert (db.path, db.flags) == (f"{node.base}/var/{folder}/{name}.{node.pnn}", flags)
        assert os.stat(db.path).st_mode & 0o777 == 0o600
    for number in range(1, 13):
        writer, value = dbs[number % 3], b"%d" % number * 3000 * (number % 4)
        assert writer.transaction({b"key": value}) == number
        for db in dbs:
            assert db.local(b"key") == Record(number, writer.pnn, 0, value)
            assert db.sequence_number() == number
    request = struct.pack("I4x", dbs[0].id)
    assert dbs[0].user.fetch(Control.GET_DB_SEQNUM, request, 2) == struct.pack("Q", 12)
    assert dict(dbs[1].traverse()) == dbs[0].dump()


@both_kinds
def test_a_repeated_commit_succeeds_and_changes_nothing(common, attach, kind):
    dbs = attach(common, kind)
    payload = dbs[0].prepare({b"key": b"value"})
    dbs[0].user.fetch(Control.TRANS3_COMMIT, payload)
    first = dbs[0].dump()
    for db in dbs:
        db.user.fetch(Control.TRANS3_COMMIT, payload)
    assert [db.dump() for db in dbs] == [first] * 3


def test_the_last_record_of_a_key_counts_and_records_only_read_do_no_harm(common, attach):
    dbs = attach(common, PERSISTENT)
    dbs[1].commit({b"read": b"old", b"twice": b"old"})
    dbs[0].user.fetch(Control.TRANS3_COMMIT, rec_buffer(dbs[0].id, [
        (b"read", dbs[0].local(b"read")), (b"absent", Record(0, 0xFFFFFFFF, 0, b"")),
        (b"twice", Record(1, 0, 0, b"first")), (b"twice", Record(2, 0, 0, b"last")),
        (SEQNUM_KEY, Record(2, 0, 0, struct.pack("Q", 2)))]))
    assert [db.values() for db in dbs] == [{b"read": b"old", b"twice": b"last"}] * 3


@both_kinds
def test_of_commits_with_one_number_one_succeeds_and_the_others_are_ended(common, attach, kind):
    """Any status would tell a loser, which finds the number raised by one, that it has won."""
    rivals = attach([*common, common[0]], kind)
    generation = rivals[0].user.generation()
    payloads = [db.prepare({b"key%d" % index: b"won"}) for index, db in enumerate(rivals)]
    pending = [db.user.begin.call(Control.TRANS3_COMMIT, payload)
               for db, payload in zip(rivals, payloads)]
    outcomes = [outcome_of(each) for each in pending]
    assert sorted(outcomes, key=str) == [0, "ended", "ended", "ended"]
    for db in attach(common, kind):
        assert db.values() == {b"key%d" % outcomes.index(0): b"won"}
        assert db.user.generation() == generation


def test_transactions_from_all_nodes_take_turns(common, attach):
    dbs = attach(common, PERSISTENT)
    numbers = {}
    for turn in range(10):
        pending = {b"%d.%d" % (turn, db.pnn): db for db in dbs}
        pending = {key: db.begin.transaction({key: key}) for key, db in pending.items()}
        numbers |= {key: each.result() for key, each in pending.items()}
    assert sorted(numbers.values()) == list(range(1, 31))
    assert [db.values() for db in dbs] == [{key: key for key in numbers}] * 3
