"""The scripts that Debian enables, unchanged, on a node that is laid out as Debian installs it."""
import os

import pytest

from tests.support.site import floating
from tools.cluster import STOCK_CTDB, wait_for

pytestmark = pytest.mark.root

SCRIPTS = ("00.ctdb", "01.reclock", "05.system", "10.interface")


def test_they_run_with_our_keys_and_a_damaged_file(make_site):
    site = make_site(floating(1), count=1, scripts=SCRIPTS, ctdb=STOCK_CTDB,
                     settings={"cluster": {"links": "tcp"}})
    node = site[0]
    lock = node.base / "new/lock"
    node.configure({"cluster": {"recovery lock": str(lock)}})
    damaged = node.base / "var/persistent/secrets.tdb.0"
    damaged.write_bytes(junk := os.urandom(8192))
    site.start()

    assert lock.exists()
    assert any(path.read_bytes() == junk for path in damaged.parent.glob(f"{damaged.name}.*"))
    assert "ctdb.tdb" in node.ctdb("getdbmap").stdout
    for event in ["init", "setup", "startup", "monitor", "takeip", "ipreallocated"]:
        shown = wait_for(event, lambda: node.ctdb("scriptstatus", event).stdout).splitlines()
        assert [line.split()[:2] for line in shown[1:]] == [[name, "OK"] for name in SCRIPTS]
    assert node.stop() == 0
    wait_for("the address to go", lambda: site.held_by(0) == [])
