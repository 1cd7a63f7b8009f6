"""Numbered messages between nodes, without pause, of which none may be lost, repeated or late."""
import itertools
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.protocol import Client
from tools.cluster import wait_for

SIZES = [0, 40, 3000, 8, 70000, 500, 16]
WINDOW = 70


def payload(number):
    return struct.pack("Q", number) + bytes([number % 251]) * SIZES[number % len(SIZES)]


class Stream:
    def __init__(self, source, sink, threads):
        self.srvid = 0xAE << 56 | 0x100 | source.pnn
        self.pnn = sink.pnn
        self.sender, self.listener = Client(source), Client(sink).listen(self.srvid)
        self.received = 0
        self.ending = False
        self.window = threading.Semaphore(WINDOW)
        self.sending, self.checking = threads.submit(self.send), threads.submit(self.check)

    def send(self):
        for number in itertools.count():
            while not self.window.acquire(timeout=0.1) and not self.ending:
                pass
            if self.ending:
                self.sender.tell(self.pnn, self.srvid)
                return number
            self.sender.tell(self.pnn, self.srvid, payload(number))

    def check(self):
        while data := self.listener.receive().data:
            assert data == payload(self.received), f"message {self.received} is another"
            self.received += 1
            self.window.release()

    def has_passed(self, mark):
        if self.checking.done():
            self.checking.result()
        return self.received > mark


class Flood:
    """As a context, between each two of `nodes`. Its end checks that all has arrived."""

    def __init__(self, nodes):
        pairs = list(itertools.permutations(nodes, 2))
        self.threads = ThreadPoolExecutor(2 * len(pairs))
        self.streams = [Stream(source, sink, self.threads) for source, sink in pairs]

    def __enter__(self):
        try:
            self.wait_progress()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def wait_progress(self):
        """Until messages that have not been sent yet have arrived everywhere."""
        marks = [stream.received + WINDOW for stream in self.streams]
        wait_for("the flood", lambda: all(map(Stream.has_passed, self.streams, marks)))

    def __exit__(self, kind, *_):
        for stream in self.streams:
            stream.ending = True
        for stream in self.streams if kind is None else []:
            stream.checking.result()
            assert stream.sending.result() == stream.received
        self.threads.shutdown()
        for stream in self.streams:
            stream.sender.close()
            stream.listener.close()
