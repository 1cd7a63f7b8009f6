"""The events that the daemon runs by itself, and the run states and health that follow."""
import os
import re
import shutil
import signal
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.events.rig import (
    HANG, lines, until, wait_dead, wait_hanging, wait_lines, wait_logged)
from tests.support.clusters import stop_and_check
from tests.support.commands import output
from tests.support.database import PERSISTENT
from tests.support.protocol import GONE, UNHEALTHY, Control
from tests.support.scene import GUARD, children
from tests.support.site import floating
from tests.support.tenant import process_state
from tools.cluster import SANITIZED, Cluster, loopback_addresses, wait_for

pytestmark = pytest.mark.xdist_group("events-life")

SETUP = 2
OFTEN = {"MonitorInterval": 1}
NOTE_TIME = 'cut -d" " -f1 /proc/uptime >>"$CTDB_BASE/$1"'


@pytest.fixture(scope="module", autouse=True)
def slow():
    """Two lone nodes whose pauses pass during the other tests. The last ones judge them."""
    directory = Path(tempfile.mkdtemp(prefix="ferry-"))
    clusters = [Cluster(directory / name, loopback_addresses(1), tunables={"MonitorInterval": 6},
                        ctdbd=SANITIZED / "ctdbd") for name in ("monitored", "retrying")]
    monitored, retrying = nodes = [cluster[0] for cluster in clusters]
    retrying.on("startup", '[ $(wc -l <"$CTDB_BASE/startup") -gt 1 ] || { echo not yet; exit 1; }')
    for node in nodes:
        node.add_script("00.clock", NOTE_TIME)
        node.launch()
    yield monitored, retrying
    stop_and_check(clusters)
    shutil.rmtree(directory)


def times(node, event, count):
    return [float(line) for line in wait_lines(node, event, count)]


def wait_diary(node, event, count=1):
    wait_for(f"{count} times {event}", lambda: node.diary().count(event) >= count)


def pauses(node):
    """Between the monitors, but for any that was cancelled and came again soon."""
    moments = times(node, "monitor", 1)
    return [later - earlier for earlier, later in zip(moments, moments[1:]) if later > earlier + 2]


def test_the_order_of_events_and_run_states(idle, connect):
    idle.keep_diary()
    idle.on("init", until("go"))
    idle.add_script("10.state", f'[ $1 = init ] || echo $1 $({idle.cli} runstate) '
                                '>>"$CTDB_BASE/states"')
    idle.launch()
    wait_diary(idle, "init")
    early = connect(idle)
    question = early.ask(Control.GET_RUNSTATE)
    assert "never run" in output(idle, "scriptstatus", "init")
    (idle.base / "go").touch()
    assert early.reply(question).data == struct.pack("I", SETUP)
    wait_for("health", lambda: idle.ctdb("nodestatus").returncode == 0)
    assert idle.stop() == 0

    assert re.fullmatch(
        "init setup startrecovery recovered (startipreallocate ipreallocated )+startup "
        "(startipreallocate )?ipreallocated (startipreallocate |ipreallocated )*monitor "
        "(startipreallocate |ipreallocated |monitor )*shutdown", " ".join(idle.diary()))
    states = dict(line.split() for line in reversed(lines(idle, "states")))
    assert [states[event] for event in ("setup", "startup", "monitor", "shutdown")] == [
        "SETUP", "STARTUP", "RUNNING", "SHUTDOWN"]


def test_the_first_recovery_needs_the_others(make_cluster):
    node = make_cluster(3)[2]
    node.keep_diary()
    node.start()
    wait_for("the run state", lambda: output(node, "runstate") == "FIRST_RECOVERY\n")
    assert node.stop() == 0
    assert node.diary() == ["init", "setup", "shutdown"]


@pytest.mark.parametrize("event, code, cause", [
    ("init", "echo no disk; exit 7", "09.init exited with status 7: no disk"),
    ("setup", "kill $$", "09.setup was killed by signal 15"),
    ("setup", HANG, "09.setup timed out after 1 s")], ids=["fails", "dies", "hangs"])
def test_a_failure_at_the_start_ends_the_daemon(make_cluster, event, code, cause):
    node = make_cluster(1, tunables={"EventScriptTimeout": 1 if code == HANG else 30})[0]
    node.keep_diary()
    node.on(event, code)
    node.launch()
    assert node.wait() == 1
    assert f"the event {event} has failed: {cause}\n" in node.log()
    assert node.diary()[-1] == event
    assert list((node.base / "run").glob("*.socket")) == []


def test_a_shutdown_ends_a_hung_script_and_ignores_a_failure(idle):
    shutil.rmtree(idle.base / "events")
    idle.on("startup", HANG)
    idle.on("shutdown", 'echo >"$CTDB_BASE/shut"; exit 1')
    idle.launch()
    pid = wait_hanging(idle)
    assert idle.stop() == 0 and lines(idle, "shut")
    wait_dead(pid)


def test_a_node_needs_no_events_directory(make_cluster):
    cluster = make_cluster(1)
    shutil.rmtree(cluster[0].base / "events")
    cluster.start()
    assert output(cluster[0], "scriptstatus") == ""


def test_health_follows_the_monitor_and_is_told_to_all(make_cluster, connect):
    cluster = make_cluster(2, tunables=OFTEN)
    sick = cluster[1]
    sick.add_program(sick.base / "notify.sh", 'echo $1 >>"$CTDB_BASE/notices"; exit 1')
    cluster.start()
    clients = [connect(node) for node in cluster.nodes]
    generation = clients[0].generation()

    sick.on("monitor", "echo the disk; echo '  is full'; exit 2")
    for node, client in zip(cluster.nodes, clients):
        client.wait_flags([0, UNHEALTHY])
        assert "09.monitor exited with status 2: the disk is full" in output(node, "status")
    sick.script_path("09.monitor").unlink()
    for client in clients:
        client.wait_flags([0, 0])
    assert clients[0].generation() == generation
    assert wait_lines(sick, "notices", 6) == [
        "init", "setup", "startup", "healthy", "unhealthy", "healthy"]


def test_a_hung_notice_holds_up_neither_the_node_nor_the_next(make_cluster):
    cluster = make_cluster(1)
    node = cluster[0]
    node.add_program(node.base / "notify.sh",
                     f'echo $1 >>"$CTDB_BASE/notices"; [ $1 != init ] || {{ {HANG}; }}')
    cluster.start()
    assert wait_lines(node, "notices", 4) == ["init", "setup", "startup", "healthy"]
    assert node.stop() == 0
    wait_dead(wait_hanging(node))


def test_only_repeated_timeouts_make_a_node_unhealthy(make_cluster, connect):
    cluster = make_cluster(1, tunables={**OFTEN, "MonitorTimeoutCount": 2})
    node = cluster[0]
    cluster.start()
    client = connect(node)
    client.tune("EventScriptTimeout", 1)
    node.on("monitor", HANG)
    client.wait_flags([UNHEALTHY])
    assert len(lines(node, "hanging")) >= 2
    assert node.log().count("Timeout 1 of 2") == 1
    assert "09.monitor timed out after 1 s" in output(node, "status")
    wait_dead(wait_hanging(node))


def test_a_cancelled_monitor_changes_nothing_and_comes_again(make_cluster, connect):
    cluster = make_cluster(1, tunables=OFTEN)
    node = cluster[0]
    cluster.start()
    node.on("monitor", HANG)
    pid = wait_hanging(node)
    output(node, "ipreallocate")
    wait_dead(pid)
    wait_hanging(node, 2)
    assert connect(node).flags() == [0]
    assert "monitor" not in node.log()


def test_a_stopped_node_is_not_monitored(make_cluster):
    cluster = make_cluster(2, tunables=OFTEN)
    for node in cluster.nodes:
        node.keep_diary()
    cluster.start()
    output(cluster[1], "stop")
    before = [node.diary().count("monitor") for node in cluster.nodes]
    wait_diary(cluster[0], "monitor", before[0] + 2)
    assert cluster[1].diary().count("monitor") == before[1]
    output(cluster[1], "continue")
    wait_diary(cluster[1], "monitor", before[1] + 1)


def test_recovery_events_surround_a_view_change(cluster):
    for node in cluster.nodes:
        node.keep_diary()
    cluster[2].kill()
    for node in cluster.nodes[:2]:
        wait_for("the end of the takeover run",
                 lambda: re.search("startrecovery .*recovered .*ipreallocated",
                                   " ".join(node.diary())))
        assert "startup" not in node.diary()


def test_a_hung_script_delays_neither_records_nor_a_view_change(make_cluster, make_user, connect):
    cluster = make_cluster(3, tunables={"EventScriptTimeout": 600})
    cluster.start()
    volatile = [make_user(node).attach("test.tdb") for node in cluster.nodes[:2]]
    persistent = volatile[0].user.attach("kept.tdb", PERSISTENT)
    volatile[0].store(b"key", b"before")
    for node in cluster.nodes[:2]:
        node.on("startrecovery", HANG)
    cluster[2].kill()
    pids = [wait_hanging(node) for node in cluster.nodes[:2]]

    connect(cluster[0]).wait_flags([0, 0, GONE])
    assert volatile[1].read(b"key") == b"before"
    volatile[1].store(b"key", b"after")
    assert volatile[0].read(b"key") == b"after"
    persistent.transaction({b"key": b"value"})
    for node, pid in zip(cluster.nodes, pids):
        node.script_path("09.startrecovery").unlink()
        os.kill(pid, signal.SIGTERM)  # Fails if it has not been hanging all the while.


@pytest.mark.root
def test_a_script_that_may_add_an_address_waits_for_the_guard(make_site):
    node = make_site(floating(1), count=1, scripts=())[0]
    node.on("monitor", f'echo >"$CTDB_BASE/monitoring"; {until("go")}')
    node.launch()
    wait_lines(node, "monitoring")
    guard = children(node.process.pid)[GUARD]
    os.kill(guard, signal.SIGSTOP)
    try:
        (node.base / "go").touch()
        wait_for("a script at the gate", lambda: is_at_gate(node))
        assert not any(line.startswith("takeip") for line in node.diary())
    finally:
        os.kill(guard, signal.SIGCONT)
    wait_diary(node, f"takeip pub0 {floating(1)[0]} 24")


def is_at_gate(node):
    with suppress(FileNotFoundError, ProcessLookupError, KeyError):
        return process_state(children(node.process.pid)["sh"]) == "S"


@pytest.mark.root
def test_a_script_that_may_add_an_address_is_not_kept_for_debugging(make_site):
    node = make_site(floating(1), count=1, scripts=(), tunables={"EventScriptTimeout": 1})[0]
    node.configure({"event": {"debug script": "debug.sh"}})
    node.add_program(node.base / "debug.sh", f'echo "debugging $2"; {until("never")}')
    node.on("takeip", f'echo $* $(ls /proc/self/fd) >>"$CTDB_BASE/taken"; {HANG}')
    node.launch()
    wait_dead(wait_hanging(node))
    wait_logged(node, "debug.sh: debugging takeip\n")
    assert "Killing debug.sh" not in node.log()
    assert lines(node, "taken")[0] == f"takeip pub0 {floating(1)[0]} 24 0 1 2 3"


def test_startup_is_tried_again(slow):
    node = slow[1]
    wait_logged(node, "startup fails: 09.startup exited with status 1: not yet")
    monitor = times(node, "monitor", 1)[0]
    first, second = times(node, "startup", 2)
    assert first + 4.9 < second <= monitor


def test_monitors_begin_at_once_and_slow_down(slow):
    node = slow[0]
    wait_for("three monitors with pauses", lambda: len(pauses(node)) >= 2)
    assert pauses(node)[0] > 4.9 and pauses(node)[1] > 5.9
    assert times(node, "monitor", 1)[0] - times(node, "startup", 1)[0] < 4.9
