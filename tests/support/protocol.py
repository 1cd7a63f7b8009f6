"""A client of the daemon's socket, written from the protocol and sharing nothing with ours."""
import os
import socket
import struct
from collections import deque, namedtuple
from enum import IntEnum

from tools.cluster import PATIENCE_S, wait_for

MAGIC = 0x43544442
REQ_CALL, REPLY_CALL, REPLY_ERROR = 0, 1, 4
REQ_MESSAGE, REQ_CONTROL, REPLY_CONTROL, REQ_TUNNEL = 5, 7, 8, 10
CURRENT, BROADCAST_ALL, BROADCAST_ACTIVE, BROADCAST_CONNECTED = range(0xF0000001, 0xF0000005)
NOREPLY = 1
SRVID_ALL = 2**64 - 1
SRVID_LEADER = 0xF101 << 48
SRVID_RECONFIGURE = 0xF200 << 48
SRVID_SAMBA_PROCESS = 0xFE << 56 | 2
DISCONNECTED, UNHEALTHY, DISABLED, BANNED, DELETED, STOPPED = 1, 2, 4, 8, 0x10, 0x20
GONE = DISCONNECTED | UNHEALTHY
MIB = 1 << 20

Control = IntEnum("Control", dict(
    ADD_PUBLIC_IP=77, DEL_PUBLIC_IP=78, RELEASE_IP=88, TAKEOVER_IP=89, GET_PUBLIC_IP_INFO=123,
    SET_IFACE_LINK_STATE=125, RELOAD_PUBLIC_IPS=134, IPREALLOCATED=137,
    TCP_CLIENT=44, TCP_REMOVE=46, GET_TCP_TICKLE_LIST=55, SEND_GRATUITOUS_ARP=64,
    TCP_ADD_DELAYED_UPDATE=126, TCP_CLIENT_DISCONNECTED=159, TCP_CLIENT_PASSED=160,
    GET_LINKS=1006, RELOAD_KEYS=1007, GET_KEY_WARNING=1008, GET_METRICS=1009,
    PROCESS_EXISTS=0, STATISTICS=1, PING=3, GETVNNMAP=5, GET_DEBUG=7, SET_DEBUG=8, GET_RECMODE=15,
    STATISTICS_RESET=17, REGISTER_SRVID=23, DEREGISTER_SRVID=24, DUMP_MEMORY=29, GET_PID=30,
    GET_PNN=35, SHUTDOWN=36, SET_TUNABLE=48, GET_TUNABLE=49, LIST_TUNABLES=50,
    GET_ALL_TUNABLES=53, UPTIME=69, GET_PUBLIC_IPS=90, GET_NODEMAP=91, REGISTER_NOTIFY=114,
    DEREGISTER_NOTIFY=115, GET_IFACES=124, GET_STAT_HISTORY=127, GET_RUNSTATE=138,
    GET_NODES_FILE=140, CHECK_PID_SRVID=151, TUNNEL_REGISTER=152, TUNNEL_DEREGISTER=153,
    ECHO_DATA=156, SET_RECMODE=16, RELOAD_NODES_FILE=72, GET_CAPABILITIES=80, GET_RECLOCK_FILE=99,
    STOP_NODE=101, CONTINUE_NODE=102, SET_LMASTERROLE=104, SET_RECMASTERROLE=105,
    SET_BAN_STATE=109, GET_BAN_STATE=110, DISABLE_NODE=157, ENABLE_NODE=158, GET_REASON=1000,
    FORCE_QUORUM=1001, GETDBPATH=4, GET_DBMAP=9, DB_ATTACH=18, TRAVERSE_START=20, GET_DBNAME=25,
    ENABLE_SEQNUM=26, DB_ATTACH_PERSISTENT=61, UPDATE_RECORD=63, WIPE_DATABASE=67,
    TRANS3_COMMIT=119, GET_DB_SEQNUM=120, DB_SET_HEALTHY=121, DB_GET_HEALTH=122,
    SCHEDULE_FOR_DELETION=128, SET_DB_READONLY=129, TRAVERSE_START_EXT=131, GET_DB_STATISTICS=132,
    SET_DB_STICKY=133, DB_DETACH=139, DB_FREEZE=141, DB_THAW=142, DB_TRANSACTION_START=143,
    DB_TRANSACTION_COMMIT=144, DB_PUSH_START=147, DB_PUSH_CONFIRM=148, DB_OPEN_FLAGS=149,
    DB_ATTACH_REPLICATED=150, GET_LOCKS=1003, GET_HISTORY=1004, GET_SETTINGS=1005,
    DB_VACUUM=155, PUSH_RECORD=162,
    GET_SCRIPT_STATUS=1002))

Header = namedtuple("Header", "length magic version generation operation destnode srcnode reqid")
Reply = namedtuple("Reply", "status data error")
Message = namedtuple("Message", "srvid data")


class Refused(AssertionError):
    pass


def packet(operation, body, dest=CURRENT, reqid=0, magic=MAGIC, version=1):
    return struct.pack("8I", 32 + len(body), magic, version, 0, operation, dest, 0, reqid) + body


def message(dest, srvid, data=b""):
    return packet(REQ_MESSAGE, struct.pack("=QI", srvid, len(data)) + data, dest)


def control(opcode, data=b"", dest=CURRENT, srvid=0, flags=0, reqid=0):
    body = struct.pack("=IIQIII", opcode, 0, srvid, 0, flags, len(data)) + data
    return packet(REQ_CONTROL, body, dest, reqid)


def counted(data):
    return struct.pack("I", len(data)) + data


def tunable(name, value=None):
    return (b"" if value is None else struct.pack("I", value)) + counted(name.encode() + b"\0")


def node_entry(pnn, flags, address):
    return struct.pack("IIH", pnn, flags, socket.AF_INET) + struct.pack(
        "!H4s20x", 4379, socket.inet_aton(address))


class Framed:
    """A stream of packets that each begin with their length."""

    def __init__(self, sock):
        self.sock = sock
        self.sock.settimeout(PATIENCE_S)
        self.file = sock.makefile("rb")

    def close(self):
        self.file.close()
        self.sock.close()

    def send(self, data):
        self.sock.sendall(data)

    def read_raw(self):
        head = self.file.read(4)
        rest = head and self.file.read(struct.unpack("I", head)[0] - 4)
        if not head or len(rest) + 4 < struct.unpack("I", head)[0]:
            raise EOFError
        return head + rest

    def wait_closed(self):
        """Returns the packets that came before the end."""
        packets = []
        try:
            while True:
                packets.append(self.read_raw())
        except (EOFError, ConnectionResetError):
            return packets


class Client(Framed):
    def __init__(self, node):
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(node.socket))
        super().__init__(sock)
        self.last_reqid = 0
        self.replies = {}
        self.inbox = deque()

    def read(self):
        raw = self.read_raw()
        header = Header(*struct.unpack_from("8I", raw))
        assert (header.magic, header.version, header.length % 8) == (MAGIC, 1, 0)
        return header, raw[32:]

    def pump(self):
        header, body = self.read()
        if header.operation == REPLY_CONTROL:
            status, size, error_size = struct.unpack_from("iII", body)
            assert header.reqid not in self.replies
            self.replies[header.reqid] = Reply(status, body[12:12 + size],
                                               body[12 + size:12 + size + error_size].decode())
        elif header.operation in (REPLY_CALL, REPLY_ERROR):
            status, size = struct.unpack_from("iI", body)
            data = body[8:8 + size]
            assert header.reqid not in self.replies
            self.replies[header.reqid] = (
                Reply(status, data, "") if header.operation == REPLY_CALL
                else Reply(status, b"", data.rstrip(b"\0").decode()))
        else:
            assert header.operation == REQ_MESSAGE
            srvid, size = struct.unpack_from("=QI", body)
            self.inbox.append(Message(srvid, body[12:12 + size]))

    def ask(self, opcode, data=b"", dest=CURRENT, srvid=0, flags=0):
        self.last_reqid += 1
        self.send(control(opcode, data, dest, srvid, flags, self.last_reqid))
        return self.last_reqid

    def reply(self, reqid):
        while reqid not in self.replies:
            self.pump()
        return self.replies.pop(reqid)

    def call(self, *args, **kwargs):
        return self.reply(self.ask(*args, **kwargs))

    def fetch(self, *args, **kwargs):
        """The data of a control that must succeed."""
        reply = self.call(*args, **kwargs)
        if reply.status != 0:
            raise Refused(reply)
        return reply.data

    def listen(self, *srvids):
        for srvid in srvids:
            self.fetch(Control.REGISTER_SRVID, srvid=srvid)
        return self

    def tell(self, dest, srvid, data=b""):
        self.send(message(dest, srvid, data))

    def receive(self):
        while not self.inbox:
            self.pump()
        return self.inbox.popleft()

    def sync(self, *pnns):
        """Returns once all that this client has sent to those nodes has taken effect."""
        for pnn in pnns or [CURRENT]:
            assert self.call(Control.PING, dest=pnn).status >= 0

    def received(self):
        """All messages that the daemon has taken for this client so far."""
        self.sync()
        messages = list(self.inbox)
        self.inbox.clear()
        return messages

    def flags(self, dest=CURRENT):
        data = self.fetch(Control.GET_NODEMAP, dest=dest)
        return [flags for _, flags in struct.iter_unpack("II28x", data[4:])]

    def generation(self):
        return struct.unpack_from("I", self.fetch(Control.GETVNNMAP))[0]

    def tune(self, name, value, *pnns):
        for pnn in pnns or [CURRENT]:
            self.fetch(Control.SET_TUNABLE, tunable(name, value), pnn)

    def wait_flags(self, flags):
        """Until a view has formed in which the nodes have these flags."""
        wait_for(f"the flags {flags}", lambda: self.flags() == flags and self.generation() > 1)

    def counters(self, dest=CURRENT):
        return parse_counters(self.fetch(Control.STATISTICS, dest=dest))

    def process_exists(self, dest, pid=None, srvid=None):
        """Sends the question, and returns its reqid."""
        data = struct.pack("i", os.getpid() if pid is None else pid)
        if srvid is None:
            return self.ask(Control.PROCESS_EXISTS, data, dest)
        return self.ask(Control.CHECK_PID_SRVID, data + struct.pack("Q", srvid), dest)


def parse_counters(data):
    offsets = dict(num_clients=0, client_sent=12, client_recv=16, node_sent=20, node_recv=24,
                   keepalive_sent=28, keepalive_recv=32, node_message=56, node_control=60,
                   node_reply=64, client_message=76, client_control=80, control_timeouts=92,
                   client_call=72, total_calls=280, pending_calls=284, memory_used=296,
                   num_recoveries=440, started=448)
    assert len(data) == 488
    return {name: struct.unpack_from("I", data, at)[0] for name, at in offsets.items()}
