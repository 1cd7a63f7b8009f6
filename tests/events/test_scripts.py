"""How scripts are run, through the event socket. Debian's event daemon answers alike."""
import errno
import os
import re
import stat
import struct

from tests.events.rig import (
    HANG, KEEP_GOING, RUN, SCRIPT, STATUS, both_servers, lines, request, until, wait_dead,
    wait_hanging, wait_lines, wait_logged)
from tests.support.tenant import process_state
from tools.cluster import wait_for

DISABLED = -errno.ENOEXEC


def add(node, name, code):
    node.add_script(name, code, "test")
    return node.script_path(name, "test")


@both_servers
def test_scripts_run_in_order_until_one_fails(node, dial):
    client = dial()
    assert client.status("go") == errno.EINVAL
    assert client.run("go") == 0 and client.status("go") == (0, [])
    add(node, "20.fails", "echo out; echo err >&2; printf end; exit 3")
    add(node, "30.killed", "kill -KILL $$")
    add(node, "10.first", 'echo "$#: $*"')
    add(node, "11.off", "exit 1").chmod(0o644)
    add(node, "12.no-program", "").write_text("exit 1\n")
    for stray in ["1.short.script", "13.old.script.dpkg-old", "14.plain", "ab.c.script"]:
        node.add_program(node.base / "events/test" / stray, "exit 1")
    early = [("10.first", 0, "3: go a b\n"), ("11.off", DISABLED, ""),
             ("12.no-program", DISABLED, ""), ("20.fails", 3, "out\nerr\nend")]

    assert client.run("go", "a b") == errno.ENOEXEC
    assert client.status("go") == (3, early)
    assert client.run("go", "a b", flags=KEEP_GOING) == errno.ENOEXEC
    assert client.status("go") == (-errno.EINTR, [*early, ("30.killed", -errno.EINTR, "")])
    assert client.run("go", component="none") == client.status("go", "none") == errno.ENOENT


@both_servers
def test_scripts_are_switched_by_their_mode(node, dial):
    client, path = dial(), add(node, "10.a", "exit 1")
    assert client.switch("10.a", 0) == 0 and stat.S_IMODE(path.stat().st_mode) == 0o644
    assert client.run("go") == 0
    assert client.switch("10.a", 1) == 0 and stat.S_IMODE(path.stat().st_mode) == 0o755
    assert client.switch("10.b", 1) == client.switch("10.a", 1, "none") == errno.ENOENT


@both_servers
def test_a_monitor_gives_way_and_leaves_the_last_status(node, dial):
    first, second = dial(), dial()
    add(node, "10.a", "echo fine")
    wait_for("a monitor that is not cancelled", lambda: first.run("monitor") == 0)
    add(node, "10.a", f'case $1 in monitor) {HANG};; *) echo >"$CTDB_BASE/in"; {until("go")}; esac')
    first.begin("monitor")
    pid = wait_hanging(node)

    second.begin("other")
    assert first.result() == errno.ECANCELED
    wait_lines(node, "in")
    assert first.run("monitor") == errno.ECANCELED
    assert first.status("other") == errno.EINVAL
    (node.base / "go").touch()
    assert second.result() == 0
    assert first.status("monitor") == (0, [("10.a", 0, "fine\n")])
    wait_dead(pid)


def test_events_take_turns_and_one_whose_client_goes_is_called_off(node, dial):
    add(node, "10.a", f'echo $1 >>"$CTDB_BASE/ran"; [ $1 != first ] || {{ {HANG}; }}')
    first = dial().begin("first", timeout_s=0)
    pid = wait_hanging(node)
    second = dial().begin("second").begin("third")
    assert dial().status("second") == errno.EINVAL and lines(node, "ran") == ["first"]
    first.close()
    assert (second.result(), second.result()) == (0, 0)
    assert lines(node, "ran") == ["first", "second", "third"]
    wait_dead(pid)


def test_a_script_starts_afresh_and_knows_the_settings(idle, start, dial):
    idle.env.update(CTDB_LOGGING="stale", SITE="kept")
    idle.configure({"logging": {"log level": "INFO"}, "legacy": {"script log level": "DEBUG"}})
    add(idle, "10.env", "tr '\\0' '\\n' </proc/$$/environ | grep -E '^(CTDB_[BLD]|SITE)' | sort")
    add(idle, "11.files", "readlink /proc/$$/fd/0; exec ls /proc/self/fd")
    add(idle, "12.group", "echo $(($(ps -o pgid= $$) - $$))")
    add(idle, "13.signals", "exec grep -E '^Sig(Blk|Ign)' /proc/self/status")
    start()
    assert dial().run("go") == 0
    env, files, group, signals = (script.output.split() for script in dial().status("go").scripts)
    assert env == [f"CTDB_BASE={idle.base}", "CTDB_DEBUGLEVEL=INFO",
                   f"CTDB_LOGGING=file:{idle.log_file}", "SITE=kept"]
    assert files == ["/dev/null", "0", "1", "2", "3"]  # The last is the one that ls reads.
    assert group == ["0"]
    assert [int(mask, 16) & 0x7FFFFFFF for mask in signals[1::2]] == [0, 0]
    assert "SITE=kept" not in idle.log()


def test_a_service_outlives_its_script_and_is_still_heard(node, dial):
    add(node, "10.a", f'({until("go")}; echo later; echo $? >"$CTDB_BASE/wrote") & echo now')
    assert dial().run("go") == 0
    assert dial().status("go").scripts == [("10.a", 0, "now\n")]
    (node.base / "go").touch()
    assert wait_lines(node, "wrote") == ["0"]
    wait_logged(node, "10.a: later\n")
    assert "10.a: now\n" in node.log()


def test_much_output_is_cut_short(node, dial):
    add(node, "10.a", "seq 300000; head -c 3000 /dev/zero; echo; echo the end; exit 1")
    assert dial().run("go") == errno.ENOEXEC
    kept = dial().status("go").scripts[0].output
    assert len(kept) == 16384 and kept.endswith("\n300000\n" + "?" * 3000 + "\nthe end\n")
    assert 1000 <= node.log().count("10.a: ") < 1500
    assert re.search(r"10.a exited with status 1: \.\.\.\?{200,240} the end\n", node.log())


def test_a_script_that_cannot_run_says_why(node, dial):
    node.script_path("05.dangling", "test").symlink_to("nowhere")
    add(node, "10.a", "").write_bytes(b"#!/bin/sh\r\nexit 0\r\n")
    assert dial().run("go") == errno.ENOEXEC
    assert dial().status("go").scripts == [("05.dangling", DISABLED, ""),
                                           ("10.a", -errno.ENOENT, "")]
    assert re.search("cannot run 10.a: No such file or directory: .*CRLF", node.log())


def test_the_limit_covers_the_whole_event(node, dial):
    add(node, "10.a", "sleep 0.6")
    add(node, "20.b", "sleep 0.6")
    add(node, "30.c", "true")
    assert dial().run("go", timeout_s=1, flags=KEEP_GOING) == errno.ETIMEDOUT
    status = dial().status("go")
    assert status.summary == status.scripts[-1].result == -errno.ETIMEDOUT
    assert len(status.scripts) < 3


def test_the_debug_script_sees_the_hung_script_and_delays_nothing(idle, start, dial):
    idle.configure({"event": {"debug script": "/elsewhere/debug.sh"}})
    idle.add_program(idle.base / "debug.sh", f'echo "debugging $*"; {until("seen")}')
    add(idle, "10.a", f'[ $1 = hang ] || exit 0; echo $$; {HANG}')
    start()
    assert dial().run("hang", timeout_s=1) == errno.ETIMEDOUT
    script, child = int(dial().status("hang").scripts[0].output), wait_hanging(idle)
    wait_logged(idle, f"debug.sh: debugging {script} hang\n")
    assert dial().run("next") == 0
    wait_for("the script to stop", lambda: process_state(script) == process_state(child) == "T")
    (idle.base / "seen").touch()
    wait_for("the script to be reaped", lambda: process_state(script) is None)
    wait_dead(child)


def test_names_stay_inside_the_events_directory(node, dial):
    outside = node.base / "10.outside.script"
    node.add_program(outside, "exit 1")
    (node.base / "events/test/10.folder").mkdir()
    client = dial()
    for component in ["..", ".", "", "test/../..", str(node.base)]:
        assert client.run("go", component=component) == errno.ENOENT
        assert client.switch("10.outside", 0, component) == errno.ENOENT
    for script in ["../../10.outside", "10.folder/../../../10.outside"]:
        assert client.switch(script, 0) == errno.ENOENT
    assert os.access(outside, os.X_OK)
    assert client.run("") == client.run("two words") == errno.EINVAL


def test_a_bad_request_costs_only_its_connection(node, dial):
    good = request(STATUS, "test", "go")
    for bad in [request(9, "test", "go"), request(STATUS, "test"), request(RUN, "test", "go", ""),
                request(SCRIPT, "test", "10.a", 2), request(STATUS, "test", "go", version=2),
                request(STATUS, "test", 2**32 - 1), good[:-1] + b"x", struct.pack("I", 4),
                struct.pack("I", 2**31)]:
        client = dial()
        client.send(bad)
        assert client.wait_closed() == []
    assert node.log().count("Dropped a client of the event socket") == 9
    assert dial().status("go") == errno.EINVAL


def test_only_so_many_statuses_are_kept(node, dial):
    client = dial()
    assert [client.run(f"event{i}") for i in range(100)] == [0] * 100
    assert (client.status("event0"), client.status("event99")) == (errno.EINVAL, (0, []))


def test_the_socket_is_private_and_replaces_a_stale_one(node, start, dial):
    path = node.base / "run/eventd.socket"
    assert stat.S_IMODE(path.stat().st_mode) == 0o700
    node.kill()
    assert path.exists()
    start()
    assert dial().run("go") == 0
    assert node.stop() == 0 and not path.exists()
