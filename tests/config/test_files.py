"""The daemon makes the same of a file, however it was saved."""
import re
import subprocess

import pytest

from tests.config.checking import append, expect, write
from tests.support.protocol import Control


def commented(text, mark):
    return re.sub(r"(?m)^(?!#|.*location).+$", rf"\g<0>{mark} a remark", text)


def shouted(text):
    """All but paths and interfaces."""
    return re.sub(r"/\S*[a-z]\S*|\blo\b|(\w)", lambda m: m[0].upper() if m[1] else m[0], text)


STYLES = [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: shouted(text).replace("\n", "\r").rstrip(),
    lambda text: "\n\t" + text.replace(" ", "\t \t").replace("\n", " \t\n\n  "),
    lambda text: commented(text, " #"),
    lambda text: commented(text, "\t;"),
]


def test_every_style_gives_the_same_settings(make_cluster, connect):
    node = make_cluster(1)[0]
    node.configure({"cluster": {"leader capability": "no"}, "logging": {"log level": "info"},
                    "failover": {"shutdown failover timeout": "0"}})
    clean = {
        "ctdb.conf": (node.base / "ctdb.conf").read_text(),
        "nodes": f"{node.address}\n#2001:db8::a\n",
        "public_addresses": "192.0.2.1/24 lo\n# spare\n2001:db8::b/64 lo, lo\n",
        "home_nodes": "2001:db8::b 0\n",
        "ctdb.tunables": "MonitorInterval = 7\n",
        "tunables.d/a.tunables": "# later\nTakeoverTimeout = 0xb\n",
    }

    def read_by_daemon(style):
        write(node, {name: style(text) for name, text in clean.items()})
        node.start()
        client = connect(node)
        read = client.fetch(Control.GET_SETTINGS).decode(), client.fetch(Control.GET_NODES_FILE)
        assert node.stop() == 0
        return read

    settings, nodes = read_by_daemon(str)
    assert settings.startswith("Ferry settings 1\n") and len(nodes) == 4 + 2 * 36
    for line in ["own\t[cluster] leader capability\tfalse", "own\t[logging] log level\tINFO",
                 "prefix\t192.0.2.1\t/24", "interfaces\t2001:db8::b\tlo",
                 "home\t2001:db8::b\tnode 0", "tunable\tMonitorInterval\t7",
                 "tunable\tTakeoverTimeout\t11"]:
        assert f"\n{line}\n" in settings
    for style in STYLES:
        assert read_by_daemon(style) == (settings, nodes)
    assert "counts as" not in node.log() and "ignoring" not in node.log()


def test_utf16_is_named(node):
    names = ["ctdb.conf", "nodes", "public_addresses", "home_nodes", "ctdb.tunables",
             "tunables.d/a.tunables"]
    write(node, {name: "# text\n".encode("utf-16") for name in names})
    expect(node, *(f"error: {name} holds NUL bytes; save it as UTF-8" for name in names))


@pytest.mark.parametrize("name, text, cause", [
    ("ctdb.conf", "[cluster]\ncluster_lock = /x\n", 'did you mean "cluster lock" in [cluster]?'),
    ("public_addresses", "{}/8 lo\n", "is the address of node 0"),
    ("home_nodes", "192.0.2.1 first\n", "home_nodes:1: expected a node's number"),
], ids=["lock", "public", "home"])
def test_what_checkconfig_calls_an_error_stops_the_start(node, name, text, cause):
    (node.base / name).touch()
    append(node, name, text.format(node.address))
    done = subprocess.run([node.ctdbd, "-i"], env=node.env, input="", text=True,
                          capture_output=True, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert cause in expect(node, f"error: {name}")


def test_daemon_logs_the_warnings_and_runs(make_cluster):
    node = make_cluster(1)[0]
    write(node, {"ctdb.tunables": "\nMonitorIntervall = 1\n"})
    append(node, "ctdb.conf", "[logging]\nloglevel = DEBUG\n")
    append(node, "nodes", "# the end\n")
    said = expect(node, "warning: ctdb.conf:", "warning: nodes:2: this looks like a comment",
                  "warning: ctdb.tunables:2: skipping the unknown tunable MonitorIntervall; "
                  "did you mean MonitorInterval?")
    node.start()
    for line in said.splitlines():
        assert line.removeprefix("warning: ") in node.log()
