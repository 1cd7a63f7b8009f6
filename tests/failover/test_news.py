"""What the log and `ctdb history` say of a failover."""
import re
import time
from collections import namedtuple

import pytest

from tests.support.commands import output
from tests.support.protocol import Control
from tools.cluster import wait_for

Change = namedtuple("Change", "time kind duration_ms text")

# Of the links and of membership. Events and addresses have lines of their own.
ABOUT_VIEWS = re.compile(r"Generation |(to|Lost) node \d|This node (does not serve|is out)|lease")


def history(node, *options):
    heading, *rows = output(node, "-X", *options, "history").splitlines()
    assert heading == "|Time|Kind|DurationMs|Change|"
    return [Change(*row.split("|")[1:-1]) for row in rows]


def views(node, *options):
    return [change for change in history(node, *options) if change.kind == "view"]


class Reader:
    def __init__(self, scene):
        self.scene = scene
        self.skip()

    def skip(self):
        self.read = {pnn: len(self.scene[pnn].log()) for pnn in self.scene.everyone}

    def expect(self, pnns, serving, cause):
        """Gives each node's entry, which its log has too, among few lines."""
        self.scene.first_view = view = self.scene.wait_view(serving)
        entries = []
        for pnn in pnns:
            node = self.scene[pnn]
            wait_for(f'node {pnn} to say "{cause}"',
                     lambda: f"; {cause}" in node.log()[self.read[pnn]:])
            lines = list(filter(ABOUT_VIEWS.search, node.log()[self.read[pnn]:].splitlines()))
            entry = [each for each in views(node) if each.text.endswith(f"; {cause}")][-1]
            assert any(entry.text in line for line in lines) and len(lines) <= 8, lines
            assert f"led by node {view.leader};" in entry.text
            entries.append(entry)
        self.skip()
        return entries


@pytest.mark.root
@pytest.mark.parametrize("role", ["leader", "follower"])
def test_each_survivor_names_the_node_and_the_cause(make_scene, role):
    scene = make_scene(wired=True).start_bare()
    reader, everyone = Reader(scene), scene.everyone

    victim, others = scene.cast(role)
    scene[victim].kill()
    reader.expect(others, others, f"node {victim} crashed and got fenced")
    scene.launch(victim)
    reader.expect(everyone, everyone, f"node {victim} joined")

    victim, others = scene.cast(role)
    output(scene[victim], "stop")
    reader.expect(everyone, others, f"node {victim} got stopped")
    output(scene[victim], "continue")
    reader.expect(everyone, everyone, f"node {victim} returned to service")

    victim, others = scene.cast(role)
    assert scene[victim].stop() == 0
    reader.expect(others, others, f"node {victim} shut down")
    scene.launch(victim)
    reader.expect(everyone, everyone, f"node {victim} joined")

    victim, others = scene.cast(role)
    began = time.time()
    scene.network.cut(victim)
    for entry in reader.expect(others, others, f"node {victim} fell silent"):
        assert began < float(entry.time) < time.time()
        assert entry.duration_ms == "" or int(entry.duration_ms) >= 1000 * scene.timeout_s
    wait_for("the outage in the history", lambda: "waiting for a majority" in "".join(
        each.text for each in views(scene[victim])))
    scene.network.heal(victim)
    scene.wait_view(everyone)
    assert any(each.text.endswith(f"node {victim} rejoined") for each in views(scene[victim]))
    assert int(views(scene[victim])[-1].duration_ms) > 0


@pytest.mark.root
def test_a_lost_link_is_named_by_both_ends(make_scene):
    scene = make_scene(wired=True).start_bare()
    leader, followers = scene.cast("leader")
    deaf, unheard = followers
    scene.network.filter(deaf, f"ip saddr {scene[unheard].address} drop")
    gone, other = wait_for("the cause", lambda: re.findall(
        r"; node (\d) lost the link to node (\d)", scene[leader].log()))[0]
    assert {int(gone), int(other)} == followers
    scene.wait_view({leader, int(other)})
    assert f"; node {gone} lost the link to node {other}" in scene[int(other)].log()


def test_history_of_orders_on_any_node(make_scene):
    scene = make_scene(timeout_s=60).start_bare()
    reader, everyone = Reader(scene), scene.everyone
    output(scene[1], "recover")
    reader.expect(everyone, everyone, "node 1 got the order `ctdb recover`")
    output(scene[2], "setlmasterrole", "off")
    last, = reader.expect({2}, everyone, "node 2 changed the lmaster role")

    assert views(scene[0], "-n", 2) == views(scene[2]) != views(scene[0])
    head = r"^\d{4}-\d\d-\d\d [\d:]{8}\.\d{3}  view +(\d+\.\d{3} s)?  "
    assert re.search(f"{head}{last.text}$", output(scene[2], "history"), re.M)
    for row in output(scene[2], "-X", "-x", ":", "history").splitlines():
        assert row.count(":") == 5
    assert scene.connect(0).call(Control.GET_HISTORY, b"surplus").status == -1
