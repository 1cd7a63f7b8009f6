"""The harness on its own connections."""
import re
import signal
import socket
import subprocess

import pytest

from tests.harness.checks import ENDLESS, assert_clean, assert_fault, wait_flooding
from tools.cluster import loopback_addresses, wait_for


@pytest.mark.parametrize("size, low, high, count", [
    ("0", 0, 0, 5000), ("64", 64, 64, 20000), ("0-64K", 0, 65536, 3000), ("16M", 2**24, 2**24, 2)])
def test_all_to_all(harnesses, size, low, high, count):
    started = harnesses.direct(loopback_addresses(3), "--json", "--size", size, "--pings=2",
                               "--count", count, "--timeout=60")
    for report in assert_clean(started, 2 + count):
        assert (report["via"], report["per_message"]) == ("tcp", None)
        assert report["size"] == {"min": low, "max": high}
        for peer in report["peers"]:
            assert low * (2 + count) <= peer["sent"]["bytes"] <= high * (2 + count)
            assert (peer["round_trips"]["count"], peer["flood"]["messages"]) == (2, count)


def test_figures_are_consistent(harnesses):
    started = harnesses.direct(loopback_addresses(2), "--json", "--pings=200", "--duration=0.3")
    peer = assert_clean(started)[0]["peers"][0]
    times = [peer["round_trips"][f"{key}_us"] for key in ("min", "p50", "p90", "p99", "max")]
    flood = peer["flood"]
    assert 0 < times[0] < times[-1] and times == sorted(times)
    assert flood["seconds"] >= 0.3 and flood["messages"] == peer["sent"]["messages"] - 200
    assert flood["messages_per_s"] == pytest.approx(flood["messages"] / flood["seconds"])
    assert flood["bytes_per_s"] == pytest.approx(64 * flood["messages_per_s"])


def test_table_and_nodes_file(harnesses, tmp_path):
    first, deleted, second = loopback_addresses(3)
    (tmp_path / "nodes").write_text(f"{first}\n#{deleted}\n{second}\n")
    both = [harnesses.start("--nodes", tmp_path / "nodes", "--address", address, "--quiet",
                            "--pings=0", "--count=70") for address in (first, second)]
    harnesses.check()
    title, heading, row = both[0].output().splitlines()
    assert title == f"From {first} via tcp, messages of 64 bytes"
    assert heading.split()[:3] == ["peer", "sent", "received"]
    assert re.fullmatch(rf"{second} +70 +70( +-){{4}} +\d+ +[\d.]+  ok", row)
    assert both[0].messages() == ""


@pytest.mark.parametrize("order", [1, -1], ids=["dialler first", "listener first"])
def test_any_order_and_different_options(harnesses, order):
    addresses = loopback_addresses(2)[::order]
    early = harnesses.start("--json", "--address", addresses[0], "--size=1-9K", "--pings=0",
                            "--count=300", *addresses)
    wait_for("a second of waiting",
             lambda: early.messages().count(f"waiting for {addresses[1]}") > 1)
    late = harnesses.start("--json", "--address", addresses[1], "--size=7", "--pings=5",
                           "--count=0", *reversed(addresses))
    peer = assert_clean([early, late])[0]["peers"][0]
    assert (peer["sent"]["messages"], peer["received"]) == (300, {"messages": 5, "bytes": 35})


@pytest.mark.root
def test_ipv6(harnesses):
    """In a network namespace, since loopback has a single IPv6 address."""
    subprocess.run(["unshare", "--net", "sh", "-ec", """
        ip link set lo up
        ip address add fd00::1 dev lo nodad
        ip address add fd00::2 dev lo nodad
        "$0" --address fd00::1 --count 100 fd00::1 fd00::2 &
        "$0" --address fd00::2 --count 100 fd00::1 fd00::2
        wait $!""", harnesses.program], check=True)


def test_missing_peer_is_named_and_the_others_are_tested(harnesses):
    *present, absent = addresses = loopback_addresses(3)
    patient = harnesses.start("--json", "--count=50", "--address", present[0], *present)
    wait_for("it to listen", patient.messages)
    hasty = harnesses.start("--json", "--count=50", "--wait=3", "--address", present[1],
                            *addresses)
    assert "within 3 s (Connection refused)" in assert_fault(hasty, absent, "missing")
    assert patient.wait() == 0
    assert patient.report()["peers"][0]["flood"]["messages"] == 50


def test_a_stranger_is_refused(harnesses):
    stranger, here, expected = loopback_addresses(3)
    waiting = harnesses.start("--address", here, "--json", "--count=1", here, expected)
    wait_for("it to listen", waiting.messages)
    with socket.create_connection((here, 4380), 60, (stranger, 0)) as connection:
        assert connection.recv(100) == b""
    assert_clean([waiting,
                  harnesses.start("--address", expected, "--json", "--count=1", here, expected)])


@pytest.mark.parametrize("number, result", [
    (signal.SIGKILL, "closed"), (signal.SIGSTOP, "silent"), (signal.SIGINT, "interrupted")])
def test_a_peer_that_ends_or_hangs(harnesses, number, result):
    addresses = loopback_addresses(2)
    survivor, victim = harnesses.direct(addresses, *ENDLESS, "--timeout=3")
    wait_flooding(survivor, victim)
    victim.process.send_signal(number)
    assert_fault(survivor, addresses[1], result)
    if number == signal.SIGINT:
        assert_fault(victim, addresses[0], result)


def test_a_taken_port(harnesses):
    addresses = loopback_addresses(2)
    with socket.create_server((addresses[0], 4380)):
        harness = harnesses.start("--address", addresses[0], *addresses)
        assert harness.wait() == 2
    assert f"{addresses[0]}:4380: Address already in use" in harness.messages()


@pytest.mark.parametrize("args, complaint", [
    ("", "at least two hosts"),
    ("--frobnicate", "--frobnicate: unknown option"),
    ("--via udp", "--via takes tcp|ib|daemon"),
    ("--size 9-8", "--size takes"),
    ("--size 4096M", "--size takes"),
    ("--size 1G", "--size takes"),
    ("--size 17M", "at most 16777216 bytes"),
    ("--via daemon --size 16M", "at most 16777152 bytes"),
    ("--count -1", "--count takes"),
    ("--duration nan", "--duration takes"),
    ("--port 0", "--port takes"),
    ("--timeout 0.5", "at least 1"),
    ("localhost 127.9.0.1", "not an IP address"),
    ("127.9.0.1 127.9.0.1", "named twice"),
    ("127.9.0.1 ::1", "all IPv4 or all IPv6"),
    ("127.9.0.1 127.9.0.2", "choose with --address"),
    ("--address 127.9.0.3 127.9.0.1 127.9.0.2", "not among the hosts"),
])
def test_wrong_usage(harnesses, args, complaint):
    harness = harnesses.start(*args.split())
    assert harness.wait() == 2
    assert complaint in harness.messages()
