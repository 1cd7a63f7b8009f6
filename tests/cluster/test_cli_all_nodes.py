"""Setting something on every node with `ctdb -n all`."""
import signal

from tests.support.commands import complaint, output
from tools.cluster import wait_for


def flags(node):
    return [node.ctdb("nodestatus", pnn).returncode for pnn in range(3)]


def test_settings_and_orders_reach_every_node(cluster):
    def on_all(*args):
        assert output(cluster[1], "-n", "all", *args) == ""

    def answers(*args):
        return {output(node, *args) for node in cluster.nodes}

    on_all("setvar", "MonitorInterval", 7)
    assert answers("getvar", "MonitorInterval") == {f"{'MonitorInterval':26} = 7\n"}
    on_all("setdebug", "INFO")
    assert answers("getdebug") == {"INFO\n"}
    output(cluster[0], "attach", "a.tdb")
    on_all("setdbsticky", "a.tdb")
    assert all("STICKY: yes" in text for text in answers("getdbstatus", "a.tdb"))
    assert '"x"' in complaint(cluster[1], "-n", "all", "setvar", "MonitorInterval", "x", status=22)

    for order, undo, flag in [(["disable"], "enable", 4), (["stop"], "continue", 32),
                              (["ban", 600], "unban", 8)]:
        on_all(*order)
        assert [each & ~2 for each in flags(cluster[1])] == [flag] * 3
        on_all(undo)
        assert [each & ~2 for each in flags(cluster[1])] == [0] * 3

    on_all("shutdown")
    assert [node.wait() for node in cluster.nodes] == [0] * 3


def test_it_goes_on_past_nodes_that_fail_and_names_them(make_cluster):
    cluster = make_cluster(4)
    cluster.start()
    cluster[0].stop()
    wait_for("node 0 to be missed", lambda: cluster[3].ctdb("nodestatus", 0).returncode & 1)
    wait_for("the new view", lambda: cluster[3].ctdb("nodestatus", "1,2,3").returncode == 0)
    cluster[1].send_signal(signal.SIGSTOP)
    done = cluster[3].ctdb("-t", 2, "-n", "all", "setdebug", "INFO")
    cluster[1].send_signal(signal.SIGCONT)
    first, second, summary = done.stderr.splitlines()
    assert done.returncode == 1
    assert "node 0" in first and "disconnected" in first
    assert second.startswith("ctdb: node 1: cannot set the log level")
    assert summary == "ctdb: setdebug has failed on 2 of 4 nodes: 0, 1"
    assert output(cluster[2], "getdebug") == output(cluster[3], "getdebug") == "INFO\n"
