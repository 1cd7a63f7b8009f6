"""Ten thousand connections at once."""
from tests.bench import clients
from tests.limits.rig import MEMORY_PROMISE, descriptors, memory
from tools.cluster import wait_for


def test_each_is_served_and_leaves_nothing_behind(start):
    node = start(plain=True)[0]
    idle = descriptors(node)
    figures = clients.measure(node, clients.MANY)
    assert all(figures[key] > 0 for key in clients.TITLES)
    assert memory(node) < MEMORY_PROMISE
    wait_for("the descriptors to be closed", lambda: descriptors(node) <= idle)
