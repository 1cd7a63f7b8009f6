"""Nodes restart one at a time under load, from a release with another version of the protocol."""
import pytest

from tests.database.history import violations
from tests.database.load import TUNABLES, Load
from tests.support import releases
from tests.support.flood import Flood
from tools.cluster import SANITIZED

__test__ = releases.is_at_hand(releases.WITHOUT_ADDRESSES)


@pytest.mark.parametrize("arbiter, order", [("majority", [0, 1, 2]), ("lock", [2, 0, 1])], ids=str)
def test_no_request_fails_on_the_other_nodes(make_scene, make_user, order):
    old_ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
    scene = make_scene(timeout_s=60, tunables=TUNABLES, ctdbd=old_ctdbd).start_bare()
    load = Load(scene, make_user, "rolling")
    load.wait_progress(scene.everyone)
    for pnn in order:
        others = scene.everyone - {pnn}
        workers = [shift for shift in load.shifts if shift.user.pnn in others]
        scene[pnn].ctdbd = SANITIZED / "ctdbd"
        with Flood([scene[other] for other in others]) as flood:
            load.shut_down(pnn, load.outlast)
            scene.wait_view(scene.everyone)
            load.wait_progress(scene.everyone)
            flood.wait_progress()
        # A worker ends at its first request that fails.
        assert not any(shift.pending.is_done() for shift in workers if shift in load.shifts)
        assert [shift for shift in load.shifts if shift.user.pnn in others] == workers
    load.finish()
    assert violations(load.history) == []
