"""smbd on nodes that talk over RDMA.

The emulated machine needs minutes for this, so it runs only if named:
./dev lab tests/samba/over_ib.py
"""
import re

import pytest

from tests.samba.rig import Rig
from tools.cluster import RELEASE

pytestmark = [pytest.mark.rdma, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def shared_rig():
    return Rig(lock=False, links="ib", programs=RELEASE, patience_s=240)


@pytest.mark.parametrize("name", ["share_mode", "byte_range_lock", "user_added"])
def test_check(rig, name):
    rig.check(name)
    for node in range(3):
        links = re.findall(r"onnected to node (\d) \S+ over (\w+)", rig.console(node))
        assert set(links) == {(str(peer), "ib") for peer in range(3) if peer != node}
