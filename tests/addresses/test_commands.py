"""Our ctdb on public addresses. tests/interop compares its output with Debian's."""
import json
import signal
import subprocess

from tests.addresses.rehearsal import public
from tests.support.commands import complaint, holders_seen_by, output
from tools.cluster import RELEASE, wait_for

# What Debian's scripts ask of the daemon that waits for them.
QUESTIONS = ["pnn", "-X nodestatus", "-X nodestatus all", "ip", "ip all", "-X ip", "ip -v -X",
             "-X ifaces", "setifacelink lo up", "-X gettickles 198.51.100.1 2049", "addtickle",
             "deltickle"]
STORING = ["attach ctdb.tdb persistent", "ptrans ctdb.tdb", "catdb ctdb.tdb"]


def test_moving_adding_deleting_and_reloading(rehearse):
    r = rehearse().start()
    address = r.hosted_by(1)[0]
    assert output(r[0], "moveip", address, 2) == ""
    assert holders_seen_by(r[0])[address] == 2
    assert [entry[:2] for entry in r.news("releaseip", "takeip")] == [(1, "releaseip"),
                                                                      (2, "takeip")]
    assert "does not list" in complaint(r[0], "moveip", "203.0.113.1", 1)
    assert "no node 3" in complaint(r[0], "moveip", address, 3)

    output(r[0], "-n", "all", "addip", "2001:db8::7/64", "lo")
    output(r[0], "-n", "all", "delip", address)
    output(r[1], "sync")
    assert address not in holders_seen_by(r[0])
    assert all(r.holders(pnn)["2001:db8::7"] is not None for pnn in range(3))
    assert "no interface eth99" in complaint(r[0], "addip", "203.0.113.1/24", "eth99")
    assert "33" in complaint(r[0], "addip", "203.0.113.1/33", "lo")

    r.list_on(0, ["junk"])
    for pnn in 1, 2:
        r.list_on(pnn, public(7))
    assert "node 0: cannot reload" in complaint(r[1], "reloadips", "all")
    assert holders_seen_by(r[0])[public(7)[-1]] in (1, 2)
    r.assert_never_twice()


def test_a_move_that_fails_leaves_the_address_with_a_node(rehearse):
    r = rehearse().start()
    address = r.hosted_by(1)[0]
    r.set(2, "fail.takeip")
    done = r[0].ctdb("moveip", address, 2)
    assert done.returncode == 1 and "node 2: cannot take the address" in done.stderr
    wait_for("another holder", lambda: holders_seen_by(r[0])[address] in (0, 1))


def test_orders_return_only_after_the_takeover_run(rehearse):
    r = rehearse().start()
    r.set(2, "hold.releaseip")
    with subprocess.Popen([r[0].cli, "-n", "2", "disable"], env=r[0].env) as disabling:
        try:
            r.wait_event(2, "releaseip")
            assert "not OK" in complaint(r[0], "moveip", public(1)[0], 2)
            assert disabling.poll() is None
        finally:
            r.set(2, "hold.releaseip", False)
    assert disabling.returncode == 0
    assert set(holders_seen_by(r[0]).values()) == {0, 1}
    output(r[0], "stop")
    assert set(holders_seen_by(r[0]).values()) == {1}

    r.set(1, "fail.ipreallocated")
    assert "may not have moved: the takeover run has failed" in complaint(r[0], "-n", 2, "enable")
    r.set(1, "fail.ipreallocated", False)


def test_a_request_for_a_run_is_put_to_the_next_leader(rehearse):
    r = rehearse().start()
    leader = int(output(r[0], "leader"))
    other = r[(leader + 1) % 3]
    r.set(other.pnn, "hold.ipreallocated")
    with subprocess.Popen([other.cli, "-t", "0", "ipreallocate"], env=other.env) as asking:
        try:
            r.wait_event(other.pnn, "ipreallocated")
            r[leader].kill()
        finally:
            r.set(other.pnn, "hold.ipreallocated", False)
    assert asking.returncode == 0


def test_status_says_why_each_node_is_not_ok(rehearse):
    r = rehearse(MonitorInterval=1).start()
    output(r[0], "setifacelink", "lo", "down")
    output(r[0], "-n", 1, "disable")
    r[1].on("monitor", "echo the disk is on fire; exit 1")
    wait_for("the failure", lambda: r[0].ctdb("nodestatus", 1).returncode == 6)
    partial, unhealthy, disabled = output(r[2], "status").splitlines()[-3:]
    assert partial == "Node 0 is partially online: no link on lo"
    assert unhealthy.startswith("Node 1 is unhealthy: ")
    assert "09.monitor" in unhealthy and "the disk is on fire" in unhealthy
    assert disabled.startswith("Node 1 is disabled: ")
    nodes = json.loads(output(r[2], "-j", "status"))["node_status"]["nodes"]
    assert "on fire" in nodes["1"]["reason"] and "ctdb enable" in nodes["1"]["reason"]
    assert nodes["2"]["reason"] == ""

    r[1].send_signal(signal.SIGSTOP)
    assert "Node 1 is unhealthy: no answer" in output(r[2], "-t", 0, "status")
    r[1].send_signal(signal.SIGCONT)


def test_scripts_get_answers_from_setup_to_shutdown(rehearse):
    r = rehearse()
    events = {"setup": QUESTIONS, "startup": QUESTIONS + STORING, "shutdown": QUESTIONS}
    for event, questions in events.items():
        r[0].on(event, "".join(
            f'{RELEASE}/ctdb {question} </dev/null >/dev/null 2>>"$CTDB_BASE/complaints"\n'
            for question in questions) + f'touch "$CTDB_BASE/asked.{event}"')
    r.start()
    assert r[0].stop() == 0
    assert all((r[0].base / f"asked.{event}").exists() for event in events)
    assert (r[0].base / "complaints").read_text() == ""
