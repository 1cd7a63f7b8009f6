"""`ctdb locks`, the log of a wait that drags on, and the reason of a node that catches up."""
import os
import re
import struct
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import pytest

from tests.database.conftest import TUNABLES
from tests.support.commands import output
from tests.support.database import PERSISTENT, u32
from tests.support.libtdb import Tdb, jenkins_hash
from tests.support.protocol import Control
from tools.cluster import wait_for

Wait = namedtuple("Wait", "node db chain key waiter waiter_id waited_ms holder command")
KEY = b'a "key"\n\x1b\0'
SHOWN_KEY = r'"a \22key\22\0A\1B\00"'
CHAIN = jenkins_hash(KEY) % TUNABLES["DatabaseHashSize"]


def waits(node, *options):
    heading, *rows = output(node, "-X", *options, "locks").splitlines()
    assert heading == "|Node|Database|Chain|Key|Waiter|WaiterId|WaitedMs|HolderPid|HolderCommand|"
    return [Wait(*(int(cell) if cell.isdigit() else cell for cell in row.split("|")[1:-1]))
            for row in rows]


def wait_listed(node, waiter):
    return wait_for(f"a {waiter} that waits",
                    lambda: [each for each in waits(node) if each.waiter == waiter])


def command_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


@pytest.fixture
def pair(make_cluster):
    """Node 0 locks with mutexes, and node 1 with fcntl."""
    cluster = make_cluster(2, tunables=TUNABLES)
    cluster[1].configure({"database": {"tdb mutexes": "false"}})
    return cluster


def test_names_the_key_the_waiters_and_the_holder(pair, attach, name):
    pair.start()
    for here, there in (pair[0], pair[1]), (pair[1], pair[0]):
        holder, neighbour, stranger = attach([here, here, there])
        assert output(there, "locks") == "Nothing waits for a lock\n"
        holder.lock(KEY)
        fetches = [neighbour.begin.fetch(KEY), stranger.begin.fetch(KEY)]
        pid = holder.user.pid
        for waiter, waiter_id in ("client", neighbour.user.pid), ("node", there.pnn):
            wait, = wait_listed(there, waiter)
            assert wait == (here.pnn, name, CHAIN, f"0x{KEY.hex()}", waiter, waiter_id,
                            wait.waited_ms, pid, command_of(pid))
        wait_for("the time to grow", lambda: waits(here)[0].waited_ms > wait.waited_ms)
        assert (len(waits(there, "-n", here.pnn)), waits(here, "-n", there.pnn)) == (2, [])
        assert (f"On node {here.pnn}, node {there.pnn} has waited T s for key {SHOWN_KEY} in chain "
                f"{CHAIN} of {name}, locked by pid {pid} ({command_of(pid)})\n"
                ) in re.sub(r"\d+\.\d s", "T s", output(here, "locks"))
        holder.unlock(KEY)
        for fetch in fetches:
            fetch.result()


def test_a_traverse_and_a_long_key(common, dbs, connect):
    key = bytes(range(256)) * 4
    dbs[1].lock(key)
    pending = [dbs[0].begin.traverse(), dbs[2].begin.fetch(key)]
    scan, = wait_listed(common[0], "scan")
    assert (scan.node, scan.key, scan.waiter_id, scan.holder) == (1, "", "", dbs[1].user.pid)
    assert wait_listed(common[0], "node")[0].key == f"0x{key[:128].hex()}..."
    assert r'~\7F"... in chain' in output(common[1], "locks")
    assert struct.unpack_from("3I", connect(common[1]).fetch(Control.GET_LOCKS)) == (1, 2, 0)
    dbs[1].unlock(key)
    for each in pending:
        each.result()


def test_a_commit_that_waits_for_a_reader_and_its_latency(common, attach, name):
    writer, reader = attach([common[0], common[2]], PERSISTENT)
    writer.commit({KEY: b"old"})
    reader.tdb.lock(KEY)
    output(common[0], "setvar", "LogLatencyMs", 50)
    commit = writer.begin.commit({KEY: b"new"})
    wait, = wait_listed(common[0], "commit")
    assert wait[:4] == (2, name, "", "") and wait.holder == reader.user.pid
    reader.tdb.unlock(KEY)
    commit.result()
    output(common[0], "setvar", "LogLatencyMs", 0)
    assert re.search(rf"A commit for {name} has taken \d+ ms", common[0].log())
    assert waits(common[0]) == []


def test_a_detach_that_waits_for_the_file(common, dbs, name, connect):
    client = connect(common[0])
    dbs[1].lock(KEY)
    client.tune("AllowClientDBAttach", 0, 0, 1, 2)
    detach = client.ask(Control.DB_DETACH, u32(dbs[1].id))
    wait_for("the holder", lambda: [(1, name, "emptying", dbs[1].user.pid)] == [
        (each.node, each.db, each.waiter, each.holder) for each in waits(common[0])])
    dbs[1].unlock(KEY)
    assert client.reply(detach).status == 0
    client.tune("AllowClientDBAttach", 1, 0, 1, 2)


def test_a_wait_that_drags_on_is_logged_and_debugged_by_debians_script(pair, attach, short_dir):
    gstack = short_dir / "gstack"
    gstack.write_text('#!/bin/sh\necho "The stack of $1"\n')
    gstack.chmod(0o755)
    for node in pair.nodes:
        for file in "functions", "debug_locks.sh":
            (node.base / file).symlink_to(f"/etc/ctdb/{file}")
        node.configure({"database": {"lock debug script": "debug_locks.sh"}})
        node.env.update(CTDB_SCRIPT_VARDIR=str(node.base), PATH=f"{short_dir}:{node.env['PATH']}")
    pair.start()
    holders, askers = attach(pair.nodes), attach(reversed(pair.nodes))
    for holder, asker in zip(holders, askers):
        holder.lock(b"key%d" % holder.pnn)
    for holder, asker in zip(holders, askers):
        asker.begin.fetch(b"key%d" % holder.pnn)

    for node, holder in zip(pair.nodes, holders):
        wait_for("the script to end", lambda: "End of debug locks" in node.log())
        line, = re.findall("A lock wait drags on: (.*)", node.log())
        assert re.match(rf'node {1 - node.pnn} has waited \d\d\.\d s for key "key{node.pnn}" .*, '
                        rf"locked by pid {holder.user.pid} ", line)
        assert f"The stack of {holder.user.pid}\n" in node.log()


def test_a_node_that_catches_up_says_how_far_it_has_come(start_scene, make_user):
    scene = start_scene()
    names = "a.tdb", "b.tdb", "c.tdb"
    path = [make_user(scene[2]).attach(name, PERSISTENT).path for name in names][1]
    assert scene[2].stop() == 0
    scene.wait_view({0, 1})
    assert waits(scene[0]) == []
    make_user(scene[0]).attach("b.tdb", PERSISTENT).commit({KEY: b"missed"})
    with closing(Tdb(path, 0)) as reader:
        reader.lock_for_reading(KEY)
        scene.launch(2)
        wait_for("the progress", lambda: re.search(
            r"catching up .* \([0-2] of 3 databases done, now at b.tdb\)", scene.reason(2)))
        scene.wait_reason(0, "catching up", about=2)
        wait, = wait_listed(scene[0], "commit")
        assert (wait.node, wait.db, wait.holder) == (2, "b.tdb", os.getpid())
    scene.wait_view(scene.everyone)
    assert scene.reason(2) == scene.reason(0, about=2) == ""
