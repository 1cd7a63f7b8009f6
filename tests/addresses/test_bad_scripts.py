"""Scripts that fail or hang harm only their own node."""
import pytest

from tests.support.commands import output
from tools.cluster import wait_for

pytestmark = pytest.mark.root

FAILS = "echo no luck; exit 1"
HANGS = 'touch "$CTDB_BASE/hangs"; while [ -e "$CTDB_BASE/hangs" ]; do sleep 0.1; done'
BAD = pytest.mark.parametrize("code", [FAILS, HANGS], ids=["fails", "hangs"])


def test_a_hung_monitor_delays_no_address_and_in_the_end_makes_its_node_unhealthy(make_site,
                                                                                  connect):
    site = make_site(tunables={"MonitorInterval": 1, "EventScriptTimeout": 600}).start()
    victim, others = site.cast("leader")
    site[victim].on("monitor", HANGS)
    wait_for("the script to hang", (site[victim].base / "hangs").exists)
    site[max(others)].kill()
    site.wait_moved({victim, min(others)})

    client = connect(site[victim])
    generation = client.generation()
    with site.undisturbed({min(others)}):
        client.tune("MonitorTimeoutCount", 1)
        client.tune("EventScriptTimeout", 1)
        output(site[victim], "ipreallocate")  # Which cancels a run that has the old limit.
        site.wait_moved({min(others)})
    assert "09.monitor" in output(site[min(others)], "status")
    assert client.generation() == generation


@BAD
def test_addresses_that_a_node_cannot_take_go_to_another(make_site, connect, code):
    site = make_site().start()
    victim, (leaving, sound) = site.cast("leader")
    orphans = site.held_by(leaving)
    site[victim].on("takeip", code)
    site[victim].keep_diary()
    connect(site[victim]).tune("TakeoverTimeout", 1)
    connect(site[victim]).tune("EventScriptTimeout", 1)
    with site.undisturbed({sound}):
        site[leaving].kill()
        wait_for("the sound node to have them", lambda: set(orphans) <= set(site.held_by(sound)))
        site.wait_served({victim, sound})
    assert site[victim].addresses_of("takeip")

    site[victim].no_more("takeip")
    site[leaving].start()
    site.wait_moved(site.everyone)


def test_an_address_does_not_stay_where_a_later_script_has_failed(make_site):
    site = make_site().start()
    output(site[0], "disable")
    site[0].add_script("20.late", f'[ "$1" = takeip ] || exit 0; {FAILS}')
    site[0].keep_diary()
    site[0].ctdb("enable")
    assert site[0].addresses_of("takeip")
    site.wait_moved({1, 2})


@BAD
def test_addresses_move_although_a_node_cannot_release_them(make_site, connect, code):
    site = make_site().start()
    victim, others = site.cast("leader")
    site[victim].on("releaseip", code)
    site[victim].keep_diary()
    connect(site[victim]).tune("TakeoverTimeout", 1)
    with site.undisturbed(others):
        site[victim].ctdb("disable")
        site.wait_moved(others)
    assert site[victim].addresses_of("releaseip")
    site[victim].no_more("releaseip")
    (site[victim].base / "hangs").unlink(missing_ok=True)
