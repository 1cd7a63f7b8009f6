"""What membership sends grows with the number of pairs of nodes, and no faster."""
import pytest

from tests.sim.programs import SIM, run

PACKET_SIZE = 832


@pytest.mark.parametrize("nodes", [8, 64])
def test_each_pair_exchanges_a_few_packets(nodes):
    done = run(SIM, "--traffic", nodes)
    assert done.returncode == 0, done.stdout
    per_pair = {}
    for line in done.stdout.splitlines()[1:]:
        title, packets, size, _, _ = line.rsplit(maxsplit=4)
        assert int(size) == int(packets) * PACKET_SIZE
        per_pair[title] = int(packets) / (nodes * (nodes - 1))
    assert per_pair.pop("A second at rest") == 4
    assert 3 < per_pair.pop("All start at once") < 12
    assert len(per_pair) == 5 and all(2 < count < 7 for count in per_pair.values())


@pytest.mark.parametrize("args", [[0], [2], [257], [8, "--databases"]])
def test_what_cannot_be_counted_is_refused(args):
    done = run(SIM, "--traffic", *args)
    assert done.returncode == 2 and "3 to 256 nodes" in done.stderr
