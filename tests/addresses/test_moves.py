"""Real addresses move when they are told to, by Debian's scripts."""
import signal

import pytest

from tests.support.commands import output
from tests.support.network import public_address, with_bits
from tests.support.site import ENABLED_BY_DEBIAN
from tools.cluster import STOCK_CTDB, wait_for

pytestmark = pytest.mark.root

UNTIL_GO = 'until [ -e "$CTDB_BASE/go" ]; do sleep 0.05; done'
FOR_EVER = {"TakeoverTimeout": 600, "EventScriptTimeout": 600}


def test_addresses_are_spread_served_and_given_up_at_the_end(make_site):
    site = make_site(scripts=ENABLED_BY_DEBIAN, ctdb=STOCK_CTDB).start()
    site.wait_served(site.everyone)
    for address, pnn in site.placement().items():
        assert site.served_by(address) == pnn
        assert f" {with_bits(address)} " in site[pnn].run("ip", "address", "show", "pub0")
    assert [len(site.held_by(pnn)) for pnn in site.everyone] == [2, 2, 2]

    assert not any(site.stop().values())
    assert set(site.placement().values()) == {None}


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_node_that_is_ordered_out_gives_its_addresses_to_the_others(make_site, role):
    site = make_site().start()
    for order, countermand in [(["disable"], "enable"), (["stop"], "continue"),
                               (["ban", 600], "unban")]:
        victim, others = site.cast(role)
        with site.undisturbed(others):
            output(site[victim], *order)
            assert set(site.placement().values()) == others, f"{order} has returned too soon"
            site.wait_moved(others)
        output(site[victim], countermand)
        site.wait_moved(site.everyone)


def test_an_unhealthy_node_has_no_addresses(make_site):
    site = make_site(tunables={"MonitorInterval": 1}).start()
    with site.undisturbed({1, 2}):
        site[0].on("monitor", "echo the share is gone; exit 1")
        site.wait_moved({1, 2})
    assert "the share is gone" in output(site[1], "status")
    site[0].no_more("monitor")
    site.wait_moved(site.everyone)


def test_an_address_is_added_moved_and_deleted(make_site):
    site = make_site().start()
    listed = site.public
    for address in public_address(200), public_address(200, ipv6=True):
        site.public = [*listed, address]
        for node in site.nodes:
            output(node, "addip", with_bits(address), "pub0")
        target = (site.wait_moved(site.everyone)[address] + 1) % 3
        output(site[1], "moveip", address, target)
        assert site.wait_moved(site.everyone)[address] == target

        for node in site.nodes:
            output(node, "delip", address)
        site.public = listed
        site.wait_moved(site.everyone)
        wait_for("the address to be gone", lambda: site.holder(address) is None)


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_shutdown_waits_until_the_others_have_the_addresses(make_site, role):
    site = make_site().start()
    victim, others = site.cast(role)
    held = site.held_by(victim)
    site[victim].on("shutdown", UNTIL_GO)
    for pnn in others:
        site[pnn].on("takeip", "sleep 0.2")
    with site.undisturbed(others):
        site[victim].send_signal(signal.SIGTERM)
        wait_for("the shutdown event", lambda: "shutdown" in site[victim].diary())
        assert set(site.placement().values()) == others
        assert set(held) <= site[victim].addresses_of("releaseip")
        (site[victim].base / "go").touch()
        assert site[victim].wait() == 0
        site.wait_moved(others)


@pytest.mark.parametrize("seconds", ["0", "1"])
def test_a_shutdown_waits_no_longer_than_its_failover_timeout(make_site, seconds):
    site = make_site(settings={"failover": {"shutdown failover timeout": seconds}},
                     tunables=FOR_EVER).start()
    victim, others = site.cast("follower")
    held = site.held_by(victim)
    for pnn in others:
        site[pnn].on("takeip", UNTIL_GO)
    assert site[victim].stop() == 0
    assert {site.holder(address) for address in held} == {None}
    for pnn in others:
        (site[pnn].base / "go").touch()
    site.wait_moved(others)
