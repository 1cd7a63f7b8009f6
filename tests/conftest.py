"""Makes each case of each cmocka program a pytest test, and gives the markers their meaning."""
import os
import subprocess
from pathlib import Path

import pytest

from tools.cluster import SANITIZED, TOP

pytest_plugins = ["tests.support.clusters", "tests.support.scenes", "tests.support.sites"]


class CaseFailed(Exception):
    pass


class CmockaCase(pytest.Item):
    def runtest(self):
        done = subprocess.run([self.parent.program, self.name], text=True, errors="replace",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=170)
        if done.returncode == 0 and "[  SKIPPED ] 1 test(s)" in done.stdout:
            pytest.skip("needs root")
        if done.returncode != 0 or "[  PASSED  ] 1 test(s)" not in done.stdout:
            raise CaseFailed(done.stdout)

    def repr_failure(self, excinfo):
        if isinstance(excinfo.value, CaseFailed):
            return str(excinfo.value)
        return super().repr_failure(excinfo)

    def reportinfo(self):
        return self.path, None, self.name


class CmockaProgram(pytest.File):
    """tests/FOLDER/test_NAME.c, built as build/sanitize/FOLDER/test_NAME."""

    def collect(self):
        self.program = SANITIZED.parent / self.path.relative_to(TOP / "tests").with_suffix("")
        for name in subprocess.check_output([self.program, "--list"], text=True).split():
            case = CmockaCase.from_parent(self, name=name)
            if self.path.parent.name == "rdma":
                case.add_marker("rdma")
            yield case


def pytest_collect_file(parent, file_path):
    if not file_path.match("test_*.c"):
        return None
    # Starting a sanitized program only to list its cases is slow in the lab machine.
    if parent.config.option.markexpr == "rdma" and file_path.parent.name != "rdma":
        return None
    return CmockaProgram.from_parent(parent, path=file_path)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("rdma") and not Path("/run/rdma-vm").exists():
        pytest.skip("needs the lab machine: ./dev lab")
