"""Deleted records are removed from all nodes, and their old values never return."""
import pytest

from tests.support.database import key_data, u32
from tests.support.protocol import Control
from tools.cluster import wait_for

KEYS = [b"key%d" % number for number in range(30)]


def spread_and_delete(dbs, hint=True):
    """Leaves old values on all but the last."""
    for db in dbs:
        db.store_all(dict.fromkeys(KEYS, b"old"))
    dbs[-1].store_all(dict.fromkeys(KEYS, b""), hint)


def vacuum(dbs, full=False):
    for db in dbs:
        db.vacuum(full)


def keys(dbs):
    return [set(db.dump()) for db in dbs]


def test_hinted_records_go_with_all_their_copies(dbs):
    for db in dbs:
        db.store(b"kept", b"kept")
    spread_and_delete(dbs)
    vacuum(dbs)
    assert keys(dbs) == [{b"kept"}] * 3
    assert dbs[0].read(b"kept") == b"kept"


def test_full_run_finds_the_records_without_a_hint(dbs):
    spread_and_delete(dbs, hint=False)
    assert dbs[0].read(b"never written") == b""
    vacuum(dbs, full=True)
    assert keys(dbs) == [set()] * 3


def test_record_that_is_written_again_after_the_hint_stays(dbs):
    spread_and_delete(dbs)
    expected = dict.fromkeys(KEYS, b"new")
    dbs[2].store_all(dict.fromkeys(KEYS[:15], b"new"))
    dbs[0].store_all(dict.fromkeys(KEYS[15:], b"new"))
    vacuum(dbs)
    vacuum(dbs, full=True)
    assert dbs[1].read_all(KEYS) == expected


def test_record_that_is_written_again_during_the_run_stays(common, dbs, attach):
    spread_and_delete(dbs)
    writer, = attach([common[2]])
    dbs[0].tdb.lock(KEYS[0])
    running = dbs[2].begin.vacuum()
    wait_for("the run to get under way", lambda: len(dbs[1].dump()) < len(KEYS))
    writer.store(KEYS[0], b"new")
    dbs[0].tdb.unlock(KEYS[0])
    running.result()
    assert dbs[1].read(KEYS[0]) == b"new"


def test_tombstone_outlasts_a_copy_that_cannot_be_removed_yet(dbs):
    spread_and_delete(dbs)
    dbs[0].tdb.lock(KEYS[0])
    # No looking during the run: it skips a chain that a reader has locked.
    dbs[2].vacuum()
    assert {key: record.value for key, record in dbs[2].dump().items()} == {KEYS[0]: b""}
    dbs[0].tdb.unlock(KEYS[0])
    vacuum(dbs, full=True)
    assert keys(dbs) == [set()] * 3


def test_hint_is_answered_while_its_sender_holds_the_lock(dbs):
    db = dbs[0]
    record = db.lock(b"key")
    db.user.fetch(Control.SCHEDULE_FOR_DELETION, key_data(db.id, b"key", record))
    db.unlock(b"key")
    db.user.fetch(Control.DB_VACUUM, u32(db.id) + b"\0")
    assert db.dump() == {}


def test_vacuuming_runs_by_itself(start_scene, attach):
    dbs = attach(start_scene(VacuumInterval=1, VacuumFastPathCount=2).cluster)
    spread_and_delete(dbs)
    dbs[0].read(b"never written")
    wait_for("empty files", lambda: keys(dbs) == [set()] * 3)


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_no_old_value_returns_when_the_owner_dies(start_scene, attach, role):
    scene = start_scene()
    victim, (first, second) = scene.cast(role)
    dbs = attach([scene[first], scene[second], scene[victim]])
    for _ in range(3):
        spread_and_delete(dbs)
    vacuum(dbs)
    recreated = dict.fromkeys(KEYS[:15], b"new")
    dbs[0].store_all(recreated)
    dbs[2].read_all(KEYS)
    scene[victim].kill()
    assert dbs[1].read_all(KEYS) == dict.fromkeys(KEYS, b"") | recreated


def test_orphans_are_kept_or_removed_by_their_newest_copy(start_scene, attach):
    scene = start_scene()
    dbs = attach(scene.cluster)
    spread_and_delete(dbs[:2])
    dbs[0].store(b"kept", b"kept")
    dbs[2].read_all([*KEYS, b"kept"])
    scene[2].kill()
    scene.wait_view({0, 1})

    def only_the_live_record_is_left():
        vacuum(dbs[:2], full=True)
        return set.union(*keys(dbs[:2])) == {b"kept"}

    wait_for("the deleted orphans to go", only_the_live_record_is_left)
    assert dbs[1].read_all([*KEYS, b"kept"]) == dict.fromkeys(KEYS, b"") | {b"kept": b"kept"}
