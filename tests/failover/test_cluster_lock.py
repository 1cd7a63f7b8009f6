"""The cluster lock and its storage fail, or are set up wrongly."""
import os
import signal

import pytest

from tests.support.scene import KEEPER, children, view_of
from tools.cluster import wait_for


@pytest.mark.parametrize("arbiter", ["lock", "command-with-note"])
def test_stale_node_that_starts_first_waits(make_scene):
    scene = make_scene().start()
    scene[0].kill()
    scene.wait_view({1, 2})
    scene[1].kill()
    scene[2].kill()

    scene.launch(0)
    scene.wait_reason(0, "waiting for a node with the latest data")
    scene.holds(lambda: view_of(scene[0]) is None)
    scene.launch(2)
    scene.wait_view({0, 2})


@pytest.mark.parametrize("arbiter", ["lock", "command"])
def test_last_node_serves_alone(make_scene):
    scene = make_scene().start()
    survivor, others = scene.cast("follower")
    for pnn in others:
        scene[pnn].send_signal(signal.SIGKILL)
    for pnn in others:
        scene[pnn].wait()
    scene.wait_view({survivor})
    scene.tenants[survivor].wait_running()


@pytest.mark.parametrize("arbiter", ["lock"])
def test_lock_directory_vanishes_and_returns(make_scene, shared):
    scene = make_scene().start()
    aside = shared.rename(shared.with_name("aside"))
    for pnn, tenant in scene.tenants.items():
        tenant.wait_paused()
        scene.wait_reason(pnn, f"{shared}/lock")
    scene.holds(lambda: not any(map(view_of, scene.cluster.nodes)), timeouts=1)

    aside.rename(shared)
    scene.assert_whole_again(scene.everyone)


@pytest.mark.parametrize("arbiter", ["command"])
def test_killed_lock_command_costs_no_client(make_scene):
    scene = make_scene().start()
    leader, _ = scene.cast("leader")
    (command,) = children(scene.child(leader, KEEPER)).values()
    os.kill(command, signal.SIGKILL)
    wait_for("a new view",
             lambda: scene.wait_view(scene.everyone).generation > scene.first_view.generation)
    assert "so the lock is lost" in scene[leader].log()
    scene.assert_unharmed(scene.everyone)


def test_lock_that_does_not_exclude_is_named(make_scene):
    scene = make_scene(lock="/proc/self/cwd/lock")
    for node in scene.cluster.nodes:
        node.prefix = ["env", "--chdir", str(node.base)]
    scene.launch(*scene.everyone)

    def named():
        return {pnn for pnn in scene.everyone if "lock does not exclude" in scene.reason(pnn)}

    wait_for("all nodes but one to name the fault", lambda: len(named()) == 2)
    refusing = named()
    assert all((scene[pnn].base / "lock").exists() for pnn in scene.everyone)
    scene.wait_view(scene.everyone - refusing)
    assert not any(view_of(scene[pnn]) for pnn in refusing)
