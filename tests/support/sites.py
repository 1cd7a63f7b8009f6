"""The fixture for clusters with real addresses. A test that uses it needs the marker `root`."""
import os
from pathlib import Path

import pytest

from tests.support.clusters import stop_and_check
from tests.support.site import Site, floating
from tools.cluster import RELEASE, SANITIZED, STOCK_CTDBD


@pytest.fixture
def make_site(short_dir):
    """Gives a function that lays out a Site whose nodes keep diaries, without starting it.

    The test fails if an address was ever on two nodes. CTDBD and CTDB in the environment name
    other programs to run it on.
    """
    sites = []

    def make(public=floating(3, 3), timeout="60s", lock=False, **options):
        """The default `timeout` is long, so that only tests of failures depend on it."""
        options.setdefault("ctdbd", Path(os.environ.get("CTDBD", SANITIZED / "ctdbd")))
        # The scripts call it often, and a sanitized one is slow to start and to end.
        options.setdefault("ctdb", Path(os.environ.get("CTDB", RELEASE / "ctdb")))
        site = Site(short_dir / f"site{len(sites)}", public, **options)
        sites.append(site)
        for node in site.nodes:
            node.configure({"cluster": {"failure timeout": timeout}})
            if lock:
                node.configure({"cluster": {"cluster lock": f"{node.base.parent}/lock"}})
            node.keep_diary()
        return site

    yield make
    try:
        # Debian's daemon never exits with 0 after a signal.
        stop_and_check([site for site in sites if site[0].ctdbd != STOCK_CTDBD])
        for site in sites:
            site.watch.assert_never_shared()
    finally:
        for site in sites:
            site.close()
