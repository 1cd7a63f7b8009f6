"""The few calls of libtdb that a client needs. Its own Python module has no chain locks."""
import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p

CLEAR_IF_FIRST, NOLOCK, NOSYNC, SEQNUM = 0x1, 0x4, 0x40, 0x80
DISALLOW_NESTING, INCOMPATIBLE_HASH, MUTEX_LOCKING = 0x400, 0x800, 0x1000
REPLACE = 1


class Given(ctypes.Structure):
    _fields_ = [("pointer", c_char_p), ("size", c_size_t)]


class Lent(ctypes.Structure):
    _fields_ = [("pointer", c_void_p), ("size", c_size_t)]

    def copy(self):
        return ctypes.string_at(self.pointer, self.size)


Parser = ctypes.CFUNCTYPE(c_int, Lent, Lent, c_void_p)
Visitor = ctypes.CFUNCTYPE(c_int, c_void_p, Lent, Lent, c_void_p)

lib = ctypes.CDLL("libtdb.so.1", use_errno=True)
for name, result, *arguments in [
        ("open", c_void_p, c_char_p, c_int, c_int, c_int, c_uint),
        ("close", c_int, c_void_p),
        ("errorstr", c_char_p, c_void_p),
        ("jenkins_hash", c_uint, POINTER(Given)),
        ("hash_size", c_int, c_void_p),
        ("get_seqnum", c_int, c_void_p),
        ("chainlock", c_int, c_void_p, Given),
        ("chainlock_read", c_int, c_void_p, Given),
        ("chainunlock", c_int, c_void_p, Given),
        ("parse_record", c_int, c_void_p, Given, Parser, c_void_p),
        ("traverse_read", c_int, c_void_p, Visitor, c_void_p),
        ("store", c_int, c_void_p, Given, Given, c_int)]:
    getattr(lib, f"tdb_{name}").restype = result
    getattr(lib, f"tdb_{name}").argtypes = arguments


def given(data):
    return Given(data, len(data))


def jenkins_hash(data):
    return lib.tdb_jenkins_hash(given(data))


class Tdb:
    """An existing file, opened for reading and writing."""

    def __init__(self, path, flags):
        self.handle = lib.tdb_open(os.fsencode(path), 0, flags, os.O_RDWR, 0)
        if not self.handle:
            raise OSError(ctypes.get_errno(), "tdb_open failed", str(path))

    def close(self):
        lib.tdb_close(self.handle)

    def check(self, result):
        if result < 0:
            raise OSError(lib.tdb_errorstr(self.handle).decode())

    def hash_size(self):
        return lib.tdb_hash_size(self.handle)

    def seqnum(self):
        return lib.tdb_get_seqnum(self.handle)

    def lock(self, key):
        self.check(lib.tdb_chainlock(self.handle, given(key)))

    def lock_for_reading(self, key):
        self.check(lib.tdb_chainlock_read(self.handle, given(key)))

    def unlock(self, key):
        self.check(lib.tdb_chainunlock(self.handle, given(key)))

    def get(self, key):
        found = []
        parser = Parser(lambda _key, data, _: found.append(data.copy()) or 0)
        lib.tdb_parse_record(self.handle, given(key), parser, None)
        return found[0] if found else None

    def store(self, key, data):
        self.check(lib.tdb_store(self.handle, given(key), given(data), REPLACE))

    def items(self):
        found = []
        visitor = Visitor(lambda _tdb, key, data, _: found.append((key.copy(), data.copy())) or 0)
        self.check(lib.tdb_traverse_read(self.handle, visitor, None))
        return found

    def count(self):
        return lib.tdb_traverse_read(self.handle, Visitor(), None)
