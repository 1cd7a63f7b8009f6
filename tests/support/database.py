"""A database client that acts as smbd does, written from the protocol.

The guard stops and kills whoever attaches, so tests run this in a child: see user.py.
"""
import os
import random
import struct
import time
from collections import namedtuple
from contextlib import closing, contextmanager

from tests.support.libtdb import Tdb, jenkins_hash
from tests.support.protocol import (
    BROADCAST_ACTIVE, CURRENT, NOREPLY, REQ_CALL, Client, Control, counted, packet)

VOLATILE = Control.DB_ATTACH
PERSISTENT = Control.DB_ATTACH_PERSISTENT
REPLICATED = Control.DB_ATTACH_REPLICATED
DB_PERSISTENT, DB_READONLY, DB_STICKY, DB_REPLICATED = 1, 2, 4, 8

CALL_NULL, CALL_FETCH, CALL_FETCH_WITH_HEADER = range(0xFF000001, 0xFF000004)
IMMEDIATE_MIGRATION, WANT_READONLY = 1, 4

RECORD_PERSISTENT, RECORD_IN_PROGRESS, MIGRATED_WITH_DATA = 1, 2, 0x10000
HAVE_DELEGATIONS, HAVE_READONLY = 0x1000000, 0x2000000
HEADER = struct.Struct("=QI4xI4x")
SEQNUM_KEY = b"__db_sequence_number__\0"


class Record(namedtuple("Record", "rsn dmaster flags value")):
    @classmethod
    def parse(cls, data):
        return cls(*HEADER.unpack_from(data), data[HEADER.size:])

    def header(self):
        return HEADER.pack(self.rsn, self.dmaster, self.flags)

    def pack(self):
        return self.header() + self.value

    def is_writable_on(self, pnn):
        return self.dmaster == pnn and not self.flags & HAVE_DELEGATIONS

    def is_readable_on(self, pnn):
        return self.dmaster == pnn or bool(self.flags & HAVE_READONLY)


def u32(number):
    return struct.pack("I", number)


def db_id(name):
    return jenkins_hash(name.encode() + b"\0")


def call_packet(db, key, function=CALL_NULL, flags=0, reqid=0):
    body = struct.pack("6I", flags, db, function, 0, len(key), 0) + key
    return packet(REQ_CALL, body, 0, reqid)


def rec_data(key, record, reqid=0):
    data = record.pack()
    return struct.pack("4I", 16 + len(key) + len(data), reqid, len(key), len(data)) + key + data


def rec_buffer(db, records):
    """`records` is a list of (key, Record)."""
    return struct.pack("II", db, len(records)) + b"".join(rec_data(*each) for each in records)


def key_data(db, key, record):
    return struct.pack("I4x", db) + record.header() + counted(key)


def push_record(generation, db, key, record):
    return (struct.pack("II", generation, db) + record.header() + counted(key)
            + counted(record.value))


def db_map(client, dest=CURRENT):
    """The flags of each database, by id."""
    return dict(struct.iter_unpack("IB3x", client.fetch(Control.GET_DBMAP, dest=dest)[4:]))


class Traverse:
    """A running traverse, on a connection of its own. It gives (key, Record)."""
    REQID, SRVID = 77, 0xBE << 56

    def __init__(self, node, db, empty=None):
        """`empty` is None for the plain control, else what the extended one is told."""
        self.client = Client(node)
        srvid = self.SRVID | random.getrandbits(48)
        request = struct.pack("IIQ", db, self.REQID, srvid)
        self.client.listen(srvid)
        if empty is None:
            self.client.fetch(Control.TRAVERSE_START, request)
        else:
            self.client.fetch(Control.TRAVERSE_START_EXT, request + struct.pack("?7x", empty))
        assert not self.client.inbox, "a record came before the reply"

    def close(self):
        self.client.close()

    def __iter__(self):
        return self

    def __next__(self):
        data = self.client.receive().data
        length, reqid, key_size, data_size = struct.unpack_from("4I", data)
        assert (length, reqid) == (len(data), self.REQID) and length == 16 + key_size + data_size
        if length == 16:
            raise StopIteration
        return data[16:16 + key_size], Record.parse(data[16 + key_size:])


class Database:
    def __init__(self, session, name, kind, seqnum):
        self.session = session
        self.pnn = session.pnn
        self.id, = struct.unpack("I", session.fetch(kind, name.encode() + b"\0"))
        if seqnum:
            session.fetch(Control.ENABLE_SEQNUM, u32(self.id))
        path = session.fetch(Control.GETDBPATH, u32(self.id))
        assert path.endswith(b"\0")
        self.path = path[:-1].decode()
        self.flags, = struct.unpack("i", session.fetch(Control.DB_OPEN_FLAGS, u32(self.id)))
        self.tdb = Tdb(self.path, self.flags)

    # The local file, as it is.

    def local(self, key):
        data = self.tdb.get(key)
        return None if data is None else Record.parse(data)

    def dump(self):
        return {key: Record.parse(data) for key, data in self.tdb.items()}

    def values(self):
        """What a local reader of a persistent database sees."""
        return {key: record.value for key, record in self.dump().items()
                if record.value and key != SEQNUM_KEY}

    def put(self, key, record):
        self.tdb.store(key, record.pack())

    # Volatile databases.

    def ask(self, key, function=CALL_NULL, flags=IMMEDIATE_MIGRATION):
        """Sends a call, and returns its reqid."""
        self.session.last_reqid += 1
        self.session.send(call_packet(self.id, key, function, flags, self.session.last_reqid))
        return self.session.last_reqid

    def call(self, *args, **kwargs):
        reply = self.session.reply(self.ask(*args, **kwargs))
        assert reply.status == 0, reply
        return reply.data

    def fetch(self, key, flags=0):
        return self.call(key, CALL_FETCH, flags)

    def read(self, key):
        """Without a lock. An absent key reads as empty."""
        record = self.local(key)
        if record and record.is_readable_on(self.pnn):
            return record.value
        return self.fetch(key, WANT_READONLY if record else 0)

    def lock(self, key):
        """Gives the record, owned by this node and under its chain lock, until `unlock`."""
        while True:
            self.tdb.lock(key)
            record = self.local(key)
            if record and record.is_writable_on(self.pnn):
                return record
            self.tdb.unlock(key)
            self.call(key)

    def unlock(self, key):
        self.tdb.unlock(key)

    def write(self, key, value, hint=True):
        """Under `lock`. An empty value deletes."""
        record = self.local(key)._replace(value=value)
        self.put(key, record)
        if hint and not value:
            self.session.ask(Control.SCHEDULE_FOR_DELETION, key_data(self.id, key, record),
                             flags=NOREPLY)

    def store(self, key, value, hint=True):
        """Returns the value before."""
        before = self.lock(key).value
        self.write(key, value, hint)
        self.unlock(key)
        return before

    def delete(self, key, hint=True):
        return self.store(key, b"", hint)

    def store_all(self, values, hint=True):
        for key, value in values.items():
            self.store(key, value, hint)

    def read_all(self, keys):
        return {key: self.read(key) for key in keys}

    def increment(self, key, times=1):
        """Counts in decimal, and returns the last number."""
        for _ in range(times):
            number = int(self.lock(key).value or 0) + 1
            self.write(key, b"%d" % number)
            self.unlock(key)
        return number

    def push(self, key, record, generation=None):
        generation = self.session.generation() if generation is None else generation
        self.session.ask(Control.PUSH_RECORD, push_record(generation, self.id, key, record),
                         BROADCAST_ACTIVE, flags=NOREPLY)

    def vacuum(self, full=False):
        self.session.fetch(Control.DB_VACUUM, struct.pack("I?", self.id, full))

    def traverse(self, empty=None):
        with closing(Traverse(self.session.node, self.id, empty)) as records:
            return list(records)

    # Persistent and replicated databases.

    def sequence_number(self):
        record = self.local(SEQNUM_KEY)
        return struct.unpack("Q", record.value)[0] if record and record.value else 0

    def prepare(self, changes):
        """The payload of a commit that builds on the local file. An empty value deletes."""
        def successor(key, value):
            before = self.local(key)
            return key, Record(before.rsn + 1 if before else 1, self.pnn, 0, value)

        changes = {**changes, SEQNUM_KEY: struct.pack("Q", self.sequence_number() + 1)}
        return rec_buffer(self.id, [successor(*change) for change in changes.items()])

    def commit(self, changes):
        """Without the g_lock. Returns the new sequence number."""
        before, payload = self.sequence_number(), self.prepare(changes)
        while self.session.call(Control.TRANS3_COMMIT, payload).status != 0:
            if (now := self.sequence_number()) != before:
                assert now == before + 1, f"the sequence number went from {before} to {now}"
                break
            time.sleep(0.01)
        return before + 1

    @contextmanager
    def transaction_lock(self):
        name = b"transaction_db_0x%08x\0" % self.id
        self.session.g_lock(name)
        yield
        self.session.g_unlock(name)

    def transaction(self, changes):
        with self.transaction_lock():
            return self.commit(changes)


class Session(Client):
    def __init__(self, node):
        super().__init__(node)
        self.node = node
        self.pnn = self.call(Control.GET_PNN).status
        self.unique_id = random.getrandbits(55)
        self.listen(self.unique_id)
        self.databases = {}

    def attach(self, name, kind=VOLATILE, seqnum=False):
        if name not in self.databases:
            self.databases[name] = Database(self, name, kind, seqnum)
        return self.databases[name]

    def exists(self, pnn, pid, unique_id):
        return self.reply(self.process_exists(pnn, pid, unique_id)).status == 0

    def g_lock(self, name):
        """The record names its holder, and is taken from one that is reported dead."""
        locks = self.attach("g_lock.tdb")
        while True:
            holder = locks.lock(name).value
            free = not holder or not self.exists(*struct.unpack("IiQ", holder))
            if free:
                locks.write(name, struct.pack("IiQ", self.pnn, os.getpid(), self.unique_id))
            locks.unlock(name)
            if free:
                return
            time.sleep(0.005)

    def g_unlock(self, name):
        self.attach("g_lock.tdb").delete(name)
