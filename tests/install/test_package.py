"""What `./dev package` has made."""
import subprocess
import tarfile
from pathlib import Path

import pytest

pytestmark = [pytest.mark.xdist_group("install"), pytest.mark.timeout(900)]


def test_lintian_finds_no_error(made):
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error", made.package], check=True)


def test_no_file_is_also_in_debians_ctdb(made):
    ours = subprocess.check_output(["dpkg", "--contents", made.package], text=True).splitlines()
    ours = {line.split()[5][1:] for line in ours if not line.startswith("d")}
    theirs = subprocess.check_output(["dpkg", "--listfiles", "ctdb"], text=True).splitlines()
    assert "/usr/sbin/ferry-ctdbd" in ours and "/usr/sbin/ctdbd" in theirs
    assert not ours & set(theirs)


def test_the_archive_has_the_tracked_sources_and_nothing_else(made):
    with tarfile.open(made.archive) as archive:
        names = {Path(*Path(name).parts[1:]).as_posix() for name in archive.getnames()}
    assert {"dev", "server/main.c", "packaging/debian/rules", ".ci/run"} <= names
    assert not {"stray", "build", ".git", ".cache"} & names
