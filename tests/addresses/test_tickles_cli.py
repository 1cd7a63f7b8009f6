"""Our tickle commands and Debian's must print the same, exit alike and have the same effect."""
import socket

from tests.addresses.tickling import fed
from tests.support.commands import complaint, output
from tools.cluster import STOCK_CTDB

PUBLIC, PUBLIC_6 = "203.0.113.100", "2001:db8:7::100"

# Each line is a command, and after `<` its input with `;` between the lines.
SESSION = f"""
    addtickle 203.0.113.9:1 {PUBLIC}:445
    addtickle 203.0.113.9:1 {PUBLIC}:445
    addtickle ::ffff:203.0.113.9:2 ::ffff:{PUBLIC}:2049
    addtickle 2001:db8:7::9:3 {PUBLIC_6}:445
    addtickle <[2001:db8:7::9]:4 [{PUBLIC_6}]:445;;203.0.113.9:5\t {PUBLIC}:445
    addtickle <203.0.113.9:6 {PUBLIC}:445;junk
    addtickle <203.0.113.9:7 203.0.113.1:445;203.0.113.9:8 {PUBLIC}:445
    addtickle <
    addtickle {PUBLIC}:445 203.0.113.9:9
    addtickle 203.0.113.9 {PUBLIC}
    gettickles {PUBLIC}
    gettickles {PUBLIC} 2049
    gettickles {PUBLIC_6}
    -X gettickles {PUBLIC}
    -X -x , gettickles {PUBLIC_6} 445
    gettickles 203.0.113.1
    gettickles {PUBLIC} junk
    gettickles junk
    deltickle 203.0.113.9:1 {PUBLIC}:445
    deltickle 203.0.113.9:1 203.0.113.1:445
    deltickle <203.0.113.9:5 {PUBLIC}:445;junk
    gettickles {PUBLIC}
    deltickle <203.0.113.9:2 {PUBLIC}:2049;203.0.113.9:5 {PUBLIC}:445;203.0.113.9:8 {PUBLIC}:445
    deltickle <2001:db8:7::9:3 {PUBLIC_6}:445;2001:db8:7::9:4 {PUBLIC_6}:445
    gettickles {PUBLIC}
    -X gettickles {PUBLIC_6}
    gratarp {PUBLIC} lo
    gratarp junk lo
    tickle <junk
    tickle junk junk
    tickle <
"""


def play(node, program):
    results = []
    for line in SESSION.strip().splitlines():
        command, _, text = line.partition("<")
        done = fed(node, text.replace(";", "\n") + "\n", *command.split(), program=program)
        results.append((line, done.returncode, done.stdout, bool(done.returncode or done.stderr)))
    return results


def test_commands_agree_with_debians(rehearse):
    node = rehearse([PUBLIC, PUBLIC_6]).start()[0]
    ours = play(node, None)
    assert ours == play(node, STOCK_CTDB)
    assert [stdout.count("SRC") for _, _, stdout, _ in ours if "Num" in stdout] == [4, 1, 2, 3, 0]

    assert "line 2: a connection is" in fed(node, "\njunk", "addtickle").stderr
    assert "CLIENT:PORT SERVER:PORT" in complaint(node, "addtickle", "203.0.113.9:1")
    assert "70000" in complaint(node, "addtickle", "203.0.113.9:70000", f"{PUBLIC}:445")
    assert "not both" in complaint(node, "tickle", "[::1]:1", "127.0.0.1:1")


def test_checktcpport(make_cluster):
    node = make_cluster(1)[0]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert "already in use" in complaint(node, "checktcpport", port, status=98)
        assert node.ctdb("checktcpport", port, program=STOCK_CTDB).returncode == 98
    assert output(node, "checktcpport", port) == ""
    assert "a port" in complaint(node, "checktcpport", "smb")
