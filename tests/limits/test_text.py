"""Text from clients, peers and scripts stays text."""
import json
import re

import pytest

from tests.limits.rig import wait_logged
from tests.support.fake_peer import REFUSAL, FakePeer
from tests.support.protocol import Control, counted
from tools.cluster import wait_for

NASTY = b"one\nforged\r\x1b[2J\xc2\x9b\xe2\x80\xa8\xff %n%s |:\"\\ gr\xc3\xbcn"


def assert_plain(text):
    assert all(line.isprintable() and not line.startswith("forged") for line in text.split("\n"))


def test_from_a_client(make_cluster, connect):
    node = make_cluster(1)[0]
    node.configure({"logging": {"log level": "debug"}})
    node.start()
    client = connect(node)
    client.ask(Control.GET_TUNABLE, counted(NASTY + b"\0"), flags=1)
    client.sync()
    assert 'one?forged??[2J?????? %n%s |:"\\ grün\n' in node.log()
    assert_plain(node.log_file.read_bytes().decode())


def test_from_a_peer(make_cluster):
    cluster = make_cluster(2)
    node = cluster[0]
    with FakePeer(cluster[1].address, node) as peer:
        node.start()
        peer.answer()[0].greet(REFUSAL, 1, 0, reason=NASTY)
        wait_logged(node, "one?forged")
        assert_plain(node.log_file.read_bytes().decode())
        assert_plain(node.ctdb("status").stdout)
        assert json.loads(node.ctdb("--json", "status").stdout)


def test_from_a_script(make_cluster):
    cluster = make_cluster(1, tunables={"MonitorInterval": 1})
    node = cluster[0]
    (node.base / "text").write_bytes(NASTY.replace(b"\n", b" "))
    node.add_script("10.a|b\nforged", '[ "$1" != monitor ] || { cat "$CTDB_BASE/text"; exit 1; }')
    node.start()
    wait_for("the script to fail", lambda: "grün" in node.ctdb("scriptstatus").stdout)
    assert_plain(node.log_file.read_bytes().decode())
    for command in "scriptstatus", "status", "history", "event script list legacy":
        assert_plain(node.ctdb(*command.split()).stdout)
    status = json.loads(node.ctdb("--json", "status").stdout)
    assert "10.a|b?forged" in status["node_status"]["nodes"]["0"]["reason"]
    rows = node.ctdb("-X", "history").stdout.splitlines()
    assert len({row.count("|") for row in rows}) == 1 and any("a\\7Cb" in row for row in rows)


@pytest.mark.parametrize("separator", [":", "|", "||"])
def test_database_name_adds_no_column(start, make_user, separator):
    node, name = start()[0], "a|b:c\\d\u2028e|"
    make_user(node).attach(name)
    titles, row = (line.split(separator) for line in
                   node.ctdb("-X", "-x", separator, "getdbmap").stdout.splitlines())
    assert len(row) == len(titles)
    assert re.sub(rb"\\(..)", lambda code: bytes.fromhex(code[1].decode()),
                  row[titles.index("Name")].encode()) == name.encode()


def test_no_shell_sees_it(start):
    node = start()[0]
    node.keep_diary()
    word = f"$(touch {node.base}/a);`touch {node.base}/b`;*"
    assert node.ctdb("event", "run", 10, "legacy", "monitor", word).returncode == 0
    assert f"monitor {word}" in node.diary()
    assert not (node.base / "a").exists() and not (node.base / "b").exists()
    for iface in "$(id)", "a;b", "*":
        assert "cannot be the name of an interface" in node.ctdb("addip", "192.0.2.1/24",
                                                                 iface).stderr
