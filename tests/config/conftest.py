import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def short_dir():
    """On a disk, which /tmp may not be, since state in memory brings a warning."""
    directory = Path(tempfile.mkdtemp(prefix="ferry-", dir="/var/tmp"))
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def node(make_cluster):
    """The first of three, of which none runs."""
    return make_cluster(3)[0]
