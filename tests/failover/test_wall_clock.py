"""The wall clock jumps: not the machine's, only the one that a preload shows to the daemons."""
import signal
import struct
import time

import pytest

from tests.support.protocol import Control
from tests.support.scene import Witness, view_of
from tools.cluster import RELEASE

DAY_S = 86400


def shift_clock(scene, pnn, seconds):
    draft = scene[pnn].base / "next-shift"
    draft.symlink_to(str(seconds))
    draft.rename(scene[pnn].base / "shift")
    (shown,) = struct.unpack_from("q", scene.connect(pnn).fetch(Control.UPTIME))
    assert abs(shown - time.time() - seconds) < DAY_S / 2


@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_jumps_neither_end_a_lease_nor_prolong_it(make_scene):
    scene = make_scene(ctdbd=RELEASE / "ctdbd")  # The sanitizer wants to be loaded first.
    for node in scene.cluster.nodes:
        node.prefix = ["env", f"LD_PRELOAD={RELEASE.parent}/failover/libwall_clock.so",
                       f"WALL_CLOCK_SHIFT={node.base}/shift"]
    scene.start()
    victim, others = scene.cast("leader")
    shift_clock(scene, victim, DAY_S)
    shift_clock(scene, min(others), -DAY_S)
    scene.holds(lambda: all(view_of(node) == scene.first_view for node in scene.cluster.nodes),
                timeouts=1.5)
    assert not any("are paused" in node.log() for node in scene.cluster.nodes)

    witness = Witness(scene, min(others))
    shift_clock(scene, victim, -DAY_S)
    scene[victim].send_signal(signal.SIGSTOP)
    for pnn in others:
        shift_clock(scene, pnn, 2 * DAY_S)
    went_on = witness.wait_new_view()
    scene[victim].send_signal(signal.SIGCONT)
    scene.tenants[victim].wait_killed(silent_since=went_on)
    scene.assert_whole_again(others)
