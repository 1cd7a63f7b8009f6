"""On databases too, our ctdb and Debian's agree, whichever daemon they ask."""
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import records
from tools.cluster import SANITIZED, STOCK_CTDB, STOCK_CTDBD

COUNTER = SANITIZED.parent / "examples/client_counter"
OURS = SANITIZED / "ctdb"

READING = """
    getdbmap; -X getdbmap; -n 1 getdbmap; getdbstatus v.tdb; getdbstatus 0x47023bf1
    getdbstatus r.tdb; getdbstatus s.tdb; -n 1 getdbstatus p.tdb
    getdbstatus o.tdb; getdbstatus none
    getdbseqnum p.tdb; getdbseqnum v.tdb; -n 1 getdbseqnum p.tdb; cattdb p.tdb; cattdb v.tdb
    catdb p.tdb; catdb v.tdb; catdb r.tdb; catdb none; readkey v.tdb k; readkey v.tdb 0x00ff
    readkey v.tdb gone; readkey o.tdb k readonly; readkey p.tdb k; readkey v.tdb 0x1
    pfetch p.tdb k; pfetch p.tdb 0x00ff; pfetch p.tdb gone; pfetch r.tdb k; pfetch v.tdb k
    pstore v.tdb k x; pstore p.tdb k 0xzz; writekey p.tdb k x; writekey v.tdb 0x x
    setdbsticky p.tdb; setdbreadonly r.tdb; detach v.tdb; attach v.tdb persistent; attach p.tdb
    ptrans p.tdb /none; backupdb p.tdb /none/file; restoredb /none; dumpdbbackup /none
    dumpdbbackup /etc/passwd; wipedb none; tfetch /none k; tstore /none k v
"""


def lines(text):
    return [line.split() for line in re.split("[;\n]", text) if line.strip()]


def run(node, program, *args):
    done = node.ctdb(*args, program=program)
    assert done.returncode == 0, (args, done.stderr)
    return done.stdout


def same(node, *args, shape=str):
    ours, theirs = [(done.returncode, shape(done.stdout))
                    for done in (node.ctdb(*args), node.ctdb(*args, program=STOCK_CTDB))]
    assert ours == theirs, args
    return ours[1]


def fill(node, writer):
    for args in lines(r"""
            attach v.tdb; attach p.tdb persistent; attach r.tdb replicated; attach s.tdb sticky
            attach o.tdb; setdbreadonly o.tdb; writekey o.tdb k shared; pstore r.tdb k copied
            writekey v.tdb k a"b\é; writekey v.tdb 0x00ff 0x410042; writekey v.tdb gone 1
            pstore p.tdb k a"b\é; pstore p.tdb 0x00ff 0x410042; pstore p.tdb gone 1
            deletekey v.tdb gone; pdelete p.tdb gone; pdelete p.tdb never"""):
        assert run(node, writer, *args) == ""


def compare_reading(cluster):
    fill(cluster[0], OURS)
    for args in lines(READING):
        same(cluster[0], *args)
    assert same(cluster[0], "getdbseqnum", "p.tdb") == "0x4\n"
    same(cluster[0], "dbstatistics", "p.tdb", shape=lambda text: re.sub(r" *\d+", "#", text))
    for name in ["v.tdb", "p.tdb"]:
        found = records(same(cluster[1], "catdb", name))
        assert (found["k"], found[r"\00\FF"]) == (r"a\22b\5C\C3\A9", r"A\00B")
        assert "gone" not in found
    assert run(cluster[1], OURS, "readkey", "o.tdb", "k", "readonly").endswith("[shared]\n")
    run(cluster[0], OURS, "writekey", "o.tdb", "k", "changed")
    assert same(cluster[1], "readkey", "o.tdb", "k", "readonly").endswith("[changed]\n")


def compare_writing(node, folder):
    """The same commands leave the same records, headers included."""
    (folder / "lines").write_text('"a" "1"\n\n# Note\n "b"\t"two words"\n"0x41" "0x42"\n"k" ""\n')
    dumps = []
    for name, program in [("ours.tdb", OURS), ("theirs.tdb", STOCK_CTDB)]:
        run(node, program, "attach", name, "persistent")
        for args in lines("pstore k 1; pstore k 1; pstore k 2; pstore j 1; pdelete j"):
            run(node, program, args[0], name, *args[1:])
        run(node, program, "ptrans", name, folder / "lines")
        dumps.append(sorted(run(node, STOCK_CTDB, "cattdb", name).split("\n\n")))
    assert dumps[0] == dumps[1] and records("\n".join(dumps[0]))["b"] == "two words"


def exchange_backups(cluster, folder):
    (folder / "many").write_text("".join(f'"key {i}" "{i:0900}"\n' for i in range(300)))
    run(cluster[0], OURS, "ptrans", "p.tdb", folder / "many")
    for name in ["p.tdb", "v.tdb"]:
        content = records(run(cluster[0], OURS, "catdb", name))
        for writer, reader in [(OURS, STOCK_CTDB), (STOCK_CTDB, OURS)]:
            file = folder / "backup"  # Debian's writes over ours, and leaves our seal behind.
            said = run(cluster[0], writer, "backupdb", name, file)
            assert said == f"Database backed up to {file}\n"
            assert records(same(cluster[0], "dumpdbbackup", file)) == content
            assert run(cluster[1], reader, "wipedb", name) == f"Database {name} wiped\n"
            assert records(run(cluster[0], OURS, "catdb", name)).keys() <= {
                r"__db_sequence_number__\00"}
            assert re.fullmatch(
                rf"Restoring database {name} from backup @ [\d/]+ [\d:]+\n"
                rf"Database {name} restored\n", run(cluster[0], reader, "restoredb", file))
            restored = records(run(cluster[1], OURS, "catdb", name))
            assert restored.keys() == content.keys()
            assert all(restored[key] == content[key] for key in content if "sequence" not in key)


def count_together(cluster):
    """The example program, twice on each node, while Debian's ctdb commits too."""
    def count(node, kind, times):
        return int(subprocess.check_output([COUNTER, kind, str(times)], env=node.env, timeout=90))

    for kind, times in [("volatile", 300), ("persistent", 10)]:
        assert count(cluster[0], kind, 1) == 1
        with ThreadPoolExecutor(4) as pool:
            counts = [pool.submit(count, node, kind, times) for node in 2 * cluster.nodes]
            if kind == "persistent":
                for i in range(5):
                    run(cluster[1], STOCK_CTDB, "pstore", "totals.tdb", "other", i)
        assert max(each.result() for each in counts) == 1 + 4 * times
    assert same(cluster[0], "getdbseqnum", "totals.tdb") == f"{1 + 4 * 10 + 5:#x}\n"


def detach(cluster):
    for node in cluster.nodes:
        run(node, OURS, "setvar", "AllowClientDBAttach", 0)
    for args in lines("detach none; detach p.tdb; catdb v.tdb"):
        same(cluster[0], *args)
    run(cluster[0], OURS, "detach", "s.tdb", "v.tdb")
    assert not re.search(r"name:[sv]\.tdb", same(cluster[0], "getdbmap"))


@pytest.mark.parametrize("ctdbd", [SANITIZED / "ctdbd", STOCK_CTDBD], ids=["ours", "debian"])
def test_commands_and_backups(make_cluster, short_dir, ctdbd):
    cluster = make_cluster(2, ctdbd=ctdbd, tunables={
        "RerecoveryTimeout": 0, "VacuumInterval": 3600, "DatabaseHashSize": 1009})
    cluster.start()
    compare_reading(cluster)
    compare_writing(cluster[0], short_dir)
    exchange_backups(cluster, short_dir)
    count_together(cluster)
    detach(cluster)
    for node in cluster.nodes:  # Debian's daemon would take a signal for a failure.
        run(node, OURS, "shutdown")
        assert node.wait() == 0
