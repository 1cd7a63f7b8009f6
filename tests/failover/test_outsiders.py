"""Nodes that are out of the cluster, or lost to it, hold nobody up and get nothing done."""
import signal

import pytest

from tests.support.protocol import BROADCAST_ACTIVE, CURRENT, MIB, Control
from tools.cluster import wait_for


def paused_alone(make_scene):
    """Node 2 of three, without a lease since the daemons of the others hang."""
    scene = make_scene()
    scene.start()
    for pnn in (0, 1):
        scene[pnn].send_signal(signal.SIGSTOP)
    scene.tenants[2].wait_paused()
    return scene


def test_control_for_a_lost_member_fails_even_behind_a_full_lane(make_scene):
    scene = paused_alone(make_scene)
    flooder, asker = scene.connect(2), scene.connect(2)
    flooder.tell(0, 1, bytes(3 * MIB))
    flooder.sync()
    assert asker.call(Control.PING, dest=0).status == -1


def test_broadcast_to_the_active_nodes_outlasts_a_pause(make_scene):
    scene = paused_alone(make_scene)
    client = scene.connect(2).listen(1)
    client.tell(BROADCAST_ACTIVE, 1, b"during the pause")
    client.sync(CURRENT)
    assert client.received() == [(1, b"during the pause")]


def test_stopping_a_paused_node_kills_its_clients_at_once(make_scene):
    scene = paused_alone(make_scene)
    assert scene[2].ctdb("stop").returncode == 0
    wait_for("the exclusion", lambda: "1 client processes were killed" in scene[2].log())


@pytest.mark.parametrize("arbiter", ["majority", pytest.param("command", marks=pytest.mark.root)])
def test_forcing_a_node_that_was_left_out_kills_its_clients(make_scene, arbiter):
    scene = make_scene(wired=arbiter == "command")
    scene.start()
    victim, others = scene.cast("follower")
    if arbiter == "command":
        scene.network.cut(victim)
        scene.wait_reason(victim, "may be stale")
    else:
        scene[victim].send_signal(signal.SIGSTOP)
    scene.wait_view(others)
    for pnn in others:
        scene[pnn].send_signal(signal.SIGSTOP)
    scene[victim].send_signal(signal.SIGCONT)
    wait_for("the override", lambda: scene[victim].ctdb("force-quorum").returncode == 0)
    assert "1 client processes were killed" in scene[victim].log()
    assert "client processes go on" not in scene[victim].log()
