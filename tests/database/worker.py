"""One client of a load run. It notes each step in a diary, which outlives it."""
import itertools
import json
import os
import random
import time
from contextlib import suppress

from tests.database.history import Commit, Hold, commit_key
from tests.support.database import PERSISTENT, u32
from tests.support.protocol import Control, Refused

# The few are fought over. The many rest on one node for long enough to be vacuumed or orphaned.
HOT_KEYS = [f"hot {number}" for number in range(4)]
COLD_KEYS = [f"cold {number}" for number in range(300)]
VOLATILE_NAME, PERSISTENT_NAME = "load.tdb", "ledger.tdb"


class Worker:
    def __init__(self, session, diary):
        self.session = session
        self.diary = os.open(diary, os.O_WRONLY | os.O_APPEND)
        self.values = (f"{diary.name}.{number}" for number in itertools.count())
        self.records = self.attach(VOLATILE_NAME)
        session.fetch(Control.SET_DB_READONLY, u32(self.records.id))
        self.ledger = self.attach(PERSISTENT_NAME, PERSISTENT)
        self.attach("g_lock.tdb")

    def attach(self, *args):
        """A node refuses while it is out of the cluster."""
        while True:
            with suppress(Refused):
                return self.session.attach(*args)
            time.sleep(0.05)

    def note(self, *fields):
        os.write(self.diary, json.dumps([time.monotonic(), *fields]).encode() + b"\n")

    def change(self, key, value, hint=True):
        read = self.records.lock(key.encode()).value.decode()
        self.note("locked", key, read, value)
        self.records.write(key.encode(), value.encode(), hint)
        self.note("written")
        self.records.unlock(key.encode())

    def commit(self):
        value = next(self.values)
        with self.ledger.transaction_lock():
            key = commit_key(self.ledger.sequence_number() + 1)
            self.note("committed", self.ledger.commit({key: value.encode()}), value)

    def step(self, rng):
        key, luck = rng.choice(rng.choice([HOT_KEYS, COLD_KEYS])), rng.random()
        if luck < 0.6:
            self.change(key, next(self.values) + "." * rng.randrange(100))
        elif luck < 0.85:
            self.change(key, "", hint=rng.random() < 0.8)
        elif luck < 0.92:
            self.records.read(key.encode())
        elif luck < 0.96:
            self.session.call(Control.DB_VACUUM, u32(self.records.id) + bytes([luck < 0.925]))
        else:
            self.commit()


def work(session, diary, seed, stop_file):
    worker, rng = Worker(session, diary), random.Random(seed)
    while not stop_file.exists():
        worker.step(rng)
        time.sleep(rng.random() * 0.002)


def visit_all(session, diary):
    """Brings the last writes to light, and lets the last commits settle."""
    worker = Worker(session, diary)
    for key in HOT_KEYS + COLD_KEYS:
        worker.change(key, next(worker.values))
    worker.commit()


def read_diary(diary, pnn, history):
    """Adds to the history, and returns the time of the last entry."""
    moment = 0
    for line in diary.read_text().split("\n")[:-1]:
        moment, what, *details = json.loads(line)
        if what == "locked":
            history.holds.append(Hold(moment, None, pnn, *details))
        elif what == "written":
            history.holds[-1] = history.holds[-1]._replace(end=moment)
        else:
            history.commits.append(Commit(details[0], details[1].encode()))
    return moment
