"""The tests of a module share a rig, which the module's fixture `shared_rig` describes."""
from contextlib import contextmanager

import pytest


def abandon(rig):
    rig.print_logs()
    rig.down()


@contextmanager
def abandoned_on_error(rig):
    try:
        yield
    except BaseException:
        abandon(rig)
        raise


@pytest.fixture(scope="module")
def kept_rig(shared_rig):
    yield shared_rig
    if shared_rig.undertaker:
        with abandoned_on_error(shared_rig):
            shared_rig.must("stop", "all")  # Only a daemon that exits reports its leaks.
            shared_rig.assert_no_crash()
        shared_rig.down()


@pytest.fixture
def rig(kept_rig, request):
    """A rig on which a test has failed is replaced, so that the next test stands for itself."""
    if not kept_rig.undertaker:
        with abandoned_on_error(kept_rig):
            kept_rig.up()
    failures = request.session.testsfailed
    yield kept_rig
    if request.session.testsfailed > failures:
        abandon(kept_rig)
    else:
        with abandoned_on_error(kept_rig):
            kept_rig.assert_no_crash()
