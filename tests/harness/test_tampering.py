"""A relay between two harnesses spoils one message, and both must name what it did."""
import socket
import struct
import threading
from contextlib import suppress

import pytest

from tests.harness.checks import assert_clean, assert_fault
from tools.cluster import PATIENCE_S, loopback_addresses, wait_for

SIZE = 100
PINGS = 10
COUNT = 500
LAST = PINGS + COUNT - 1
RELAY_PORT, LISTENER_PORT = 4381, 4382


def frames(connection):
    with connection.makefile("rb") as stream:
        while len(length := stream.read(4)) == 4:
            yield length + stream.read(struct.unpack("I", length)[0] - 4)


def forward(source, sink, number=None, spoil=None):
    with suppress(ConnectionError):
        incoming = frames(source)
        for frame in incoming:
            chosen = len(frame) == 4 + SIZE and struct.unpack_from("Q", frame, 4) == (number,)
            sink.sendall(spoil(frame, incoming) if chosen else frame)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def run_relayed(harnesses, number, spoil):
    """The dialler's port leads to the relay, which passes it on to the listener's port."""
    addresses = dialler, listener = loopback_addresses(2)
    args = ["--json", "--size", SIZE, "--pings", PINGS, "--count", COUNT, *addresses]
    receiver = harnesses.start("--address", listener, "--port", LISTENER_PORT, *args)
    wait_for("it to listen", receiver.messages)
    with socket.create_server((listener, RELAY_PORT)) as relay:
        relay.settimeout(PATIENCE_S)
        sender = harnesses.start("--address", dialler, "--port", RELAY_PORT, *args)
        with (relay.accept()[0] as near,
              socket.create_connection((listener, LISTENER_PORT), None, (dialler, 0)) as far):
            back = threading.Thread(target=forward, args=(far, near), daemon=True)
            back.start()
            forward(near, far, number, spoil)
            back.join()
    return addresses, sender, receiver


def drop(frame, rest):
    return b""


def repeat(frame, rest):
    return frame * 2


def delay(frame, rest):
    return next(rest) + frame


def flip(frame, rest):
    return frame[:-1] + bytes([frame[-1] ^ 1])


def cut(frame, rest):
    return struct.pack("I", len(frame) - 1) + frame[4:-1]


def test_an_honest_relay_is_clean(harnesses):
    _, *both = run_relayed(harnesses, 50, lambda frame, rest: frame)
    assert_clean(both, PINGS + COUNT)


@pytest.mark.parametrize("spoil, number, result, detail", [
    (drop, 0, "lost", "never arrived"),
    (drop, 50, "lost", "never arrived"),
    (drop, LAST, "lost", "never arrived"),
    (repeat, 50, "duplicated", "arrived twice"),
    (repeat, LAST, "duplicated", "arrived twice"),
    (delay, 50, "reordered", "arrived after message 51"),
    (flip, 3, "damaged", "is wrong at byte 99 of 100"),
    (flip, LAST, "damaged", "is wrong at byte 99 of 100"),
    (cut, 50, "damaged", "has 99 bytes instead of 100"),
])
def test_both_ends_name_the_fault(harnesses, spoil, number, result, detail):
    addresses, sender, receiver = run_relayed(harnesses, number, spoil)
    assert assert_fault(receiver, addresses[0], result) == f"message {number} {detail}"
    assert assert_fault(sender, addresses[1], result) == f"it reports: message {number} {detail}"
