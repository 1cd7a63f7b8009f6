"""GET_NODES_FILE with `nodes list = !command`, which must not hold up the daemon."""
from pathlib import Path

import pytest

from tests.support.protocol import Control
from tools.cluster import wait_for


@pytest.fixture
def scripted(make_cluster):
    """Gives two running nodes, and a function that replaces the command of node 0."""
    cluster = make_cluster(2)
    node = cluster[0]
    script = node.base / "list"

    def rewrite(body):
        script.write_text(f"#!/bin/sh\ncd {node.base}\n{body}\n")
        script.chmod(0o755)

    rewrite("cat nodes")
    node.configure({"cluster": {"nodes list": f"!{script}"}})
    cluster.start()
    return cluster, rewrite


@pytest.mark.parametrize("pnn", [0, 1], ids=["local", "remote"])
def test_daemon_serves_while_the_command_runs(scripted, connect, pnn):
    cluster, rewrite = scripted
    rewrite("timeout 60 sh -c 'until [ -e go ]; do sleep 0.05; done'; cat nodes")
    client = connect(cluster[pnn])
    asked = client.ask(Control.GET_NODES_FILE, dest=0)
    client.sync(0)
    assert asked not in client.replies
    (cluster[0].base / "go").touch()
    assert client.reply(asked) == (0, client.fetch(Control.GET_NODES_FILE, dest=1), "")


def test_failures_are_explained(scripted, connect):
    cluster, rewrite = scripted
    client = connect(cluster[0])
    for body, cause in [("cat nodes; false", "failed"), ("echo no sense", '"no sense" is not'),
                        ("yes", "larger than 1 MiB")]:
        rewrite(body)
        reply = client.call(Control.GET_NODES_FILE)
        assert reply.status == -1 and cause in reply.error
    (cluster[0].base / "list").unlink()
    assert "cannot run" in client.call(Control.GET_NODES_FILE).error


def test_commands_are_limited_in_number_and_time(scripted, connect):
    cluster, rewrite = scripted
    rewrite("sleep 60")
    client = connect(cluster[0])
    *running, surplus = [client.ask(Control.GET_NODES_FILE) for _ in range(17)]
    assert "running 16 times already" in client.reply(surplus).error
    assert all("has not ended within 5 s" in client.reply(each).error for each in running)
    rewrite("cat nodes")
    client.fetch(Control.GET_NODES_FILE)


def test_command_ends_with_the_client_that_asked(scripted, connect):
    cluster, rewrite = scripted
    rewrite("echo $$ >starting; mv starting started; sleep 60")
    started = cluster[0].base / "started"
    client = connect(cluster[0])
    client.ask(Control.GET_NODES_FILE)
    wait_for("the command to start", started.exists)
    client.close()
    wait_for("its end", lambda: not Path("/proc", started.read_text().strip()).exists())
