"""This release beside one whose nodes have no databases."""
import pytest

from tests.support import releases
from tests.support.database import PERSISTENT, VOLATILE, db_map
from tests.support.protocol import BROADCAST_CONNECTED, Control
from tools.cluster import SANITIZED

SRVID = 0xAE << 56

__test__ = releases.is_at_hand(releases.WITHOUT_DATABASES)


@pytest.fixture(scope="module")
def old_ctdbd():
    return releases.build(releases.WITHOUT_DATABASES)


def replace(scene, pnn, ctdbd):
    assert scene[pnn].stop() == 0
    scene.wait_view(scene.everyone - {pnn})
    scene[pnn].ctdbd = ctdbd
    scene.launch(pnn)
    scene.wait_view(scene.everyone)


def assert_one_cluster(scene):
    clients = [scene.connect(pnn).listen(SRVID) for pnn in scene.everyone]
    for pnn, client in enumerate(clients):
        assert scene[pnn].ctdb("nodestatus", "all").returncode == 0
        assert [client.call(Control.GET_PNN, dest=other).status for other in range(3)] == [0, 1, 2]
        client.tell(BROADCAST_CONNECTED, SRVID, b"from %d" % pnn)
        assert [each.receive().data for each in clients] == [b"from %d" % pnn] * 3
    for client in clients:
        client.close()


def use_databases(scene, make_user, pnns):
    """Returns the counter and the sequence number, which each node raises by one."""
    for pnn in pnns:
        user = make_user(scene[pnn])
        numbers = (user.attach("volatile.tdb").increment(b"counter"),
                   user.attach("persistent.tdb", PERSISTENT).transaction({b"last": b"%d" % pnn}))
    return numbers


@pytest.mark.parametrize("arbiter, order", [("majority", [0, 1, 2]), ("majority", [2, 1, 0]),
                                            ("lock", [1, 0, 2])], ids=str)
def test_rolling_upgrade(make_scene, make_user, old_ctdbd, order):
    scene = make_scene(timeout_s=60, ctdbd=old_ctdbd).start_bare()
    replace(scene, order[0], SANITIZED / "ctdbd")
    assert_one_cluster(scene)
    reply = make_user(scene[order[0]]).call(VOLATILE, b"volatile.tdb\0")
    assert reply.status == -1 and "release" in reply.error

    replace(scene, order[1], SANITIZED / "ctdbd")
    assert_one_cluster(scene)
    assert use_databases(scene, make_user, order[:2]) == (2, 2)

    replace(scene, order[2], SANITIZED / "ctdbd")
    assert_one_cluster(scene)
    assert db_map(scene.connect(order[2])) == db_map(scene.connect(order[0]))
    assert use_databases(scene, make_user, reversed(order)) == (5, 5)


def test_no_commit_is_lost_when_old_nodes_take_part_in_views(make_scene, make_user, old_ctdbd):
    """Node 0 misses a commit, and then has a majority with the help of a node that has no data."""
    scene = make_scene(timeout_s=60).start_bare()
    assert use_databases(scene, make_user, [0]) == (1, 1)
    assert scene[0].stop() == 0
    assert use_databases(scene, make_user, [1]) == (2, 2)
    scene[2].kill()
    scene[2].ctdbd = old_ctdbd
    scene.launch(2)
    scene.wait_view({1, 2})
    scene[1].kill()
    scene.launch(0)
    stale = make_user(scene[0])
    waiting = stale.begin.call(PERSISTENT, b"persistent.tdb\0")
    assert not waiting.is_done(0.5) or waiting.result().status == -1

    scene.launch(1)
    scene.wait_view(scene.everyone)
    assert make_user(scene[0]).attach("persistent.tdb", PERSISTENT).values() == {b"last": b"1"}


@pytest.mark.parametrize("arbiter", ["lock"])
def test_upgraded_node_alone_does_not_start_the_databases_afresh(make_scene, make_user, old_ctdbd):
    scene = make_scene(timeout_s=1.5)
    scene[2].ctdbd = old_ctdbd
    scene.start_bare()
    assert use_databases(scene, make_user, [0, 1]) == (2, 2)
    for pnn in 0, 1, 2:
        assert scene[pnn].stop() == 0
    scene[2].ctdbd = SANITIZED / "ctdbd"
    scene.launch(2)
    scene.wait_view({2})
    reply = make_user(scene[2]).call(PERSISTENT, b"persistent.tdb\0")
    assert reply.status == -1 and "most nodes" in reply.error

    scene.launch(0, 1)
    scene.wait_view(scene.everyone)
    assert use_databases(scene, make_user, [2]) == (1, 3)
