"""Finds addresses of this machine between which RDMA works."""
import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tools.harness import Harnesses

DEVICES = Path("/sys/class/infiniband")


def rdma_interfaces() -> set[str]:
    """InfiniBand interfaces belong to their device; RoCE and iWARP ports name theirs."""
    names = {path.name for path in DEVICES.glob("*/device/net/*")}
    for path in DEVICES.glob("*/ports/*/gid_attrs/ndevs/[0-9]"):
        with suppress(OSError):  # An unused entry cannot be read.
            names.add(path.read_text().strip())
    return names


def addresses_on(interfaces: set[str], family: str) -> Iterator[str]:
    listing = subprocess.check_output(["ip", "-json", "address", "show", "up"])
    for interface in json.loads(listing):
        if interface.get("ifname") in interfaces:
            yield from (address["local"] for address in interface["addr_info"]
                        if address["family"] == family and address["scope"] == "global")


def usable_addresses(count: int) -> list[str]:
    """Raises RuntimeError with the reason if there are too few."""
    interfaces = rdma_interfaces()
    if not interfaces:
        raise RuntimeError("this machine has no RDMA device")
    reason = f"{count} nodes need {count} addresses on {', '.join(sorted(interfaces))}"
    for family in ("inet", "inet6"):
        addresses = list(addresses_on(interfaces, family))[:count]
        if len(addresses) == count:
            try:
                with Harnesses() as probe:
                    probe.direct(addresses, "--via=ib", "--pings=1", "--count=0", "--wait=10",
                                 "--quiet")
                    probe.check()
                return addresses
            except RuntimeError as error:
                reason = str(error)
    raise RuntimeError(reason)
