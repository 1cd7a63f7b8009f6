"""What the tests of event scripts share, and a client of the event socket."""
import socket
import struct
from collections import namedtuple

import pytest

from tests.support.protocol import Framed, counted
from tests.support.tenant import process_state
from tools.cluster import wait_for

RUN, STATUS, SCRIPT = 1, 2, 3
KEEP_GOING = 1

both_servers = pytest.mark.parametrize("server", ["ours", "stock"])

Script = namedtuple("Script", "name result output")
Status = namedtuple("Status", "summary scripts")

# Shell code that leaves the pid of a child in the file `hanging`, and waits for it.
HANG = 'sleep 600 & echo $! >>"$CTDB_BASE/hanging"; wait'


def until(name):
    """Shell code that waits for a file in the node's directory."""
    return f'until [ -e "$CTDB_BASE/{name}" ] || [ ! -d "$CTDB_BASE" ]; do sleep 0.01; done'


def lines(node, name):
    path = node.base / name
    return path.read_text().splitlines() if path.exists() else []


def wait_lines(node, name, count=1):
    wait_for(f"{count} lines in {name}", lambda: len(lines(node, name)) >= count)
    return lines(node, name)


def wait_hanging(node, count=1):
    return int(wait_lines(node, "hanging", count)[count - 1])


def wait_dead(pid):
    wait_for(f"process {pid} to end", lambda: process_state(pid) in (None, "Z"))


def wait_logged(node, text):
    wait_for(f'"{text}" in the log', lambda: text in node.log())


def request(command, *fields, reqid=7, version=1):
    body = b"".join(counted(field.encode() + b"\0") if isinstance(field, str)
                    else struct.pack("I", field) for field in fields)
    return struct.pack("4I", 16 + len(body), version, reqid, command) + body


def result_of(reply):
    return struct.unpack_from("i", reply, 16)[0]


def status_of(reply):
    """A Status, or the errno."""
    rest = reply[28:]

    def take(size):
        nonlocal rest
        taken, rest = rest[:size], rest[size:]
        return taken

    def text():
        return take(*struct.unpack("I", take(4)))[:-1].decode(errors="replace")

    if result_of(reply) != 0:
        return result_of(reply)
    summary, count = struct.unpack_from("ii", reply, 20)
    scripts = [Script(text(), *struct.unpack("32xi", take(36)), text()) for _ in range(count)]
    assert not rest
    return Status(summary, scripts)


class EventClient(Framed):
    """Its events are of the component `test`, which the daemon never runs by itself."""

    def __init__(self, node):
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(node.base / "run/eventd.socket"))
        super().__init__(sock)

    def call(self, *args):
        self.send(request(*args))
        return self.read_raw()

    def result(self):
        return result_of(self.read_raw())

    def begin(self, event, args="", timeout_s=60, flags=0, component="test"):
        self.send(request(RUN, component, event, args, timeout_s, flags))
        return self

    def run(self, *args, **kwargs):
        return self.begin(*args, **kwargs).result()

    def status(self, event, component="test"):
        return status_of(self.call(STATUS, component, event))

    def switch(self, script, enable, component="test"):
        return result_of(self.call(SCRIPT, component, script, enable))
