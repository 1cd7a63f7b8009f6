"""From the loss of one of three nodes until another serves an SMB client on its address."""
import os
import random
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tests.bench.compare import Effort
from tests.bench.failover import KILL, PHASE_S, Case, measure_and_judge
from tests.bench.watch import (
    DISK_TMP, STOCK, Daemon, Setup, leader_of, ms_until, settings_of, tunables_of)
from tests.support.file_server import SMB_PORT, smb_served_by, start_smbd
from tests.support.network import CLIENT, with_bits
from tests.support.site import ENABLED_BY_DEBIAN, Site, floating

POWER = "Loss of power"
KNOCK_S = 0.005
FACTOR = 4


@contextmanager
def file_server(daemon: Daemon, setup: Setup) -> Iterator[Site]:
    with (tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=DISK_TMP) as directory,
          closing(Site(Path(directory), floating(3), scripts=ENABLED_BY_DEBIAN,
                       settings=settings_of(setup, directory), tunables=tunables_of(daemon),
                       ctdbd=daemon.ctdbd, ctdb=daemon.ctdb)) as site):
        site.start()
        start_smbd(site)
        yield site


def answers(site: Site, address: str) -> bool:
    """Each call makes a new attempt, so no time goes into TCP's back-off."""
    with site.network.socket(CLIENT) as probe:
        probe.settimeout(KNOCK_S)
        return bool(probe.connect_ex((address, SMB_PORT)) == 0)


def measure(case: Case, daemon: Daemon) -> float:
    with file_server(daemon, case.setup) as site:
        leader = leader_of(site).pnn
        victim = leader if case.leader else random.choice(sorted(site.everyone - {leader}))
        survivors = site.everyone - {victim}
        (address,) = site.held_by(victim)
        if smb_served_by(site, address) != victim:
            raise RuntimeError(f"node {victim} does not serve {address}:\n{site[victim].log()}")
        time.sleep(random.uniform(0, PHASE_S))

        since = time.monotonic()
        if case.fault == POWER:
            site.network.power_off(victim)
        else:
            site[victim].send_signal(signal.SIGKILL)
            if daemon is STOCK:  # It would keep the address until a cron job removed it.
                site.network.ip(victim, f"address delete {with_bits(address)} dev pub0")
        return ms_until(lambda: answers(site, address) and site.watch.holders(address) & survivors
                        and smb_served_by(site, address) in survivors, since, daemon)


def run(effort: Effort) -> bool:
    if os.geteuid() != 0:
        print("The addresses suite needs root, and is left out.")
        return True
    limits = {Case(fault, leader, Setup(lock)): limit
              for fault, leader, limit in [(KILL, False, None), (KILL, True, 1000),
                                           (POWER, False, 4000), (POWER, True, 4000)]
              for lock in (False, True)}
    return measure_and_judge("Until an SMB client is served, ms", measure, limits, effort, FACTOR)
