"""Faults and commands at random, each before the last has settled. `./dev soak` runs this for
longer, and with other seeds."""
import os
import random
import signal
import subprocess
import time

import pytest

from tests.support.site import floating

SECONDS = float(os.environ.get("FERRY_SOAK_SECONDS", 4))
SEED = int(os.environ.get("FERRY_SOAK_SEED", 1))
TIMEOUT_S = 1
STEPS_PER_ROUND = 12
TUNABLES = {"MonitorInterval": 1, "TakeoverTimeout": 2, "EventScriptTimeout": 3,
            "RecoveryBanPeriod": 2}
EVENTS = ["monitor", "takeip", "releaseip", "ipreallocated"]
COMMANDS = ["disable", "enable", "stop", "continue", "ban 1", "recover", "ipreallocate",
            "reloadips"]


class Gremlin:
    """Each of its deeds that lasts is undone when it comes up again for the same node."""

    def __init__(self, site, seed):
        self.site = site
        self.rng = random.Random(seed)
        self.remedies = {}
        self.commands = []

    def kill(self, node):
        if node.process:
            node.kill()
        return lambda: node.process or node.launch()

    def shut_down(self, node):
        if node.process:
            node.wait_serving()  # Or it might not have a signal handler yet.
            assert node.stop() == 0
        return lambda: node.process or node.launch()

    def hang(self, node):
        if node.process:
            node.wait_serving()
            node.send_signal(signal.SIGSTOP)
        return lambda: node.process and node.send_signal(signal.SIGCONT)

    def cut(self, node):
        self.site.network.cut(node.pnn)
        return lambda: self.site.network.heal(node.pnn)

    def unplug(self, node):
        iface = self.rng.choice(self.site.network.ifaces)
        self.site.network.set_carrier(node.pnn, iface, up=False)
        return lambda: self.site.network.set_carrier(node.pnn, iface, up=True)

    def spoil_script(self, node):
        event = self.rng.choice(EVENTS)
        node.on(event, self.rng.choice(["exit 1", "sleep 0.5", "sleep 600"]))
        return lambda: node.no_more(event)

    def command(self, node, words=None):
        self.commands.append(subprocess.Popen(
            [*node.prefix, node.cli, *(words or self.rng.choice(COMMANDS)).split()], env=node.env,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def move(self, node):
        self.command(node, f"moveip {self.rng.choice(self.site.public)} {self.rng.randrange(3)}")

    def step(self):
        deed = self.rng.choice([self.kill, self.shut_down, self.hang, self.cut, self.unplug,
                                self.spoil_script, self.command, self.command, self.move])
        key = deed, self.rng.choice(self.site.nodes)
        if self.rng.randrange(4) < len(self.remedies):
            key = self.rng.choice(list(self.remedies))
        deed, node = key
        print(f"{time.strftime('%T')}: {'undo ' * (key in self.remedies)}{deed.__name__} "
              f"on node {node.pnn}")
        if key in self.remedies:
            self.remedies.pop(key)()
        elif remedy := deed(node):
            self.remedies[key] = remedy
        time.sleep(TIMEOUT_S * self.rng.choice([0.01, 0.05, 0.2, 1.5]) * self.rng.random())

    def make_amends(self):
        while self.commands:
            self.commands[-1].kill()
            self.commands.pop().wait()
        while self.remedies:
            self.remedies.popitem()[1]()
        for node in self.site.nodes:
            node.wait_serving()
        for node in self.site.nodes:
            for order in "continue", "enable":
                node.ctdb(order)
        self.site.wait_healthy()


@pytest.mark.root
@pytest.mark.timeout(SECONDS + 180)
@pytest.mark.parametrize("lock", [False, True], ids=["majority", "lock"])
def test_no_address_is_ever_on_two_nodes_and_in_the_end_each_is_on_one(make_site, lock):
    site = make_site(floating(4, 2), timeout=f"{TIMEOUT_S}s", lock=lock, ifaces=("pub0", "pub1"),
                     settings={"failover": {"shutdown failover timeout": "1"}}, tunables=TUNABLES)
    for node in site.nodes:
        (node.base / "script.options").write_text("CTDB_PARTIALLY_ONLINE_INTERFACES=yes\n")
    gremlin = Gremlin(site.start(), f"{SEED} {lock}")
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        for _ in range(STEPS_PER_ROUND):
            gremlin.step()
            site.watch.assert_never_shared()
        gremlin.make_amends()
        site.wait_placed(site.everyone)
        site.wait_served(site.everyone)
