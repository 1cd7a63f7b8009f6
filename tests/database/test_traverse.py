"""A traverse gives each key once, with its current value."""
import signal
import struct
import time
from contextlib import closing

import pytest

from tests.database.acts import keep_taking
from tests.support.database import PERSISTENT, REPLICATED, Traverse
from tests.support.protocol import Control
from tools.cluster import wait_for


def values(records):
    found = {key: record.value for key, record in records}
    assert len(found) == len(records), "a key has come twice"
    return found


def scatter(dbs, count, size=0):
    """Each record has an outdated copy on another node. Returns the current values."""
    current = {b"key%d" % number: (b"%d" % number).ljust(size) for number in range(count)}
    for index, db in enumerate(dbs):
        share = dict(list(current.items())[index::len(dbs)])
        dbs[index - 1].store_all(dict.fromkeys(share, b"outdated"))
        db.store_all(share)
    return current


def test_empty_database_gives_only_the_end_marker(dbs):
    assert [dbs[0].traverse(empty) for empty in (None, False, True)] == [[], [], []]


def test_deleted_records_come_only_on_request(dbs):
    current = scatter(dbs, 60)
    dbs[2].delete(b"key0")
    del current[b"key0"]
    files = [db.dump() for db in dbs]
    for db in dbs:
        assert values(db.traverse()) == values(db.traverse(empty=False)) == current
        assert values(db.traverse(empty=True)) == current | {b"key0": b""}
    for key, record in dbs[0].traverse():
        assert record == files[record.dmaster][key]
    assert [db.dump() for db in dbs] == files


@pytest.mark.parametrize("kind", [PERSISTENT, REPLICATED], ids=lambda kind: kind.name)
def test_database_with_full_copies_gives_one_of_them(common, attach, kind):
    writer, reader = attach([common[0], common[1]], kind)
    writer.commit({b"key%d" % number: bytes(1000) for number in range(2000)})
    for empty in None, True:
        assert sorted(reader.traverse(empty)) == sorted(reader.dump().items())
    assert len(reader.values()) == 2000


def test_records_that_move_meanwhile_come_once(dbs, short_dir):
    current, stop_file = scatter(dbs, 200), short_dir / "stop"
    takers = [db.begin.run(keep_taking, list(current), stop_file) for db in dbs[1:]]
    seen = set()

    def has_seen_enough_movement():
        records = dbs[0].traverse()
        assert values(records) == current
        seen.add(frozenset(records))
        return len(seen) == 10

    wait_for("ten different traverses", has_seen_enough_movement)
    stop_file.touch()
    for taker in takers:
        taker.result()


def test_reader_that_leaves_early_harms_nobody(common, dbs):
    current = scatter(dbs, 600, size=10000)
    with closing(Traverse(common[0], dbs[0].id)) as abandoned:
        next(abandoned)
    assert values(dbs[0].traverse()) == current


def test_locked_chain_is_waited_for(dbs):
    current = scatter(dbs, 30)
    dbs[1].lock(b"key0")
    waiting = dbs[0].begin.traverse()
    assert not waiting.is_done(0.3)
    dbs[1].write(b"key0", b"late")
    dbs[1].unlock(b"key0")
    assert values(waiting.result()) == current | {b"key0": b"late"}


def test_timeout_skips_a_locked_chain_but_spares_a_slow_reader(start_scene, attach):
    scene = start_scene(TraverseTimeout=1)
    dbs = attach(scene.cluster)
    current = scatter(dbs, 900, size=20000)
    with closing(Traverse(scene[0], dbs[0].id)) as slow:
        first, overdue = next(slow), time.monotonic() + 1.5
        assert dbs[1].read_all(list(current)) == current
        dbs[2].lock(b"stuck")
        dbs[2].write(b"stuck", b"stuck")
        assert values(dbs[0].traverse()) == current
        dbs[2].write(b"stuck", b"")
        dbs[2].unlock(b"stuck")
        time.sleep(max(0, overdue - time.monotonic()))
        assert values([first, *slow]) == current


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_traverse_goes_on_when_a_node_ends_and_shows_its_orphans(start_scene, attach, ending):
    scene = start_scene()
    victim, others = scene.cast("leader")
    dbs = attach(scene.cluster)
    reader = dbs[min(others)]
    current = scatter([dbs[pnn] for pnn in others], 600, size=20000)
    dbs[victim].read_all(list(current)[::2])
    with closing(Traverse(scene[reader.pnn], reader.id)) as running:
        first = next(running)
        scene[victim].send_signal(ending)
        scene[victim].wait()
        scene.wait_view(others)
        assert values([first, *running]) == current
    assert values(reader.traverse()) == current


def test_connection_runs_a_limited_number_at_once(common, dbs, connect):
    dbs[0].lock(b"keeps them all waiting")
    client = connect(common[0])
    replies = [client.call(Control.TRAVERSE_START, struct.pack("IIQ", dbs[0].id, 1, 0xBE << 56))
               for _ in range(17)]
    assert [reply.status for reply in replies] == [0] * 16 + [-1]
    assert "16 traverses" in replies[-1].error
