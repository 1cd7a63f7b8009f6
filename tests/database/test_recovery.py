"""What becomes of volatile records when nodes fail, leave and return."""
import errno
import fcntl
import os
import signal
import subprocess

import pytest

from tests.database.acts import listen_like_the_main_smbd, wait_reported_dead
from tests.database.copies import CLERK
from tests.support.database import CALL_FETCH, PERSISTENT, call_packet, u32
from tests.support.libtdb import jenkins_hash
from tests.support.protocol import MIB, STOPPED, Control
from tests.support.tenant import process_state
from tools.cluster import wait_for

both_roles = pytest.mark.parametrize("role", ["leader", "follower"])
TIMEOUT_S = 1.5
FIRST_CHAIN_OFFSET = 172


def keys(prefix):
    """Enough for each node to be the home of some."""
    return [b"%s %d" % (prefix, number) for number in range(12)]


def write(prefix, *steps):
    for db, value in steps:
        db.store_all(dict.fromkeys(keys(prefix), value))


def read(db, prefix):
    """The one value that all these keys have."""
    value, = set(db.read_all(keys(prefix)).values())
    return value


def cast(scene, attach, role):
    """The databases of two survivors and the victim, and the set of the survivors."""
    victim, others = scene.cast(role)
    return *attach([scene[pnn] for pnn in [*others, victim]]), others


@both_roles
def test_crash_loses_only_what_the_dead_node_has_written(start_scene, attach, role):
    scene = start_scene()
    one, two, victim, others = cast(scene, attach, role)
    write(b"owned", (victim, b"1"), (two, b"2"), (one, b"3"))
    write(b"deleted", (victim, b"1"), (two, b"2"), (one, b""))
    write(b"newest on one", (two, b"1"), (one, b"2"), (victim, b"3"))
    write(b"newest on two", (one, b"1"), (two, b"2"), (victim, b"3"))
    write(b"newest is deleted", (one, b"1"), (two, b""), (victim, b"3"))
    write(b"never left", (victim, b"1"))
    owned = {key: one.local(key) for key in keys(b"owned") + keys(b"deleted")}
    scene[victim.pnn].kill()
    scene.wait_view(others)
    assert {key: one.local(key) for key in owned} == owned

    expected = {b"owned": b"3", b"deleted": b"", b"newest on one": b"2", b"newest on two": b"2",
                b"newest is deleted": b"", b"never left": b""}
    for db in two, one:
        assert {prefix: read(db, prefix) for prefix in expected} == expected

    scene.launch(victim.pnn)
    scene.wait_view(scene.everyone)
    returned, = attach([scene[victim.pnn]])
    assert returned.dump() == {}
    assert {prefix: read(returned, prefix) for prefix in expected} == expected


@both_roles
def test_calls_that_are_pending_in_a_crash_are_answered(start_scene, attach, role):
    scene = start_scene()
    one, two, victim, others = cast(scene, attach, role)
    write(b"held by the victim", (two, b"survivor's"), (victim, b"victim's"))
    for key in keys(b"held by the victim"):
        victim.lock(key)
    for key in keys(b"held by two"):
        two.lock(key)
        victim.ask(key)
    victim.user.sync(*scene.everyone)
    orphans = [one.ask(key, CALL_FETCH) for key in keys(b"held by the victim")]
    behind_the_victim = [one.ask(key, CALL_FETCH) for key in keys(b"held by two")]
    one.user.sync(*scene.everyone)

    scene[victim.pnn].kill()
    assert {one.user.reply(reqid).data for reqid in orphans} == {b"survivor's"}
    for key in keys(b"held by two"):
        two.write(key, b"late")
        two.unlock(key)
    assert {one.user.reply(reqid).data for reqid in behind_the_victim} == {b"late"}
    assert not any(two.local(key).is_readable_on(two.pnn) for key in keys(b"held by two"))


def test_owners_work_on_during_a_view_change(start_scene, attach):
    scene = start_scene()
    one, two, slow, _ = cast(scene, attach, "follower")
    for db in one, two:
        db.increment(b"counter %d" % db.pnn)
    scene[slow.pnn].send_signal(signal.SIGSTOP)
    one.user.fetch(Control.SET_RECMODE, u32(1))
    for db in one, two:
        wait_for("the view change to begin", lambda: db.user.call(Control.GET_RECMODE).status == 1)
        assert db.increment(b"counter %d" % db.pnn, 100) == 101
        assert db.user.call(Control.GET_RECMODE).status == 1
    crossing = one.begin.increment(b"counter %d" % two.pnn)
    scene[slow.pnn].send_signal(signal.SIGCONT)
    assert crossing.result() == 102
    assert scene.wait_view(scene.everyone).generation != scene.first_view.generation


def test_hung_node_is_fenced_first_and_its_writes_stay_lost(start_scene, attach):
    scene = start_scene(TIMEOUT_S)
    one, two, victim, others = cast(scene, attach, "follower")
    write(b"shared", (one, b"1"), (victim, b"2"), (two, b"3"), (victim, b"stale"))
    write(b"private", (victim, b"stale"))
    scene[victim.pnn].send_signal(signal.SIGSTOP)
    assert read(two, b"shared") == b"3"
    assert process_state(victim.user.pid) == "T"
    scene[victim.pnn].send_signal(signal.SIGCONT)
    victim.user.wait_killed()
    scene.wait_view(scene.everyone)
    returned, = attach([scene[victim.pnn]])
    assert (read(returned, b"shared"), read(one, b"private")) == (b"3", b"")


def test_spared_listener_continues_only_with_empty_files(start_scene, attach):
    scene = start_scene(TIMEOUT_S)
    one, _, listener, others = cast(scene, attach, "follower")
    holder, = attach([scene[listener.pnn]])
    for db in listener, holder:
        db.user.run(listen_like_the_main_smbd)
    listener.store_all({b"key%d" % number: b"stale" for number in range(2000)})
    holder.lock(b"held")
    scene[listener.pnn].send_signal(signal.SIGSTOP)
    listener.user.wait_paused()
    first_look = listener.begin.dump()
    scene.wait_view(others)
    one.store(b"key0", b"fresh")

    scene[listener.pnn].send_signal(signal.SIGCONT)
    assert first_look.result() == {}
    holder.user.wait_killed()
    assert listener.read_all([b"key0", b"key1"]) == {b"key0": b"fresh", b"key1": b""}
    assert listener.increment(b"held") == 1


@both_roles
@pytest.mark.parametrize("order", ["shutdown", "stop"])
def test_node_that_leaves_in_order_hands_its_records_over(start_scene, attach, role, order):
    scene = start_scene()
    one, two, leaver, others = cast(scene, attach, role)
    write(b"changed", (one, b"1"), (leaver, b"2"))
    write(b"deleted", (one, b"1"), (two, b"2"), (leaver, b""))
    bulk = {b"bulk%d" % number: bytes(1000) for number in range(1000)}
    leaver.store_all(bulk)
    assert scene[leaver.pnn].ctdb(order).returncode == 0
    leaver.user.wait_killed()
    assert (read(two, b"changed"), read(one, b"deleted")) == (b"2", b"")
    assert one.read_all(bulk) == bulk

    if order == "stop":
        write(b"changed", (one, b"3"))
        assert scene[leaver.pnn].ctdb("continue").returncode == 0
        scene.wait_view(scene.everyone)
        returned, = attach([scene[leaver.pnn]])
        assert returned.dump() == {} and read(returned, b"changed") == b"3"


def test_records_are_not_handed_to_a_node_that_is_still_catching_up(start_scene, attach, make_user):
    scene = start_scene()
    stayer, leaver = attach([scene[0], scene[1]])
    write(b"changed", (stayer, b"old"), (leaver, b"new"))
    path = make_user(scene[2]).attach("slow.tdb", PERSISTENT).path
    assert scene[2].stop() == 0
    stayer.user.attach("slow.tdb", PERSISTENT).commit({b"key": b"value"})
    with open(path, "rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH, 1, FIRST_CHAIN_OFFSET)
        scene.launch(2)
        scene.wait_reason(2, "catching up")
        stayer.user.fetch(Control.STOP_NODE, dest=1)
        leaver.user.wait_killed()
        wait_for("the stop", lambda: stayer.user.flags()[1] & STOPPED)
    assert read(stayer, b"changed") == b"new"


@both_roles
def test_liveness_check_under_a_chain_lock_does_not_hold_up_a_hand_over(start_scene, attach, role):
    scene = start_scene()
    one, two, leaver, _ = cast(scene, attach, role)
    one.user.attach("persistent.tdb", PERSISTENT)
    identity = leaver.user.identity()
    leaver.store(b"key", b"value")
    for db in one, two:
        db.tdb.lock(b"key")
    scene[leaver.pnn].send_signal(signal.SIGTERM)
    leaver.user.wait_killed()
    for db in one, two:
        db.user.run(wait_reported_dead, *identity)
        db.tdb.unlock(b"key")
    assert scene[leaver.pnn].wait() == 0
    assert one.read(b"key") == b"value"


def test_cancelled_calls_leave_nothing_behind_on_a_stopped_node(start_scene, attach):
    scene = start_scene()
    db, = attach([scene[0]])
    assert scene[2].ctdb("stop").returncode == 0
    watcher, caller = scene.connect(2), scene.connect(2)
    before = watcher.counters()["memory_used"]
    caller.send(b"".join(call_packet(db.id, b"%100000d" % number) for number in range(100)))
    caller.sync()
    assert watcher.counters()["memory_used"] > before + 9 * MIB
    caller.close()
    wait_for("the memory", lambda: watcher.counters()["memory_used"] < before + MIB)


def test_truncated_volatile_file_ends_its_daemon_alone_and_with_the_cause(start_scene, attach):
    scene = start_scene()
    one, _, victim, others = cast(scene, attach, "follower")
    write(b"key", (one, b"1"), (victim, b"2"))
    os.truncate(victim.path, 0)
    assert read(one, b"key") == b"1"
    assert scene[victim.pnn].wait() == 1
    assert "has been truncated" in scene[victim.pnn].log()


def test_lock_that_is_held_for_ever_delays_only_its_chain(start_scene, attach):
    scene = start_scene(DatabaseHashSize=101)
    one, two, victim, others = cast(scene, attach, "leader")
    holder, waiter = attach([scene[one.pnn], scene[two.pnn]])
    chain = jenkins_hash(b"stuck") % 101
    free = [key for key in (b"%d" % n for n in range(500)) if jenkins_hash(key) % 101 != chain]
    holder.lock(b"stuck")
    waiting = waiter.begin.read(b"stuck")

    def pass_around(dbs, prefix, value):
        for db in dbs:
            assert db.read_all(free) == dict.fromkeys(free, value)
            value = prefix + b"%d" % db.pnn
            db.store_all(dict.fromkeys(free, value))
        return value

    value = pass_around([one, victim, two], b"before", b"")
    victim.read_all(free[::2])
    scene[victim.pnn].kill()
    value = pass_around([one, two], b"without", value)
    scene.launch(victim.pnn)
    scene.wait_view(scene.everyone)
    pass_around([*attach([scene[victim.pnn]]), one], b"after", value)
    assert one.user.attach("other.tdb", PERSISTENT).transaction({b"key": b"value"}) == 1

    assert not waiting.is_done()
    holder.write(b"stuck", b"at last")
    holder.unlock(b"stuck")
    assert waiting.result() == b"at last"


def test_transaction_lock_that_is_lost_with_its_node_waits_for_the_commit(start_scene, attach):
    scene = start_scene()
    victim, others = scene.cast("follower")
    blocker, witness, sender = attach([scene[pnn] for pnn in [*others, victim]], PERSISTENT)
    next_holder, = attach([scene[blocker.pnn]], PERSISTENT)
    assert next_holder.transaction({b"key": b"first"}) == 1
    sender.user.g_lock(b"transaction_db_0x%08x\0" % sender.id)
    blocker.tdb.lock(b"key")
    sender.user.ask(Control.TRANS3_COMMIT, sender.prepare({b"key": b"second"}))
    wait_for("the commit on one node", lambda: witness.sequence_number() == 2)
    scene[victim].kill()
    locking = next_holder.user.begin.g_lock(b"transaction_db_0x%08x\0" % sender.id)
    assert not locking.is_done(0.5)

    blocker.tdb.unlock(b"key")
    locking.result()
    assert next_holder.commit({b"key": b"third"}) == 3


def test_dead_client_exists_until_its_commit_is_settled(start_scene, attach):
    scene = start_scene()
    sender, asker, blocker = attach(scene.cluster, PERSISTENT)
    identity = sender.user.identity()
    blocker.tdb.lock(b"key")
    sender.user.ask(Control.TRANS3_COMMIT, sender.prepare({b"key": b"value"}))
    sender.user.sync()
    sender.user.kill()
    scene.holds(lambda: asker.user.exists(*identity) and asker.user.exists(*identity[:2], None),
                timeouts=0.3 / scene.timeout_s)

    blocker.tdb.unlock(b"key")
    wait_for("the client to be reported dead", lambda: not asker.user.exists(*identity))
    assert blocker.values() == asker.values() == {b"key": b"value"}


@pytest.mark.parametrize("ending", ["crash", "stop"])
def test_client_of_an_ended_node_is_dead_only_once_its_commit_is_settled(start_scene, attach,
                                                                         ending):
    scene = start_scene()
    victim, (first, second) = scene.cast("follower")
    sender, witness, blocker, asker = attach(
        [scene[pnn] for pnn in (victim, first, second, second)], PERSISTENT)
    identity = sender.user.identity()
    # A hand-over that drags on keeps the old view in force.
    sender.user.attach("slow.tdb").store(b"key", b"value")
    for heir in witness, blocker:
        heir.user.attach("slow.tdb").tdb.lock(b"key")
    blocker.tdb.lock(b"key")
    sender.user.ask(Control.TRANS3_COMMIT, sender.prepare({b"key": b"value"}))
    wait_for("the commit to reach one node", witness.values)
    if ending == "crash":
        scene[victim].kill()
    else:
        scene.connect(victim).fetch(Control.STOP_NODE)
    sender.user.wait_killed()
    verdict = asker.user.begin.run(wait_reported_dead, *identity)
    assert not verdict.is_done(0.3)

    blocker.tdb.unlock(b"key")
    verdict.result()
    assert asker.values() == {b"key": b"value"}


def test_commit_of_a_node_that_is_stopped_while_catching_up_keeps_its_client_alive(start_scene,
                                                                                   attach):
    scene = start_scene()
    victim, (first, second) = scene.cast("follower")
    sender, witness, blocker, asker = attach(
        [scene[pnn] for pnn in (victim, first, second, second)], PERSISTENT)
    identity, client = sender.user.identity(), scene.connect(victim)
    sender.user.attach("slow.tdb").store(b"key", b"value")
    for heir in witness, blocker:
        heir.user.attach("slow.tdb").tdb.lock(b"key")
    blocker.tdb.lock(b"key")
    clerk = scene.child(victim, CLERK)
    os.kill(clerk, signal.SIGSTOP)
    before = client.generation()
    client.fetch(Control.SET_RECMODE, u32(1))
    wait_for("a view that cannot settle", lambda: client.generation() != before)
    sender.user.ask(Control.TRANS3_COMMIT, sender.prepare({b"key": b"value"}))
    sender.user.sync()
    client.fetch(Control.STOP_NODE)
    sender.user.wait_killed()
    os.kill(clerk, signal.SIGCONT)
    wait_for("the commit to reach one node", witness.values)
    verdict = asker.user.begin.run(wait_reported_dead, *identity)
    assert not verdict.is_done(0.3)

    blocker.tdb.unlock(b"key")
    for heir in witness, blocker:
        heir.user.attach("slow.tdb").tdb.unlock(b"key")
    verdict.result()
    assert asker.values() == {b"key": b"value"}


@pytest.fixture
def mount_small():
    """Gives a function that puts a small file system on a directory."""
    mounted = []

    def mount(directory):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", directory], check=True)
        mounted.append(directory)

    yield mount
    for directory in mounted:
        subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.mark.root
def test_full_volatile_directory_takes_out_its_node_alone(make_scene, attach, mount_small):
    scene = make_scene(timeout_s=TIMEOUT_S, tunables={"DatabaseHashSize": 101})
    directory = scene[2].base / "var/volatile"
    mount_small(directory)
    one, two, victim = attach(scene.start_bare().cluster)
    value = b"x" * (MIB // 4)
    one.store(b"large", value)
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (directory / "filler").write_bytes(bytes(2 * MIB))

    victim.begin.read(b"large")
    victim.user.wait_killed()
    assert two.read(b"large") == value
    assert [db.increment(b"counter") for db in (one, two)] == [1, 2]
    wait_for("the cause in the log", lambda: os.strerror(errno.ENOSPC) in scene[2].log())

    (directory / "filler").unlink()
    scene.wait_view(scene.everyone)
    assert attach([scene[2]])[0].read(b"large") == value
    assert one.increment(b"counter") == 3
