"""This release beside one whose nodes have databases, but no scripts or public addresses."""
import pytest

from tests.support import releases
from tests.support.database import PERSISTENT
from tools.cluster import SANITIZED, wait_for

__test__ = releases.is_at_hand(releases.WITHOUT_ADDRESSES)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]], ids=str)
def test_rolling_upgrade(rehearse, make_user, order):
    r = rehearse()
    for node in r.cluster.nodes:
        node.ctdbd = releases.build(releases.WITHOUT_ADDRESSES)
    r.cluster.start()
    for count, pnn in enumerate(order, 1):
        assert r[pnn].stop() == 0
        r[pnn].ctdbd = SANITIZED / "ctdbd"
        r[pnn].launch()
        r.cluster.wait_healthy()
        r.client = r.connect(r[pnn])
        wait_for(f"the addresses to be spread over {count} nodes",
                 lambda: all(len(r.hosted_by(each)) == 6 // count for each in order[:count]))
        for node in r.cluster.nodes:
            database = make_user(node).attach("persistent.tdb", PERSISTENT)
            assert database.transaction({b"last": b"%d" % count}) == 3 * count - 2 + node.pnn
            assert node.ctdb("ipreallocate").returncode == 0
    r.assert_never_twice()
