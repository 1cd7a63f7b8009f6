"""Stands between a client and a node's socket, so that a test can meddle with its controls."""
import socket
import struct
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress

from tests.support.protocol import REPLY_CONTROL, REQ_CONTROL, Framed, packet

STAND_IN = """
import socket, sys
socket.socket(fileno=int(sys.argv[1])).connect(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def connection_of_a_child(node):
    """The guard goes by the process that connects, which must not be pytest."""
    sock = socket.socket(socket.AF_UNIX)
    with subprocess.Popen([sys.executable, "-Sc", STAND_IN, str(sock.fileno()), node.socket],
                          pass_fds=[sock.fileno()], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child, closing(Framed(sock)) as framed:
        child.stdout.readline()
        yield framed


class HangUp(Exception):
    pass


class Relay:
    """Serves one client. `meddle(opcode)` sees each control before the daemon does.

    It returns None to pass the control on, or (status, data, text) to answer in the daemon's
    place, or raises HangUp.
    """

    def __init__(self, node, meddle):
        self.path = node.socket.with_name("relay")
        self.node = node
        self.meddle = meddle
        self.writing = threading.Lock()

    def ctdb(self, *args):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.path))
            listener.listen()
            thread = threading.Thread(target=self.serve, args=[listener], daemon=True)
            thread.start()
            self.node.env["CTDB_SOCKET"] = str(self.path)
            try:
                return self.node.ctdb(*args)
            finally:
                del self.node.env["CTDB_SOCKET"]
                self.path.unlink()
                thread.join()

    def serve(self, listener):
        with closing(Framed(listener.accept()[0])) as client:
            with connection_of_a_child(self.node) as daemon:
                self.join(client, daemon)

    def join(self, client, daemon):
        answers = threading.Thread(target=self.pass_answers, args=[daemon, client], daemon=True)
        answers.start()
        with suppress(EOFError, ConnectionError, HangUp):
            while True:
                self.pass_request(client, daemon)
        daemon.sock.shutdown(socket.SHUT_RDWR)
        answers.join()

    def pass_request(self, client, daemon):
        raw = client.read_raw()
        operation, reqid, opcode = struct.unpack_from("=16xI8xII", raw)
        answer = self.meddle(opcode) if operation == REQ_CONTROL else None
        if answer is None:
            daemon.send(raw)
            return
        status, data, text = answer
        with self.writing:
            client.send(packet(REPLY_CONTROL, struct.pack("iII", status, len(data), len(text))
                               + data + text, reqid=reqid))

    def pass_answers(self, daemon, client):
        with suppress(EOFError, ConnectionError):
            while True:
                raw = daemon.read_raw()
                with self.writing:
                    client.send(raw)
        with suppress(OSError):
            client.sock.shutdown(socket.SHUT_RDWR)
