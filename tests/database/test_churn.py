"""Keys that come and go leave nothing behind, in the files or in the daemons."""
import re
import subprocess
from pathlib import Path

from tools.cluster import RELEASE, TOP

ROUNDS, KEYS_PER_ROUND, MOVED_PER_ROUND = 50, 20_000, 2_000
WARM_UP_ROUNDS = 6

# Two bytes for each key.
SLACK = 2 * ROUNDS * KEYS_PER_ROUND


def memory(pid):
    """The bytes of a process and its descendants, without the files that they map."""
    own = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return 1024 * int(own[1]) + sum(map(memory, children))


def test_a_million_keys_leave_files_and_memory_flat(make_cluster, make_user):
    cluster = make_cluster(ctdbd=RELEASE / "ctdbd", tunables={"VacuumInterval": 3600})
    cluster.start()
    dbs = [make_user(node).attach("bench_volatile.tdb") for node in cluster]

    def churn(pnn, first, count, what):
        subprocess.run([TOP / "build/database/churn", cluster[pnn % 3].socket, str(first),
                        str(count), what], check=True)

    def sizes():
        return ([Path(db.path).stat().st_size for db in dbs]
                + [memory(node.process.pid) for node in cluster])

    for number in range(ROUNDS):
        first = number * KEYS_PER_ROUND
        churn(number, first, MOVED_PER_ROUND, "create")
        churn(number + 1, first, MOVED_PER_ROUND, "delete")
        churn(number, first + MOVED_PER_ROUND, KEYS_PER_ROUND - MOVED_PER_ROUND, "both")
        for db in dbs:
            db.vacuum()
        if number + 1 == WARM_UP_ROUNDS:
            early = sizes()

    assert [db.tdb.count() for db in dbs] == [0, 0, 0]
    assert all(late < before + SLACK for before, late in zip(early, sizes())), (early, sizes())
