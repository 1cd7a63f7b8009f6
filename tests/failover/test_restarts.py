"""Nodes come back, with or without what they had on disk."""
import pytest

from tests.support.scene import Witness, view_of

RESTARTS = 50


def state_directory(node):
    return node.base / "var/state"


def wipe(node):
    for path in state_directory(node).iterdir():
        path.unlink()


@pytest.mark.parametrize("arbiter", ["lock"])
def test_two_of_three_nodes_restart_in_turn(make_scene):
    scene = make_scene().start()
    generation = scene.first_view.generation
    for turn in range(RESTARTS):
        node = scene[turn % 2]
        if turn % 4 < 2:
            node.kill()
        else:
            assert node.stop() == 0
        node.start()
        view = scene.wait_view(scene.everyone)
        assert view.generation > generation
        generation = view.generation
    scene.assert_unharmed({2})


def test_both_nodes_of_a_pair_restart_in_turn(make_scene):
    scene = make_scene(2).start()
    for turn in range(RESTARTS):
        leaving, staying = turn % 2, 1 - turn % 2
        assert scene[leaving].stop() == 0
        scene.wait_view({staying})
        scene[leaving].start()
        scene.wait_view(scene.everyone)
        scene.tenants[staying].wait_running()
        scene.tenants[leaving].wait_killed()
        scene.tenants[leaving] = scene.add_tenant(leaving)


@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_node_with_an_empty_disk_is_admitted(make_scene):
    scene = make_scene().start()
    victim, others = scene.cast("leader")
    scene[victim].kill()
    wipe(scene[victim])
    scene.launch(victim)
    assert scene.assert_whole_again(others).generation > scene.first_view.generation


def test_node_with_an_empty_disk_has_no_vote_until_it_is_admitted(make_scene):
    scene = make_scene().start()
    scene[2].kill()
    scene.wait_view({0, 1})
    scene[1].kill()
    scene.tenants[0].wait_paused()
    wipe(scene[2])
    scene.launch(2)
    scene.wait_reason(0, "a node with an empty state directory has none")
    scene.holds(lambda: view_of(scene[0]) is None and view_of(scene[2]) is None)

    scene.launch(1)
    scene.assert_whole_again({0})
    scene[1].kill()
    scene.wait_view({0, 2})


@pytest.mark.parametrize("arbiter, role", [("majority", "follower"), ("lock", "leader")])
def test_unwritable_state_directory_takes_out_that_node_alone(make_scene, role):
    scene = make_scene().start()
    victim, others = scene.cast(role)
    witness = Witness(scene, min(others))
    state = state_directory(scene[victim])
    aside = state.rename(state.with_name("aside"))
    state.touch()  # Permissions would not stop root.
    assert scene[min(others)].ctdb("recover").returncode == 0
    scene.tenants[victim].wait_killed(silent_since=witness.wait_new_view())
    scene.wait_view(others)
    for pnn in scene.everyone:
        assert "cannot write to its state database directory" in scene.reason(pnn, about=victim)

    state.unlink()
    aside.rename(state)
    scene.assert_whole_again(others)
