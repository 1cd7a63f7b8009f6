"""Every tunable is honoured, or says that it has no effect."""
import re

from tests.support.commands import output
from tools.cluster import STOCK_CTDB, TOP


def named_in(text):
    """In the first column of a table."""
    return sorted(name for cell in re.findall(r"^\| ([^|]+) \|", text, re.M)
                  for name in re.findall(r"`(\w+)`", cell))


def test_the_daemon_the_code_and_the_manual_agree(make_cluster):
    node = make_cluster(1)[0]
    node.start()
    remarks = {}
    for name, value in re.findall(r"(\w+) += (\d+)", output(node, "listvars")):
        done = node.ctdb("setvar", name.lower(), value)
        assert (done.returncode, done.stdout) == (0, "")
        remarks[name] = done.stderr
    idle = sorted(name for name in remarks if remarks[name])
    for name in idle:
        assert re.fullmatch(rf"ctdb: {name} has no effect here: .{{15,}}\n", remarks[name])
        assert remarks[name].removeprefix("ctdb: ") in node.log()

    table = (TOP / "common/tunables.c").read_text()
    rows = dict(re.findall(r'\[(TUNABLE_\w+)\] = \{ "(\w+)"', table))
    assert list(rows) == re.findall(r"(TUNABLE_\w+) =", (TOP / "common/tunables.h").read_text())
    assert sorted(rows.values()) == sorted(remarks.keys() - idle)
    server = "".join(path.read_text() for path in (TOP / "server").rglob("*.[ch]"))
    assert [constant for constant in rows if not re.search(rf"\b{constant}\b", server)] == []

    section = (TOP / "doc/ctdbd.md").read_text().split("\n## Tunables\n")[1].split("\n## ")[0]
    assert [named_in(part) for part in section.split("| No effect |")] == [
        sorted(rows.values()), idle]


def test_one_without_effect_is_still_set_from_the_file_and_by_debians_ctdb(make_cluster):
    node = make_cluster(1, tunables={"VacuumInterval": 7, "recoverydropallips": 60})[0]
    node.start()
    assert re.findall(r"ctdb.tunables:(\d): (\w+) has no effect here: \w", node.log()) == [
        ("2", "RecoveryDropAllIPs")]
    assert output(node, "getvar", "RecoveryDropAllIPs").endswith("= 60\n")
    done = node.ctdb("setvar", "RecoveryDropAllIPs", 30, program=STOCK_CTDB)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert output(node, "getvar", "RecoveryDropAllIPs").endswith("= 30\n")
