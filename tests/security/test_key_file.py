"""The key file, and the commands that write it."""
import os
import subprocess

import pytest

from tests.config.checking import append, findings
from tests.security.keys import change, file_of, give_key
from tests.support.commands import complaint, output
from tests.support.protocol import Control

KEY = "key = " + "5e" * 32 + "\n"


@pytest.fixture
def node(make_cluster):
    return make_cluster(1)[0]


def assert_stops_the_start(node, cause):
    done = subprocess.run([node.ctdbd, "-i"], env=node.env, input="", text=True,
                          capture_output=True, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert any(line.startswith("error: ") and cause in line for line in findings(node))


def test_keygen_writes_a_new_key_for_its_owner_alone(node):
    path, other = file_of(node), node.base / "other"
    node.cli_prefix = ["sh", "-c", 'umask 0 && exec "$@"', "sh"]
    said = output(node, "keygen", path)
    text = path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert said == output(node, "keyfile", path) and text.split()[-1][:8] not in said
    assert "File exists" in complaint(node, "keygen", path) and path.read_text() == text
    assert output(node, "keygen", other, "open").endswith(", open\n")
    assert other.read_text().split()[-1] != text.split()[-1]
    assert list(node.base.glob("keys*")) == [path]
    assert "No such file" in complaint(node, "keygen", node.base / "absent/keys")


def test_changes_keep_the_rest_of_the_file(node):
    path, first = file_of(node), give_key([node])
    append(node, "keys", "# made in March")
    assert "only one key" in complaint(node, "keyfile", path, "drop")
    second = change([node], "add")
    assert "two keys already" in complaint(node, "keyfile", path, "add")
    assert output(node, "keyfile", path, "open").endswith(f"key {second}, old key {first}, open\n")
    change([node], "drop")
    assert output(node, "keyfile", path, "close") == f"{path} has key {second}\n"
    assert "# made in March\n" in path.read_text() and path.stat().st_mode & 0o777 == 0o600
    assert 'not "shut"' in complaint(node, "keyfile", path, "shut")


@pytest.mark.parametrize("text, cause", [
    (KEY, ":1: a key file begins with"),
    ("version = 2\n" + KEY, ":1: this release reads only version 1"),
    ("version = 1\nopen = yes\n", " holds no key"),
    ("version = 1\n" + KEY[:-2], ":2: a key has 64 hexadecimal digits"),
    ("version = 1\n" + 2 * KEY, ":3: the key is there twice"),
    ("version = 1\n" + KEY + KEY.replace("5", "6") + KEY.replace("5", "7"), ":4: there may be two"),
    ("version = 1\n" + KEY + "open = maybe", ':3: "open" is yes or no'),
    ("version = 1\n" + KEY[6:], ":2: expected"),
], ids=range(8))
def test_a_bad_file_is_named_and_not_quoted(node, text, cause):
    file_of(node).touch(0o600)
    file_of(node).write_text(text)
    said = complaint(node, "keyfile", file_of(node))
    assert f"{file_of(node)}{cause}" in said and "5e5e" not in said


def test_a_file_that_is_not_safe_or_not_there_stops_the_start(node):
    give_key([node])
    for mode in 0o640, 0o602:
        file_of(node).chmod(mode)
        assert_stops_the_start(node, f"(mode 0{mode:o}); use chmod 600")
    file_of(node).unlink()
    assert_stops_the_start(node, "cannot open the key file")


@pytest.mark.root
def test_a_file_of_another_user_stops_the_start(node):
    give_key([node])
    os.chown(file_of(node), 1, 1)
    assert_stops_the_start(node, "belongs to user 1")


@pytest.mark.parametrize("line, cause", [
    ("keyfile = /keys", 'did you mean "key file"'),
    ("encryption key = /keys", 'seems to stand for "key file"'),
    ("key file = keys", "expected a path that begins with /")], ids=["slip", "name", "relative"])
def test_a_near_miss_stops_the_start(node, line, cause):
    append(node, "ctdb.conf", f"[cluster]\n{line}\n")
    assert_stops_the_start(node, cause)


def test_a_node_says_when_it_is_unprotected(node, connect):
    node.start()
    assert "\nNode 0 has unprotected links: they are not encrypted" in output(node, "status")
    assert "links" not in output(node, "-X", "status")
    key = give_key([node], "open")
    assert (f"warning: the protection of the links is key {key}, open in the files, but no key on "
            "node 0; `ctdb reloadkeys` applies it") in findings(node)
    assert output(node, "reloadkeys") == f"Node 0 has key {key}, open\n"
    assert not any("key" in line for line in findings(node))
    assert "unprotected links: they accept peers without a key" in output(node, "status")
    change([node], "close")
    client = connect(node)
    assert client.fetch(Control.RELOAD_KEYS, bytes(4)) == f"key {key}\0".encode()
    assert client.fetch(Control.GET_KEY_WARNING) == b"" and "links" not in output(node, "status")
    assert node.log().count("unprotected") == 1
