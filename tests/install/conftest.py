"""Ferry is installed and packaged once, from a clone that is removed before any test runs."""
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tools.cluster import TOP
from tools.package import copy_sources


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    top = tmp_path_factory.mktemp("install")
    origin, clone = top / "origin", top / "clone"
    env = {"WAF_CACHE": str(TOP / ".cache/waf"), **os.environ}

    def run(*command, cwd=top, **more):
        subprocess.run(command, cwd=cwd, env=env | more, check=True)

    copy_sources(origin)
    for command in "init -q", "add .", "commit -qm Sources":
        run("git", "-c", "user.name=Ferry", "-c", "user.email=", *command.split(), cwd=origin)
    run("git", "clone", "-q", origin.as_uri(), clone)
    run(clone / "dev", "install", "--prefix", "prefix")
    run(clone / "dev", "install", "--prefix", "/opt/ferry", DESTDIR=str(top / "stage"))
    (clone / "stray").touch()
    run(clone / "dev", "package")
    shutil.move(clone / "build/package", top)
    shutil.rmtree(clone)
    shutil.rmtree(origin)
    return SimpleNamespace(prefix=top / "prefix", stage=top / "stage",
                           package=next(top.glob("package/*.deb")),
                           archive=next(top.glob("package/*.tar.gz")))
