"""The HTTP endpoint. Each node listens on its own loopback address."""
import http.client
import socket
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest

from tests.limits.rig import assert_at_rest, descriptors
from tests.monitoring.samples import Samples
from tests.support.commands import output
from tools.cluster import PATIENCE_S, wait_for

PORT = 9379


@pytest.fixture
def node(make_cluster):
    alone = make_cluster(1, tunables={"MonitorInterval": 1})
    alone[0].configure({"monitoring": {"http listen": f"{alone[0].address}:{PORT}"}})
    alone.start()
    return alone[0]


def ask(node, path, method="GET", body=None):
    with closing(http.client.HTTPConnection(node.address, PORT, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body)
        response = connection.getresponse()
        return response.status, response.read().decode()


def listeners(node):
    lines = subprocess.check_output([*node.prefix, "ss", "-Hltnp"], text=True).splitlines()
    return {line.split()[3] for line in lines if f"pid={node.process.pid}," in line}


def test_metrics_and_nothing_else(node):
    status, text = ask(node, "/metrics?ignored")
    assert status == 200
    Samples(text).assert_sound()
    output(node, "attach", "new.tdb")
    wait_for("fresh metrics", lambda: 'database="new.tdb"' in ask(node, "/metrics")[1])
    assert ask(node, "/metrics", "HEAD") == (200, "")
    assert ask(node, "/healthz", "POST")[0] == ask(node, "/metrics", "DELETE")[0] == 405
    assert ask(node, "/")[0] == ask(node, "/../ctdb.conf")[0] == 404


def test_health_gives_the_reason(node):
    assert ask(node, "/healthz") == (200, "OK\n")
    for order, undoing, words in ("disable", "enable", "disabled"), ("stop", "continue", "stopped"):
        output(node, order)
        status, text = ask(node, "/healthz")
        assert status == 503 and f"it is {words}" in text
        output(node, undoing)
        wait_for("health", lambda: ask(node, "/healthz")[0] == 200)
    node.on("monitor", r"printf 'out of \033paper'; exit 1")
    wait_for("the script's words", lambda: ask(node, "/healthz") == (
        503, "monitor fails: 09.monitor exited with status 1: out of paper\n"))


def test_idle_callers_and_nonsense_harm_nothing(node):
    before = descriptors(node)
    with ExitStack() as stack:
        for data in b"\0" * 999, b"GET /" + b"x" * 99999, b"GET / HTTP/1.1\r\n", *[b""] * 80:
            caller = stack.enter_context(socket.create_connection((node.address, PORT), PATIENCE_S))
            with suppress(ConnectionError):
                caller.sendall(data)
        wait_for("the endpoint to be full", lambda: descriptors(node) >= before + 60)
        assert descriptors(node) <= before + 70
        assert_at_rest(node)
        assert ask(node, "/healthz") == (200, "OK\n")
    wait_for("their descriptors to be closed", lambda: descriptors(node) <= before)


@pytest.mark.root
def test_off_by_default_and_on_loopback_unless_told_otherwise(make_wired):
    cluster, _ = make_wired(3)
    cluster[1].configure({"monitoring": {"http listen": str(PORT)}})
    cluster[2].configure({"Monitoring": {"HTTP listen": f"[::1]:{PORT}  # IPv6"}})
    cluster.start()
    assert [listeners(node) - {f"{node.address}:4379"} for node in cluster.nodes] == [
        set(), {f"127.0.0.1:{PORT}"}, {f"[::1]:{PORT}"}]


def test_a_taken_port_or_a_bad_value_stops_the_start(make_cluster):
    node = make_cluster(1)[0]
    with socket.create_server((node.address, PORT)):
        for value, cause in [(f"{node.address}:{PORT}", "Address already in use"),
                             *((bad, f'invalid value "{bad}"')
                               for bad in ("0", "70000", node.address, "localhost:80"))]:
            node.configure({"monitoring": {"http listen": value}})
            node.launch()
            assert node.wait() == 1
            assert any("http listen" in line and cause in line for line in node.log().splitlines())
