"""The daemons of earlier releases, built from the repository's history."""
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

from tools.cluster import TOP

WITHOUT_DATABASES = "e9345e2"
WITHOUT_ADDRESSES = "d9c98ae"
PACKAGES = ["talloc", "tevent", "tdb", "libibverbs", "librdmacm", "popt", "gnutls", "nettle"]


def is_at_hand(commit):
    """For `__test__`: a skip would fail CI, and a source archive or a shallow clone is no fault."""
    found = bool(shutil.which("git")) and subprocess.run(
        ["git", "-C", TOP, "cat-file", "-e", f"{commit}^{{tree}}"], capture_output=True
    ).returncode == 0
    if not found:
        warnings.warn(f"mixed releases are not tested: git does not have commit {commit}")
    return found


def build(commit):
    program = TOP / f"build/release-{commit}/ctdbd"
    if program.exists():
        return program
    program.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as sources:
        archive = subprocess.check_output(
            ["git", "-C", TOP, "archive", commit, "common", "ib", "server"])
        subprocess.run(["tar", "-x", "-C", sources], input=archive, check=True)
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *PACKAGES], text=True)
        subprocess.run(["gcc", "-std=gnu11", "-I.", "-D_GNU_SOURCE", '-DFERRY_VERSION="0.1.0"',
                        "-o", "ctdbd", *Path(sources).rglob("*.c"), *flags.split()],
                       cwd=sources, check=True)
        os.replace(Path(sources, "ctdbd"), program)
    return program
