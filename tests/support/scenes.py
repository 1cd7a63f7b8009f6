"""Scenes under each arbiter. A test chooses one by parametrizing `arbiter`."""
import pytest

from tests.support.scene import Scene

MUTEX_HELPER = "/usr/libexec/ctdb/ctdb_mutex_fcntl_helper"


@pytest.fixture
def arbiter():
    return "majority"


@pytest.fixture
def shared(short_dir):
    """Stands for the cluster file system."""
    (short_dir / "shared").mkdir()
    return short_dir / "shared"


@pytest.fixture
def make_scene(make_cluster, make_wired, links, arbiter, shared):
    """Gives a function that lays out a scene, without starting it."""
    command = f"!{MUTEX_HELPER} {shared}/lock"
    settings = {
        "majority": {},
        "lock": {"cluster lock": f"{shared}/lock"},
        "command": {"cluster lock": command},
        "command-with-note": {"cluster lock": command, "cluster lock note": f"{shared}/note"},
    }[arbiter]
    scenes = []

    def make(count=3, wired=False, timeout_s=4 if links == "ib" else 1.5, **options):
        options["timeout"] = f"{round(1000 * timeout_s)}ms"
        cluster, network = (make_wired(count, **options) if wired
                            else (make_cluster(count, **options), None))
        for node in cluster.nodes:
            node.configure({"cluster": settings})
        scenes.append(Scene(cluster, network, timeout_s))
        return scenes[-1]

    yield make
    for scene in scenes:
        scene.close()
        assert not any(scene.cluster.stop().values())  # While their network is still there.
