"""One persistent database of a scene, seen from outside the daemons: its files and its health."""
import signal
import struct
from contextlib import closing
from pathlib import Path

from tests.support.database import (
    DB_PERSISTENT, PERSISTENT, SEQNUM_KEY, Record, db_id, rec_data, u32)
from tests.support.libtdb import Tdb
from tests.support.protocol import Client, Control
from tools.cluster import wait_for

NAME = "secrets.tdb"
CLERK = "ctdbd-clerk"

# Failure timeouts in seconds. The others wait one out before they go on without a sick node.
BRIEF, LONG = 1.5, 60


def path_on(node):
    return Path(node.settings["database"]["persistent database directory"], f"{NAME}.{node.pnn}")


def records_in(path):
    with closing(Tdb(path, 0)) as tdb:
        return {key: Record.parse(data) for key, data in tdb.items()}


def values_in(path):
    return {key: record.value for key, record in records_in(path).items()
            if record.value and key != SEQNUM_KEY}


def write_backup(path, values):
    """In CTDB's format, with a block for each record."""
    records = [rec_data(key, Record(1, 0, 0, value)) for key, value in values.items()]
    path.write_bytes(
        struct.pack("5Q64s", 3, 0, DB_PERSISTENT, len(records), len(records), NAME.encode())
        + b"".join(struct.pack("IIQ", 0, 1, len(record)) + record for record in records))


def cannot_run(pid):
    """A stopped process that is killed shows as running while the kernel takes it apart."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    is_killed = int(status["ShdPnd"], 16) >> (signal.SIGKILL - 1) & 1
    return status["State"].split()[0] in "TZ" or bool(is_killed)


def assert_fenced(db):
    """Its user cannot run now, and never will again."""
    assert not db.user.is_alive() or cannot_run(db.user.pid)
    db.user.wait_killed()


class Copies:
    def __init__(self, scene, make_user):
        self.scene = scene
        self.make_user = make_user

    def path(self, pnn):
        return path_on(self.scene[pnn])

    def attach(self, pnn):
        return self.make_user(self.scene[pnn]).attach(NAME, PERSISTENT)

    def commit(self, pnn, changes):
        db = self.attach(pnn)
        number = db.commit(changes)
        db.user.kill()
        return number

    def kept(self, pnn, kind):
        return sorted(self.path(pnn).parent.glob(f"{self.path(pnn).name}.*Z.{kind}"))

    def ask(self, pnn, control, data=None):
        with closing(Client(self.scene[pnn])) as client:
            return client.call(control, u32(db_id(NAME)) if data is None else data)

    def ailment(self, pnn):
        """Why the database is unhealthy, or nothing."""
        reply = self.ask(pnn, Control.DB_GET_HEALTH)
        assert reply.status == 0, reply
        return reply.data.rstrip(b"\0").decode()

    def seqnum(self, pnn):
        reply = self.ask(pnn, Control.GET_DB_SEQNUM, struct.pack("I4x", db_id(NAME)))
        return struct.unpack("Q", reply.data)[0]

    def stop(self, *pnns):
        for pnn in pnns:
            assert self.scene[pnn].stop() == 0

    def join(self, *pnns):
        """Starts these, and waits for a view of all that run."""
        self.scene.launch(*pnns)
        self.scene.wait_view({node.pnn for node in self.scene.cluster.nodes if node.process})

    def assert_all_hold(self, values, pnns=None):
        """From the moment at which a client can attach, with the same headers, and healthy."""
        pnns = sorted(pnns or self.scene.everyone)
        for user in [self.make_user(self.scene[pnn]) for pnn in pnns]:
            assert user.attach(NAME, PERSISTENT).values() == values, f"node {user.pnn}"
            assert not self.ailment(user.pnn)
            user.kill()
        first, *others = (records_in(self.path(pnn)) for pnn in pnns)
        assert all(other == first for other in others)

    def wait_healed(self, *pnns):
        wait_for("a healthy database", lambda: not any(self.ailment(pnn) for pnn in pnns))
