"""The model of the view change keeps its promises, and breaks them for each planted fault."""
import re
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("membership.pml")
VERIFY = "ulimit -v 3000000 && exec timeout 60 ./pan -n -w22"


def majority(nodes, proposals, crashes):
    return {"LOCK": 0, "NODES": nodes, "PROPOSALS": proposals, "CRASHES": crashes}


def lock(nodes, proposals, crashes, takes):
    return majority(nodes, proposals, crashes) | {"LOCK": 1, "TAKES": takes}


def verify(source, bounds, folder, optimization):
    (folder / MODEL.name).write_text(source)
    subprocess.run(["spin", *(f"-D{name}={value}" for name, value in bounds.items()),
                    "-a", MODEL.name], cwd=folder, check=True)
    subprocess.run(["gcc", optimization, "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"],
                   cwd=folder, check=True)
    return subprocess.run(["bash", "-c", VERIFY], cwd=folder, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


SEARCHES = {
    "majority of two": majority(2, proposals=3, crashes=1),
    "majority of three": majority(3, proposals=2, crashes=1),
    "majority of four": majority(4, proposals=2, crashes=0),
    "lock with two": lock(2, proposals=2, crashes=2, takes=2),
    "lock with three and a crash": lock(3, proposals=2, crashes=1, takes=1),
    "lock with three and rivals": lock(3, proposals=2, crashes=0, takes=2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_exhaustive_search_finds_nothing(name, tmp_path):
    report = verify(MODEL.read_text(), SEARCHES[name], tmp_path, "-O1")
    print(report)
    assert "Full statespace search" in report and "errors: 0" in report
    assert not re.search("Search not completed|depth too small|out of memory", report)
    assert int(re.search(r"(\d+) states, stored", report)[1]) > 10000


# Name: the bounds, a piece of the model, what replaces that, and the promise that breaks.
PLANTED = {
    "skip the lease wait": (
        majority(3, 1, 0), "following = true;\n\twait_out_grants(n, views[e].members);",
        "following = true;", "p1"),
    "let both halves win a tie": (
        majority(2, 1, 0), "HAS(group, tie_breaker)", "1", "p1"),
    "let an empty disk vote": (
        majority(3, 2, 1), "ELECTS(views[e].voting,", "ELECTS(views[e].members,", "p[12]"),
    "take every voter for current": (
        majority(3, 2, 0), "(BASE(e).current | views[e].stamped)", "ALL", "p2"),
    "resume after being left out": (
        majority(3, 2, 0), "!HAS(views[e].survivors, n) ->", "false ->", "p[13]"),
    "trust a freshly taken lock": (
        lock(2, 1, 0, 1), "!NEED_NOT_WAIT(n, e)", "false", "p1"),
    "ignore the note": (
        lock(2, 2, 0, 1), "nodes[n].note = note;", "nodes[n].note = nodes[n].accepted;", "p2"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_fault_is_caught(name, tmp_path):
    bounds, original, faulty, promise = PLANTED[name]
    source = MODEL.read_text()
    assert source.count(original) == 1
    report = verify(source.replace(original, faulty), bounds, tmp_path, "-O0")
    assert re.search(f"assertion violated {promise}_holds", report), report
