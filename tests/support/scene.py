"""A running cluster with a tenant on each node, and the questions that failure tests ask of it."""
import re
import struct
import time
from collections import namedtuple
from contextlib import closing
from pathlib import Path

from tests.support.protocol import BANNED, SRVID_LEADER, SRVID_RECONFIGURE, Client, Control
from tests.support.tenant import Tenant
from tools.cluster import PATIENCE_S, wait_for

INVALID_GENERATION = 1
GUARD, KEEPER = "ctdbd-guard", "ctdbd-lock"

View = namedtuple("View", "generation leader members")


def children(pid):
    """The pids of a process's children, by name."""
    pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {Path(f"/proc/{child}/comm").read_text().strip(): int(child) for child in pids}


def leader_in(message):
    return struct.unpack("I", message.data)[0]


def view_of(node):
    """What the node tells its clients; None unless it serves and is out of recovery."""
    with closing(Client(node)) as client:
        generation = client.generation()
        flags = client.flags()
        assert not any(each & BANNED for each in flags), f"node {node.pnn} shows a ban: {flags}"
        leader = leader_in(client.listen(SRVID_LEADER).receive())
        recovering = client.call(Control.GET_RECMODE).status != 0
        if recovering or generation == INVALID_GENERATION or generation != client.generation():
            return None
        return View(generation, leader, {pnn for pnn, each in enumerate(flags) if each == 0})


def logged_views(node):
    return [{int(pnn) for pnn in members.split(", ")}
            for members in re.findall(r"Generation \d+: nodes? ([\d, ]+), led by", node.log())]


class Scene:
    def __init__(self, cluster, network, timeout_s):
        self.cluster = cluster
        self.network = network
        self.timeout_s = timeout_s
        self.everyone = {node.pnn for node in cluster.nodes}
        self.tenants = {}
        self.opened = []
        self.views_before = {}
        self.first_view = None

    def __getitem__(self, pnn):
        return self.cluster[pnn]

    def close(self):
        for each in self.opened:
            each.close()

    def start_bare(self):
        """Without tenants."""
        self.launch(*self.everyone)
        self.first_view = self.wait_view(self.everyone)
        return self

    def start(self):
        self.start_bare()
        self.tenants = {pnn: self.add_tenant(pnn) for pnn in self.everyone}
        self.first_view = self.wait_view(self.everyone)
        self.views_before = {pnn: len(logged_views(self[pnn])) for pnn in self.everyone}
        return self

    def launch(self, *pnns):
        for pnn in pnns:
            self[pnn].launch()
        for pnn in pnns:
            self[pnn].wait_serving()

    def add_tenant(self, pnn, listener=False):
        tenant = Tenant(self[pnn], self[pnn].base / f"diary{len(self.opened)}", listener)
        self.opened.append(tenant)
        tenant.wait_running()
        return tenant

    def connect(self, pnn):
        self.opened.append(Client(self[pnn]))
        return self.opened[-1]

    def cast(self, role):
        """A node that is the "leader" or a "follower", and the set of the others."""
        leader = self.first_view.leader
        pnn = leader if role == "leader" else max(self.everyone - {leader})
        return pnn, self.everyone - {pnn}

    def child(self, pnn, name):
        return children(self[pnn].process.pid)[name]

    def reason(self, pnn, about=None):
        """Why, according to node `pnn`, a node does not serve."""
        with closing(Client(self[pnn])) as client:
            data = struct.pack("I", pnn if about is None else about)
            return client.fetch(Control.GET_REASON, data).rstrip(b"\0").decode()

    def wait_reason(self, pnn, words, about=None):
        wait_for(f'node {pnn} to say "{words}"', lambda: words in self.reason(pnn, about))

    def wait_view(self, members):
        """Until exactly these nodes serve, and agree on the generation and the leader."""
        def agreed():
            first, *rest = (view_of(self[pnn]) for pnn in members)
            return (first and first.members == members and first.leader in members
                    and all(view == first for view in rest) and first)

        return wait_for(f"a view of nodes {members}", agreed)

    def holds(self, condition, timeouts=2):
        """Asserts `condition` again and again, for that many failure timeouts."""
        end = time.monotonic() + timeouts * self.timeout_s
        while time.monotonic() < end:
            assert condition()
            time.sleep(0.05)

    def assert_unharmed(self, pnns):
        """These nodes have their first tenants, and no view anywhere has left one of them out."""
        for pnn in pnns:
            self.tenants[pnn].wait_running()
        for pnn, skipped in self.views_before.items():
            for members in logged_views(self[pnn])[skipped:]:
                assert members >= set(pnns), f"node {pnn} has been in a view of {members}"

    def assert_whole_again(self, unharmed):
        view = self.wait_view(self.everyone)
        self.assert_unharmed(unharmed)
        return view


class Witness:
    """A client on a node that is to survive, which hears of new views as Samba does."""

    def __init__(self, scene, pnn):
        self.client = scene.connect(pnn).listen(SRVID_RECONFIGURE, SRVID_LEADER)
        self.client.received()
        self.leader = None

    def wait_new_view(self):
        """Returns when the news came."""
        deadline = time.monotonic() + PATIENCE_S
        while self.client.receive().srvid != SRVID_RECONFIGURE:
            assert time.monotonic() < deadline, "no RECONFIGURE has come"
        moment = time.monotonic()
        message = self.client.receive()
        assert message.srvid == SRVID_LEADER
        self.leader = leader_in(message)
        return moment
