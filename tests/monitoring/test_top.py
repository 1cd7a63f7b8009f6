"""`ctdb top`, in a pipe and in tmux."""
import json
import re
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.monitoring.bounce import bounce
from tests.support.commands import complaint, output
from tests.support.protocol import Control
from tests.support.relay import Relay
from tools.cluster import wait_for


@pytest.fixture
def loaded(busy, make_user, short_dir):
    pending = [make_user(node).begin.run(bounce, short_dir / "stop") for node in busy.nodes[:2]]
    yield busy
    (short_dir / "stop").touch()
    for each in pending:
        each.result()


class Terminal:
    def __init__(self, node, socket):
        self.command = ["tmux", "-f", "/dev/null", "-S", socket]
        self.env = node.env
        self.tmux("new-session", "-d", "-x", "80", "-y", "24",
                  f"{node.cli} -T 2 top; echo ended with $?; read -r _")

    def tmux(self, *args):
        return subprocess.check_output([*self.command, *args], env=self.env, text=True)

    def wait_shown(self, pattern):
        return wait_for(f"the terminal to show {pattern}", lambda: re.search(
            pattern, self.tmux("capture-pane", "-p"), re.M))


def test_one_view_has_rates_and_hot_keys(loaded):
    def frame_with_calls():
        frame = json.loads(output(loaded[2], "-j", "top"))
        return len(frame["hot_keys"]) == 2 and frame

    frame = wait_for("calls on both nodes", frame_with_calls)
    assert [(row["state"], row["addresses"], row["calls_per_s"] > 0) for row in frame["nodes"]] == [
        ("OK", 2, True), ("OK", 2, True), ("OK", 2, False)]
    assert [(row["pnn"], row["state"]) for row in frame["links"]] == [(0, "active"), (1, "active")]
    first, second = frame["hot_keys"]
    assert first["key"] == b"hot".hex() and first["calls_per_s"] >= second["calls_per_s"]
    assert re.search(r"^NODE +STATE.*\n +0 +OK ", output(loaded[2], "top"), re.M)
    assert '"0" is not a number of seconds' in complaint(loaded[2], "top", 0)


def test_the_terminal_follows_a_node_that_hangs(loaded, short_dir):
    terminal = Terminal(loaded[0], short_dir / "tmux")
    try:
        terminal.wait_shown(f"moving.tdb +{b'hot'.hex()}$")
        loaded[2].send_signal(signal.SIGSTOP)
        terminal.wait_shown(r"^ +2 +OK( +-){8}$")
        loaded[2].send_signal(signal.SIGCONT)
        terminal.wait_shown(r"^ +2 +OK +\d+ +\d+ +2 +0 ")
        loaded[0].send_signal(signal.SIGSTOP)
        terminal.wait_shown(r"^ +0 +OK( +-){8}$")
        loaded[0].send_signal(signal.SIGCONT)
        terminal.wait_shown(r"^ +0 +OK +\d+ +\d+ +2 ")
        terminal.tmux("resize-window", "-x", "30", "-y", "5")
        terminal.wait_shown(r"\ASeen from node 0.*\n\nNODE .*\n +0 +OK.*\n +1 +OK.*\n\Z")
        terminal.tmux("send-keys", "q")
        terminal.wait_shown("^ended with 0$")
    finally:
        for node in loaded.nodes:
            node.send_signal(signal.SIGCONT)
        with suppress(subprocess.CalledProcessError):
            terminal.tmux("kill-server")


def test_malformed_metrics_are_named(make_cluster):
    node = make_cluster(1)[0]
    node.start()
    for line in [b"a", b"a x", b"a NaN", b"a{", b'a{b="c', b'a{b="c\\', b'a{b="c"', b'a{b="c",']:
        reply = 0, b"# Fine\n" + line, b""
        done = Relay(node, lambda opcode: reply if opcode == Control.GET_METRICS else None
                     ).ctdb("-j", "metrics")
        assert (done.returncode, done.stdout, done.stderr) == (
            1, "", "ctdb: line 2 of the metrics is malformed\n")
