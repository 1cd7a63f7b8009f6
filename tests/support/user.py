"""A database client (database.py) in a child process, and the proxies that drive it.

    user = make_user(cluster[0])
    db = user.attach("test.tdb")       # db has the methods of Database, user those of Session
    db.store(b"key", b"value")
    pending = db.begin.lock(b"key")    # Any method, without waiting; one at a time for a user
    pending.is_done(), pending.result()

A method raises Disconnected if the daemon has closed the socket, and Killed if the child is dead.
"""
import pickle
import select
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import reduce
from types import SimpleNamespace

from tests.support.database import VOLATILE, Session
from tests.support.tenant import process_state
from tools.cluster import PATIENCE_S, TOP, wait_for


class Ended(Exception):
    pass


class Disconnected(Ended):
    pass


class Killed(Ended):
    pass


class Pending:
    def __init__(self, user, what):
        self.user = user
        self.what = what

    def is_done(self, within_s=0):
        return bool(select.select([self.user.process.stdout], [], [], within_s)[0])

    def result(self):
        if not self.is_done(PATIENCE_S):
            raise TimeoutError(f"waited {PATIENCE_S} s for {self.what}")
        self.user.pending = None
        try:
            outcome, value = pickle.load(self.user.process.stdout)
        except EOFError:
            raise Killed(f"{self.what}: status {self.user.process.wait()}") from None
        if outcome != "returned":
            raise (Disconnected if outcome == "disconnected" else AssertionError)(value)
        return value


class Proxy:
    """Stands for a method in the child, or for an object that has some."""

    def __init__(self, user, database, path=(), waits=True):
        self._user, self._database, self._path, self._waits = user, database, path, waits

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "begin":
            return Proxy(self._user, self._database, self._path, waits=False)
        return Proxy(self._user, self._database, (*self._path, name), self._waits)

    def __call__(self, *args, **kwargs):
        pending = self._user.request(self._database, self._path, args, kwargs)
        return pending.result() if self._waits else pending


class User(Proxy):
    def __init__(self, node):
        super().__init__(self, None)
        self.node = node
        self.pnn = node.pnn
        self.pending = None
        self.process = subprocess.Popen(
            [sys.executable, "-Sm", __name__, node.socket], cwd=TOP,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid

    def request(self, database, path, args, kwargs):
        assert self.pending is None, f"{self.pending.what} is still pending"
        what = f"{'.'.join(path)} on node {self.pnn}"
        try:
            pickle.dump((database, path, args, kwargs), self.process.stdin)
            self.process.stdin.flush()
        except BrokenPipeError:
            raise Killed(f"{what}: status {self.process.wait()}") from None
        self.pending = Pending(self, what)
        return self.pending

    def attach(self, name, kind=VOLATILE, seqnum=False):
        """The proxy also has `id`, `path`, `flags`, `pnn` and `user`."""
        database = Proxy(self, name)
        vars(database).update(self.run(describe, name, kind, seqnum), user=self, pnn=self.pnn)
        return database

    def identity(self):
        """The arguments of `exists`."""
        return self.pnn, self.pid, self.run(getattr, "unique_id")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.process.stdout.close()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def is_alive(self):
        return self.process.poll() is None

    def is_connected(self):
        try:
            self.sync()
        except Ended:
            return False
        return True

    def wait_paused(self):
        wait_for(f"a user of node {self.pnn} to be paused", lambda: process_state(self.pid) == "T")

    def wait_killed(self):
        wait_for(f"a user of node {self.pnn} to be killed", lambda: not self.is_alive())
        assert self.process.returncode == -signal.SIGKILL


def describe(session, *args):
    database = session.attach(*args)
    return {"id": database.id, "path": database.path, "flags": database.flags}


def carry_out(session, database, path, args, kwargs):
    """`run` is a method of every proxy: it calls a module's function with the object."""
    target = session if database is None else session.databases[database]
    if path == ("run",):
        return args[0](target, *args[1:], **kwargs)
    return reduce(getattr, path, target)(*args, **kwargs)


def serve(socket_path):
    session = None
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        try:
            session = session or Session(SimpleNamespace(socket=socket_path))
            answer = "returned", carry_out(session, *request)
        except (EOFError, ConnectionError):
            answer = "disconnected", traceback.format_exc()
        except Exception:
            answer = "failed", traceback.format_exc()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
