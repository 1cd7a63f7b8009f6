"""What users do by themselves, through `run`."""
import os
import socket

from tests.support.database import MIGRATED_WITH_DATA, RECORD_PERSISTENT, Record
from tools.cluster import wait_for

listeners = []


def listen_like_the_main_smbd(session):
    listeners.append(socket.create_server(f"{session.node.socket}.{os.getpid()}",
                                          family=socket.AF_UNIX))


def wait_reported_dead(session, *identity):
    wait_for("a process to be reported dead", lambda: not session.exists(*identity))


def keep_taking(db, keys, stop_file):
    while not stop_file.exists():
        for key in keys:
            db.lock(key)
            db.unlock(key)


def read_until(db, key, last):
    """Gives the numbers in the order in which they have been read."""
    seen = [0]
    while seen[-1] < last:
        if (number := int(db.read(key))) != seen[-1]:
            seen.append(number)
    return seen


def store_and_push(db, key, value, flags=RECORD_PERSISTENT, generation=None):
    """The first steps of smbd's durable store. Returns what it has pushed."""
    before = db.lock(key)
    pushed = Record(before.rsn, db.pnn, before.flags | flags | MIGRATED_WITH_DATA, value)
    db.put(key, pushed._replace(rsn=before.rsn + 1))
    db.push(key, pushed, generation)
    db.unlock(key)
    return pushed
