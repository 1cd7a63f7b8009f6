"""Without descriptors, memory or room for its log, the daemon neither ends nor spins."""
import os
import resource
import subprocess
from contextlib import suppress

import pytest

from tests.limits.rig import assert_at_rest, descriptors, memory, wait_clients, wait_logged
from tests.support.protocol import CURRENT, MIB, Control, control, message, tunable
from tools.cluster import wait_for


def restrict(node, what, limit):
    """Returns the limit before."""
    before, hard = resource.prlimit(node.process.pid, what)
    resource.prlimit(node.process.pid, what, (limit, hard))
    return before


def chatter(client, count):
    """Each of these is a line in a log at the level DEBUG."""
    client.send(control(Control.GET_TUNABLE, tunable("x" * 100), flags=1) * count)
    client.sync()


def test_clients_leave_descriptors_for_scripts_and_commands(start, connect):
    node = start()[0]
    node.keep_diary()
    restrict(node, resource.RLIMIT_NOFILE, 400)
    replies = [connect(node).call(Control.GET_PNN) for _ in range(400)]
    assert replies[300].status == 0
    assert "its limit of 400 open files (RLIMIT_NOFILE)" in replies[-1].error
    assert node.ctdb("ipreallocate").returncode == 0
    assert "ipreallocated" in node.diary()
    assert_at_rest(node)


def test_no_descriptor_at_all(start, connect, brief):
    cluster = start(2, timeout=brief)
    node, client = cluster[0], connect(cluster[0])
    client.sync()
    usual = restrict(node, resource.RLIMIT_NOFILE, 3)
    late = connect(node)
    cluster[1].kill()
    cluster[1].start()
    wait_logged(node, "Too many open files")
    assert "Too many open files" in client.call(Control.GET_NODES_FILE).error
    assert_at_rest(node)
    restrict(node, resource.RLIMIT_NOFILE, usual)
    late.sync()
    cluster.wait_healthy()


@pytest.mark.parametrize("spare, size", [(8 * MIB, 15 * MIB), (8 * MIB, 1000), (0, 100)])
def test_no_memory(start, connect, spare, size):
    cluster = start(2, plain=True)
    node = cluster[0]
    idle = descriptors(node)
    usual = restrict(node, resource.RLIMIT_AS, memory(node, "VmSize") + spare)
    crowd = []
    while "out of memory" not in node.log():
        with suppress(EOFError, ConnectionError):
            crowd.append(connect(node))
            crowd[-1].listen(len(crowd))
            crowd[-1].send(message(CURRENT, len(crowd), bytes(size)) * (900_000 // size + 1))
    assert_at_rest(node)
    for client in crowd:
        client.close()
    wait_for("the clients to be gone", lambda: descriptors(node) <= idle)
    restrict(node, resource.RLIMIT_AS, usual)
    cluster.wait_healthy()
    connect(node).sync(0, 1)


def test_full_log_loses_lines_and_says_so(make_cluster, connect):
    node = make_cluster(1)[0]
    node.configure({"logging": {"log level": "debug"}})
    node.start()
    client = connect(node)
    chatter(client, 100)
    full = node.log_file.stat().st_size + 500
    usual = restrict(node, resource.RLIMIT_FSIZE, full)
    chatter(client, 1000)
    assert node.log_file.stat().st_size == full
    assert_at_rest(node)
    restrict(node, resource.RLIMIT_FSIZE, usual)
    chatter(client, 1)
    notice, = [line for line in node.log().splitlines() if "The log could not take" in line]
    assert notice.count("ctdbd[") == 1 and int(notice.split()[-2]) > 990


def test_log_that_nobody_reads_holds_nothing_up(make_cluster, connect):
    node = make_cluster(1)[0]
    node.configure({"logging": {"log level": "debug"}})
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as log:
        node.process = subprocess.Popen([node.ctdbd, "-i"], env=node.env, stdin=subprocess.PIPE,
                                        stderr=writing)
        os.close(writing)
        node.wait_serving()
        client = connect(node)
        chatter(client, 3000)
        wait_clients(client, 1)
        assert_at_rest(node)
        log.read(MIB)
        chatter(client, 1)
        assert b"The log could not take" in log.read(MIB)
