"""What the daemon tells a service manager."""
import signal
import socket

import pytest

from tools.cluster import PATIENCE_S, wait_for


class Manager:
    def __init__(self, node):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(node.base / "notify"))
        self.socket.settimeout(PATIENCE_S)
        node.env.update(NOTIFY_SOCKET=str(node.base / "notify"), WATCHDOG_USEC="150000")

    def until(self, wanted):
        """The lines up to the first that begins so."""
        lines = []
        while not any(line.startswith(wanted) for line in lines):
            lines += self.socket.recv(4096).decode().splitlines()
        return lines


@pytest.fixture
def managed(make_cluster):
    node = make_cluster(1, tunables={"MonitorInterval": 1})[0]
    manager = Manager(node)
    with manager.socket:
        yield node, manager


def test_readiness_status_watchdog_and_stopping(managed):
    node, manager = managed
    node.on("init", 'env >"$CTDB_BASE/env"; until [ -e "$CTDB_BASE/go" ]; do sleep 0.02; done')
    node.launch()
    assert "READY=1" not in [line for _ in range(5) for line in manager.until("WATCHDOG=1")]
    (node.base / "go").touch()
    manager.until("READY=1")
    assert node.ctdb("pnn").stdout == "0\n"
    assert not {"NOTIFY_SOCKET", "WATCHDOG_USEC"} & {
        line.partition("=")[0] for line in (node.base / "env").read_text().splitlines()}
    manager.until("STATUS=Node 0 is OK")
    node.on("monitor", r"printf 'no paper\nSTOPPING=1'; exit 1")
    assert "STOPPING=1" not in manager.until("STATUS=Node 0 is not OK: monitor fails")
    node.send_signal(signal.SIGTERM)
    manager.until("STOPPING=1")
    manager.socket.close()
    assert node.wait() == 0


def test_a_manager_that_does_not_read_does_not_hold_the_daemon_up(managed):
    node, manager = managed
    node.env["WATCHDOG_USEC"] = "1000"
    node.on("monitor", 'echo >>"$CTDB_BASE/monitors"')
    (node.base / "monitors").touch()
    node.start()
    wait_for("monitor events", lambda: len((node.base / "monitors").read_text()) > 3)
    assert node.ctdb("nodestatus").returncode == 0
