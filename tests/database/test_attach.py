"""Attaching and detaching, and what clients are told about a database."""
import os
import signal
import stat
import struct

import pytest

from tests.support.database import (
    DB_PERSISTENT, DB_READONLY, DB_REPLICATED, DB_STICKY, PERSISTENT, REPLICATED, VOLATILE, db_id,
    db_map, u32)
from tests.support.libtdb import SEQNUM
from tests.support.protocol import Control
from tools.cluster import wait_for

KINDS = {
    Control.DB_ATTACH: ("volatile", 0x1C41, 0),
    Control.DB_ATTACH_PERSISTENT: ("persistent", 0x400, DB_PERSISTENT),
    Control.DB_ATTACH_REPLICATED: ("volatile", 0xC41, DB_REPLICATED),
}


def text(name):
    return os.fsencode(name) + b"\0"


def files(cluster):
    return {path for path in cluster[0].base.parent.rglob("*") if "state" not in path.parts}


def test_ids_are_those_that_samba_expects(common, make_user):
    user = make_user(common[1])
    assert user.attach("locking.tdb").id == 0x7A19D84D
    assert user.attach("g_lock.tdb").id == 0x4D2A432B
    assert user.attach("secrets.tdb", PERSISTENT).id == 0x7132C184


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_database_is_on_all_nodes_once_the_attach_is_answered(common, make_user, name, kind):
    folder, open_flags, map_flags = KINDS[kind]
    user, db = make_user(common[1]), u32(db_id(name))
    assert user.fetch(kind, text(name)) == db
    for node in common:
        path = node.base / "var" / folder / f"{name}.{node.pnn}"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert user.run(db_map, node.pnn)[db_id(name)] == map_flags
        assert user.fetch(Control.GETDBPATH, db, node.pnn) == text(path)
        assert user.fetch(Control.GET_DBNAME, db, node.pnn) == text(name)
        assert user.fetch(Control.DB_OPEN_FLAGS, db, node.pnn) == u32(open_flags)
        assert user.fetch(Control.DB_GET_HEALTH, db, node.pnn) == b""
        assert user.fetch(Control.GET_DB_SEQNUM, db + bytes(4), node.pnn) == bytes(8)
    assert user.attach(name, kind).dump() == {}


def test_content_outlives_its_users_and_further_attaches(common, attach):
    first, = attach([common[0]])
    first.store(b"key", b"value")
    first.user.kill()
    for db in attach(common):
        assert (db.id, db.read(b"key")) == (first.id, b"value")


def test_sequence_numbers_show_in_the_open_flags(common, attach):
    db, = attach([common[0]], seqnum=True)
    assert db.flags == 0x1C41 | SEQNUM
    assert db.user.attach("counted.tdb", PERSISTENT, seqnum=True).flags == 0x400 | SEQNUM


def test_volatile_name_cannot_become_persistent(dbs, name):
    dbs[0].store(b"key", b"value")
    for db in dbs:
        assert db.user.call(PERSISTENT, text(name)).status == -1
        assert db.user.run(db_map)[db.id] == 0
        assert db.read(b"key") == b"value"


def test_volatile_attach_of_a_persistent_name_gives_the_persistent_one(common, attach):
    persistent, = attach([common[0]], PERSISTENT)
    persistent.commit({b"key": b"value"})
    for db in attach(common, VOLATILE):
        assert (db.id, db.flags) == (persistent.id, persistent.flags)
        assert db.values() == {b"key": b"value"}


def test_nodes_agree_on_the_kind_when_two_are_asked_for_at_once(common, make_user, connect):
    users = [make_user(node) for node in common]
    for user in users:
        user.sync()
    for number in range(6):
        name = f"contested{number}.tdb"
        volatile = users[number % 3].begin.call(VOLATILE, text(name))
        persistent = users[(number + 1) % 3].begin.call(PERSISTENT, text(name))
        assert volatile.result().status == 0
        expected = DB_PERSISTENT if persistent.result().status == 0 else 0
        assert [db_map(connect(node))[db_id(name)] for node in common] == [expected] * 3


def test_second_name_with_the_same_id_is_refused(common, make_user):
    first, second = "twin18581.tdb", "twin31654.tdb"
    db = make_user(common[0]).attach(first)
    assert db.id == db_id(second)
    for node in common:
        user = make_user(node)
        for kind in KINDS:
            reply = user.call(kind, text(second))
            assert reply.status == -1 and first in reply.error
        assert user.fetch(Control.GET_DBNAME, u32(db.id)) == text(first)


def test_bad_names_make_no_file(common, make_user):
    user, before = make_user(common[0]), files(common)
    known = user.run(db_map)
    names = ["../out.tdb", "../persistent/in.tdb", "a/b.tdb", common[0].base / "absolute.tdb", "",
             ".", "..", "two\nlines.tdb", "x" * 300]
    for data in [*map(text, names), b"", b"unended.tdb"]:
        for kind in KINDS:
            reply = user.call(kind, data)
            assert reply.status == -1 and reply.error, data
    assert (files(common), user.run(db_map)) == (before, known)


@pytest.mark.parametrize("control, flag", [(Control.SET_DB_READONLY, DB_READONLY),
                                           (Control.SET_DB_STICKY, DB_STICKY)])
def test_flags_are_shown_on_their_node_and_for_volatile_databases_only(dbs, control, flag):
    user = dbs[1].user
    user.fetch(control, u32(dbs[1].id))
    assert [user.run(db_map, pnn)[dbs[1].id] for pnn in range(3)] == [0, flag, 0]
    assert [db.increment(b"key") for db in dbs] == [1, 2, 3]

    persistent = user.attach("flagless.tdb", PERSISTENT)
    assert user.call(control, u32(persistent.id)).status == -1
    assert user.run(db_map)[persistent.id] == DB_PERSISTENT


def test_detach_needs_attaching_to_be_forbidden(start_scene, attach, make_user, name):
    scene = start_scene()
    client, dbs = scene.connect(0), attach(scene.cluster)
    kept = dbs[0].user.attach("kept.tdb", PERSISTENT)
    for db in dbs:
        db.increment(b"key")
        db.user.kill()
    assert client.call(Control.DB_DETACH, u32(db.id)).status == -1

    client.tune("AllowClientDBAttach", 0, *scene.everyone)
    user = make_user(scene[1])
    for kind in KINDS:
        assert user.call(kind, text("new.tdb")).status == -1
    assert client.call(Control.DB_DETACH, u32(kept.id)).status == -1
    client.fetch(Control.DB_DETACH, u32(db.id))
    assert [set(db_map(client, pnn)) for pnn in scene.everyone] == [{kept.id}] * 3
    assert client.call(Control.GETDBPATH, u32(db.id)).status == -1

    assert scene[0].ctdb("recover").returncode == 0
    scene.wait_view(scene.everyone)
    assert [set(db_map(client, pnn)) for pnn in scene.everyone] == [{kept.id}] * 3
    client.tune("AllowClientDBAttach", 1, *scene.everyone)
    assert [db.increment(b"key") for db in attach(scene.cluster)] == [1, 2, 3]


def test_settings_shape_the_file(make_cluster, attach):
    cluster = make_cluster(2)
    (cluster[1].base / "ctdb.tunables").write_text("DatabaseHashSize = 131\n")
    cluster[1].configure({"database": {"tdb mutexes": "false"}})
    cluster.start()
    with_mutexes, without = attach(cluster)
    assert (with_mutexes.flags, without.flags) == (0x1C41, 0xC41)
    assert (with_mutexes.tdb.hash_size(), without.tdb.hash_size()) == (100001, 131)

    without.lock(b"key")
    waiting = with_mutexes.begin.increment(b"key")
    assert not waiting.is_done(0.1)
    without.write(b"key", b"41")
    without.unlock(b"key")
    assert waiting.result() == 42


def test_stopped_node_refuses_at_once(start_scene, attach, make_user, name):
    scene = start_scene()
    attach([scene[0]])
    scene.connect(2).fetch(Control.STOP_NODE)
    scene.wait_view({0, 1})
    user = make_user(scene[2])
    for each in name, "new.tdb":
        assert user.call(VOLATILE, text(each)).status == -1
    assert db_id("new.tdb") not in db_map(scene.connect(0))


def test_attach_waits_until_the_node_serves_or_says_why_not(make_scene, make_user, name):
    scene = make_scene(timeout_s=60, tunables={"DeferredAttachTO": 1})
    scene.launch(0)
    user = make_user(scene[0])
    reply = user.call(VOLATILE, text(name))
    assert reply.status == -1 and "waiting for a majority" in reply.error
    user.tune("DeferredAttachTO", 120)
    held = user.ask(VOLATILE, text(name))
    user.sync()
    scene.launch(1, 2)
    assert user.reply(held) == (0, u32(db_id(name)), "")


def test_restart_of_all_nodes_empties_a_volatile_database(make_cluster, attach):
    cluster = make_cluster(2)
    cluster.start()
    for db in attach(cluster):
        db.increment(b"key")
    assert not any(cluster.stop().values())
    cluster.start()
    dbs = attach(cluster)
    assert [db.dump() for db in dbs] == [{}, {}]
    assert dbs[0].read(b"key") == b""


def test_node_that_joins_later_learns_the_databases(make_scene, make_user):
    scene = make_scene()
    scene.launch(1, 2)
    user = make_user(scene[1])
    scene.wait_view({1, 2})
    volatile = user.attach("volatile.tdb")
    volatile.store(b"key", b"volatile")
    user.attach("persistent.tdb", PERSISTENT).commit({b"key": b"persistent"})
    user.attach("replicated.tdb", REPLICATED).commit({b"key": b"replicated"})

    scene.launch(0)
    scene.wait_view(scene.everyone)
    client = scene.connect(0)
    assert db_map(client) == db_map(client, 1) and len(db_map(client)) == 3
    number = client.fetch(Control.GET_DB_SEQNUM, u32(db_id("replicated.tdb")) + bytes(4))
    assert number == struct.pack("Q", 1)
    late = make_user(scene[0])
    assert late.attach("volatile.tdb").read(b"key") == b"volatile"
    assert late.attach("persistent.tdb", PERSISTENT).values() == {b"key": b"persistent"}
    assert late.attach("replicated.tdb", REPLICATED).values() == {b"key": b"replicated"}


def test_detach_waits_until_the_file_that_clients_keep_is_empty(start_scene, attach):
    scene = start_scene()
    client, (_, holder, _) = scene.connect(0), attach(scene.cluster)
    holder.store(b"owned", b"value")
    holder.lock(b"held")
    client.tune("AllowClientDBAttach", 0, *scene.everyone)
    detach = client.ask(Control.DB_DETACH, u32(holder.id))
    wait_for("the order to arrive", lambda: not db_map(client, 1) and not db_map(client, 2))
    client.sync(*scene.everyone)
    assert detach not in client.replies

    holder.unlock(b"held")
    assert client.reply(detach).status == 0
    assert holder.dump() == {}


def test_two_detaches_at_once_both_wait_for_the_file(start_scene, attach):
    scene = start_scene()
    clients, (_, holder, _) = [scene.connect(0), scene.connect(2)], attach(scene.cluster)
    holder.store(b"owned", b"value")
    holder.lock(b"held")
    clients[1].tune("AllowClientDBAttach", 0, *scene.everyone)
    scene[2].send_signal(signal.SIGSTOP)
    late = clients[1].ask(Control.DB_DETACH, u32(holder.id))
    early = clients[0].ask(Control.DB_DETACH, u32(holder.id))
    wait_for("the first order to arrive", lambda: not db_map(clients[0], 1))
    scene[2].send_signal(signal.SIGCONT)
    for client in 2 * clients:
        client.sync(*scene.everyone)
    assert not any(reply.status == 0 for client in clients for reply in client.replies.values())

    holder.unlock(b"held")
    assert clients[0].reply(early).status == 0
    second = clients[1].reply(late)
    assert second.status == 0 or "no database has the id" in second.error
    assert holder.dump() == {}
