import subprocess

import pytest

from tests.events.rig import EventClient
from tools.cluster import wait_for

STOCK_EVENTD = "/usr/libexec/ctdb/ctdb-eventd"


@pytest.fixture
def idle(make_cluster):
    """A node that is yet to be started."""
    node = make_cluster(1)[0]
    (node.base / "events/test").mkdir()
    return node


@pytest.fixture
def server():
    return "ours"


@pytest.fixture
def start(idle, server):
    """Gives a function that starts a server of the event socket which runs no monitor itself."""
    processes = []

    def start_server():
        if server == "stock":
            processes.append(subprocess.Popen([STOCK_EVENTD], env=idle.env))
            wait_for("the socket", (idle.base / "run/eventd.socket").exists)
        else:
            idle.configure({"legacy": {"start as stopped": "true"}})
            idle.start()
            wait_for("the setup event",
                     lambda: idle.ctdb("event", "status", "legacy", "setup").returncode == 0)
        return idle

    yield start_server
    for process in processes:
        process.terminate()
        process.wait()


@pytest.fixture
def node(start):
    return start()


@pytest.fixture
def dial(idle):
    """Gives a function that connects to the event socket."""
    clients = []

    def connect():
        clients.append(EventClient(idle))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()
