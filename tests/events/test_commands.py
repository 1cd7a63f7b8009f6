"""`ctdb event` and `ctdb scriptstatus`, beside Debian's."""
import errno
import re
import shutil
import stat

from tests.events.rig import HANG, RUN, STATUS, both_servers, request, status_of, wait_hanging
from tests.support.commands import complaint, output
from tests.support.protocol import Control
from tools.cluster import STOCK_CTDB, wait_for


def agreed(node, *args):
    """What both programs print, and exit with."""
    ours, stock = (node.ctdb(*args, program=program) for program in (None, STOCK_CTDB))
    assert (ours.stdout, ours.returncode) == (stock.stdout, stock.returncode), args
    return ours.stdout, ours.returncode


@both_servers
def test_run_and_status(node, dial):
    node.add_script("10.fine", 'echo "$*"', "test")
    node.add_script("20.off", "", "test")
    node.script_path("20.off", "test").chmod(0o644)
    node.add_script("30.a-name-that-is-too-long", 'echo "$#: $*"; eval "$2 $3"', "test")
    assert agreed(node, "event", "status", "test", "go") == ("Event go has never run in test\n", 22)
    assert agreed(node, "event", "run", 60, "test", "go", "exit", 0) == ("", 0)
    assert agreed(node, "event", "status", "test", "go")[1] == 0
    assert agreed(node, "event", "run", 60, "test", "go", "exit 3") == (
        "Event go in test failed\n", 8)
    shown, status = agreed(node, "event", "status", "test", "go")
    assert status == 3 and re.fullmatch(
        r"10.fine {14}OK {9}\d+\.\d{3} .{24}\n20.off {15}DISABLED  \n"
        r"30.a-name-that-is-too-long ERROR {6}\d+\.\d{3} .{24}\n  OUTPUT: 3: go exit 3\n\n", shown)
    for ending in ["exit 65", "exit 200", "exit 255", "kill $$"]:
        assert dial().run("go", ending) == errno.ENOEXEC
        agreed(node, "event", "status", "test", "go")
    for words in ["run 60 none go", "status none go"]:
        assert agreed(node, "event", *words.split()) == ("Event dir for none does not exist\n", 2)


def test_timeout_and_cancellation(node, dial):
    node.add_script("10.hangs", f"echo hanging; {HANG}", "test")
    hung = dial().begin("go")
    wait_hanging(node)
    assert agreed(node, "event", "run", 60, "test", "monitor") == (
        "Event monitor in test got cancelled\n", 61)
    hung.close()
    assert agreed(node, "event", "run", 1, "test", "go") == ("Event go in test timed out\n", 46)
    shown, status = agreed(node, "event", "status", "test", "go")
    assert status == 46
    assert re.fullmatch(r"10.hangs +TIMEDOUT   .{24}\n  OUTPUT: hanging\n\n", shown)


def test_without_a_daemon(idle):
    assert agreed(idle, "event", "status", "legacy", "monitor") == ("", 5)
    assert agreed(idle, "event", "run", 1, "legacy", "monitor") == ("", 5)
    assert agreed(idle, "scriptstatus") == ("", 0)
    assert "eventd.socket: No such file" in complaint(idle, "scriptstatus", status=0)
    for words, cause in [("event stop", "after event comes run, status"),
                         ("event script", "after event comes run, status"),
                         ("event status legacy", "usage: ctdb event status COMPONENT EVENT"),
                         ("event script list a b", "usage: ctdb event script list COMPONENT"),
                         ("event run soon legacy go", '"soon" is not a number of seconds')]:
        assert cause in complaint(idle, *words.split())


def test_listing_and_switching_scripts(idle):
    etc, shipped = idle.base / "events/test", idle.base / "share/events/test"
    for name in ["10.free", "20.linked", "30.hidden"]:
        idle.add_program(shipped / f"{name}.script", "")

    def play(program):
        shutil.rmtree(etc)
        idle.add_script("30.hidden", "", "test")
        idle.add_script("40.own", "", "test")
        (etc / "40.own.script").chmod(0o640)
        (etc / "20.linked.script").symlink_to(shipped / "20.linked.script")
        (etc / "50.dangling.script").symlink_to("nowhere")
        steps = [("list", "test"), ("list", "none"), ("enable", "none", "10.free")]
        for verb in ["enable", "disable"]:
            steps += [(verb, "test", name) for name in [
                "10.free", "20.linked", "30.hidden", "40.own", "50.dangling", "60.none", "odd"]]
            steps += [("list", "test")]
        for step in steps:
            done = idle.ctdb("event", "script", *step, program=program)
            yield step, done.stdout, done.returncode, sorted(
                (path.name, path.readlink() if path.is_symlink() else path.stat().st_mode)
                for path in etc.iterdir())

    ours = list(play(None))
    assert ours == list(play(STOCK_CTDB))
    assert ours[0][1] == ("  10.free\n* 20.linked\n  30.hidden\n\n"
                          "* 30.hidden\n  40.own\n  50.dangling\n")
    assert ours[-1][3] == [("30.hidden.script", stat.S_IFREG | 0o644),
                           ("40.own.script", stat.S_IFREG | 0o640)]
    shutil.rmtree(idle.base / "share")
    assert output(idle, "event", "script", "list", "test") == "  30.hidden\n  40.own\n"


def test_the_status_of_another_node(make_cluster, connect):
    cluster = make_cluster(2)
    cluster[1].on("monitor", "echo broken; exit 4")
    for node in cluster.nodes:
        node.launch()
    cluster[0].wait_serving()
    client = connect(cluster[0])
    wait_for("a monitor on node 1", lambda: "broken" in cluster[1].ctdb("scriptstatus").stdout)
    assert cluster[1].ctdb("stop").returncode == 0  # So that no later monitor changes the times.

    shown, status = agreed(cluster[1], "scriptstatus")
    assert status == 0 and shown.endswith("  OUTPUT: broken\n\n")
    assert output(cluster[0], "-n", 1, "scriptstatus") == shown
    assert output(cluster[0], "-n", 1, "event", "status", "legacy", "monitor", status=4) == shown
    assert output(cluster[0], "-n", 0, "scriptstatus", "init") == ""
    assert "never run" in output(cluster[0], "-n", 1, "scriptstatus", "takeip")
    assert "only event status takes -n" in complaint(cluster[0], *"-n 1 event run 1 a b".split())
    assert "there is no node 2" in complaint(cluster[0], "-n", 2, "scriptstatus")

    reply = client.fetch(Control.GET_SCRIPT_STATUS, request(STATUS, "legacy", "monitor"), dest=1)
    assert status_of(reply) == (4, [("09.monitor", 4, "broken\n")])
    for bad in [b"", request(STATUS, "legacy"), request(RUN, "legacy", "init", "", 1, 0)]:
        assert client.call(Control.GET_SCRIPT_STATUS, bad, dest=1).status == -1
