"""The commands on records. tests/interop compares their output with that of Debian's ctdb."""
import shutil
import struct

import pytest

from tests.support.commands import complaint, content, output
from tests.support.database import PERSISTENT, SEQNUM_KEY, Record
from tests.support.protocol import Control
from tests.support.relay import HangUp, Relay
from tools.cluster import STOCK_CTDB, wait_for


@pytest.fixture
def db(common, attach):
    """A persistent database, as a user on node 1 has it."""
    return attach([common[1]], PERSISTENT)[0]


def test_a_volatile_record_follows_the_commands(common, dbs, name):
    output(common[0], "writekey", name, "key", "first")
    assert dbs[1].store(b"key", b"second") == b"first"
    assert output(common[2], "readkey", name, "key", "readonly") == "Data: size:6 ptr:[second]\n"
    output(common[0], "deletekey", name, "key")
    assert dbs[1].read(b"key") == b""


def test_a_pushed_record_reaches_every_node_below_its_owner(common, dbs, name):
    output(common[0], "pushrecord", name, "key", "value")
    owned = dbs[0].local(b"key")
    for db in dbs[1:]:
        wait_for("the copy", lambda: (copy := db.local(b"key")) and copy.value == b"value")
        assert db.local(b"key").dmaster == 0 and db.local(b"key").rsn < owned.rsn


@pytest.mark.parametrize("line, cause", [
    ('key "value"', "no key in double quotes"),
    ('"key"', "no value in double quotes"),
    ('"key" "value', "no value in double quotes"),
    ('"key" "val"ue"', "more after the value"),
    ('"" "value"', "the key is empty"),
    ('"key" "0x123"', "pairs of hex digits"),
    ('"key" "value"\0', "NUL byte"),
])
def test_ptrans_commits_nothing_after_a_bad_line(common, db, name, tmp_path, line, cause):
    (tmp_path / "lines").write_text(f'"a" "1"\n\n{line}\n"b" "2"\n')
    said = complaint(common[0], "ptrans", name, tmp_path / "lines")
    assert "line 3" in said and cause in said
    assert db.dump() == {}


def test_bad_names_and_words_are_refused(common, name):
    before = output(common[0], "getdbmap")
    assert "no slash" in complaint(common[0], "attach", "../" + name)
    assert "200 characters" in complaint(common[0], "attach", "n" * 201)
    assert "not persistent" in complaint(common[0], "attach", name, "lasting")
    assert "not the word readonly" in complaint(common[0], "readkey", name, "key", "shared")
    assert "no database" in complaint(common[0], "pstore", name, "key", "value")
    assert output(common[0], "getdbmap") == before


def pstore_meddling(node, name, at_commit):
    relay = Relay(node, lambda opcode: at_commit() if opcode == Control.TRANS3_COMMIT else None)
    done = relay.ctdb("pstore", name, "key", "mine")
    return done.returncode, done.stderr


def test_a_commit_is_repeated_while_nothing_has_changed(common, db, name):
    answers = [None, (2, b"", b""), (-1, b"", b"busy")]
    assert pstore_meddling(common[0], name, answers.pop) == (0, "")
    assert db.values() == {b"key": b"mine"}


def test_a_lasting_refusal_is_reported(common, db, name):
    assert pstore_meddling(common[0], name, lambda: (-1, b"", b"out of order")) == (
        1, "ctdb: nothing was committed: out of order\n")


@pytest.mark.parametrize("value, status", [(b"mine", 0), (b"a rival's", 1)])
def test_the_next_sequence_number_alone_is_no_success(common, db, name, value, status):
    def commit_and_refuse():
        db.commit({b"key": value})
        return 2, b"", b""

    assert pstore_meddling(common[0], name, commit_and_refuse)[0] == status


def test_a_commit_on_stale_records_is_no_success(common, db, name):
    def overtake():
        db.commit({b"key": b"a rival's"})

    status, said = pstore_meddling(common[0], name, overtake)
    assert status == 1 and "commit" in said
    assert db.values() == {b"key": b"a rival's"}


def test_a_lost_connection_is_no_success(common, db, name):
    def hang_up():
        raise HangUp

    status, said = pstore_meddling(common[0], name, hang_up)
    assert status == 1 and "not confirmed: lost the connection" in said


def test_tdb_files_are_read_and_written_without_a_daemon(common, db, name, make_cluster, tmp_path):
    db.commit({b"key": b"value"})
    offline, file, out = make_cluster(1)[0], tmp_path / "copy.tdb", tmp_path / "out"
    shutil.copy(db.path, file)
    output(offline, "tstore", file, "0x00ff", "0x410a", 5, 6, 0x1010000)
    shown = output(offline, "tfetch", file, "0x00ff", out)
    assert shown == common[0].ctdb("tfetch", file, "0x00ff", program=STOCK_CTDB).stdout
    assert Record.parse(out.read_bytes()) == (5, 6, 0x1010000, b"A\n")
    output(offline, "tfetch", file, "0x" + SEQNUM_KEY.hex(), out)
    assert Record.parse(out.read_bytes()).value == struct.pack("Q", 1)

    assert "does not exist" in complaint(offline, "tfetch", file, "none")
    assert "not an rsn" in complaint(offline, "tstore", file, "key", "value", "x")
    before = out.read_bytes()
    assert "as a TDB file" in complaint(offline, "tstore", out, "key", "value")
    assert out.read_bytes() == before and content(common[0], name) == {"key": "value"}
