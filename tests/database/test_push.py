"""PUSH_RECORD, with which newer Samba makes single records durable (I34)."""
import pytest

from tests.database.acts import store_and_push
from tests.support.database import PERSISTENT, RECORD_PERSISTENT
from tools.cluster import wait_for

MARKER = b"DBWRAP_PERSISTENT_MIGRATION_MARKER\0"


def backup_of(db):
    return db.user.attach(f"backup{db.id}.tdb", PERSISTENT)


def store_durably(db, key, value, **options):
    backup = backup_of(db)
    pushed = db.run(store_and_push, key, value, **options)
    backup.commit({key: value})
    return pushed


def assert_spare_copy(db, owner, key, value):
    copy = db.local(key)
    assert copy.value == value and not copy.is_readable_on(db.pnn)
    assert copy.rsn < owner.local(key).rsn
    assert copy.flags & RECORD_PERSISTENT == owner.local(key).flags & RECORD_PERSISTENT


def test_all_nodes_have_an_unusable_copy_when_the_commit_succeeds(dbs):
    for owner in dbs[0], dbs[0], dbs[2], dbs[1]:
        value = b"after %r" % owner.read(b"key")
        store_durably(owner, b"key", value)
        assert owner.local(b"key").is_writable_on(owner.pnn)
        for db in dbs:
            if db is not owner:
                assert_spare_copy(db, owner, b"key", value)


def test_push_overwrites_no_newer_or_owned_copy(dbs):
    late = store_durably(dbs[0], b"key", b"first")
    dbs[1].store(b"key", b"second")
    dbs[2].store(b"key", b"third")
    before = [db.local(b"key") for db in dbs]
    dbs[0].push(b"key", late)
    backup_of(dbs[0]).commit({})
    assert [db.local(b"key").value for db in dbs] == [record.value for record in before]

    dbs[0].push(b"key", late._replace(rsn=before[2].rsn + 100))
    backup_of(dbs[0]).commit({})
    assert dbs[2].local(b"key").value == dbs[2].read(b"key") == b"third"
    assert [db.local(b"key").is_readable_on(db.pnn) for db in dbs] == [False, False, True]


def test_push_with_an_old_generation_is_not_dropped(common, dbs):
    old = dbs[0].user.generation()
    assert common[0].ctdb("recover").returncode == 0
    assert dbs[0].user.generation() != old
    store_durably(dbs[0], b"key", b"value", generation=old)
    for db in dbs[1:]:
        assert_spare_copy(db, dbs[0], b"key", b"value")


def test_commit_waits_for_the_push_before_it(dbs):
    backup = backup_of(dbs[0])
    dbs[0].store(b"key", b"old")
    dbs[2].tdb.lock(b"key")
    dbs[0].run(store_and_push, b"key", b"value")
    commit = backup.begin.commit({b"key": b"value"})
    assert not commit.is_done(0.3)
    dbs[2].tdb.unlock(b"key")
    assert commit.result() == 1
    assert_spare_copy(dbs[2], dbs[0], b"key", b"value")


@pytest.mark.parametrize("moved", [False, True], ids=["at-rest", "moved"])
def test_pushed_records_reach_nodes_that_join_and_outlive_all_others(start_scene, attach, moved):
    scene = start_scene()
    owner, neighbour, _ = attach(scene.cluster)
    scene[2].kill()
    scene.wait_view({0, 1})
    store_durably(owner, b"key", b"value")
    store_durably(owner, MARKER, b"marker", flags=0)
    expected = {b"key": b"value", MARKER: b"marker"}
    if moved:
        assert neighbour.read_all(expected) == expected

    for joiner, leaver in (2, 0), (0, 1), (1, 2):
        scene.launch(joiner)
        scene.wait_view(scene.everyone)
        db, = attach([scene[joiner]])
        wait_for("the copies", lambda: db.values() == expected)
        assert not any(record.is_readable_on(joiner) for record in db.dump().values())
        scene[leaver].kill()
        scene.wait_view(scene.everyone - {leaver})
    assert db.read_all(expected) == expected
    assert db.local(b"key").flags & RECORD_PERSISTENT
