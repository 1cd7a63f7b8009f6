"""Assertions on harness runs."""
from tools.cluster import wait_for

ENDLESS = ["--json", "--pings=1", "--duration=1000"]


def wait_flooding(*harnesses):
    for harness in harnesses:
        wait_for("the flood", lambda: "flooding" in harness.messages())


def assert_clean(harnesses, messages=None):
    """Each has met all the others, and received exactly what they sent it."""
    assert [harness.wait() for harness in harnesses] == [0] * len(harnesses)
    reports = [harness.report() for harness in harnesses]
    pairs = {(report["address"], peer["address"]): peer
             for report in reports for peer in report["peers"]}
    assert len(pairs) == len(reports) * (len(reports) - 1)
    assert all(report["ok"] for report in reports)
    for (here, there), peer in pairs.items():
        assert (peer["result"], peer["detail"]) == ("ok", None)
        assert peer["sent"] == pairs[there, here]["received"]
        assert peer["sent"]["messages"] == messages if messages else peer["sent"]["messages"] > 0
    return reports


def assert_fault(harness, address, result):
    """It blames that peer and no other. Returns the detail."""
    assert harness.wait() == 1
    report = harness.report()
    faulty = [peer for peer in report["peers"] if peer["result"] != "ok"]
    assert [(peer["address"], peer["result"]) for peer in faulty] == [(address, result)]
    assert report["ok"] is False
    assert f"ctdb-harness: {address}: {result}: {faulty[0]['detail']}\n" in harness.messages()
    return faulty[0]["detail"]
