"""A node's processes die or hang."""
import os
import signal
import time

import pytest

from tests.support.clusters import BOTH_LINKS
from tests.support.scene import GUARD, Witness, children

ARBITERS = pytest.mark.parametrize("arbiter", ["majority", "lock"])
ROLES = pytest.mark.parametrize("role", ["follower", "leader"])

# Longer than any test waits, so that only the guard's word can bring the next view.
FOR_EVER_S = 600


def kill_daemon_and_bring_it_back(scene, role):
    victim, others = scene.cast(role)
    witness = Witness(scene, min(others))
    scene[victim].send_signal(signal.SIGKILL)
    scene.tenants[victim].wait_killed(silent_since=witness.wait_new_view())
    view = scene.wait_view(others)
    assert view.generation > scene.first_view.generation and view.leader == witness.leader
    assert role == "leader" or view.leader == scene.first_view.leader
    assert "its daemon has ended" in scene.reason(min(others), about=victim)

    scene[victim].wait()
    scene.launch(victim)
    assert scene.assert_whole_again(others).leader == view.leader


@ARBITERS
@ROLES
def test_killed_daemon_is_replaced_without_waiting_for_its_lease(make_scene, role, arbiter):
    kill_daemon_and_bring_it_back(make_scene(timeout_s=FOR_EVER_S).start(), role)


@pytest.mark.parametrize("links", BOTH_LINKS[1:])
def test_killed_daemon_on_rdma(make_scene):
    kill_daemon_and_bring_it_back(make_scene(timeout_s=FOR_EVER_S).start(), "leader")


@pytest.mark.parametrize("arbiter", ["command", "command-with-note"])
def test_lock_command_ends_with_its_killed_daemon(make_scene):
    kill_daemon_and_bring_it_back(make_scene().start(), "leader")


@ARBITERS
@ROLES
def test_all_processes_of_a_node_are_killed(make_scene, role, arbiter):
    scene = make_scene().start()
    victim, others = scene.cast(role)
    scene[victim].send_signal(signal.SIGSTOP)
    for pid in [*children(scene[victim].process.pid).values(), scene.tenants[victim].pid]:
        os.kill(pid, signal.SIGKILL)
    scene[victim].kill()

    scene.wait_view(others)
    assert "it does not answer" in scene.reason(min(others), about=victim)
    scene.launch(victim)
    scene.assert_whole_again(others)


@pytest.mark.parametrize("arbiter", ["majority", "lock", "command-with-note"])
def test_hung_leader_is_fenced_and_replaced(make_scene):
    scene = make_scene().start()
    victim, others = scene.cast("leader")
    witness = Witness(scene, min(others))
    scene[victim].send_signal(signal.SIGSTOP)
    went_on = witness.wait_new_view()
    assert scene.wait_view(others).leader == witness.leader
    scene.tenants[victim].wait_paused()

    scene[victim].send_signal(signal.SIGCONT)
    scene.tenants[victim].wait_killed(silent_since=went_on)
    assert scene.assert_whole_again(others).leader == witness.leader


@pytest.mark.parametrize("number, complaint", [
    pytest.param(signal.SIGKILL, "the guard process has died", id="killed"),
    pytest.param(signal.SIGSTOP, "the guard process does not answer", id="stopped")])
def test_daemon_that_loses_its_guard_kills_its_tenants_and_ends(make_scene, number, complaint):
    scene = make_scene().start()
    victim, others = scene.cast("leader")
    witness = Witness(scene, min(others))
    os.kill(scene.child(victim, GUARD), number)
    scene.tenants[victim].wait_killed(silent_since=witness.wait_new_view())
    assert scene[victim].wait() == 1
    assert complaint in scene[victim].log()

    scene.wait_view(others)
    scene.launch(victim)
    scene.assert_whole_again(others)


def test_processes_of_a_killed_daemon_are_dead_once_reported_so(make_scene):
    scene = make_scene(timeout_s=FOR_EVER_S).start()
    victim, others = scene.cast("follower")
    client, tenant = scene.connect(min(others)), scene.tenants[victim]
    assert client.reply(client.process_exists(victim, tenant.pid)).status == 0
    scene[victim].kill()
    assert client.reply(client.process_exists(victim, tenant.pid)).status == -1
    tenant.wait_killed(silent_since=time.monotonic())
