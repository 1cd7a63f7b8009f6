"""Debian's smbd on three nodes, with one path opened and closed from all of them."""
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.bench.compare import Effort, Figures, Row, Work, compare
from tools.cluster import RELEASE, STOCK_CTDB, STOCK_CTDBD, TOP
from tools.command import SHORT_TMP

SCRIPT = TOP / "tests/lab/samba-cluster"
LEAST_SECONDS = 2  # smbtorture reports once a second.


@contextmanager
def file_server(ctdbd: Path, ctdb: Path) -> Iterator[Path]:
    print(f"Starting 3 nodes of smbd on {ctdbd}", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=SHORT_TMP) as directory:
        subprocess.run([SCRIPT, "up", directory], check=True, stdout=subprocess.DEVNULL,
                       env={**os.environ, "CTDBD": str(ctdbd), "CTDB": str(ctdb)})
        try:
            yield Path(directory)
        finally:
            subprocess.run([SCRIPT, "down", directory], check=True, stdout=subprocess.DEVNULL)


def contend(server: Path, seconds: float) -> Figures:
    report = subprocess.check_output(
        [SCRIPT, "bench", server, str(max(math.ceil(seconds), LEAST_SECONDS))], text=True)
    slowest = re.findall(r" second: open\[[^]]*maxlat=([\d.]+)", report)
    return {"per_s": float(report.split()[-1]), "slowest_us": median(map(float, slowest)) * 1e6}


# smbtorture gives no percentiles.
WORK = Work(contend, [Row("smbd opens one path, per s", "per_s", 3.0, more_is_better=True),
                      Row("smbd opens one path, slowest in a second, us", "slowest_us", 1.0)])


def run(effort: Effort) -> bool:
    if os.geteuid() != 0:
        print("The samba suite needs root, and is left out.")
        return True
    with (file_server(RELEASE / "ctdbd", RELEASE / "ctdb") as ferry,
          file_server(STOCK_CTDBD, STOCK_CTDB) as stock):
        return compare([WORK], ferry, stock, effort)
