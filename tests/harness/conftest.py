import pytest

from tools.cluster import SANITIZED
from tools.harness import Harnesses


@pytest.fixture
def harnesses():
    """Starts sanitized harnesses, and fails the test if one crashes or leaks."""
    with Harnesses(SANITIZED / "ctdb-harness") as starter:
        yield starter
        messages = "".join(harness.messages() for harness in starter.started)
    print(messages)
    assert "Sanitizer" not in messages and "runtime error" not in messages
