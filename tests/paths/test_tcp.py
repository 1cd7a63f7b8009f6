"""Two networks between two nodes, of which one fails under a checked flood."""
import os
import re
import struct
import time
from pathlib import Path

import pytest

from tests.limits.rig import descriptors
from tests.paths.links import (
    SPARE, add_addresses, assert_undisturbed, lay_spare_network, paths, states, wait_active,
    wait_whole)
from tests.support import releases
from tests.support.commands import output
from tests.support.flood import Flood
from tests.support.network import run
from tests.support.protocol import Control
from tools.cluster import wait_for

pytestmark = pytest.mark.root


@pytest.fixture
def twins(make_wired, brief):
    cluster, network = make_wired(2, timeout=brief)
    add_addresses(cluster, lay_spare_network(network))
    return cluster, network


def start(cluster, connect):
    cluster.start()
    wait_whole(cluster.nodes)
    wait_active(cluster.nodes, 0)
    client = connect(cluster[0])
    return client, client.generation()


FAULTS = {
    "cable": (lambda net: net.cut(1), lambda net: net.heal(1)),
    "one way": (lambda net: net.filter(1, "iifname eth0 drop"), lambda net: net.filter(1)),
    "reset": (lambda net: net.filter(0, "iifname eth0 meta l4proto tcp reject with tcp reset"),
              lambda net: net.filter(0)),
    "interface": (lambda net: net.ip(0, "link set eth0 down"),
                  lambda net: net.ip(0, "link set eth0 up")),
    "address": (lambda net: net.ip(1, "address del 192.0.2.2/24 dev eth0"),
                lambda net: net.ip(1, "address add 192.0.2.2/24 dev eth0")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_traffic_moves_and_moves_back(twins, connect, fault):
    cluster, network = twins
    cause, mend = FAULTS[fault]
    client, generation = start(cluster, connect)
    with Flood(cluster.nodes) as flood:
        cause(network)
        wait_active(cluster.nodes, 1)
        flood.wait_progress()
        assert paths(cluster[0])[0]["LastError"]
        mend(network)
    wait_for("the trial", lambda: states(cluster[0]) == ["on-trial", "active"])
    if fault == "cable":
        with Flood(cluster.nodes) as flood:
            wait_active(cluster.nodes, 0)
            flood.wait_progress()
    assert_undisturbed(cluster, client, generation)


def test_a_path_that_is_merely_full_stays_up(twins, connect):
    cluster, network = twins
    for node in cluster.nodes:
        node.configure({"cluster": {"failure timeout": "10s"}})
    client, generation = start(cluster, connect)
    run(*network.prefix(0), *"tc qdisc add dev eth0 root tbf rate 8mbit burst 64k limit 4m".split())
    reader = connect(cluster[1]).listen(1)
    for _ in range(140):
        client.tell(1, 1, bytes(64 * 1024))
    for _ in range(140):
        reader.receive()
    assert not any("is down" in node.log() for node in cluster.nodes)
    assert_undisturbed(cluster, client, generation)


def test_a_spare_path_is_watched_and_shown(twins, connect):
    cluster, network = twins
    client, generation = start(cluster, connect)
    wait_for("the round trips", lambda: all(path["RoundTripUs"] for path in paths(cluster[0])))
    assert [[path[name] for name in ("Node", "Kind", "Local", "Remote", "State")]
            for path in paths(cluster[1])] == [["0", "tcp", "192.0.2.2", "192.0.2.1", "active"],
                                               ["0", "tcp", SPARE[1], SPARE[0], "standby"]]
    client.tell(1, 1, bytes(1 << 20))
    client.sync(1)
    sent = [int(path["Sent"]) for path in paths(cluster[0])]
    assert sent[0] > 1 << 20 > sent[1] > 0
    assert struct.unpack_from("I", client.fetch(Control.GET_LINKS)) == (1,)

    network.ip("switch", "link set spare1 nomaster")
    wait_for("the loss", lambda: states(cluster[0]) == ["active", "down"])
    assert re.fullmatch(
        r"Node 1 over tcp, 192.0.2.1 to 192.0.2.2: active, round trip [\d.]+ ms\n"
        r"    \d+ bytes sent, \d+ received.*\n"
        r"Node 1 over tcp, 203.0.113.1 to 203.0.113.2: down\n"
        r"    \d+ bytes sent, \d+ received; last error: .+\n", output(cluster[0], "links"))
    assert_undisturbed(cluster, client, generation)


def test_a_cluster_starts_on_its_second_network_and_an_address_may_come_late(twins):
    cluster, network = twins
    network.cut(1)
    cluster.start()
    wait_active(cluster.nodes, 1)
    network.heal(1)

    network.ip(1, f"address del {SPARE[1]}/24 dev eth1")
    cluster[1].kill()
    cluster[1].launch()
    cluster.wait_healthy()
    assert "cannot listen on 203.0.113.2" in paths(cluster[1])[1]["LastError"]
    network.ip(1, f"address add {SPARE[1]}/24 dev eth1")
    wait_whole(cluster.nodes)


def test_a_network_is_added_without_a_restart(twins, connect):
    cluster, _ = twins
    add_addresses(cluster, ["", ""])
    client, generation = start(cluster, connect)
    add_addresses(cluster, SPARE)
    assert cluster[0].ctdb("reloadnodes").returncode == 0
    wait_for("two paths", lambda: states(cluster[1]) == ["active", "standby"])
    assert_undisturbed(cluster, client, generation)


if releases.is_at_hand(releases.WITHOUT_ADDRESSES):
    def test_a_release_with_one_connection_gets_only_one(twins, connect):
        cluster, _ = twins
        cluster[1].ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
        (cluster[1].base / "nodes").write_text("192.0.2.1\n192.0.2.2\n")
        cluster.start()
        client = connect(cluster[0])
        generation = client.generation()
        with Flood(cluster.nodes) as flood:
            flood.wait_progress()
        assert states(cluster[0]) == ["active", "down"] and "Reconnected" not in cluster[1].log()
        assert_undisturbed(cluster, client, generation)


def cpu_s(node):
    fields = Path(f"/proc/{node.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_hundreds_of_flaps_leave_nothing_behind(twins, connect):
    def kill_connection(address):
        """Unless a path is down, which is state 0. Returns whether it has."""
        return all(raw_states()) and run(*network.prefix(0), "ss", "-Ht", "--kill", "state",
                                         "established", "dst", address)

    def raw_states():
        data = client.fetch(Control.GET_LINKS)
        size, = struct.unpack_from("4xI", data)
        return [struct.unpack_from("4xI", data, at)[0] for at in range(8, len(data), size)]

    def holdings():
        return [(descriptors(node), client.counters(node.pnn)["memory_used"])
                for node in cluster.nodes]

    def flap(count):
        with Flood(cluster.nodes):
            for number in range(count):
                address = [cluster[1].address, SPARE[1]][number % 2]
                wait_for("both paths", lambda: kill_connection(address))
        wait_whole(cluster.nodes)

    cluster, network = twins
    client, generation = start(cluster, connect)
    flap(10)
    before = holdings()
    flap(200)
    wait_for("descriptors and memory to be as before", lambda: all(
        now[0] <= then[0] and now[1] <= then[1] + 500_000 for now, then in zip(holdings(), before)))
    assert len(cluster[0].log().splitlines()) < 200

    # A path that refuses at once is where a busy loop would be.
    network.filter(1, "iifname eth1 meta l4proto tcp reject with tcp reset")
    wait_for("the loss", lambda: states(cluster[0]) == ["active", "down"])
    used_s, began = cpu_s(cluster[0]), time.monotonic()
    heartbeats = client.counters()["keepalive_recv"]
    wait_for("four heartbeats", lambda: client.counters()["keepalive_recv"] >= heartbeats + 4)
    assert cpu_s(cluster[0]) - used_s < (time.monotonic() - began) / 4
    assert_undisturbed(cluster, client, generation)
