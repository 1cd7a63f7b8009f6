"""Real daemons under load and faults. `./dev soak` runs this for longer, and with other seeds."""
import os

import pytest

from tests.database.history import violations
from tests.database.load import TUNABLES, Load

SECONDS = float(os.environ.get("FERRY_SOAK_SECONDS", 12))
SEED = int(os.environ.get("FERRY_SOAK_SEED", 1))


@pytest.mark.root
@pytest.mark.timeout(SECONDS + 180)
@pytest.mark.parametrize("arbiter", ["majority", "lock"])
def test_history_keeps_the_promises(make_scene, make_user, arbiter):
    scene = make_scene(wired=True, timeout_s=1, tunables=TUNABLES).start_bare()
    load = Load(scene, make_user, f"{SEED} {arbiter}")
    history = load.run(SECONDS)
    print(f"seed {SEED}: {len(history.holds)} writes, {len(history.commits)} commits, "
          f"{len(history.losses)} workers killed, faults {dict(load.faults)}")
    assert violations(history) == []
    assert history.losses and history.commits
